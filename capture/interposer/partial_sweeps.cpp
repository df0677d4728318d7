// The part of Goldens that serves `--sweep reachable`.
//
// A step's golden is the change in its reach between a sweep before it and one after. That is all that it did
// only if no other memory changed, so the recorder holds steps back until Coverage is whole again. Whatever a
// sweep finds outside a step is a stray write, and puts a blind spot ahead of them all.

#include "capture/interposer/goldens.h"

namespace lockstep::capture {
namespace {

/// Bounds on what the recorder holds back, and on what a crash leaves unchecked.
constexpr uint64_t most_held_steps = 1024;
constexpr uint64_t most_held_changes = uint64_t{1} << 21;

}  // namespace

void Goldens::plan_sweep(const char* call, const Context& context, std::optional<cuda::CUstream> stream,
                         const trace::Operation& operation, std::span<const trace::ResourceId> variables) {
  plan_.reset();
  if (!reach_ || outbox_.is_blind()) return;
  or_go_blind(call, [&] {
    if (!unswept_.empty()) {
      // Their initial values may hold pointers. As in after_step(), the wait is one with a time limit.
      if (stream) LOCKSTEP_CU(context.driver(), cuStreamSynchronize, *stream);
      require_unchanged({unswept_.begin(), unswept_.end()});
    }
    std::optional<ResourceIds> reached = reach_->of(operation, variables);
    if (!reached) return sweep_rest(call);
    // Or an earlier step's stray write would be taken for this one's work.
    sweep_before_use(call, *reached);
    plan_ = SweepPlan{std::move(*reached), std::holds_alternative<trace::Launch>(operation)};
  });
}

void Goldens::note_partial_sweep(uint64_t step, SweepPlan plan, size_t changes) {
  if (plan.is_launch) resources_.coverage.narrow_to(std::move(plan.reached));
  resources_.coverage.close_if_all(resources_.live().size());
  if (!held_ && !resources_.coverage.is_whole()) {
    held_ = Held{.steps = {step, step}};
    sender_.send(HoldEvents{true});
  }
  if (!held_) return;
  held_->steps.last = step;
  held_->changes += changes;
}

void Goldens::end_step(const char* call, bool ends_frame) {
  if (!held_) return;
  if (ends_frame || resources_.coverage.is_whole() || held_->changes >= most_held_changes ||
      held_->steps.last - held_->steps.first + 1 >= most_held_steps) {
    sweep_rest(call);
  }
}

void Goldens::sweep_before_use(const char* call, ResourceIds ids) {
  if (!held_ || outbox_.is_blind()) return;
  std::erase_if(ids, [&](trace::ResourceId id) { return resources_.coverage.has(id); });
  or_go_blind(call, [&] { require_unchanged(std::move(ids)); });
}

void Goldens::sweep_rest(const char* call) {
  if (!held_) return;
  ResourceIds all;
  for (const auto& entry : resources_.live()) all.insert(all.end(), entry.first);
  sweep_before_use(call, std::move(all));
  resources_.coverage = {};
  held_.reset();
  if (!outbox_.is_blind()) sender_.send(HoldEvents{false});
}

void Goldens::sweep_all_from_now(const char* call) {
  sweep_rest(call);
  reach_.reset();
}

void Goldens::require_unchanged(ResourceIds ids) {
  std::erase_if(ids, [&](trace::ResourceId id) { return !resources_.live().contains(id); });
  if (ids.empty()) return;
  const std::vector<trace::PageChange> strays = sweep(nullptr, std::nullopt, &ids);
  for (const trace::ResourceId id : ids) resources_.coverage.add(id);
  if (strays.empty()) return;

  const trace::PageChange& first = strays.front();
  const cuda::Memory& memory = resources_.at(first.resource).memory;
  outbox_.blind_spot(
      "a write out of reach",
      fmt::format(
          "{} changed resource {} ({}) in the page at byte {}, where no known pointer led; record with "
          "--sweep all",
          held_ ? fmt::format("one of steps {}:{}", held_->steps.first, held_->steps.last) : "something",
          memory.id, memory.array != nullptr ? "an array" : fmt::format("at {:#x}", memory.address),
          uint64_t{first.page} * trace::page_size));
}

}  // namespace lockstep::capture
