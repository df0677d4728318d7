#include "tools/gate/schedule.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "base/limits.h"
#include "engine/table.h"
#include "replay/native/tree.h"
#include "replay/plan.h"

namespace lockstep::gate {
namespace {

// In the time of one thread of a kernel. The cap keeps sums from overflowing.
constexpr uint64_t cost_of_any_step = 4096;
constexpr uint64_t cost_of_page = 4096;
constexpr double most_cost = 1e12;

uint64_t cost_of(const trace::Step& step, uint32_t repeat) {
  const auto* launch = std::get_if<trace::Launch>(&step.operation);
  const double threads =
      launch == nullptr ? 0 : static_cast<double>(launch->grid.count()) * launch->block.count();
  return static_cast<uint64_t>(
      std::min((cost_of_any_step + step.changes.size() * cost_of_page + threads) * repeat, most_cost));
}

/// The load that all shards reach when `amount` is poured over them.
uint64_t level_of(std::vector<uint64_t> loads, uint64_t amount) {
  std::ranges::sort(loads);
  size_t filled = 0;
  do {
    amount += loads[filled++];
  } while (filled < loads.size() && amount / filled > loads[filled]);
  return ceil_div(amount, filled);
}

}  // namespace

Shard parse_shard(const std::string& text) {
  Shard shard{0, 0};
  const char* end = text.data() + text.size();
  const char* slash = std::from_chars(text.data(), end, shard.index).ptr;
  if (*slash != '/' || std::from_chars(slash + 1, end, shard.count).ptr != end || shard.index == 0 ||
      shard.index > shard.count || shard.count > limits::shards)
    fail("--shard takes I/N, with I from 1 to N and N at most {}, not '{}'", limits::shards, text);
  return shard;
}

uint64_t Workload::cost() const {
  return std::accumulate(steps.begin(), steps.end(), uint64_t{0},
                         [](uint64_t sum, const Step& step) { return sum + step.cost; });
}

Workload workload_of(const SuiteRun& run) {
  try {
    const trace::Reader reader(run.trace);
    const trace::Goldens goldens = reader.header().goldens;
    Workload work{.divisible =
                      goldens == trace::Goldens::steps && run.options.mode != compare::Mode::chained};
    // A cut could fall inside a native engine's run, and each part would have to build its history again.
    if (!run.options.native.empty() && replay::tree_has_engine(run.options.native)) work.divisible = false;
    // A part with Python kernels alone would have run nothing on such an engine.
    if (!run.options.native.empty() && engine::traits(run.options.engine).ports_only &&
        replay::tree_has_python(run.options.native))
      work.divisible = false;
    trace::State state;
    replay::StepFilter filter(run.options.selection, goldens);
    reader.for_each_event([&](const trace::Event& event) {
      state.apply(event);
      const auto* step = std::get_if<trace::Step>(&event);
      // A chain runs the steps that it skips too.
      if (step != nullptr && (filter.next(*step, state) || !work.divisible))
        work.steps.push_back({step->number, cost_of(*step, run.options.repeat)});
      return true;
    });
    work.divisible &= !work.steps.empty();
    return work;
  } catch (const Error&) {
    return {};  // The shard that gets the run says what is wrong.
  }
}

std::vector<Piece> schedule(const std::vector<Workload>& runs, uint32_t shards) {
  std::vector<Piece> pieces;
  std::vector<std::pair<uint64_t, size_t>> whole;
  uint64_t divisible_cost = 0;
  for (size_t run = 0; run < runs.size(); ++run) {
    if (runs[run].divisible) {
      divisible_cost += runs[run].cost();
    } else {
      whole.emplace_back(runs[run].cost(), run);
    }
  }
  // Each whole run goes to the emptiest shard, the largest first; the rest then fills the gaps.
  std::vector<uint64_t> loads(shards);
  std::ranges::sort(whole, std::greater());
  for (const auto& [cost, run] : whole) {
    const auto emptiest = std::ranges::min_element(loads);
    *emptiest += cost;
    pieces.push_back({.run = run, .shard = static_cast<uint32_t>(emptiest - loads.begin() + 1)});
  }

  uint32_t shard = 1;
  uint64_t level = level_of(loads, divisible_cost);
  for (size_t run = 0; run < runs.size(); ++run) {
    if (!runs[run].divisible) continue;
    const size_t first = pieces.size();
    for (const Workload::Step& step : runs[run].steps) {
      while (shard < shards && loads[shard - 1] != 0 && loads[shard - 1] + step.cost / 2 >= level) {
        level = level_of({loads.begin() + shard, loads.end()}, divisible_cost);
        ++shard;
      }
      if (pieces.size() == first || pieces.back().shard != shard)
        pieces.push_back(
            {run, shard, static_cast<uint32_t>(pieces.size() - first + 1), 0, {step.number, step.number}});
      pieces.back().steps.last = step.number;
      loads[shard - 1] += step.cost;
      divisible_cost -= step.cost;
    }
    for (size_t nth = first; nth < pieces.size(); ++nth) pieces[nth].parts = pieces.size() - first;
  }
  std::ranges::stable_sort(pieces, {}, &Piece::run);
  return pieces;
}

}  // namespace lockstep::gate
