#include "tools/bisect/search.h"

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <tuple>

namespace lockstep::tools {
namespace {

Names with(Names names, std::span<const std::string> more) {
  names.insert(more.begin(), more.end());
  return names;
}

Names without(Names names, const std::string& name) {
  names.erase(name);
  return names;
}

class Search {
 public:
  Search(const std::vector<Unit>& units, const Oracle& oracle) : oracle_(oracle) {
    for (const Unit& unit : units) steps_[unit.name] = unit.steps;
  }

  Findings run(const Range& steps, Trial trial) {
    Names remaining;
    for (const auto& entry : steps_) remaining.insert(entry.first);
    // Until a unit runs or a step differs, every trial would only repeat the goldens.
    whole_ = {std::min(first_step(remaining, steps.first), trial.first_difference), steps.last};
    trials_[{remaining, whole_.first, whole_.last}] = trial;

    while (trial.outcome == Outcome::fails) {
      const Group group = find_group(remaining, trial);
      if (group.culprits.empty() && group.undecided.empty()) {
        findings_.fails_with_none = true;
        break;
      }
      findings_.groups.push_back(group);
      if (group.culprits.empty()) break;
      for (const std::string& name : group.culprits) remaining.erase(name);
      trial = ask(remaining, whole_);
    }
    findings_.rest_passes = trial.outcome == Outcome::passes;
    return findings_;
  }

 private:
  uint64_t first_step(const Names& names, uint64_t from) const {
    uint64_t first = UINT64_MAX;
    for (const std::string& name : names) {
      const std::vector<uint64_t>& steps = steps_.at(name);
      if (const auto step = std::ranges::lower_bound(steps, from); step != steps.end())
        first = std::min(first, *step);
    }
    return first;
  }

  const Trial& ask(const Names& on, const Range& steps) {
    const auto [entry, is_new] = trials_.try_emplace({on, steps.first, steps.last});
    if (is_new) entry->second = oracle_(on, steps);
    return entry->second;
  }

  /// Makes trials run within `window`. Returns false if it fails with no unit at all.
  bool look_at(const Range& window) {
    window_ = window;
    const Trial& none = ask({}, window);
    inexact_from_ = none.outcome == Outcome::passes ? none.first_difference : window.first;
    return none.outcome != Outcome::fails;
  }

  /// The part of the window that can tell these units from the goldens.
  Range steps_for(const Names& on) const {
    const uint64_t first = std::min(first_step(on, window_.first), inexact_from_);
    return first > window_.last ? window_ : Range{first, window_.last};
  }

  Outcome outcome(const Names& on) { return ask(on, steps_for(on)).outcome; }

  /// It is empty if the trial fails with no unit.
  Group find_group(const Names& units, const Trial& failed) {
    // Starting at the first difference is cheapest, but hides a fault in state that a unit keeps to itself.
    const uint64_t late = std::clamp(failed.first_difference, whole_.first, failed.failed_at);
    for (const Range& window : {Range{late, failed.failed_at}, Range{whole_.first, failed.failed_at}}) {
      if (!look_at(window)) return {};
      if (const std::optional<Names> failing = halve(units)) return prove(*failing);
    }
    // The failure does not repeat, so a pass would clear nothing.
    return {.undecided = units, .steps = whole_};
  }

  /// Finds the earliest unit that the failure needs, then the next, until those found fail by themselves.
  /// Switching the early ones off first lets trials start late. Nothing if `units` do not fail in the window.
  std::optional<Names> halve(const Names& units) {
    std::vector<std::string> ordered;
    const auto start_of = [&](const std::string& name) { return first_step({name}, window_.first); };
    for (const std::string& name : units) {
      if (start_of(name) <= window_.last) ordered.push_back(name);
    }
    std::ranges::stable_sort(ordered, {}, start_of);

    Names needed;
    for (std::span<const std::string> rest = ordered; !rest.empty();) {
      size_t failing = 0;
      for (size_t end = rest.size(); end - failing > 1;) {
        const size_t middle = (failing + end) / 2;
        (outcome(with(needed, rest.subspan(middle))) == Outcome::fails ? failing : end) = middle;
      }
      needed.insert(rest[failing]);
      rest = rest.subspan(failing + 1);
      if (outcome(needed) == Outcome::fails) return needed;
      if (outcome(with(needed, rest)) != Outcome::fails) break;
    }
    return std::nullopt;
  }

  /// Switches each of a failing set off in turn. The group is empty if the trial fails with none.
  Group prove(Names failing) {
    Range steps = steps_for(failing);
    if (const Trial& trial = ask(failing, steps); trial.outcome == Outcome::fails)
      steps.last = trial.failed_at;
    // One of several may fail alone, only later, and the others be noise that hastens it.
    if (failing.size() > 1 && !look_at(whole_)) {
      findings_.fails_with_none = true;
      look_at({whole_.first, steps.last});
    }
    for (;;) {
      Group group{.steps = steps};
      const auto spare = std::ranges::find_if(failing, [&](const std::string& name) {
        const Outcome rest = outcome(without(failing, name));
        (rest == Outcome::passes ? group.culprits : group.undecided).insert(name);
        return rest == Outcome::fails;
      });
      if (spare == failing.end()) return group;
      failing.erase(spare);
      steps = steps_for(failing);
      steps.last = ask(failing, steps).failed_at;
    }
  }

  const Oracle& oracle_;
  std::map<std::string, std::vector<uint64_t>> steps_;
  std::map<std::tuple<Names, uint64_t, uint64_t>, Trial> trials_;
  Range whole_;
  Range window_;
  uint64_t inexact_from_ = 0;  ///< From here on in the window, even a trial with no unit is not exact.
  Findings findings_;
};

}  // namespace

Findings find_culprits(const std::vector<Unit>& units, const Range& steps, const Trial& all,
                       const Oracle& oracle) {
  return Search(units, oracle).run(steps, all);
}

Boundary find_boundary(size_t count, const std::function<Outcome(size_t)>& oracle) {
  Boundary boundary{0, count};
  std::vector<size_t> untried;
  for (size_t start = 1; start < count; ++start) untried.push_back(start);
  while (!untried.empty()) {
    const auto middle = untried.begin() + static_cast<ptrdiff_t>(untried.size() / 2);
    switch (oracle(*middle)) {
      case Outcome::fails:
        boundary.last_failing = *middle;
        untried.erase(untried.begin(), middle + 1);
        break;
      case Outcome::passes:
        boundary.first_passing = *middle;
        untried.erase(middle, untried.end());
        break;
      case Outcome::inconclusive: untried.erase(middle); break;
    }
  }
  return boundary;
}

}  // namespace lockstep::tools
