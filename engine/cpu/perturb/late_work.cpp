#include "engine/cpu/perturb/late_work.h"

namespace lockstep::engine::cpu {

void LateWork::add(Queue queue, std::function<void()> work) {
  constexpr size_t most_pending = 1 << 11;
  if (pending_.size() == most_pending) return work();
  pending_.emplace(queue, Pending{std::move(work)});
}

void LateWork::commit(Queue queue) {
  for (auto [entry, end] = pending_.equal_range(queue); entry != end; ++entry) ++entry->second.commits;
}

void LateWork::finish(Queue queue, uint64_t commits) {
  for (auto [entry, end] = pending_.equal_range(queue); entry != end && entry->second.commits >= commits;) {
    entry->second.work();
    entry = pending_.erase(entry);
  }
}

}  // namespace lockstep::engine::cpu
