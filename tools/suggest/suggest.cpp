#include "tools/suggest/suggest.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/joined.h"
#include "base/kernels/short_names.h"
#include "replay/check/targets.h"
#include "tools/suggest/extents.h"
#include "tools/suggest/noise.h"
#include "tools/suggest/toml_text.h"

namespace lockstep::tools {
namespace {

using compare::Difference;
using compare::StepResult;

/// Each replay can uncover one more tensor behind those that have rules.
constexpr int most_replays = 16;
constexpr size_t most_refusals = 20;

/// A rule in the making.
struct Draft {
  std::string match;  ///< Its lines but the extent and the limits.
  std::string title;
  std::string name;  ///< Of its steps.
  bool inferred = false;
  std::optional<Output> output;  ///< If it is for a plain row of values behind a parameter.
  std::optional<Extent> extent;
  Noise noise;
  std::string broken;  ///< What it met that no limit can allow.

  std::string lines() const {
    if (!extent) return match;
    return match + (extent->start == 0 ? "" : fmt::format("offset = {}\n", extent->start)) +
           fmt::format("width = {}\n", (extent->end - extent->start) / output->value_bytes);
  }
};

std::optional<Draft> draft_for(const StepResult& step, const Difference& difference, trace::Goldens goldens) {
  // Elsewhere a readback differs only by what a launch did, and that has a rule of its own.
  const bool is_output = difference.readback && goldens == trace::Goldens::readbacks;
  if ((step.launch == 0 && !is_output) || !difference.rule.empty() || !difference.layout) return std::nullopt;
  const image::Layout& layout = *difference.layout;
  Draft draft{
      .match = is_output ? "operation = \"readback\"\n" : "kernel = " + pattern_for(step.kernel) + "\n",
      .title =
          ascii(fmt::format("{}: {}", is_output ? "readback" : ShortNames()(step.kernel), difference.label)),
      .name = step.name(),
      .inferred = difference.inferred};
  const auto pointer =
      std::ranges::find(difference.parameters, difference.offset, &compare::ParameterPointer::target);
  draft.match += pointer != difference.parameters.end()
                     ? fmt::format("parameter_offset = {}\n", pointer->offset)
                     : fmt::format("resource = {}\n", difference.resource);
  if (!difference.inferred) return draft;
  draft.match += fmt::format(
      "type = \"{}\"\n", layout.channels == 1 ? std::string(to_string(layout.element)) : format_name(layout));
  if (layout.rows() > 1) {
    draft.match +=
        fmt::format("width = {}\nheight = {}\npitch = {}\n", layout.width, layout.height, layout.pitch());
  } else if (pointer != difference.parameters.end()) {
    draft.output = {step.kernel, pointer->offset, layout.pixel_bytes()};
  }
  return draft;
}

std::string rule_of(const Draft& draft, bool optional) {
  const compare::WorstError& worst = draft.noise.worst();
  std::string text = fmt::format(
      "\n# {}\n# Steps that differed: {}. At worst: error {:.4g}, PSNR {:.1f} dB, distance in steps {}.\n",
      draft.title, draft.noise.steps(), worst.max_abs, worst.psnr, worst.max_steps);
  if (draft.output && !draft.extent) text += "# Its launches show no single size, so it declares no range.\n";
  if (draft.inferred) text += "# CHECK the type: it was inferred.\n";
  if (!draft.noise.unexplained().empty()) text += "# CHECK the kernel: " + draft.noise.unexplained() + ".\n";
  return text + "[[rule]]\n" + (optional ? "optional = true\n" : "") + draft.lines() + draft.noise.limits();
}

/// Finds the rules that some traces need, and the errors under each.
class Drafter {
 public:
  Drafter(const std::vector<const trace::Reader*>& traces, replay::Options options,
          const replay::Observer& observer)
      : traces_(traces), options_(std::move(options)), observer_(observer) {
    for (int count = 1; measure() && count < most_replays;) ++count;
  }

  const std::vector<Draft>& drafts() const { return drafts_; }
  /// Of the last replay of each trace.
  const std::vector<replay::Result>& results() const { return results_; }

  /// Whether some trace has nothing that this draft matches.
  bool is_optional(size_t draft) const {
    const std::vector<compare::Rule>& rules = options_.policy.rules;
    return draft < rules.size() && std::ranges::any_of(used_, [&](const compare::Usage& used) {
             return !used.rules.contains(&rules[draft]);
           });
  }

 private:
  /// Replays under rules that tolerate any finite error, to measure just what they cover. Returns whether the
  /// drafts have changed.
  bool measure() {
    options_.policy = compare::parse_policy(
        joined(drafts_, "", [](const Draft& draft) { return "[[rule]]\n" + draft.lines(); }), "");
    by_label_.clear();
    for (compare::Rule& rule : options_.policy.rules) {
      rule.measures_only = true;
      const size_t index = by_label_.size();
      by_label_[rule.label()] = index;
      drafts_[index].noise = {};
      drafts_[index].broken.clear();
    }
    lost_an_extent_ = false;
    results_.clear();
    used_.clear();
    for (const trace::Reader* reader : traces_) measure(*reader);

    const std::span added = std::span(drafts_).subspan(by_label_.size());
    std::vector<Output> outputs;
    for (const Draft& draft : added) {
      if (draft.output) outputs.push_back(*draft.output);
    }
    const std::map<Output, Extent> extents = find_extents(traces_, outputs);
    for (Draft& draft : added) {
      if (draft.output && extents.contains(*draft.output)) draft.extent = extents.at(*draft.output);
    }
    return lost_an_extent_ || !added.empty();
  }

  void measure(const trace::Reader& reader) {
    replay::Observer measuring = observer_;
    measuring.progress = [&](const StepResult& step, uint64_t done, uint64_t total) {
      if (observer_.progress) observer_.progress(step, done, total);
      if (step.status == compare::Status::unchecked) return;
      for (const Difference& difference : step.differences) take(step, difference, reader.header().goldens);
    };
    results_.push_back(replay::replay(reader, options_, measuring));
    if (!results_.back().engine_problem.empty()) throw Unavailable(results_.back().engine_problem);
    if (traces_.size() > 1) used_.push_back(replay::rules_used(options_.policy, reader));
  }

  void take(const StepResult& step, const Difference& difference, trace::Goldens goldens) {
    if (const auto known = by_label_.find(difference.rule); known != by_label_.end()) {
      Draft& draft = drafts_[known->second];
      if (difference.tolerated) return draft.noise.add(difference);
      if (draft.broken.empty() && !difference.violations.empty())
        draft.broken = difference.violations[0].text;
    } else if (std::optional<Draft> draft = draft_for(step, difference, goldens)) {
      const auto same = std::ranges::find(drafts_, draft->match, &Draft::match);
      if (same == drafts_.end()) return drafts_.push_back(std::move(*draft));
      // The engine differs beyond the extent. Without one, the rule tells noise from a stray write.
      lost_an_extent_ |= std::exchange(same->extent, std::nullopt).has_value();
    }
  }

  const std::vector<const trace::Reader*>& traces_;
  replay::Options options_;
  const replay::Observer& observer_;
  std::vector<Draft> drafts_;
  std::map<std::string, size_t> by_label_;
  bool lost_an_extent_ = false;
  std::vector<replay::Result> results_;
  std::vector<compare::Usage> used_;
};

/// `left_out` has the reason for each kernel that was refused a rule.
std::string why_refused(const StepResult& step, const std::map<std::string, std::string>& left_out) {
  if (step.status == compare::Status::faulted) return "it faulted: " + step.reason;
  if (step.status == compare::Status::unchecked) return "it is unchecked: " + step.reason;
  const Difference& difference = step.differences.at(0);
  if (difference.metrics && difference.metrics->non_finite.mismatched() != 0) {
    return difference.label + " differs in non-finite values, which no policy accepts";
  }
  if (const auto found = left_out.find(step.name()); found != left_out.end()) return found->second;
  return fmt::format("{}: {}", difference.label, difference.violations.at(0).text);
}

void add_refusals(const replay::Result& result, const std::map<std::string, std::string>& left_out,
                  const std::string& prefix, std::vector<std::string>& lines) {
  for (const compare::Remark& shortfall : result.shortfalls) lines.push_back(prefix + to_string(shortfall));
  std::set<std::pair<std::string, std::string>> seen;
  for (const std::vector<StepResult>* findings : {&result.mismatches, &result.unchecked}) {
    for (const StepResult& step : *findings) {
      const std::string why = why_refused(step, left_out);
      const std::string name = step.launch != 0 ? ShortNames()(step.kernel) : step.operation_name();
      if (seen.size() < most_refusals && seen.emplace(name, why).second) {
        lines.push_back(fmt::format("{}step {} ({}): {}", prefix, step.step, name, why));
      }
    }
  }
}

std::string name_of(const trace::Reader* reader) {
  return ascii(reader->file().path().filename().string());
}

}  // namespace

Suggestion suggest_policy(const std::vector<const trace::Reader*>& traces, const replay::Options& options,
                          bool force, const replay::Observer& observer) {
  const Drafter drafter(traces, options, observer);
  Suggestion suggestion;
  std::string rules;
  std::map<std::string, std::string> left_out;
  for (size_t index = 0; index < drafter.drafts().size(); ++index) {
    const Draft& draft = drafter.drafts()[index];
    const std::string& unexplained = draft.noise.unexplained();
    if (!unexplained.empty() && !force) {
      left_out[draft.name] = "rounding cannot explain that " + unexplained + "; --force accepts it";
    } else if (draft.noise.steps() != 0) {
      if (!unexplained.empty()) suggestion.forced.push_back(draft.title + ": " + unexplained);
      rules += rule_of(draft, drafter.is_optional(index));
      ++suggestion.rules;
    } else if (!draft.broken.empty()) {
      left_out.emplace(draft.name, draft.broken);
    }
  }

  replay::Options suggested = options;
  suggested.policy = compare::parse_policy(rules, "the suggested policy");
  for (size_t index = 0; index < traces.size(); ++index) {
    const replay::Result result = drafter.drafts().empty()
                                      ? drafter.results()[index]
                                      : replay::replay(*traces[index], suggested, observer);
    add_refusals(result, left_out, traces.size() > 1 ? name_of(traces[index]) + ", " : "",
                 suggestion.refusals);
    if (suggestion.verdict != compare::Verdict::mismatch && result.verdict() != compare::Verdict::pass)
      suggestion.verdict = result.verdict();
  }

  const replay::Result& first = drafter.results().front();
  suggestion.text = fmt::format(
      "# Suggested from {} {} replay of {} on {} ({}).\n"
      "# Limits leave room for the same noise on another input. Whatever no rule covers must be identical.\n",
      first.mode == compare::Mode::isolated ? "an" : "a", to_string(first.mode),
      joined(traces, ", ", name_of), first.engine, ascii(first.ran_on.device));
  for (const std::string& line : suggestion.refusals)
    suggestion.text += "# NOT ACCEPTED: " + ascii(line) + "\n";
  suggestion.text += "schema = 1\n" + rules;
  return suggestion;
}

}  // namespace lockstep::tools
