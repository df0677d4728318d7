// wgmma. Each warp of a warpgroup computes its own 16 rows, and does so at once. Only the wait brings the
// four together, because a thread that has waited may reuse the shared memory that all of them read.

#include <any>
#include <cstring>

#include "engine/cpu/access.h"
#include "engine/cpu/instructions/accumulation.h"
#include "engine/cpu/instructions/definitions.h"

namespace lockstep::engine::cpu {
namespace {

constexpr uint32_t rows_per_warp = 16;
/// Descriptors count in these, and swizzling moves them whole.
constexpr uint32_t chunk_bytes = 16;
constexpr uint32_t descriptor_reach = 1 << 18;

/// A or B in shared memory. A line is a row of A or a column of B, and has its elements along K.
struct SharedOperand {
  Slot descriptor = no_slot;  ///< Wide.
  bool transposed = false;    ///< A chunk holds one element of eight lines, and not a run of one line.
};

struct WarpgroupProduct {
  Fragment a;  ///< With no slots if it lies in shared memory.
  /// A strip of B's columns gives a tile of 16 rows. Here these lie one below the other.
  Fragment c, d;
  SharedOperand shared_a, shared_b;
  Element b{};
  uint32_t depth = 0;  ///< The rows of B.
  Sparsity sparsity;
  bool negated = false;
  bool saturate = false;
  bool is_late = false;

  uint32_t strips() const { return d.rows / rows_per_warp; }
};

/// Reads a matrix through its descriptor.
class SharedMatrix {
 public:
  SharedMatrix(Warp& warp, const Op& op, const SharedOperand& operand, Element element)
      : access_(warp, op, chunk_bytes, false), bits_(bits_of(element)), transposed_(operand.transposed) {
    const uint64_t descriptor = warp.wide(operand.descriptor)[0];
    const auto bytes_at = [&](int bit) {
      return static_cast<uint32_t>(descriptor >> bit) * chunk_bytes % descriptor_reach;
    };
    start_ = bytes_at(0);
    leading_ = bytes_at(16);
    stride_ = bytes_at(32);
    base_ = descriptor >> 49 & 7;
    width_ = std::array{1U, 8U, 4U, 2U}[descriptor >> 62];
  }

  /// Copies element `k` of each of the eight lines from `first_line` to `to[line * line_step + k * k_step]`.
  void read(uint32_t first_line, uint32_t depth, uint32_t* to, uint32_t line_step, uint32_t k_step) {
    if (transposed_) {
      for (uint32_t k = 0; k < depth; ++k) unpack(chunk(k, first_line / 8), to + k * k_step, line_step);
      return;
    }
    const uint32_t per_chunk = 8 * chunk_bytes / bits_;
    for (uint32_t line = 0; line < 8; ++line) {
      for (uint32_t k = 0; k < depth; k += per_chunk)
        unpack(chunk(first_line + line, k / per_chunk), to + line * line_step + k * k_step, k_step);
    }
  }

 private:
  /// Memory holds atoms of eight rows, each `width_` chunks long. The leading offset leads to the atom
  /// beside, and the stride to the one below; in a transposed matrix that is not swizzled they change places.
  const uint8_t* chunk(uint32_t row, uint32_t column) {
    const bool swapped = transposed_ && width_ == 1;
    const uint32_t address = start_ + row / 8 * (swapped ? leading_ : stride_) +
                             column / width_ * (swapped ? stride_ : leading_) +
                             (row % 8 * width_ + column % width_) * chunk_bytes;
    return access_.at(0, (address ^ (address / 128 - base_) % width_ * chunk_bytes) % descriptor_reach);
  }

  void unpack(const uint8_t* from, uint32_t* to, uint32_t step) const {
    const uint32_t mask = UINT32_MAX >> (32 - bits_);
    for (const uint32_t word : load<std::array<uint32_t, 4>>(from)) {
      for (uint32_t shift = 0; shift < 32; shift += bits_, to += step) *to = word >> shift & mask;
    }
  }

  Access access_;
  uint32_t bits_;
  bool transposed_;
  uint32_t start_, leading_, stride_, base_, width_;
};

/// The warp's rows of A, one after another.
void read_a(Warp& warp, SharedMatrix& matrix, const Fragment& a, uint32_t* bits) {
  const uint32_t first_row = warp.first_thread() % warpgroup_size / warp_size * rows_per_warp;
  for (uint32_t row = 0; row < rows_per_warp; row += 8)
    matrix.read(first_row + row, a.columns, bits + row * a.columns, a.columns, 1);
}

/// Calls `add(b, sums)` for each strip of B, with its rows and with those of its tile of D.
template <class Add>
void for_each_strip(Warp& warp, const Op& op, const WarpgroupProduct& product, uint32_t* sums, Add add) {
  SharedMatrix matrix(warp, op, product.shared_b, product.b);
  Matrix<uint32_t> b;
  for (uint32_t i = 0; i < product.strips(); ++i) {
    matrix.read(i * strip, product.depth, b.data(), 1, strip);
    add(b.data(), sums + i * rows_per_warp * strip);
  }
}

template <const image::FloatFormat& format, int precision>
void add_floats(Warp& warp, const Op& op, const WarpgroupProduct& product, const uint32_t* bits,
                uint32_t* sums) {
  const uint32_t columns = product.a.columns;
  Factors a(product.a.element, bits, rows_per_warp * columns);
  for (uint32_t i = 0; product.negated && i < rows_per_warp * columns; ++i)
    a.significands[i] = -a.significands[i];
  std::array<Terms, rows_per_warp> terms;
  for (uint32_t row = 0; row < rows_per_warp; ++row) {
    terms[row].count = columns;
    for (uint32_t k = 0; k < columns; ++k) {
      terms[row].in_a[k] = row * columns + k;
      terms[row].in_b[k] = product.sparsity.row_of_b(warp, product.a, row, k) * strip;
    }
  }
  for_each_strip(warp, op, product, sums, [&](const uint32_t* bits_of_b, uint32_t* tile) {
    const Factors b(product.b, bits_of_b, product.depth * strip);
    for (uint32_t row = 0; row < rows_per_warp; ++row)
      accumulate<format, precision>(a, b, terms[row], 0, tile + row * strip);
  });
}

void add_integers(Warp& warp, const Op& op, const WarpgroupProduct& product, const uint32_t* a,
                  uint32_t* sums) {
  const auto value = [](uint32_t bits, int32_t sign) { return (static_cast<int32_t>(bits) ^ sign) - sign; };
  const int32_t sign_of_b = sign_of(product.b);
  for_each_strip(warp, op, product, sums, [&](const uint32_t* b, uint32_t* tile) {
    for (uint32_t row = 0; row < rows_per_warp; ++row, tile += strip) {
      Strip<int32_t> products{};
      for (uint32_t k = 0; k < product.a.columns; ++k) {
        const int32_t factor = value(a[row * product.a.columns + k], sign_of(product.a.element));
        const uint32_t* others = b + product.sparsity.row_of_b(warp, product.a, row, k) * strip;
        for (uint32_t n = 0; n < strip; ++n) products[n] += factor * value(others[n], sign_of_b);
      }
      for (uint32_t n = 0; n < strip; ++n) {
        const int64_t sum = int64_t{static_cast<int32_t>(tile[n])} + products[n];
        tile[n] =
            static_cast<uint32_t>(product.saturate ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX) : sum);
      }
    }
  });
}

/// A hash of each line in shared memory, as it is now: the warp's rows of A, and then the columns of B.
std::vector<uint64_t> hash_lines(Warp& warp, const WarpgroupProduct& product, SharedMatrix a,
                                 SharedMatrix b) {
  std::vector<uint64_t> hashes(rows_per_warp + product.strips() * strip);
  Matrix<uint32_t> bits;
  const auto add = [&](uint32_t first, uint32_t lines, uint32_t depth) {
    for (uint32_t i = 0; i < lines * depth; ++i) {
      uint64_t& hash = hashes[first + i / depth];
      hash = (hash + bits[i]) * 0x9e37'79b9'7f4a'7c15;
    }
  };
  if (product.a.slots.empty()) {
    read_a(warp, a, product.a, bits.data());
    add(0, rows_per_warp, product.a.columns);
  }
  for (uint32_t column = 0; column < product.strips() * strip; column += strip) {
    b.read(column, product.depth, bits.data(), product.depth, 1);
    add(rows_per_warp + column, strip, product.depth);
  }
  return hashes;
}

/// The hardware may read its operands at any time before the wait. So at the wait, each element of D whose
/// row of A or column of B has changed becomes junk. Registers are the assembler's to keep in order.
[[gnu::noinline]] void spoil_if_operands_change(Warp& warp, const Op& op, const WarpgroupProduct& product) {
  const SharedMatrix a(warp, op, product.shared_a, product.a.element);
  const SharedMatrix b(warp, op, product.shared_b, product.b);
  auto check = [&warp, &product, a, b, before = hash_lines(warp, product, a, b)] {
    const std::vector<uint64_t> now = hash_lines(warp, product, a, b);
    if (now == before) return;
    Matrix<uint32_t> sums;
    product.d.gather(warp, sums.data());
    for (uint32_t i = 0; i < product.d.places.size(); ++i) {
      const uint32_t row = i / strip % rows_per_warp;
      const uint32_t column = rows_per_warp + i / strip / rows_per_warp * strip + i % strip;
      if (now[row] != before[row] || now[column] != before[column])
        sums[i] = UINT32_MAX >> (32 - bits_of(product.d.element));
    }
    product.d.scatter(warp, sums.data());
  };
  warp.block().late_work().add({LateWork::Kind::products, warp.first_thread()}, std::move(check));
}

/// The sources are B's descriptor, the members, and whether D is added to. Op::mode is Space::shared.
template <void (*Add)(Warp&, const Op&, const WarpgroupProduct&, const uint32_t*, uint32_t*)>
void run_product(Warp& warp, const Op& op) {
  if (!meet_whole_warp(warp, op.sources[1])) return;
  // Only the gaps of a trial can make it so large.
  if (warp.block().shared_memory().size() > descriptor_reach)
    warp.refuse("a descriptor cannot reach all of shared memory");
  const auto& product = std::any_cast<const WarpgroupProduct&>(warp.grid().program.details[op.count]);
  Matrix<uint32_t> a;
  if (product.a.slots.empty()) {
    SharedMatrix matrix(warp, op, product.shared_a, product.a.element);
    read_a(warp, matrix, product.a, a.data());
  } else {
    product.a.gather(warp, a.data());
  }
  Matrix<uint32_t> sums;
  if (warp.narrow(op.sources[2])[0] != 0) {
    product.c.gather(warp, sums.data());
  } else {
    std::fill_n(sums.begin(), product.c.places.size(), 0);
  }
  Add(warp, op, product, a.data(), sums.data());
  product.d.scatter(warp, sums.data());
  if (product.is_late) spoil_if_operands_change(warp, op, product);
}

Handler handler_for(Element sum, Element factor) {
  if (sum == Element::s32) return vectorized<run_product<add_integers>>();
  if (bits_of(factor) == 8) {
    return sum == Element::f16 ? vectorized<run_product<add_floats<image::f16, byte_precision>>>()
                               : vectorized<run_product<add_floats<image::f32, byte_precision>>>();
  }
  return sum == Element::f16 ? vectorized<run_product<add_floats<image::f16, usual_precision>>>()
                             : vectorized<run_product<add_floats<image::f32, usual_precision>>>();
}

uint32_t take_width(Decoder& d, uint32_t depth) {
  for (uint32_t n = 8; n <= 256; n += 8) {
    if (d.take(fmt::format("m64n{}k{}", n, depth))) return n;
  }
  d.refuse("its shape is not supported with these types");
}

/// Whether the operand is `chosen` and not `other`. It must be one of these integers.
bool take_choice(Decoder& d, size_t index, int64_t chosen, int64_t other) {
  const ptx::Operand& operand = d.operand(index);
  const auto value = static_cast<int64_t>(operand.value);
  if (operand.kind != ptx::OperandKind::integer || (value != chosen && value != other))
    d.refuse(fmt::format("operand {} must be {} or {}", index + 1, chosen, other));
  return value == chosen;
}

bool go_together(Element sum, Element a, Element b) {
  const auto is_byte = [](Element element) { return bits_of(element) == 8; };
  if (a != b && (!is_byte(a) || !is_byte(b) || is_integer(a) != is_integer(b))) return false;
  if (a == Element::s8 || a == Element::u8 || a == Element::b1) return sum == Element::s32;
  if (a == Element::bf16 || a == Element::tf32) return sum == Element::f32;
  return (a == Element::f16 || is_byte(a)) && (sum == Element::f16 || sum == Element::f32);
}

bool is_late(Decoder& d) {
  return d.linker().conditions().has_any(Conditions::late_copies);
}

void multiply(Decoder& d, Slot members) {
  const bool sparse = d.take("sp");
  const Element sum = take_element(d);
  const Element factor = take_element(d);
  WarpgroupProduct product{.b = take_element(d), .is_late = is_late(d)};
  if (!go_together(sum, factor, product.b) || (sparse && factor == Element::b1))
    d.refuse("its types do not go together");
  const uint32_t stored_depth = 256 / bits_of(factor);
  product.depth = stored_depth * (sparse ? 2 : 1);
  const uint32_t strips = take_width(d, product.depth) / strip;

  product.a = tiled_fragment(Role::a, factor, {rows_per_warp, strip, stored_depth});
  product.c = product.d =
      tiled_fragment(Role::accumulator, sum, {strips * rows_per_warp, strip, stored_depth});
  product.c.read_from(d, 0, product.c.registers());
  product.d.write_to(d, 0, product.d.registers());
  const bool a_in_registers = d.operand(1).kind == ptx::OperandKind::vector;
  if (a_in_registers) product.a.read_from(d, 1, product.a.registers());
  product.shared_a.descriptor = (a_in_registers ? d.constant(0, true) : d.read(1, types::b64)).slot;
  product.shared_b.descriptor = d.read(2, types::b64).slot;
  if (sparse) product.sparsity = take_sparsity(d, 3, product.a);
  size_t next = sparse ? 5 : 3;
  const Value adds = d.read(next++, types::pred);

  if (factor == Element::b1) {
    d.require_one_of({"and"});
    d.require_one_of({"popc"});
  } else if (is_integer(factor)) {
    product.saturate = d.take("satfinite");
  } else {
    for (int i = 0; i < 2; ++i) product.negated ^= take_choice(d, next++, -1, 1);
  }
  if (bits_of(factor) == 16) {
    product.shared_a.transposed = !a_in_registers && take_choice(d, next++, 1, 0);
    product.shared_b.transposed = take_choice(d, next, 1, 0);
  }
  Op op{.run = handler_for(sum, factor),
        .sources = {product.shared_b.descriptor, members, adds.slot},
        .mode = static_cast<uint32_t>(Space::shared)};
  op.count = d.add_detail(std::move(product));
  d.emit(op);
}

void run_commit(Warp& warp, const Op& op) {
  if (meet_whole_warp(warp, op.sources[0]))
    warp.block().late_work().commit({LateWork::Kind::products, warp.first_thread()});
}

/// The sources are the members, and how many groups may stay pending.
void run_wait(Warp& warp, const Op& op) {
  if (!meet_whole_warp(warp, op.sources[0])) return;
  warp.block().late_work().finish({LateWork::Kind::products, warp.first_thread()},
                                  uint64_t{warp.narrow(op.sources[1])[0]} + 1);
  warp.arrive({barrier_count + warp.first_thread() / warpgroup_size, warpgroup_size, true, {}});
}

void warpgroup_matrix(Decoder& d) {
  const Value members{take_whole_warp(d)};
  if (d.take("mma_async")) return multiply(d, members.slot);
  if (d.take("wait_group")) {
    d.emit(run_wait, {members, d.read(0, types::u32)});
  } else if (d.require_one_of({"commit_group", "fence"}) == 0 && is_late(d)) {
    d.emit(run_commit, {members});
  }
}

}  // namespace

constinit const Definitions warpgroup_instructions = {{{"wgmma"}, warpgroup_matrix}};

}  // namespace lockstep::engine::cpu
