// Moves, logic, shifts and bit fields.

#include "engine/cpu/instructions/definitions.h"

namespace lockstep::engine::cpu {
namespace {

using ptx::OperandKind;

template <class T>
constexpr uint32_t bits_in = 8 * sizeof(T);

/// The lowest `count` bits, however large it is.
template <class T>
T low_bits(uint32_t count) {
  return count >= bits_in<T> ? ~T{0} : (T{1} << count) - 1;
}

/// A position or length in a bit field. Only its low byte counts, except on 64 bits.
template <class T>
uint32_t field_bound(uint32_t operand) {
  return is_wide<T> ? std::min(operand, 255U) : operand & 255;
}

Type take_word_type(Decoder& d) {
  const Type type = d.take_integer_type();
  if (type.bytes < 4) d.refuse("its type is not supported");
  return type;
}

Type part_type(Decoder& d, Type whole, size_t parts) {
  if ((parts != 2 && parts != 4) || whole.kind != Type::bits || whole.bytes < parts) {
    d.refuse(fmt::format("it cannot be cut in {}", parts));
  }
  return {Type::bits, static_cast<uint8_t>(whole.bytes / parts)};
}

void unpack(Decoder& d, Type type, const std::vector<ptx::Operand>& parts) {
  const Type part = part_type(d, type, parts.size());
  const Value whole = d.read(1, type);
  for (size_t i = 0; i < parts.size(); ++i) {
    const Value value = d.with_word(type, [&]<class T>() {
      return d.apply([](T from, uint32_t shift) { return static_cast<uint32_t>(from >> shift); }, whole,
                     d.constant(8 * i * part.bytes));
    });
    d.write(parts[i], value, part);
  }
}

Value pack(Decoder& d, Type type, const std::vector<ptx::Operand>& parts) {
  const Type part = part_type(d, type, parts.size());
  if (part.bytes == 4) {
    return d.apply([](uint32_t low, uint32_t high) { return low | uint64_t{high} << 32; },
                   d.read(parts[0], part), d.read(parts[1], part));
  }
  Value whole = d.constant(0, type.wide());
  for (size_t i = parts.size(); i-- > 0;) {
    whole = d.with_word(type, [&]<class T>() {
      if (part.bytes == 1)
        return d.apply([](T high, uint8_t low) -> T { return high << 8 | low; }, whole,
                       d.read(parts[i], part));
      return d.apply([](T high, uint16_t low) -> T { return high << 16 | low; }, whole,
                     d.read(parts[i], part));
    });
  }
  return whole;
}

void move_vector(Decoder& d, Type type, uint32_t size) {
  const auto sources = d.elements(d.operand(1), size);
  const auto targets = d.elements(d.operand(0), size);
  // The two may share registers.
  std::vector<Value> copies;
  for (const ptx::Operand& source : sources)
    d.keep(d.read(source, type), copies.emplace_back(d.temporary(type.wide())));
  for (uint32_t i = 0; i < size; ++i) d.write(targets[i], copies[i], type);
}

/// Either side is a register of 128 bits, or a vector of its halves.
void move_halves(Decoder& d) {
  for (size_t i = 0; i < 2; ++i) {
    const ptx::Operand& to = d.operand(0);
    const ptx::Operand& from = d.operand(1);
    const Value half = from.kind == OperandKind::vector ? d.read(d.elements(from, 2)[i], types::b64)
                                                        : d.halves_of(from).at(i);
    if (to.kind == OperandKind::vector) {
      d.write(d.elements(to, 2)[i], half, types::b64);
    } else {
      d.keep(half, d.halves_of(to).at(i));
    }
  }
}

void move(Decoder& d) {
  if (d.take("b128")) return move_halves(d);
  const Type type = d.take_type();
  if (const uint32_t size = d.take_vector_size(); size > 1) return move_vector(d, type, size);
  if (d.operand(0).kind == OperandKind::vector) return unpack(d, type, d.operand(0).elements);
  d.write(d.operand(1).kind == OperandKind::vector ? pack(d, type, d.operand(1).elements) : d.read(1, type),
          type);
}

void logic(Decoder& d) {
  const Type type = d.take_type({types::pred, types::b16, types::b32, types::b64});
  d.with_word(type, [&]<class T>() {
    if (d.is("and")) return d.compute(type, [](T a, T b) { return a & b; });
    if (d.is("or")) return d.compute(type, [](T a, T b) { return a | b; });
    if (d.is("xor")) return d.compute(type, [](T a, T b) { return a ^ b; });
    d.compute(type, [](T a) { return ~a; });
  });
}

void logical_not(Decoder& d) {
  const Type type = d.take_type();
  d.with_unsigned(type, [&]<class T>() { d.compute(type, [](T a) -> T { return a == 0; }); });
}

void lookup_logic(Decoder& d) {
  const Type type = d.take_type({types::b32});
  const Value bits = d.apply_to_operands(type, [](uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
    uint32_t result = 0;
    for (uint32_t row = 0; row < 8; ++row) {
      result |= -(table >> row & 1) & ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) &
                ((row & 1) != 0 ? c : ~c);
    }
    return result;
  });
  const auto [target, predicate] = d.pair(0);
  if (predicate != nullptr) {
    const auto join = [](uint32_t a, bool other, bool both) {
      return both ? a != 0 && other : a != 0 || other;
    };
    const Value holds =
        d.apply(join, bits, d.read(5, types::pred), d.constant(d.require_one_of({"or", "and"})));
    d.write(*predicate, holds, types::pred);
  }
  d.write(*target, bits, type);
}

void shift(Decoder& d) {
  const Type type = d.take_integer_type();
  const Value value = d.read(1, type);
  const Value amount = d.read(2, types::u32);
  const auto left = [&]<class T>() {
    return d.apply([](T a, uint32_t by) { return by < bits_in<T> ? a << by : 0; }, value, amount);
  };
  const auto right = [&]<class T>() {
    const auto function = [](T a, uint32_t by) {
      return static_cast<T>(by < bits_in<T> ? a >> by : a >> (bits_in<T> - 1) >> 1);
    };
    return d.apply(function, value, amount);
  };
  d.write(d.is("shl") ? d.with_word(type, left) : d.with_integer(type, right), type);
}

/// Operand `index` as a number of bits: .wrap takes it modulo 32, and .clamp stops it at 32.
Value read_bit_count(Decoder& d, size_t index, bool wrap) {
  const Value count = d.read(index, types::u32);
  if (wrap) return d.apply([](uint32_t bits) { return bits % 32; }, count);
  return d.apply([](uint32_t bits) { return std::min(bits, 32U); }, count);
}

bool take_wrap(Decoder& d) {
  return d.require_one_of({"wrap", "clamp"}) == 0;
}

void funnel_shift(Decoder& d) {
  const bool left = d.require_one_of({"l", "r"}) == 0;
  const Type type = d.take_type({types::b32});
  Value amount = read_bit_count(d, 3, take_wrap(d));
  if (left) amount = d.apply([](uint32_t by) { return 32 - by; }, amount);
  const auto right = [](uint32_t low, uint32_t high, uint32_t by) {
    return static_cast<uint32_t>((uint64_t{high} << 32 | low) >> by % 64);
  };
  d.write(d.apply(right, d.read(1, type), d.read(2, type), amount), type);
}

void permute(Decoder& d) {
  const Type type = d.take_type({types::b32});
  Value choice = d.read(3, type);
  if (const auto mode = d.take_one_of({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"})) {
    // Each mode has four sets of selectors, the first lowest.
    constexpr std::array<uint64_t, 6> modes{0x6543'5432'4321'3210, 0x0123'7012'6701'5670,
                                            0x3333'2222'1111'0000, 0x3333'3222'3211'3210,
                                            0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
    choice = d.apply([](uint64_t sets, uint32_t set) { return static_cast<uint32_t>(sets >> set % 4 * 16); },
                     d.constant(modes.at(*mode), true), choice);
  }
  const auto gather = [](uint32_t low, uint32_t high, uint32_t selectors) {
    uint32_t result = 0;
    for (uint32_t i = 0; i < 4; ++i, selectors >>= 4) {
      const auto byte = static_cast<int8_t>((uint64_t{high} << 32 | low) >> 8 * (selectors & 7));
      result |= uint32_t{static_cast<uint8_t>((selectors & 8) != 0 ? byte >> 7 : byte)} << 8 * i;
    }
    return result;
  };
  d.write(d.apply(gather, d.read(1, type), d.read(2, type), choice), type);
}

void extend_bits(Decoder& d) {
  const Type type = d.take_type({types::u32, types::s32});
  const auto extend = [](uint32_t a, uint32_t count, bool is_signed) {
    const auto kept = low_bits<uint32_t>(count);
    return is_signed && (a & kept & ~(kept >> 1)) != 0 ? a | ~kept : a & kept;
  };
  d.write(d.apply(extend, d.read(1, type), read_bit_count(d, 2, take_wrap(d)), d.constant(type.is_signed())),
          type);
}

void bit_mask(Decoder& d) {
  const bool wrap = take_wrap(d);
  const auto mask = [](uint32_t start, uint32_t count) {
    return low_bits<uint32_t>(start + count) & ~low_bits<uint32_t>(start);
  };
  d.write(d.apply(mask, read_bit_count(d, 1, wrap), read_bit_count(d, 2, wrap)), d.take_type({types::b32}));
}

void find_nth_set_bit(Decoder& d) {
  d.compute(d.take_type({types::b32}), [](uint32_t mask, uint32_t base, int32_t offset) {
    if (offset == 0) return base < 32 && (mask >> base & 1) != 0 ? base : UINT32_MAX;
    const int32_t step = offset < 0 ? -1 : 1;
    for (uint32_t bit = base; bit < 32; bit += step) {
      if ((mask >> bit & 1) != 0 && (offset -= step) == 0) return bit;
    }
    return UINT32_MAX;
  });
}

void extract_field(Decoder& d) {
  const Type type = take_word_type(d);
  d.with_word(type, [&]<class T>() {
    const auto extract = [](T a, uint32_t position, uint32_t length, bool is_signed) {
      position = field_bound<T>(position);
      length = field_bound<T>(length);
      const uint32_t inside = position < bits_in<T> ? std::min<uint32_t>(length, bits_in<T> - position) : 0;
      const bool negative = is_signed && length != 0 &&
                            (a >> std::min<uint32_t>(position + length - 1, bits_in<T> - 1) & 1) != 0;
      return (a >> position % bits_in<T> & low_bits<T>(inside)) | (negative ? ~low_bits<T>(inside) : 0);
    };
    d.write(d.apply(extract, d.read(1, type), d.read(2, types::u32), d.read(3, types::u32),
                    d.constant(type.is_signed())),
            type);
  });
}

void insert_field(Decoder& d) {
  const Type type = take_word_type(d);
  d.with_word(type, [&]<class T>() {
    d.compute(type, [](T field, T into, uint32_t position, uint32_t length) {
      position = field_bound<T>(position);
      if (position >= bits_in<T>) return into;
      const T mask = low_bits<T>(field_bound<T>(length)) << position;
      return (into & ~mask) | (field << position & mask);
    });
  });
}

void reverse(Decoder& d) {
  const Type type = take_word_type(d);
  d.with_word(type, [&]<class T>() {
    d.compute(type, [](T a) {
      T result = 0;
      for (uint32_t i = 0; i < bits_in<T>; ++i) result = result << 1 | (a >> i & 1);
      return result;
    });
  });
}

void count_bits(Decoder& d) {
  const Type type = take_word_type(d);
  const Value count = d.with_word(type, [&]<class T>() {
    if (d.is("popc")) return d.apply_to_operands(type, [](T a) { return std::popcount(a); });
    return d.apply_to_operands(type, [](T a) { return std::countl_zero(a); });
  });
  d.write(count, types::u32);
}

void find_bit(Decoder& d) {
  const bool as_shift = d.take("shiftamt");
  const Type type = take_word_type(d);
  d.with_word(type, [&]<class T>() {
    const auto find = [](T a, bool is_signed, bool from_top) {
      if (is_signed && a >> (bits_in<T> - 1) != 0) a = ~a;
      const uint32_t zeros = std::countl_zero(a);
      return a == 0 ? UINT32_MAX : from_top ? zeros : bits_in<T> - 1 - zeros;
    };
    d.write(d.apply(find, d.read(1, type), d.constant(type.is_signed()), d.constant(as_shift)), types::u32);
  });
}

}  // namespace

constinit const Definitions bit_instructions = {
    {{"mov"}, move},
    {{"and", "or", "xor", "not"}, logic},
    {{"cnot"}, logical_not},
    {{"lop3"}, lookup_logic},
    {{"shl", "shr"}, shift},
    {{"shf"}, funnel_shift},
    {{"prmt"}, permute},
    {{"bfe"}, extract_field},
    {{"bfi"}, insert_field},
    {{"brev"}, reverse},
    {{"popc", "clz"}, count_bits},
    {{"bfind"}, find_bit},
    {{"szext"}, extend_bits},
    {{"bmsk"}, bit_mask},
    {{"fns"}, find_nth_set_bit},
};

}  // namespace lockstep::engine::cpu
