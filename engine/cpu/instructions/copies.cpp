// Asynchronous copies: cp.async, and its bulk forms without tensor maps.

#include <any>
#include <cstring>

#include "engine/cpu/instructions/addressing.h"
#include "engine/cpu/instructions/atomics.h"
#include "engine/cpu/instructions/barriers.h"
#include "engine/cpu/instructions/definitions.h"

namespace lockstep::engine::cpu {
namespace {

/// The sources are the address and how many bytes to read; the results are Op::count words.
void run_partial_load(Warp& warp, const Op& op) {
  const uint32_t size = op.count * 4;
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const uint32_t wanted = warp.narrow(op.sources[1])[lane];
    if (wanted > size) warp.fault(lane, fmt::format("reads {} bytes for a copy of {}", wanted, size));
    std::array<uint32_t, 4> words{};
    auto* to = reinterpret_cast<uint8_t*>(words.data());
    Access whole(warp, op, size, false);
    if (wanted == size || (wanted != 0 && whole.address(lane) % size != 0)) {
      std::memcpy(to, whole.at(lane), size);
    } else {
      Access bytes(warp, op, 1, false);
      for (uint32_t i = 0; i < wanted; ++i) to[i] = *bytes.at(lane, bytes.address(lane) + i);
    }
    for (uint32_t i = 0; i < op.count; ++i) warp.narrow(op.results[i])[lane] = words[i];
  });
}

/// How many of `size` bytes a cp.async reads. It fills the rest with zeros.
Value bytes_to_read(Decoder& d, uint32_t size) {
  if (d.operand_count() <= (d.instruction().has("L2::cache_hint") ? 4U : 3U)) return d.constant(size);
  const ptx::Operand& given = d.operand(3);
  if (d.type_of(given) != types::pred) return d.read(given, types::u32);
  return d.apply([](uint32_t ignore, uint32_t bytes) { return bytes & ~ignore; }, d.read(given, types::pred),
                 d.constant(size));
}

/// Lets the active lanes' copies arrive, if at least `commits` groups have been committed since.
void finish_copies(Warp& warp, uint32_t commits) {
  std::erase_if(warp.late_copies(), [&](const Warp::LateCopy& copy) {
    if ((warp.active() >> copy.lane & 1) == 0 || copy.commits < commits) return false;
    std::memcpy(copy.to, copy.words.data(), copy.size);
    return true;
  });
}

/// The sources are the address and Op::count words.
void run_late_store(Warp& warp, const Op& op) {
  // More than fill shared memory, so the kernel is not waiting for them.
  constexpr size_t most_pending = 1 << 16;
  if (warp.late_copies().size() > most_pending) finish_copies(warp, 0);
  Access access(warp, op, uint64_t{op.count} * 4, true);
  for_each_lane(warp.active(), [&](uint32_t lane) {
    Warp::LateCopy copy{.lane = lane, .to = access.at(lane), .size = op.count * 4};
    for (uint32_t i = 0; i < op.count; ++i) copy.words[i] = warp.narrow(op.sources[i + 1])[lane];
    warp.late_copies().push_back(copy);
  });
}

void run_commit(Warp& warp, const Op& /*op*/) {
  for (Warp::LateCopy& copy : warp.late_copies()) copy.commits += warp.active() >> copy.lane & 1;
}

/// The source is how many groups may stay pending, or all ones for no copy at all.
void run_wait(Warp& warp, const Op& op) {
  finish_copies(warp, warp.narrow(op.sources[0])[std::countr_zero(warp.active())] + 1);
}

/// Bulk copies are aligned to this, and a multiple of it long.
constexpr uint32_t bulk_unit = 16;

struct BulkCopy {
  Op from, to;                ///< Their addresses, as Access wants them.
  std::optional<Op> barrier;  ///< Of a copy to shared memory.
  std::optional<AtomicUpdate> reduction;
  bool is_late = false;
};

/// A late copy to shared memory happens only when its barrier is tested. One from there happens a second time
/// when it is awaited, since nothing has to wait for it; so it takes what has been stored in between.
void run_bulk_copy(Warp& warp, const Op& op) {
  const auto& copy = std::any_cast<const BulkCopy&>(warp.grid().program.details[op.count]);
  if (copy.reduction) warp.block().take_turn();
  Access source(warp, copy.from, bulk_unit, false);
  Access target(warp, copy.to, bulk_unit, true);
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const uint32_t size = warp.narrow(op.sources[0])[lane];
    if (size % bulk_unit != 0)
      warp.fault(lane, fmt::format("a bulk copy of {} bytes is no multiple of 16", size));
    std::vector<std::pair<uint8_t*, const uint8_t*>> late;
    for (uint32_t offset = 0; offset < size; offset += bulk_unit) {
      const uint8_t* from = source.at(lane, source.address(lane) + offset);
      uint8_t* to = target.at(lane, target.address(lane) + offset);
      if (copy.reduction) {
        copy.reduction->on_range(to, from, bulk_unit);
        continue;
      }
      if (!copy.is_late || !copy.barrier) std::memcpy(to, from, bulk_unit);
      if (copy.is_late) late.emplace_back(to, from);
    }
    if (late.empty()) return;
    LateWork::Queue queue{LateWork::Kind::stores, warp.first_thread() + lane};
    if (copy.barrier)
      queue = {LateWork::Kind::loads,
               reinterpret_cast<uintptr_t>(Access(warp, *copy.barrier, 8, true).at(lane))};
    warp.block().late_work().add(queue, [units = std::move(late)] {
      for (const auto& [to, from] : units) std::memcpy(to, from, bulk_unit);
    });
  });
}

void run_bulk_commit(Warp& warp, const Op& /*op*/) {
  for_each_lane(warp.active(), [&](uint32_t lane) {
    warp.block().late_work().commit({LateWork::Kind::stores, warp.first_thread() + lane});
  });
}

/// The source is how many groups may stay pending.
void run_bulk_wait(Warp& warp, const Op& op) {
  for_each_lane(warp.active(), [&](uint32_t lane) {
    warp.block().late_work().finish({LateWork::Kind::stores, warp.first_thread() + lane},
                                    uint64_t{warp.narrow(op.sources[0])[lane]} + 1);
  });
}

void copy_in_bulk(Decoder& d, bool is_late) {
  if (d.instruction().has("tensor")) d.refuse("tensor maps are not supported");
  if (d.take("commit_group")) {
    if (is_late) d.emit(run_bulk_commit);
    return;
  }
  if (d.take("wait_group")) {
    d.take("read");
    const Value pending = d.read(0, types::u32);
    if (is_late) d.emit(run_bulk_wait, {pending});
    return;
  }
  take_cache_hints(d);
  if (d.take("prefetch")) {
    d.require_one_of({"L2"});
    addressed(d, 0);
    d.read(1, types::u32);
    return;
  }
  const bool loads = d.require_one_of({"bulk_group", "mbarrier::complete_tx::bytes"}) == 1;
  if (!d.take("global") || d.take("multicast::cluster")) d.refuse("clusters are not supported");
  d.require_one_of({"shared::cta", "shared::cluster"});
  BulkCopy copy{addressed(d, 1, loads ? Space::global : Space::shared),
                addressed(d, 0, loads ? Space::shared : Space::global)};
  // Host pointers into the heap would not outlast a `free`.
  copy.is_late = is_late && !d.linker().program().module_allocates;
  if (loads) copy.barrier = addressed(d, 3, Space::shared);
  if (!loads && d.take("reduce")) {
    copy.reduction = take_update(d, d.take_type());
    share_between_blocks(d, copy.to);
  }
  const Value size = d.read(2, types::u32);
  d.emit(Op{.run = run_bulk_copy, .sources = {size.slot}, .count = d.add_detail(copy)});
  if (loads) emit_bytes_arrived(d, 3, size);
}

/// Unless copies are late, one is over at once, and there is never anything to wait for.
void copy_asynchronously(Decoder& d) {
  d.require_one_of({"async"});
  const bool is_late = d.linker().conditions().has_any(Conditions::late_copies);
  if (d.take("bulk")) return copy_in_bulk(d, is_late);
  const auto if_late = [&](Handler run, Value source) {
    if (is_late) d.emit(run, {source});
  };
  const Value everything = d.constant(UINT32_MAX);
  if (d.take("commit_group")) return if_late(run_commit, everything);
  if (d.take("wait_all")) return if_late(run_wait, everything);
  if (d.take("wait_group")) return if_late(run_wait, d.read(0, types::u32));
  if (d.take("mbarrier")) {
    if_late(run_wait, everything);
    d.require_one_of({"arrive"});
    d.take_type({types::b64});
    emit_arrivals(d, 0, d.take("noinc") ? 1 : 0);
    return;
  }
  d.require_one_of({"shared", "shared::cta"});
  d.require_one_of({"global"});
  take_cache_hints(d);
  const ptx::Operand& size = d.operand(2);
  if (size.kind != ptx::OperandKind::integer || (size.value != 4 && size.value != 8 && size.value != 16))
    d.refuse("it copies 4, 8 or 16 bytes");

  Op from = addressed(d, 1, Space::global);
  from.run = run_partial_load;
  from.count = size.value / 4;
  from.sources[1] = bytes_to_read(d, size.value).slot;
  std::vector<Value> words;
  for (uint32_t i = 0; i < from.count; ++i) from.results[i] = words.emplace_back(d.temporary(false)).slot;
  d.emit(from);
  Op to = addressed(d, 0, Space::shared);
  if (!is_late) return emit_store(d, to, types::b32, words);
  to.run = run_late_store;
  to.count = from.count;
  std::copy_n(from.results.begin(), from.count, &to.sources[1]);
  d.emit(to);
}

}  // namespace

constinit const Definitions copy_instructions = {{{"cp"}, copy_asynchronously}};

}  // namespace lockstep::engine::cpu
