// Barriers: a warp's, a block's sixteen, and those in shared memory.

#include "engine/cpu/instructions/addressing.h"
#include "engine/cpu/instructions/definitions.h"

namespace lockstep::engine::cpu {
namespace {

enum Arrival : uint32_t { sync, arrive, reduce };
enum Reduction : uint32_t { count, all, any };

/// The sources are the barrier, its threads and a predicate.
void run_barrier(Warp& warp, const Op& op) {
  const uint32_t lane = std::countr_zero(warp.active());
  const uint32_t number = warp.narrow(op.sources[0])[lane];
  const uint32_t threads = warp.narrow(op.sources[1])[lane];
  if (number >= barrier_count) warp.fault(lane, fmt::format("there is no barrier {}", number));
  if (threads % warp_size != 0 || (threads == 0 && op.mode == arrive))
    warp.fault(lane, fmt::format("a barrier cannot be for {} threads, only for whole warps", threads));
  Votes votes;
  if (op.mode == reduce) {
    votes.in_favour = std::popcount(warp.where(op.sources[2]) & warp.active());
    votes.cast = std::popcount(warp.active());
  }
  warp.arrive({number, threads, op.mode != arrive, votes});
}

void run_reduction(Warp& warp, const Op& op) {
  const auto [in_favour, cast] = warp.votes();
  Lanes<uint32_t> result;
  result.fill(op.mode == count ? in_favour : to_word(op.mode == all ? in_favour == cast : in_favour != 0));
  warp.commit(op.results[0], result);
}

void barrier(Decoder& d) {
  d.take("cta");
  d.take("aligned");
  const uint32_t mode = d.require_one_of({"sync", "arrive", "red"});
  if (mode == sync && d.take("warp")) {
    d.emit([](Warp& warp, const Op& op) { warp.converge(op.sources[0], Warp::Meeting::anywhere); },
           {d.read(0, types::b32)});
    return;
  }
  const size_t first = mode == reduce ? 1 : 0;
  const bool counted = mode == arrive || d.operand_count() > 2 * first + 1;
  const Value number = d.read(first, types::u32);
  const Value threads = counted ? d.read(first + 1, types::u32) : d.constant(0);
  const Value vote = mode == reduce ? d.read(counted ? 3 : 2, types::pred) : number;
  d.emit(run_barrier, {number, threads, vote}).mode = mode;
  if (mode != reduce) return;
  const uint32_t reduction = d.require_one_of({"popc", "and", "or"});
  const Type type = d.take_type({reduction == count ? types::u32 : types::pred});
  d.emit(Op{.run = run_reduction, .results = {d.result_slot(d.operand(0), type)}, .mode = reduction});
}

/// An mbarrier, and also the state that an arrival returns. PTX leaves its bits unspecified.
struct MemoryBarrier {
  static constexpr uint32_t count_limit = (1 << 20) - 1;

  uint64_t pending : 24;
  uint64_t expected : 24;
  uint64_t valid : 15;
  uint64_t phase : 1;
};
static_assert(sizeof(MemoryBarrier) == 8);

enum Action : uint32_t { initialise, invalidate, count_down, drop, test_state, test_parity };

/// Returns the state before an arrival, or whether a phase is over.
uint64_t act(Warp& warp, uint32_t lane, Action action, MemoryBarrier& barrier, uint64_t operand) {
  const auto before = std::bit_cast<uint64_t>(barrier);
  if (action != initialise && barrier.valid != 1)
    warp.fault(lane, "uses an mbarrier that is not initialised");
  switch (action) {
    case initialise:
      if (operand - 1 >= MemoryBarrier::count_limit)
        warp.fault(lane, fmt::format("an mbarrier cannot expect {} arrivals", operand));
      barrier = {operand, operand, 1, 0};
      break;
    case invalidate: barrier = {}; break;
    case test_state: return to_word(barrier.phase != std::bit_cast<MemoryBarrier>(operand).phase);
    case test_parity: return to_word(barrier.phase != (operand & 1));
    default:
      if (operand > barrier.pending) warp.fault(lane, "arrives at an mbarrier more often than it expects");
      if (action == drop) barrier.expected -= operand;
      barrier.pending -= operand;
      if (barrier.pending == 0) barrier = {barrier.expected, barrier.expected, 1, barrier.phase ^ 1U};
  }
  return before;
}

/// Op::count is the Action. The second source and the result are wide.
void run_memory_barrier(Warp& warp, const Op& op) {
  Access access(warp, op, sizeof(MemoryBarrier), true);
  for_each_lane(warp.active(), [&](uint32_t lane) {
    uint8_t* at = access.at(lane);
    if (access.in_global_memory()) warp.fault(lane, "an mbarrier must lie in shared memory");
    auto barrier = load<MemoryBarrier>(at);
    warp.wide(op.results[0])[lane] =
        act(warp, lane, static_cast<Action>(op.count), barrier, warp.wide(op.sources[1])[lane]);
    store(at, barrier);
  });
  if (op.count >= test_state) warp.poll(op, access.address(std::countr_zero(warp.active())), false);
}

Value emit_action(Decoder& d, Action action, size_t address, Value operand) {
  Op op = addressed(d, address);
  op.run = run_memory_barrier;
  op.count = action;
  op.sources[1] = d.resize(operand, true).slot;
  const Value result = d.temporary(true);
  op.results[0] = result.slot;
  d.emit(op);
  return result;
}

void memory_barrier(Decoder& d) {
  d.take_type({types::b64});
  take_ordering(d);
  const auto emit_arrival = [&](Action action) {
    d.take("noComplete");
    d.write(emit_action(d, action, 1, d.operand_count() > 2 ? d.read(2, types::u32) : d.constant(1)),
            types::b64);
  };
  if (d.take("arrive")) return emit_arrival(count_down);
  if (d.take("arrive_drop")) return emit_arrival(drop);
  if (d.take("init")) {
    emit_action(d, initialise, 0, d.read(1, types::u32));
  } else if (d.take("inval")) {
    emit_action(d, invalidate, 0, d.constant(0));
  } else if (d.take("pending_count")) {
    const auto pending = [](uint64_t state) -> uint32_t {
      return std::bit_cast<MemoryBarrier>(state).pending;
    };
    d.write(d.apply(pending, d.read(1, types::b64)), types::u32);
  } else {
    d.require_one_of({"test_wait", "try_wait"});
    if (d.operand_count() == 4) d.read(3, types::u32);  // How long it may wait.
    const bool parity = d.take("parity");
    const Value phase = d.read(2, parity ? types::u32 : types::b64);
    d.write(d.resize(emit_action(d, parity ? test_parity : test_state, 1, phase), false), types::pred);
  }
}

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

/// Unless copies are late, one is over at once, and there is never anything to wait for.
void copy_asynchronously(Decoder& d) {
  d.require_one_of({"async"});
  const bool is_late = d.linker().conditions().has_any(Conditions::late_copies);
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
    emit_action(d, count_down, 0, d.constant(d.take("noinc") ? 1 : 0));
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

constinit const Definitions barrier_instructions = {
    {{"bar", "barrier"}, barrier}, {{"mbarrier"}, memory_barrier}, {{"cp"}, copy_asynchronously}};

}  // namespace lockstep::engine::cpu
