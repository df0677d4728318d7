#include "engine/cpu/instructions/addressing.h"

namespace lockstep::engine::cpu {
namespace {

using ptx::OperandKind;

Space space_of(Decoder& d, const ptx::Symbol& symbol) {
  switch (d.linker().locate(d.routine(), symbol).space) {
    case ptx::Space::constant: return Space::constant;
    case ptx::Space::shared: return Space::shared;
    case ptx::Space::local: return Space::local;
    case ptx::Space::param: return Space::parameters;
    default: return Space::global;
  }
}

}  // namespace

Space take_space(Decoder& d) {
  // A launch with clusters is refused, so each block is a cluster of its own.
  if (d.take("shared::cta") || d.take("shared::cluster")) return Space::shared;
  if (d.take("param::entry") || d.take("param::func")) return Space::parameters;
  const auto choice = d.take_one_of({"global", "const", "shared", "local", "param"});
  return choice ? static_cast<Space>(*choice) : Space::generic;
}

Op addressed(Decoder& d, size_t index, std::optional<Space> given) {
  Space space = given ? *given : take_space(d);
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
  } else if (space == Space::parameters && d.routine() != 0 && !d.instruction().has("param::entry")) {
    space = Space::local;
  }
  // Extending by the sign lets a 32-bit base and its offset wrap around as they do on the hardware.
  const Value value = narrow ? d.resize(d.read(base, types::u32), true, true) : d.read(base, types::u64);
  return {.sources = {value.slot}, .immediate = address.value, .mode = static_cast<uint32_t>(space)};
}

bool take_ordering(Decoder& d) {
  d.take("mmio");
  d.take_one_of({"cta", "cluster", "gpu", "sys"});
  return d.take_one_of({"volatile", "relaxed", "acquire", "release", "acq_rel"}).has_value();
}

void share_between_blocks(Decoder& d, const Op& op) {
  const auto space = static_cast<Space>(op.mode);
  if (space == Space::global || space == Space::generic) d.linker().program().blocks_communicate = true;
}

void take_cache_hints(Decoder& d) {
  d.take("weak");
  d.take("nc");
  d.take_one_of({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  d.take_one_of(
      {"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  d.take_one_of({"L2::64B", "L2::128B", "L2::256B"});
  if (d.take("L2::cache_hint")) d.read(d.operand_count() - 1, types::b64);
}

}  // namespace lockstep::engine::cpu
