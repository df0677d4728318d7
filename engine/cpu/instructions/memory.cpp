// Loads, stores, atomics and address conversion.

#include "engine/cpu/instructions/definitions.h"
#include "engine/cpu/instructions/floats.h"

namespace lockstep::engine::cpu {
namespace {

using ptx::OperandKind;

enum class Space : uint32_t { global, constant, shared, local, parameters, generic };
constexpr std::array space_names{"global", "constant", "shared", "local", "parameter", "generic"};

/// Checks and resolves the accesses of one operation, whose first source and immediate add up to the
/// address, and whose mode is the Space.
class Access {
 public:
  Access(Warp& warp, const Op& op, uint64_t size, bool writes)
      : warp_(warp),
        bases_(warp.wide(op.sources[0])),
        offset_(op.immediate),
        size_(size),
        space_(static_cast<Space>(op.mode)),
        writes_(writes) {}

  uint8_t* at(uint32_t lane) {
    const uint64_t address = bases_[lane] + offset_;
    if (address - region_.start >= reach_ || (address & (size_ - 1)) != 0) [[unlikely]] {
      look_up(lane, address);
    }
    const uint64_t offset = address - region_.start;
    // An access to an unaligned buffer may straddle two of its pages.
    if (writes_ && region_.storage != nullptr) {
      region_.storage->mark_written(offset);
      region_.storage->mark_written(offset + size_ - 1);
    }
    return region_.data + offset;
  }

  /// Of the last access.
  bool in_global_memory() const { return region_.storage != nullptr; }

 private:
  [[gnu::noinline]] void look_up(uint32_t lane, uint64_t address) {
    Space space = space_;
    uint64_t start = 0;
    if (space == Space::generic) {
      start = round_down(address, window::size);
      space = start == window::shared       ? Space::shared
              : start == window::local      ? Space::local
              : start == window::parameters ? Space::parameters
                                            : Space::global;
    }
    const auto whole = [start](const Bytes& bytes, bool writable) {
      return Region{start, bytes.size(), const_cast<uint8_t*>(bytes.data()), nullptr, writable};
    };
    switch (space) {
      case Space::shared: region_ = whole(warp_.block().shared, true); break;
      case Space::local: region_ = whole(warp_.local_memory(lane), true); break;
      case Space::parameters: region_ = whole(warp_.grid().launch.parameters, false); break;
      default: region_ = warp_.grid().memory.find(address);
    }
    const char* problem = !region_.holds(address, size_) ? "is out of bounds"
                          : address % size_ != 0         ? "is misaligned"
                          : writes_ && !region_.writable ? "is to read-only memory"
                                                         : nullptr;
    if (problem != nullptr) {
      warp_.fault(lane, fmt::format("a {} of {} bytes at {} address {:#x} {}", writes_ ? "store" : "load",
                                    size_, space_names.at(static_cast<size_t>(space_)), address, problem));
    }
    // Each lane has local memory of its own.
    reach_ = space == Space::local ? 0 : region_.size - size_ + 1;
  }

  Warp& warp_;
  const Lanes<uint64_t>& bases_;
  uint64_t offset_;
  uint64_t size_;
  Space space_;
  bool writes_;
  Region region_;
  uint64_t reach_ = 0;  ///< Offsets below this in region_ need no look-up.
};

template <class T>
void run_load(Warp& warp, const Op& op) {
  const uint32_t count = op.count;
  Access access(warp, op, sizeof(T) * count, false);
  std::array<const uint8_t*, warp_size> from;
  for_each_lane(warp.active(), [&](uint32_t lane) { from[lane] = access.at(lane); });
  for (uint32_t i = 0; i < count; ++i) {
    Lanes<Word<T>>& to = warp.file<Word<T>>(op.results[i]);
    for_each_lane(warp.active(),
                  [&](uint32_t lane) { to[lane] = to_word(load<T>(from[lane] + i * sizeof(T))); });
  }
}

/// For an address that is the same in every lane.
template <class T>
void run_broadcast(Warp& warp, const Op& op) {
  const uint8_t* from = Access(warp, op, sizeof(T) * op.count, false).at(std::countr_zero(warp.active()));
  for (uint32_t i = 0; i < op.count; ++i) {
    Lanes<Word<T>> values;
    values.fill(to_word(load<T>(from + i * sizeof(T))));
    warp.commit(op.results[i], values);
  }
}

template <class T>
void run_store(Warp& warp, const Op& op) {
  const uint32_t count = op.count;
  Access access(warp, op, sizeof(T) * count, true);
  for_each_lane(warp.active(), [&](uint32_t lane) {
    uint8_t* to = access.at(lane);
    for (uint32_t i = 0; i < count; ++i)
      store(to + i * sizeof(T), static_cast<T>(warp.file<Word<T>>(op.sources[i + 1])[lane]));
  });
}

/// Lanes take their turns in order. `Update` makes the new value from the old one and two sources;
/// for floats, from one source and whether the memory is global.
template <class T, class Update>
void run_atomic(Warp& warp, const Op& op) {
  Access access(warp, op, sizeof(T), true);
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const auto source = [&](size_t index) {
      return from_word<T>(warp.file<Word<T>>(op.sources[index])[lane]);
    };
    uint8_t* at = access.at(lane);
    const T old = load<T>(at);
    if constexpr (std::is_same_v<T, float>) {
      store(at, Update{}(old, source(1), access.in_global_memory()));
    } else {
      store<T>(at, Update{}(old, source(1), source(2)));
    }
    warp.file<Word<T>>(op.results[0])[lane] = to_word(old);
  });
}

Space take_space(Decoder& d) {
  if (d.take("shared::cta")) return Space::shared;
  const auto choice = d.take_one_of({"global", "const", "shared", "local", "param"});
  return choice ? static_cast<Space>(*choice) : Space::generic;
}

Space space_of(Decoder& d, const ptx::Symbol& symbol) {
  switch (d.linker().locate(d.routine(), symbol).space) {
    case ptx::Space::constant: return Space::constant;
    case ptx::Space::shared: return Space::shared;
    case ptx::Space::local: return Space::local;
    case ptx::Space::param: return Space::parameters;
    default: return Space::global;
  }
}

/// An operation with the address in operand `index` filled in, as Access wants it.
Op addressed(Decoder& d, size_t index) {
  Space space = take_space(d);
  const ptx::Operand& address = d.operand(index);
  if (address.kind != OperandKind::address || address.elements.size() != 1) d.refuse("it needs an address");
  const ptx::Operand& base = address.elements[0];
  const bool narrow = base.kind == OperandKind::reg && !d.linker().register_of(d.routine(), base.reg).wide;
  if (base.kind == OperandKind::symbol) {
    // The parameters of calls lie in local memory.
    const Space own = space_of(d, base.symbol);
    if (space != own && space != Space::generic && (space != Space::parameters || own != Space::local)) {
      d.refuse("its variable lies in another state space");
    }
    space = own;
  } else if (space == Space::parameters && d.routine() != 0) {
    space = Space::local;
  }
  // Extending by the sign lets a 32-bit base and its offset wrap around as they do on the hardware.
  const Value value = narrow ? d.resize(d.read(base, types::u32), true, true) : d.read(base, types::u64);
  return {.sources = {value.slot}, .immediate = address.value, .mode = static_cast<uint32_t>(space)};
}

/// Memory order needs nothing more than that blocks which use it do not run at the same time.
void take_ordering(Decoder& d, const Op& op, bool atomic) {
  const bool ordered = d.take_one_of({"volatile", "relaxed", "acquire", "release", "acq_rel"}).has_value();
  d.take_one_of({"cta", "gpu", "sys"});
  const auto space = static_cast<Space>(op.mode);
  if ((atomic || ordered) && (space == Space::global || space == Space::generic))
    d.linker().program().ordered_blocks = true;
}

/// These change only what is cached.
void take_cache_hints(Decoder& d) {
  d.take("weak");
  d.take("nc");
  d.take_one_of({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  d.take_one_of(
      {"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  d.take_one_of({"L2::64B", "L2::128B", "L2::256B"});
}

/// Calls `body.operator()<T>()` with an integer type that has the size of `type`, and its sign if that
/// matters.
template <class Body>
Handler with_element(Decoder& d, Type type, Body body) {
  if (type == types::pred) d.refuse("its type is not supported");
  if (type.bytes == 1)
    return type.is_signed() ? body.template operator()<int8_t>() : body.template operator()<uint8_t>();
  if (type.bytes == 2)
    return type.is_signed() ? body.template operator()<int16_t>() : body.template operator()<uint16_t>();
  return d.with_word(type, body);
}

void load_values(Decoder& d) {
  Op op = addressed(d, 1);
  take_ordering(d, op, false);
  take_cache_hints(d);
  op.count = d.take_vector_size();
  const Type type = d.take_type();
  const auto targets = d.elements(d.operand(0), op.count);
  for (uint32_t i = 0; i < op.count; ++i) op.results[i] = d.result_slot(targets[i], type);
  const bool uniform =
      d.operand(1).elements[0].kind == OperandKind::symbol && static_cast<Space>(op.mode) != Space::local;
  op.run =
      with_element(d, type, [&]<class T>() -> Handler { return uniform ? run_broadcast<T> : run_load<T>; });
  d.emit(op);
}

void store_values(Decoder& d) {
  Op op = addressed(d, 0);
  take_ordering(d, op, false);
  take_cache_hints(d);
  op.count = d.take_vector_size();
  const Type type = d.take_type();
  const auto values = d.elements(d.operand(1), op.count);
  for (uint32_t i = 0; i < op.count; ++i) op.sources[i + 1] = d.read(values[i], type).slot;
  op.run = with_element(d, type, []<class T>() -> Handler { return run_store<std::make_unsigned_t<T>>; });
  d.emit(op);
}

template <class T, class Update>
Handler atomic(Update /*update*/) {
  return run_atomic<T, Update>;
}

Handler float_addition(Decoder& d, Type type) {
  d.require_one_of({"add"});
  if (type == types::f64) {
    return atomic<double>([](double old, double value, double) {
      // Unlike add.f64, it does not make a NaN quiet.
      if (std::isnan(value)) return value;
      if (std::isnan(old)) return old;
      return std::isnan(old + value) ? from_word<double>(invalid_double) : old + value;
    });
  }
  if (type != types::f32) d.refuse("its type is not supported");
  return atomic<float>([](float old, float value, bool global) {
    if (!global) return canonical(old + value);
    const auto flushed = [](float a) { return from_word<float>(image::f32.flush(to_word(a))); };
    return flushed(canonical(flushed(old) + flushed(value)));
  });
}

Handler integer_update(Decoder& d, Type type) {
  if (d.take("min"))
    return d.with_integer(
        type, []<class T>() { return atomic<T>([](T old, T a, T) { return std::min(old, a); }); });
  if (d.take("max"))
    return d.with_integer(
        type, []<class T>() { return atomic<T>([](T old, T a, T) { return std::max(old, a); }); });
  return d.with_unsigned(type, [&]<class T>() {
    switch (d.require_one_of({"add", "and", "or", "xor", "inc", "dec", "exch", "cas"})) {
      case 0: return atomic<T>([](T old, T a, T) { return old + a; });
      case 1: return atomic<T>([](T old, T a, T) { return old & a; });
      case 2: return atomic<T>([](T old, T a, T) { return old | a; });
      case 3: return atomic<T>([](T old, T a, T) { return old ^ a; });
      case 4: return atomic<T>([](T old, T limit, T) { return old >= limit ? 0 : old + 1; });
      case 5: return atomic<T>([](T old, T limit, T) { return old == 0 || old > limit ? limit : old - 1; });
      case 6: return atomic<T>([](T, T a, T) { return a; });
      default: return atomic<T>([](T old, T expected, T a) { return old == expected ? a : old; });
    }
  });
}

void update_atomically(Decoder& d) {
  const size_t address = d.is("atom") ? 1 : 0;
  Op op = addressed(d, address);
  take_ordering(d, op, true);
  const Type type = d.take_type();
  op.sources[1] = d.read(address + 1, type).slot;
  op.sources[2] = d.instruction().has("cas") ? d.read(address + 2, type).slot : op.sources[1];
  op.results[0] = d.is("atom") ? d.result_slot(d.operand(0), type) : d.temporary(type.wide()).slot;
  op.run = type.is_integer() ? integer_update(d, type) : float_addition(d, type);
  d.emit(op);
}

uint64_t window_of(Decoder& d, Space space) {
  switch (space) {
    case Space::shared: return window::shared;
    case Space::local: return window::local;
    case Space::parameters: return d.routine() == 0 ? window::parameters : window::local;
    case Space::generic: d.refuse("it needs a state space");
    default: return 0;
  }
}

void convert_address(Decoder& d) {
  const bool from_generic = d.take("to");
  const uint64_t start = window_of(d, take_space(d));
  const Type type = d.take_type({types::u64});
  const Value address = d.read(1, type);
  if (start == 0) return d.write(address, type);
  d.write(d.apply([](uint64_t a, uint64_t b) { return a + b; }, address,
                  d.constant(from_generic ? -start : start, true)),
          type);
}

void test_space(Decoder& d) {
  const Space space = take_space(d);
  if (space == Space::constant) d.refuse(".const is not supported here");
  const auto lies_in = [](uint64_t address, uint64_t start) {
    return start == 0 ? address - zone::windows >= zone::size : address - start < window::size;
  };
  d.write(d.apply(lies_in, d.read(1, types::u64), d.constant(window_of(d, space), true)), types::pred);
}

/// Within a block, operations already take effect in order.
void fence(Decoder& d) {
  d.take_one_of({"sc", "acq_rel"});
  if (d.require_one_of({"cta", "gl", "gpu", "sys"}) != 0) d.linker().program().ordered_blocks = true;
}

constexpr NamedDefinition definitions[] = {
    {"ld", load_values},         {"ldu", load_values},       {"st", store_values},
    {"atom", update_atomically}, {"red", update_atomically}, {"cvta", convert_address},
    {"isspacep", test_space},    {"membar", fence},          {"fence", fence},
};

}  // namespace

Definitions memory_instructions() {
  return definitions;
}

}  // namespace lockstep::engine::cpu
