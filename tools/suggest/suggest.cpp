#include "tools/suggest/suggest.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/names.h"

namespace lockstep::tools {
namespace {

using compare::Difference;
using compare::StepResult;

constexpr double error_headroom = 1.25;
constexpr double psnr_headroom = 2;  // In dB: the same factor.
constexpr double suspect_psnr = 30;
/// One step of e5m2, the coarsest float. A few wrong values among many leave the PSNR high.
constexpr double suspect_share_of_peak = 0.25;
/// Each replay can uncover one more tensor behind those that have rules.
constexpr int most_replays = 16;
constexpr size_t most_refusals = 20;

/// A rule in the making.
struct Draft {
  std::string match;  ///< Its lines but the limits.
  std::string title;
  image::Element element{};
  bool inferred = false;
  compare::WorstError worst;
  double share_of_peak = 0;  ///< Of the largest error.
  uint64_t steps = 0;
  uint64_t missed = 0;
};

/// Names come from the trace, and TOML wants valid UTF-8.
std::string ascii(const std::string& text) {
  std::string result = text;
  std::ranges::replace_if(
      result, [](unsigned char letter) { return letter < 0x20 || letter > 0x7e; }, '?');
  return result;
}

/// A TOML string with a pattern that matches the name.
std::string pattern_for(const std::string& name) {
  std::string pattern = "\"";
  for (const unsigned char letter : name) {
    if (letter < 0x20 || letter > 0x7e) {
      pattern += '?';
      continue;
    }
    if (std::string_view("*?[\\").find(static_cast<char>(letter)) != std::string_view::npos)
      pattern += "\\\\";
    if (letter == '"' || letter == '\\') pattern += '\\';
    pattern += static_cast<char>(letter);
  }
  return pattern + '"';
}

std::optional<Draft> draft_for(const StepResult& step, const Difference& difference, trace::Goldens goldens) {
  // Elsewhere a readback differs only by what a launch did, and that has a rule of its own.
  const bool is_output = difference.readback && goldens == trace::Goldens::readbacks;
  if ((step.launch == 0 && !is_output) || !difference.rule.empty() || !difference.layout) return std::nullopt;
  const image::Layout& layout = *difference.layout;
  Draft draft{
      .match = is_output ? "operation = \"readback\"\n" : "kernel = " + pattern_for(step.kernel) + "\n",
      .title = ascii(fmt::format("{}: {}", is_output ? "readback" : demangle(step.kernel), difference.label)),
      .element = layout.element,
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
  }
  return draft;
}

std::string limits_of(const Draft& draft) {
  const compare::WorstError& worst = draft.worst;
  // Three digits round by less than the headroom.
  std::string text = fmt::format("max_abs = {:.3g}\n", std::min(worst.max_abs * error_headroom, 1.79e308));
  if (std::isfinite(worst.psnr) && worst.psnr >= psnr_headroom) {
    text += fmt::format("min_psnr = {:.1f}\n", std::min(worst.psnr - psnr_headroom, 1000.0));
  }
  // Near zero a wide float is many steps from its neighbours in value.
  if ((!is_floating(draft.element) || element_bytes(draft.element) == 1) && worst.max_steps <= UINT32_MAX) {
    text += fmt::format("max_steps = {}\n",
                        static_cast<uint64_t>(static_cast<double>(worst.max_steps) * error_headroom));
  }
  return text;
}

std::string rule_of(const Draft& draft) {
  std::string text = fmt::format(
      "\n# {}\n# Steps that differed: {}. At worst: error {:.4g}, PSNR {:.1f} dB, distance in steps {}.\n",
      draft.title, draft.steps, draft.worst.max_abs, draft.worst.psnr, draft.worst.max_steps);
  if (draft.inferred) text += "# CHECK the type: it was inferred.\n";
  if (draft.worst.psnr < suspect_psnr || draft.share_of_peak > suspect_share_of_peak)
    text += "# CHECK the kernel: this is far more than rounding.\n";
  if (draft.missed != 0)
    text += fmt::format("# Values that the golden changed and the engine did not: {}.\n", draft.missed);
  return text + "[[rule]]\n" + draft.match + limits_of(draft);
}

/// Replays under rules that tolerate any finite error, to measure just what they cover. Returns whether it
/// added drafts.
bool measure_drafts(const trace::Reader& reader, replay::Options options, const replay::Observer& observer,
                    std::vector<Draft>& drafts, replay::Result& result) {
  std::string text;
  for (const Draft& draft : drafts) text += fmt::format("[[rule]]\n{}max_abs = {}\n", draft.match, DBL_MAX);
  options.policy = compare::parse_policy(text, "");
  std::map<std::string, size_t> by_label;
  for (size_t index = 0; index < drafts.size(); ++index) {
    by_label[options.policy.rules[index].label()] = index;
    drafts[index].worst = {};
    drafts[index].share_of_peak = 0;
    drafts[index].steps = drafts[index].missed = 0;
  }
  replay::Observer measuring = observer;
  measuring.progress = [&](const StepResult& step, uint64_t done, uint64_t total) {
    if (observer.progress) observer.progress(step, done, total);
    if (step.status == compare::Status::unchecked) return;
    for (const Difference& difference : step.differences) {
      if (const auto known = by_label.find(difference.rule);
          known != by_label.end() && difference.tolerated) {
        Draft& draft = drafts[known->second];
        draft.worst.add(difference);
        draft.share_of_peak =
            std::max(draft.share_of_peak, difference.metrics->max_abs / difference.metrics->peak);
        ++draft.steps;
        if (difference.metrics->writes) draft.missed += difference.metrics->writes->missed;
      } else if (std::optional<Draft> draft = draft_for(step, difference, reader.header().goldens)) {
        if (std::ranges::count(drafts, draft->match, &Draft::match) == 0) drafts.push_back(std::move(*draft));
      }
    }
  };
  result = replay::replay(reader, options, measuring);
  return drafts.size() > by_label.size();
}

std::string why_refused(const StepResult& step) {
  if (step.status == compare::Status::faulted) return "it faulted: " + step.reason;
  if (step.status == compare::Status::unchecked) return "it is unchecked: " + step.reason;
  const Difference& difference = step.differences.at(0);
  if (difference.metrics && difference.metrics->non_finite.mismatched() != 0) {
    return difference.label + " differs in non-finite values, which no policy accepts";
  }
  return fmt::format("{}: {}", difference.label, difference.violations.at(0).text);
}

std::vector<std::string> refusals_in(const replay::Result& result) {
  std::vector<std::string> lines;
  lines.reserve(result.shortfalls.size());
  for (const compare::Remark& shortfall : result.shortfalls) lines.push_back(to_string(shortfall));
  std::set<std::pair<std::string, std::string>> seen;
  for (const std::vector<StepResult>* findings : {&result.mismatches, &result.unchecked}) {
    for (const StepResult& step : *findings) {
      const std::string why = why_refused(step);
      const std::string name = step.launch != 0 ? demangle(step.kernel) : step.operation_name();
      if (lines.size() < most_refusals && seen.emplace(name, why).second) {
        lines.push_back(fmt::format("step {} ({}): {}", step.step, name, why));
      }
    }
  }
  return lines;
}

}  // namespace

Suggestion suggest_policy(const trace::Reader& reader, replay::Options options,
                          const replay::Observer& observer) {
  Suggestion suggestion;
  replay::Result& result = suggestion.result;
  std::vector<Draft> drafts;
  for (int count = 1; measure_drafts(reader, options, observer, drafts, result) && count < most_replays;)
    ++count;
  if (!result.engine_problem.empty()) throw Unavailable(result.engine_problem);

  std::string rules;
  for (const Draft& draft : drafts) {
    if (draft.steps == 0) continue;
    rules += rule_of(draft);
    ++suggestion.rules;
  }
  if (!drafts.empty()) {
    options.policy = compare::parse_policy(rules, "the suggested policy");
    result = replay::replay(reader, options, observer);
  }
  suggestion.refusals = refusals_in(result);
  suggestion.text = fmt::format(
      "# Suggested from {} {} replay of {} on {} ({}).\n"
      "# Limits leave {:g}% on errors and {:g} dB on PSNR. Whatever no rule covers must be identical.\n",
      result.mode == compare::Mode::isolated ? "an" : "a", to_string(result.mode),
      ascii(reader.file().path().filename().string()), result.engine, ascii(result.ran_on.device),
      100 * (error_headroom - 1), psnr_headroom);
  for (const std::string& line : suggestion.refusals)
    suggestion.text += "# NOT ACCEPTED: " + ascii(line) + "\n";
  suggestion.text += "schema = 1\n" + rules;
  return suggestion;
}

}  // namespace lockstep::tools
