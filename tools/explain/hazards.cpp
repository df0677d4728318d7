#include "tools/explain/hazards.h"

namespace lockstep::explainer {
namespace {

bool is_meant_for_others(const Statement& statement) {
  return statement.is_atomic || statement.has("relaxed") || statement.has("acquire") ||
         statement.has("release");
}

/// Threads that pass such barriers unequally often cannot be ordered by counting them.
bool is_partial_barrier(const Statement& statement) {
  return statement.is("mbarrier") ||
         (statement.is_barrier && statement.instruction->operands.size() > (statement.has("red") ? 3U : 1U));
}

}  // namespace

Hazards::Hazards(const Log& log, bool within_warps) : log_(log), within_warps_(within_warps) {
  has_fences_ = std::ranges::any_of(log.listing->statements(), [](const Statement& statement) {
    return statement.is_one_of({"membar", "fence"}) || statement.has("acquire") || statement.has("acq_rel");
  });
  has_partial_barriers_ = std::ranges::any_of(log.listing->statements(), is_partial_barrier);
  for (EventId id = 0; id < log.events.size(); ++id) {
    for (const Access& access : log.accesses_of(id)) {
      if (access.writes && access.space != Access::Space::local) stores_.emplace_back(key_of(access), id);
    }
  }
  std::ranges::sort(stores_);
}

bool Hazards::are_unordered(EventId one, EventId other) const {
  const Event& first = log_.events[one];
  const Event& second = log_.events[other];
  if (first.thread == second.thread ||
      (is_meant_for_others(log_.statement(one)) && is_meant_for_others(log_.statement(other))))
    return false;
  if (!log_.phase.block_around(first.thread).contains(second.thread)) return !has_fences_;
  return !has_partial_barriers_ && first.barriers == second.barriers &&
         (within_warps_ || !log_.phase.warp_around(first.thread).contains(second.thread));
}

EventId Hazards::racing_store(EventId id) const {
  for (const EventId source : log_.links_of(id)) {
    if (!log_.accesses_of(source).empty() && are_unordered(id, source)) return source;
  }
  for (const Access& access : log_.accesses_of(id)) {
    const auto clashes = [&](const Access& other) {
      return other.writes && key_of(other) == key_of(access) && other.offset < access.offset + access.size &&
             access.offset < other.offset + other.size &&
             !(other.is_at(access) && other.digest == access.digest);
    };
    for (const auto& [key, other] :
         std::ranges::equal_range(stores_, key_of(access), {}, &std::pair<Key, EventId>::first)) {
      if (are_unordered(id, other) && std::ranges::any_of(log_.accesses_of(other), clashes)) return other;
    }
  }
  return no_event;
}

bool Hazards::reads_unset(EventId id) const {
  if (!log_.events[id].ran) return false;
  const auto is_unset = [&](const Access& access) {
    const bool is_heap = access.space == Access::Space::global && access.owner == 0;
    const bool is_scratch = access.space == Access::Space::shared || access.space == Access::Space::local;
    return access.reads &&
           (is_scratch || (is_heap && log_.listing->module().find_function("malloc") != nullptr));
  };
  return std::ranges::count(log_.inputs(id), no_event, &Slot::source) != 0 ||
         (log_.links_of(id).empty() && std::ranges::any_of(log_.accesses_of(id), is_unset));
}

}  // namespace lockstep::explainer
