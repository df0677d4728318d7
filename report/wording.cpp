#include "report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/names.h"
#include "report/bisection.h"
#include "trace/describe.h"
#include "trace/marks.h"

namespace lockstep::report {
namespace {

using compare::Difference;
using compare::Metrics;
using compare::Result;
using compare::StepResult;

constexpr size_t most_reasons = 5;
constexpr size_t most_parameters = 3;
constexpr size_t most_differences = 8;

void append(Sentences& lines, const Sentences& more, const char* indent = "") {
  for (const std::string& line : more) lines.push_back(indent + line);
}

const char* unit_of(const Result& result) {
  return result.files ? "file" : "step";
}

bool is_plain_buffer(const image::Layout& layout) {
  return layout.rows() == 1 && layout.channels == 1;
}

std::string describe_point(uint64_t x, uint64_t y, uint64_t z) {
  return z == 0 ? fmt::format("({}, {})", x, y) : fmt::format("({}, {}, {})", x, y, z);
}

std::string describe_position(const image::Layout& layout, const compare::Position& at) {
  return is_plain_buffer(layout) ? fmt::format("element {}", at.x) : describe_point(at.x, at.y, at.z);
}

/// With enough digits to tell neighbours of its type apart.
std::string describe_value(image::Element element, double value, uint64_t bits) {
  using enum image::Element;
  const uint32_t bytes = element == unorm10 ? 2 : element_bytes(element);
  const std::string number = element == u64   ? std::to_string(bits)
                             : element == i64 ? std::to_string(static_cast<int64_t>(bits))
                                              : fmt::format("{:.{}g}", value,
                                                            bytes == 8   ? 17
                                                            : bytes == 4 ? 10
                                                                         : 6);
  return fmt::format("{} (0x{:0{}x})", number, bits, 2 * bytes);
}

void add_first_bytes(Sentences& lines, const Difference& difference) {
  if (const auto& pixel = difference.pixel) {
    lines.push_back(fmt::format("{} differing, first at {}", counted(difference.differing_pixels, "pixel"),
                                describe_point(pixel->x, pixel->y, pixel->z)));
  } else if (difference.differing_bytes != 0) {
    lines.push_back(fmt::format("{} differing, first at byte {}", counted(difference.differing_bytes, "byte"),
                                difference.first_byte));
  }
  if (difference.golden.empty() || (difference.metrics && !difference.metrics->worst.empty())) return;
  lines.push_back("  golden " + trace::to_hex(difference.golden));
  lines.push_back("  actual " + trace::to_hex(difference.actual));
}

void add_errors(Sentences& lines, const image::Layout& layout, const Metrics& metrics) {
  Sentences figures;
  if (metrics.max_abs != 0) {
    figures.push_back(fmt::format(
        "largest error {:.4g} ({})", metrics.max_abs,
        counted(metrics.max_steps,
                is_floating(layout.element) && element_bytes(layout.element) > 1 ? "ulp" : "code step")));
    figures.push_back(fmt::format("mean {:.3g}", metrics.mean_abs));
    figures.push_back(fmt::format("PSNR {:.1f} dB", metrics.psnr));
  }
  if (metrics.ssim) figures.push_back(fmt::format("SSIM {:.5f}", *metrics.ssim));
  if (metrics.flip)
    figures.push_back(
        fmt::format("mean {}-FLIP {:.6f}", metrics.flip->hdr ? "HDR" : "LDR", metrics.flip->mean));
  if (!figures.empty()) lines.push_back(joined(figures, ", "));
  if (const compare::NonFinite& odd = metrics.non_finite; odd.mismatched() != 0) {
    lines.push_back(fmt::format("NaN or infinite: {} new, {} gone, {} of another kind", odd.introduced,
                                odd.lost, odd.changed));
  }
  if (metrics.worst.empty()) return;
  const compare::WorstPixel& worst = metrics.worst.front();
  const std::string channel = layout.channels == 1 ? ""
                              : layout.channels <= 4
                                  ? fmt::format(", channel {}", std::string_view("RGBA").at(worst.channel))
                                  : fmt::format(", channel {}", worst.channel);
  lines.push_back(fmt::format("worst at {}{}: golden {}, actual {}", describe_position(layout, worst.at),
                              channel, describe_value(layout.element, worst.golden, worst.golden_bits),
                              describe_value(layout.element, worst.actual, worst.actual_bits)));
}

void add_writes(Sentences& lines, const Difference& difference) {
  const bool typed = difference.metrics && difference.metrics->writes;
  const uint64_t missed = typed ? difference.metrics->writes->missed : difference.missed_bytes;
  const uint64_t extra = typed ? difference.metrics->writes->extra : difference.extra_bytes;
  const char* unit = typed ? "value" : "byte";
  if (missed != 0)
    lines.push_back(counted(missed, unit) + " changed by the golden step but not by the engine");
  if (extra != 0) lines.push_back(counted(extra, unit) + " changed by the engine but not by the golden step");
}

/// For text that may end in a traceback: its further lines are indented under the first.
void add_lines(Sentences& lines, const std::string& opening, const std::string& text) {
  for (size_t start = 0, end = 0; start == 0 || start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    lines.push_back((start == 0 ? opening : "  ") + text.substr(start, end - start));
  }
}

void add_judgement(Sentences& lines, const Difference& difference) {
  for (const compare::Violation& violation : difference.violations) {
    add_lines(lines, difference.rule.empty() ? "fails: " : "fails " + difference.rule + ": ", violation.text);
  }
  if (difference.inherited) {
    lines.emplace_back("a faithful copy of what an earlier step was allowed");
  } else if (difference.tolerated && !difference.violations.empty()) {
    lines.emplace_back("not an output, so it does not count");
  } else if (difference.tolerated && !difference.rule.empty()) {
    lines.push_back("within " + difference.rule);
  }
}

void add_unchecked(Sentences& lines, const Result& result) {
  std::vector<const StepResult*> firsts;
  std::map<std::string, uint64_t> counts;
  for (const StepResult& step : result.unchecked) {
    if (counts[step.reason]++ == 0) firsts.push_back(&step);
  }
  firsts.resize(std::min(firsts.size(), most_reasons));
  uint64_t shown = 0;
  for (const StepResult* step : firsts) {
    const uint64_t count = counts[step->reason];
    shown += count;
    add_lines(lines,
              fmt::format("unchecked: {}{}: ", describe_step(result, *step),
                          count == 1 ? "" : fmt::format(", and {} more", count - 1)),
              step->reason);
    for (const Difference& difference : step->differences) append(lines, describe_difference(difference));
  }
  if (shown < result.steps.unchecked)
    lines.push_back(fmt::format("unchecked: {} more", result.steps.unchecked - shown));
}

void add_fallbacks(Sentences& lines, const std::vector<compare::Fallback>& fallbacks, const char* what) {
  std::vector<std::string> reasons;
  std::map<std::string, std::pair<uint64_t, Sentences>> by_reason;
  for (const compare::Fallback& fallback : fallbacks) {
    auto& [launches, kernels] = by_reason[fallback.reason];
    if (kernels.empty()) reasons.push_back(fallback.reason);
    launches += fallback.launches;
    kernels.push_back(demangle(fallback.kernel));
  }
  for (const std::string& reason : reasons) {
    const auto& [launches, kernels] = by_reason[reason];
    lines.push_back(
        fmt::format("{} of {} {}: {}", counted(launches, "launch"), joined(kernels, ", "), what, reason));
  }
}

/// What a pass owes to other code than was asked for.
std::string describe_fallbacks(const Result& result) {
  const auto part = [](const std::vector<compare::Fallback>& fallbacks, const char* what) {
    uint64_t launches = 0;
    for (const compare::Fallback& fallback : fallbacks) launches += fallback.launches;
    return launches == 0 ? "" : fmt::format("; {} {}", counted(launches, "launch"), what);
  };
  return part(result.fallbacks, "fell back") + part(result.on_cpu, "ran on cpu");
}

void add_flaky(Sentences& lines, const Result& result) {
  const size_t shown = std::min(result.flaky.size(), most_reasons);
  for (size_t nth = 0; nth < shown; ++nth) {
    const compare::Flaky& step = result.flaky[nth];
    lines.push_back(fmt::format("varies: step {}, {}: {} results in {} runs, {} mismatched", step.step,
                                demangle(step.name), step.outcomes, result.runs, step.mismatched_runs));
  }
  if (shown < result.flaky.size())
    lines.push_back(fmt::format("varies: {} more", result.flaky.size() - shown));
}

}  // namespace

std::string human_bytes(uint64_t bytes) {
  if (bytes < 1024) return counted(bytes, "byte");
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  double value = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; value >= 1024 && unit + 1 < units.size(); ++unit) value /= 1024;
  return fmt::format("{:.1f} {}", value, units.at(unit));
}

std::string counted(uint64_t count, const std::string& noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with("ch") ? "es" : "s");
}

const std::string& target_of(const Result& result) {
  return result.files ? result.files->golden : result.trace;
}

const char* verdict_word(compare::Verdict verdict) {
  return std::array{"PASS", "MISMATCH", "INCOMPLETE"}.at(static_cast<size_t>(verdict));
}

std::string headline(const Result& result) {
  const compare::Tally& steps = result.steps;
  if (result.bisection && !result.mismatches.empty()) return bisection_headline(*result.bisection);
  if (!result.mismatches.empty())
    return (result.files ? "in " : "at ") + describe_step(result, result.mismatches.front());
  if (steps.unchecked != 0)
    return fmt::format("{} of {} could not be checked", steps.unchecked,
                       counted(steps.total(), unit_of(result)));
  if (steps.checked == 0) return "nothing was compared";
  const std::string checked = counted(steps.checked, unit_of(result));
  const std::string matched = steps.tolerated == 0 ? checked + " matched bit for bit"
                                                   : fmt::format("{} within the policy, {} bit for bit",
                                                                 checked, steps.checked - steps.tolerated);
  return result.shortfalls.empty() ? matched + describe_fallbacks(result)
                                   : matched + ", but " + result.shortfalls.front();
}

std::string describe_device(const std::string& name, const std::string& architecture,
                            const std::string& driver) {
  std::string text = name.empty() ? "an unknown device" : name;
  for (const std::string& part : {architecture, driver}) text += part.empty() ? "" : ", " + part;
  return text;
}

const std::string& name_of(const compare::FileComparison::Pair& pair) {
  return pair.actual.empty() ? pair.golden : pair.actual;
}

std::string name_of(const Result& result, const StepResult& step) {
  if (result.files) return name_of(result.files->pairs.at(step.step - 1));
  return step.launch == 0 ? step.operation : demangle(step.kernel);
}

std::string describe_step(const Result& result, const StepResult& step) {
  if (result.files)
    return (result.files->folders ? fmt::format("frame {}, ", step.frame) : "") + name_of(result, step);
  const std::string what = step.launch == 0
                               ? step.operation
                               : fmt::format("launch {} of {}{}", step.launch, demangle(step.kernel),
                                             step.native              ? " (native)"
                                             : !step.on_cpu.empty()   ? " (on cpu)"
                                             : !step.fallback.empty() ? " (fallback)"
                                                                      : "");
  return fmt::format("step {} (frame {}{}), {}", step.step, step.frame, trace::describe_label(step.label),
                     what);
}

std::string describe_worst(const compare::WorstError& worst) {
  Sentences parts;
  if (worst.non_finite != 0) parts.push_back(fmt::format("{} non-finite", worst.non_finite));
  if (worst.max_abs != 0) parts.push_back(fmt::format("{:.3g}, {:.1f} dB", worst.max_abs, worst.psnr));
  if (parts.empty()) return worst.differing_bytes == 0 ? "" : counted(worst.differing_bytes, "byte");
  return joined(parts, ", ") + (worst.inferred ? " (type inferred)" : "");
}

Sentences describe_difference(const Difference& difference) {
  Sentences body;
  for (size_t nth = 0; nth < std::min(difference.parameters.size(), most_parameters); ++nth) {
    const compare::ParameterPointer& pointer = difference.parameters[nth];
    body.push_back(fmt::format("parameter {} (byte {} of the block) points to {}", pointer.index,
                               pointer.offset,
                               pointer.target == 0 ? "it" : fmt::format("its byte {}", pointer.target)));
  }
  const auto& layout = difference.layout;
  if (layout && (difference.inferred || difference.label.find(format_name(*layout)) == std::string::npos)) {
    body.push_back(fmt::format("read as {}{}{}", to_string(*layout),
                               difference.offset == 0 ? "" : fmt::format(" from byte {}", difference.offset),
                               difference.inferred ? " (inferred, for display only)" : ""));
  }
  add_first_bytes(body, difference);
  if (layout && difference.metrics) add_errors(body, *layout, *difference.metrics);
  add_writes(body, difference);
  if (difference.hashed_pages != 0) {
    body.push_back(fmt::format(
        "{} with another hash{}; record with --goldens steps to see the bytes",
        counted(difference.hashed_pages, "page"),
        difference.differing_bytes == 0 ? fmt::format(", first at byte {}", difference.first_byte) : ""));
  }
  add_judgement(body, difference);
  Sentences lines{(difference.readback ? "what was read back from " : "") + difference.label};
  append(lines, body, "  ");
  return lines;
}

Sentences describe_finding(const StepResult& step) {
  Sentences lines;
  if (!step.reason.empty())
    add_lines(lines, step.status == compare::Status::faulted ? "it faulted: " : "", step.reason);
  if (!step.approximations.empty() && !step.differences.empty())
    lines.push_back("the engine only approximates " + joined(step.approximations, ", "));
  if (step.poisoned_bytes != 0)
    lines.push_back(
        fmt::format("poison is left in {} that the reference writes", counted(step.poisoned_bytes, "byte")));
  if (step.varies_on_reference)
    lines.push_back("on the reference it varies " + describe(*step.varies_on_reference));
  const size_t shown = std::min(step.differences.size(), most_differences);
  for (size_t nth = 0; nth < shown; ++nth) append(lines, describe_difference(step.differences[nth]));
  if (shown < step.differences.size())
    lines.push_back(fmt::format("and {} more", step.differences.size() - shown));
  return lines;
}

Sentences notes(const Result& result) {
  Sentences lines;
  add_fallbacks(lines, result.fallbacks, "fell back from the native kernel");
  add_fallbacks(lines, result.on_cpu, "ran on cpu");
  append(lines, result.notes);
  return lines;
}

Sentences details(const Result& result) {
  Sentences lines;
  if (result.bisection && !result.mismatches.empty()) {
    lines = describe_bisection(result);
  } else if (!result.mismatches.empty()) {
    lines = describe_finding(result.mismatches.front());
  } else if (result.files && result.steps.total() == 1 && !result.tolerated.empty()) {
    lines = describe_finding(result.tolerated.front());
  }
  add_flaky(lines, result);
  add_unchecked(lines, result);
  for (const std::string& shortfall : result.shortfalls) {
    if (!headline(result).ends_with(shortfall)) lines.push_back(shortfall);
  }
  for (const std::string& note : notes(result)) lines.push_back("note: " + note);
  return lines;
}

std::vector<Fact> facts(const Result& result) {
  const compare::Tally& steps = result.steps;
  std::vector<Fact> list{
      {std::string(unit_of(result)) + 's',
       fmt::format("{} checked, {} mismatched, {} unchecked, {} skipped{}", steps.checked, steps.mismatched,
                   steps.unchecked, result.skipped,
                   steps.tolerated == 0 ? "" : fmt::format("; {} within tolerance", steps.tolerated))}};
  if (result.files) {
    list.push_back({"golden", result.files->golden});
    list.push_back({"actual", result.files->actual});
  } else {
    const trace::Device& origin = result.recorded_on;
    list.push_back(
        {result.other_trace.empty() ? "engine" : "against",
         fmt::format("{} on {}; {}{}", result.other_trace.empty() ? result.engine : result.other_trace,
                     describe_device(result.device, result.architecture, result.driver),
                     to_string(result.mode),
                     result.moved == 0 ? "" : ", " + counted(result.moved, "relocation"))});
    if (!result.library.empty()) list.push_back({"library", result.library});
    if (!result.switches.empty()) list.push_back({"switches", joined(result.switches, " ")});
    if (!result.workarounds.empty()) list.push_back({"lacks", joined(result.workarounds, "; ")});
    list.push_back(
        {"goldens", fmt::format("{} from {}", to_string(result.goldens),
                                describe_device(origin.name, origin.architecture, origin.driver))});
  }
  if (result.vary_on_reference != 0)
    list.push_back({"marked", counted(result.vary_on_reference, "step") + " as varying on the reference"});
  if (result.runs > 1)
    list.push_back(
        {"repeat", fmt::format("{} runs; {} varied", result.runs, counted(result.flaky.size(), "step"))});
  if (result.poisoned) list.push_back({"poison", "in all that nothing had written"});
  if (!result.policy.empty()) list.push_back({"policy", result.policy});
  if (result.bisection) list.push_back({"search", counted(result.bisection->probes.size(), "replay")});
  return list;
}

}  // namespace lockstep::report
