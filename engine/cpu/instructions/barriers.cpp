// Barriers: a warp's, a block's sixteen, and those in shared memory.

#include "engine/cpu/instructions/barriers.h"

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
  if (d.take("cluster")) d.refuse("clusters are not supported");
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

  uint64_t pending : 20;
  uint64_t expected : 20;
  uint64_t
      bytes : 21;  ///< Those that copies still owe. It wraps, since they may come before they are expected.
  uint64_t valid : 2;
  uint64_t phase : 1;
};
static_assert(sizeof(MemoryBarrier) == 8);

enum Action : uint32_t {
  initialise,
  invalidate,
  count_down,
  drop,
  expect_bytes,
  complete_bytes,
  test_state,
  test_parity
};

/// Returns the state before an arrival, or whether a phase is over.
uint64_t act(Warp& warp, uint32_t lane, Action action, MemoryBarrier& barrier, uint64_t operand) {
  const auto before = std::bit_cast<uint64_t>(barrier);
  if (action != initialise && barrier.valid != 1)
    warp.fault(lane, "uses an mbarrier that is not initialised");
  switch (action) {
    case initialise:
      if (operand - 1 >= MemoryBarrier::count_limit)
        warp.fault(lane, fmt::format("an mbarrier cannot expect {} arrivals", operand));
      barrier = {operand, operand, 0, 1, 0};
      return before;
    case invalidate: barrier = {}; return before;
    case test_state: return to_word(barrier.phase != std::bit_cast<MemoryBarrier>(operand).phase);
    case test_parity: return to_word(barrier.phase != (operand & 1));
    case expect_bytes: barrier.bytes += operand; break;
    case complete_bytes: barrier.bytes -= operand; break;
    default:
      if (operand > barrier.pending) warp.fault(lane, "arrives at an mbarrier more often than it expects");
      if (action == drop) barrier.expected -= operand;
      barrier.pending -= operand;
  }
  if (barrier.pending == 0 && barrier.bytes == 0)
    barrier = {barrier.expected, barrier.expected, 0, 1, barrier.phase ^ 1U};
  return before;
}

/// Op::count is the Action. The second source and the result are wide.
void run_memory_barrier(Warp& warp, const Op& op) {
  Access access(warp, op, sizeof(MemoryBarrier), true);
  for_each_lane(warp.active(), [&](uint32_t lane) {
    uint8_t* at = access.at(lane);
    if (access.in_global_memory()) warp.fault(lane, "an mbarrier must lie in shared memory");
    if (op.count >= test_state)
      warp.block().late_work().finish({LateWork::Kind::loads, reinterpret_cast<uintptr_t>(at)}, 0);
    auto barrier = load<MemoryBarrier>(at);
    warp.wide(op.results[0])[lane] =
        act(warp, lane, static_cast<Action>(op.count), barrier, warp.wide(op.sources[1])[lane]);
    store(at, barrier);
  });
  if (op.count >= test_state) warp.poll(op, access.address(std::countr_zero(warp.active())), false);
}

Value emit_action(Decoder& d, Action action, size_t address, Value operand, std::optional<Space> space = {}) {
  Op op = addressed(d, address, space);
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
    const Space space = take_space(d);
    Value arrivals = d.operand_count() > 2 ? d.read(2, types::u32) : d.constant(1);
    if (d.take("expect_tx")) emit_action(d, expect_bytes, 1, std::exchange(arrivals, d.constant(1)), space);
    d.write(emit_action(d, action, 1, arrivals, space), types::b64);
  };
  if (d.take("arrive")) return emit_arrival(count_down);
  if (d.take("arrive_drop")) return emit_arrival(drop);
  if (d.take("init")) {
    emit_action(d, initialise, 0, d.read(1, types::u32));
  } else if (const auto bytes = d.take_one_of({"expect_tx", "complete_tx"})) {
    emit_action(d, *bytes == 0 ? expect_bytes : complete_bytes, 0, d.read(1, types::u32));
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

}  // namespace

void emit_arrivals(Decoder& d, size_t address, uint32_t arrivals) {
  emit_action(d, count_down, address, d.constant(arrivals));
}

void emit_bytes_arrived(Decoder& d, size_t address, Value bytes) {
  emit_action(d, complete_bytes, address, bytes, Space::shared);
}

constinit const Definitions barrier_instructions = {{{"bar", "barrier"}, barrier},
                                                    {{"mbarrier"}, memory_barrier}};

}  // namespace lockstep::engine::cpu
