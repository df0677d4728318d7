#include "replay/native/runs.h"

#include <algorithm>
#include <deque>

#include "base/names.h"
#include "replay/native/library.h"
#include "replay/native/tree.h"
#include "trace/describe.h"

namespace lockstep::replay {
namespace {

namespace fs = std::filesystem;

struct Candidate {
  std::string name;
  fs::path library;
  std::vector<std::string> patterns;
  uint64_t runs = 0;
};

std::vector<Candidate> switched_on(const Options& options) {
  std::vector<Candidate> candidates;
  if (options.native.empty() || !tree_has_engine(options.native)) return candidates;
  try {
    const fs::path folder = choose_folder(options).path;
    if (folder.empty()) return candidates;
    for (const fs::path& file : list_folder(folder)) {
      const std::string name = engine_name(file);
      if (name.empty() || (options.native_kernels && !options.native_kernels->contains(name))) continue;
      candidates.push_back({name, file, read_launch_patterns(file, options.time_limit)});
    }
  } catch (const Unavailable&) {
    return {};  // The replay says so.
  }
  // Of runs that end at the same launch, the longest is taken.
  std::ranges::stable_sort(candidates, std::greater(),
                           [](const Candidate& one) { return one.patterns.size(); });
  return candidates;
}

}  // namespace

class NativeRuns::Finder {
 public:
  Finder(const trace::Reader& reader, const Options& options, std::vector<Candidate> candidates,
         NativeRuns& found)
      : reader_(reader), selection_(options.selection), candidates_(std::move(candidates)), found_(found) {}

  void take(const trace::Event& event) {
    if (const auto* step = std::get_if<trace::Step>(&event)) {
      take_step(*step);
    } else if (const auto* kernel = std::get_if<trace::Kernel>(&event)) {
      if (found_.engines_.contains(kernel->name))
        fail("the native engine {} has the name of a recorded kernel; rename its file", kernel->name);
      kernels_[kernel->id] = *kernel;
    } else if (const auto* resource = std::get_if<trace::Resource>(&event)) {
      if (resource->kind == trace::ResourceKind::variable) new_variables_.insert(resource->id);
      if (resource->allocation != 0) obstacle_ = "an allocation is mapped";
    } else if (const auto* contents = std::get_if<trace::Contents>(&event)) {
      const auto is_initial = [&](const auto& change) { return new_variables_.contains(change.resource); };
      if (!std::ranges::all_of(contents->pages, is_initial)) obstacle_ = "the host writes to memory";
    } else if (std::holds_alternative<trace::BlindSpot>(event)) {
      obstacle_ = "a call is not modelled";
    } else if (!std::holds_alternative<trace::Module>(event) &&
               !std::holds_alternative<trace::Object>(event)) {
      obstacle_ = "something is freed";
    }
  }

 private:
  struct Launch {
    const trace::Kernel* kernel = nullptr;
    uint64_t step = 0;
    uint64_t frame = 0;
    std::string obstacle;  ///< What a run cannot hold, between the launch before and this one.
  };

  void take_step(const trace::Step& step) {
    new_variables_.clear();
    if (step.number != std::exchange(last_step_, step.number) + 1) {
      has_gap_ = true;
      recent_.clear();
    }
    const auto* launch = std::get_if<trace::Launch>(&step.operation);
    if (launch == nullptr) {
      if (trace::is_readback(step.operation)) obstacle_ = "memory is read back";
      if (std::holds_alternative<trace::UnmodelledCall>(step.operation)) obstacle_ = "a call is not modelled";
      return;
    }
    // A kernel that was never announced is for the plan to report.
    if (!kernels_.contains(launch->kernel)) return;
    recent_.push_back({&kernels_.at(launch->kernel), step.number, step.frame, std::exchange(obstacle_, {})});
    if (recent_.size() > candidates_.front().patterns.size()) recent_.pop_front();
    for (Candidate& candidate : candidates_) {
      if (ends_here(candidate)) return add_run(candidate);
    }
  }

  bool ends_here(const Candidate& candidate) {
    const size_t count = candidate.patterns.size();
    if (recent_.size() < count) return false;
    const size_t first = recent_.size() - count;
    for (size_t nth = 0; nth < count; ++nth) {
      if (!matches(candidate.patterns[nth], *recent_[first + nth].kernel)) return false;
    }
    for (size_t at = first + 1; at < recent_.size(); ++at) {
      if (recent_[at].obstacle.empty()) continue;
      found_.first_obstacle_.try_emplace(
          candidate.name, fmt::format("steps {}:{}, where {} before step {}", recent_[first].step,
                                      recent_.back().step, recent_[at].obstacle, recent_[at].step));
      return false;
    }
    return true;
  }

  bool matches(const std::string& pattern, const trace::Kernel& kernel) {
    const auto [entry, is_new] = matches_.try_emplace({&pattern, kernel.id});
    if (is_new) entry->second = kernel_matches(pattern, kernel.name);
    return entry->second;
  }

  void add_run(Candidate& candidate) {
    recent_.erase(recent_.begin(), recent_.end() - static_cast<std::ptrdiff_t>(candidate.patterns.size()));
    const Launch& first = recent_.front();
    const Launch& last = recent_.back();
    NativeRun run{
        candidate.name, candidate.library, {first.step, last.step}, recent_.size(), ++candidate.runs};
    const bool is_extract = !reader_.header().outline.empty();
    const bool is_filtered = reader_.header().frames != Range() || !reader_.header().kernel.empty();
    run.lacks_past = has_gap_ && (is_filtered || !is_extract || first.kernel->earlier_launches != 0);

    const auto overlaps = [](const Range& asked, uint64_t from, uint64_t to) {
      return asked.first <= to && from <= asked.last;
    };
    const KernelFilter& kernels = selection_.kernels;
    const bool named_whole = kernels.only.empty() || any_matches(kernels.only, run.name);
    const auto is_named = [&](const Launch& launch) {
      const auto matches_launch = [&](const std::string& pattern) {
        return matches(pattern, *launch.kernel);
      };
      return (named_whole || std::ranges::any_of(kernels.only, matches_launch)) &&
             std::ranges::none_of(kernels.skipped, matches_launch);
    };
    run.selected = overlaps(selection_.steps, first.step, last.step) &&
                   overlaps(selection_.frames, first.frame, last.frame) && !kernels.skips(run.name) &&
                   std::ranges::any_of(recent_, is_named);
    const auto is_asked = [&](const Launch& launch) {
      return selection_.steps.contains(launch.step) && selection_.frames.contains(launch.frame) &&
             is_named(launch);
    };
    found_.widened_ |= run.selected && !std::ranges::all_of(recent_, is_asked);
    found_.runs_.emplace(last.step, std::move(run));
    recent_.clear();
  }

  const trace::Reader& reader_;
  const Selection& selection_;
  std::vector<Candidate> candidates_;
  NativeRuns& found_;
  std::map<trace::KernelId, trace::Kernel> kernels_;
  std::map<std::pair<const std::string*, trace::KernelId>, bool> matches_;
  std::set<trace::ResourceId> new_variables_;  ///< Since the last step.
  std::deque<Launch> recent_;                  ///< Since the last run.
  std::string obstacle_;
  uint64_t last_step_ = 0;
  bool has_gap_ = false;
};

NativeRuns::NativeRuns(const trace::Reader& reader, const Options& options, bool collects_outputs) {
  std::vector<Candidate> candidates = switched_on(options);
  if (candidates.empty()) return;
  if (collects_outputs)
    fail("{} leaves out what its launches compute on the way, so no trace can be saved", candidates[0].name);
  for (const Candidate& candidate : candidates) engines_.insert(candidate.name);
  Finder finder(reader, options, std::move(candidates), *this);
  reader.for_each_event([&](const trace::Event& event) {
    finder.take(event);
    return true;
  });
}

const NativeRun* NativeRuns::holding(uint64_t step) const {
  const auto found = runs_.lower_bound(step);
  return found != runs_.end() && found->second.steps.contains(step) ? &found->second : nullptr;
}

void NativeRuns::note(const Options& options, compare::Findings& result) const {
  for (const std::string& name : engines_) {
    uint64_t runs = 0;
    uint64_t selected = 0;
    uint64_t launches = 0;
    uint64_t steps = 0;
    for (const auto& [last, run] : runs_) {
      if (run.name != name) continue;
      ++runs;
      if (!run.selected) continue;
      ++selected;
      launches += run.launches;
      steps += run.size();
    }
    if (runs == 0) {
      result.shortfalls.push_back(compare::plain("the native engine {} matches no run of launches", name));
    } else if (selected != 0) {
      result.notes.push_back(compare::plain(
          "the native engine {} is compared on its outputs alone (runs: {}, steps: {}, launches: {})", name,
          selected, steps, launches));
    }
    if (const auto obstacle = first_obstacle_.find(name); obstacle != first_obstacle_.end()) {
      (options.requires_native() ? result.shortfalls : result.notes)
          .push_back(compare::plain("the native engine {} cannot take over {}", name, obstacle->second));
    }
  }
  if (widened_) result.notes.emplace_back("the selection was widened to whole runs of native engines");
}

}  // namespace lockstep::replay
