#include "tools/bisect/search.h"

#include <algorithm>
#include <bit>

#include "tests/support/catch.h"

namespace lockstep::tools {
namespace {

using enum Outcome;

/// Frames in which each unit runs once, followed by an output.
struct World {
  /// Whether these units, having all run in the trial by the end of this frame, fail its output.
  using Rule = std::function<bool(const Names& ran, uint64_t frame)>;

  uint64_t count;
  Rule rule;
  uint64_t frames = 4;
  uint64_t exact_until_frame = 1;
  std::function<bool(const Names&)> breaks = [](const Names&) { return false; };
  bool needs_first_frame = false;
  std::vector<std::pair<Names, Range>> trials;

  static std::string name(uint64_t nth) { return "k" + std::to_string(nth); }
  uint64_t step(uint64_t frame, uint64_t nth) const { return (frame - 1) * (count + 1) + nth + 1; }

  Trial run(const Names& on, const Range& steps) const {
    if (breaks(on)) return {};
    Trial trial{passes};
    Names ran;
    for (uint64_t frame = 1; frame <= frames && step(frame, count) <= steps.last; ++frame) {
      for (uint64_t nth = 0; nth < count; ++nth) {
        if (!on.contains(name(nth)) || !steps.contains(step(frame, nth))) continue;
        if (!needs_first_frame || frame == 1) ran.insert(name(nth));
        if (frame >= exact_until_frame)
          trial.first_difference = std::min(trial.first_difference, step(frame, nth));
      }
      if (steps.contains(step(frame, count)) && rule(ran, frame))
        return {fails, step(frame, count), trial.first_difference};
    }
    return trial;
  }

  Findings search() {
    std::vector<Unit> units;
    Names all;
    for (uint64_t nth = 0; nth < count; ++nth) {
      all.insert(units.emplace_back(Unit{name(nth)}).name);
      for (uint64_t frame = 1; frame <= frames; ++frame) units.back().steps.push_back(step(frame, nth));
    }
    const Range steps{1, step(frames, count)};
    const Trial first = run(all, steps);
    REQUIRE(first.outcome == fails);
    return find_culprits(units, steps, first, [&](const Names& on, const Range& part) {
      CHECK(std::ranges::count(trials, std::pair(on, part)) == 0);
      trials.emplace_back(on, part);
      return run(on, part);
    });
  }
};

World::Rule needs(const Names& names, uint64_t from_frame = 1) {
  return [=](const Names& ran, uint64_t frame) {
    return frame >= from_frame && std::ranges::includes(ran, names);
  };
}

World::Rule either(const World::Rule& one, const World::Rule& other) {
  return [=](const Names& ran, uint64_t frame) { return one(ran, frame) || other(ran, frame); };
}

using Groups = std::set<Names>;

Groups culprits(const Findings& findings) {
  Groups groups;
  for (const Group& group : findings.groups) {
    if (!group.culprits.empty()) groups.insert(group.culprits);
  }
  return groups;
}

TEST_CASE("one culprit among n takes log2 n trials and three, none starting before its first unit") {
  for (const uint64_t count : {1, 2, 3, 16, 49}) {
    for (uint64_t guilty = 0; guilty < count; ++guilty) {
      World world{count, needs({World::name(guilty)})};
      const Findings findings = world.search();
      CHECK(culprits(findings) == Groups{{World::name(guilty)}});
      CHECK(findings.rest_passes);
      CHECK(world.trials.size() <= std::bit_width(count - 1) + 3U);
      world.trials.pop_back();  // That of the rest covers the whole run.
      for (const auto& [on, steps] : world.trials) {
        uint64_t first = 0;
        while (!on.empty() && !on.contains(World::name(first))) ++first;
        CHECK(steps == Range{world.step(1, first), world.step(1, count)});
      }
    }
  }
}

TEST_CASE("trials skip the frames that were exact") {
  World world{.count = 8, .rule = needs({"k5"}, 70), .frames = 80, .exact_until_frame = 70};
  CHECK(culprits(world.search()) == Groups{{"k5"}});
  world.trials.pop_back();
  for (const auto& [on, steps] : world.trials) CHECK(steps.first >= world.step(70, 0));
}

TEST_CASE("a fault in state that a unit keeps is found from the start") {
  World world{.count = 8, .rule = needs({"k5"}, 3), .exact_until_frame = 3, .needs_first_frame = true};
  const Findings findings = world.search();
  CHECK(culprits(findings) == Groups{{"k5"}});
  CHECK(findings.groups.front().steps == Range{world.step(1, 5), world.step(3, 8)});
}

TEST_CASE("every pair is found, failing apart or only together") {
  for (uint64_t one = 0; one < 7; ++one) {
    for (uint64_t other = 0; other < 7; ++other) {
      if (one == other) continue;
      const std::string a = World::name(one);
      const std::string b = World::name(other);
      CHECK(culprits(World{7, either(needs({a}), needs({b}))}.search()) == Groups{{a}, {b}});
      CHECK(culprits(World{7, either(needs({a}), needs({b}, 4))}.search()) == Groups{{a}, {b}});
      CHECK(culprits(World{7, needs({a, b})}.search()) == Groups{{a, b}});
      // Noise that only hastens a failure is not needed for it.
      CHECK(culprits(World{7, either(needs({a, b}), needs({a}, 3))}.search()) == Groups{{a}});
    }
  }
  CHECK(culprits(World{9, either(needs({"k1", "k4", "k8"}), needs({"k3"}))}.search()) ==
        Groups{{"k1", "k4", "k8"}, {"k3"}});
}

TEST_CASE("a run that fails with no unit blames none") {
  const Findings findings = World{6, needs({})}.search();
  CHECK(findings.fails_with_none);
  CHECK(findings.groups.empty());

  const Findings later = World{6, either(needs({"k2"}), needs({}, 3))}.search();
  CHECK(later.fails_with_none);
  CHECK(culprits(later) == Groups{{"k2"}});
  CHECK_FALSE(later.rest_passes);
}

TEST_CASE("an inconclusive trial neither clears nor blames") {
  for (uint64_t nth = 0; nth < 6; ++nth) {
    const std::string fixed = World::name(nth);
    const Findings findings = World{
        .count = 6, .rule = needs({"k3"}), .breaks = [&](const Names& on) {
          return !on.contains(fixed);
        }}.search();
    CHECK(culprits(findings) == (fixed == "k3" ? Groups{} : Groups{{"k3"}}));
    CHECK(findings.groups.front().undecided == Names{fixed});
    CHECK(findings.rest_passes == (fixed != "k3"));
    CHECK_FALSE(findings.fails_with_none);
  }
  const Findings nothing = World{
      .count = 6, .rule = needs({"k3"}), .breaks = [](const Names& on) {
        return on.size() != 6;
      }}.search();
  CHECK(culprits(nothing).empty());
  CHECK_FALSE(nothing.rest_passes);
}

TEST_CASE("a failure that never comes again blames nothing") {
  const Findings findings = find_culprits({{"a", {1}}, {"b", {2}}}, {1, 9}, {fails, 3, 2},
                                          [](const Names&, const Range&) { return Trial{passes}; });
  CHECK(culprits(findings).empty());
  CHECK_FALSE(findings.fails_with_none);
}

TEST_CASE("the last failing start takes log2 n trials, and inconclusive ones widen the answer") {
  for (size_t last = 0; last < 33; ++last) {
    size_t trials = 0;
    const Boundary found =
        find_boundary(33, [&](size_t start) { return ++trials, start <= last ? fails : passes; });
    CHECK((found.last_failing == last && found.first_passing == last + 1 && trials <= 6));
  }
  const auto with_gap = [](size_t last) {
    const Boundary found = find_boundary(9, [&](size_t start) {
      return start == 4 || start == 5 ? inconclusive : start <= last ? fails : passes;
    });
    return std::pair<int, int>(found.last_failing, found.first_passing);
  };
  CHECK(with_gap(1) == std::pair(1, 2));
  CHECK(with_gap(4) == std::pair(3, 6));
  CHECK(with_gap(7) == std::pair(7, 8));
}

}  // namespace
}  // namespace lockstep::tools
