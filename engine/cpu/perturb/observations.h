#pragma once

#include <atomic>
#include <mutex>
#include <tuple>
#include <utility>

#include "engine/common/observer.h"
#include "engine/cpu/perturb/races.h"

namespace lockstep::engine::cpu {

/// Gathers what an Outcome says of accesses. Safe on many threads.
class Observations {
 public:
  Observer* observer = nullptr;  ///< Of the attempt that is under way, if it has one.

  Races& races() { return races_; }

  void note_pointer_to(trace::ResourceId id) {
    const std::lock_guard lock(mutex_);
    pointed_to_.insert(id);
  }

  /// `one` is a single access, whose `place` is asked for only if it is needed.
  void add_overrun(const Overrun& one, const std::function<std::string()>& place) {
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = found_.try_emplace({one.from, one.into, one.writes}, one);
    Overrun& all = entry->second;
    if (is_new || one.first < all.first) all.place = place();
    all.first = std::min(all.first, one.first);
    all.last = std::max(all.last, one.last);
    all.from_its_end = all.from_its_end && one.from_its_end;
  }

  /// Both are hashes.
  void add_atomics(uint64_t which, uint64_t order) {
    atomics_ += which;
    atomic_order_ += order;
  }

  void move_to(Outcome& outcome) {
    for (auto& entry : std::exchange(found_, {})) outcome.overruns.push_back(std::move(entry.second));
    outcome.pointed_to = std::exchange(pointed_to_, {});
    outcome.atomics = atomics_.exchange(0);
    outcome.atomic_order = atomic_order_.exchange(0);
  }

 private:
  Races races_;
  std::mutex mutex_;
  std::map<std::tuple<trace::ResourceId, trace::ResourceId, bool>, Overrun> found_;
  std::set<trace::ResourceId> pointed_to_;
  std::atomic<uint64_t> atomics_ = 0;
  std::atomic<uint64_t> atomic_order_ = 0;
};

}  // namespace lockstep::engine::cpu
