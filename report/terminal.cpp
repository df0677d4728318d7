#include "report/terminal.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/names.h"
#include "trace/describe.h"

namespace lockstep::report {
namespace {

using compare::Difference;
using compare::Result;
using compare::StepResult;
using compare::Verdict;

constexpr size_t most_reasons = 5;
constexpr size_t most_parameters = 3;
constexpr size_t widest_name = 60;

class Lines {
 public:
  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    text_ += printable(fmt::format(format, std::forward<Args>(args)...)) + '\n';
  }
  void blank() { text_ += '\n'; }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

std::string short_name(const std::string& kernel) {
  const std::string name = demangle(kernel);
  return name.size() <= widest_name ? name : name.substr(0, widest_name - 3) + "...";
}

template <class Kernels>
size_t name_column_width(const Kernels& kernels) {
  size_t width = std::string_view("kernel").size();
  for (const auto& kernel : kernels) width = std::max(width, short_name(kernel.name).size());
  return width;
}

std::string verdict_word(Verdict verdict, const Style& style) {
  const auto index = static_cast<size_t>(verdict);
  const char* word = std::array{"PASS", "MISMATCH", "INCOMPLETE"}.at(index);
  return style.colour ? fmt::format("\x1b[1;{}m{}\x1b[0m", std::array{32, 31, 33}.at(index), word) : word;
}

std::string describe_device(const std::string& name, const std::string& architecture,
                            const std::string& driver) {
  std::string text = name.empty() ? "an unknown device" : name;
  for (const std::string& part : {architecture, driver}) text += part.empty() ? "" : ", " + part;
  return text;
}

std::string describe_step(const StepResult& step) {
  const std::string what = step.launch == 0
                               ? step.operation
                               : fmt::format("launch {} of {}{}", step.launch, demangle(step.kernel),
                                             step.native ? " (native)" : "");
  return fmt::format("step {} (frame {}), {}", step.step, step.frame, what);
}

std::string headline(const Result& result) {
  if (!result.mismatches.empty()) return "at " + describe_step(result.mismatches.front());
  if (result.steps.unchecked != 0) {
    return fmt::format("{} of {} could not be checked", result.steps.unchecked,
                       counted(result.steps.total(), "step"));
  }
  if (result.steps.checked == 0) return "nothing was compared";
  const std::string matched = fmt::format("{} matched bit for bit", counted(result.steps.checked, "step"));
  return result.shortfalls.empty() ? matched : matched + ", but " + result.shortfalls.front();
}

void add_difference(Lines& lines, const Difference& difference) {
  lines.add("  {}{}", difference.readback ? "what was read back from " : "", difference.label);
  for (size_t nth = 0; nth < std::min(difference.parameters.size(), most_parameters); ++nth) {
    const compare::ParameterPointer& pointer = difference.parameters[nth];
    lines.add("    parameter {} (byte {} of the block) points to {}", pointer.index, pointer.offset,
              pointer.target == 0 ? "it" : fmt::format("its byte {}", pointer.target));
  }
  if (const auto& pixel = difference.pixel) {
    lines.add("    {} differing, first at ({}, {}{})", counted(difference.differing_pixels, "pixel"),
              pixel->x, pixel->y, pixel->z == 0 ? "" : fmt::format(", {}", pixel->z));
  } else if (difference.differing_bytes != 0) {
    lines.add("    {} differing, first at byte {}", counted(difference.differing_bytes, "byte"),
              difference.first_byte);
  }
  if (difference.differing_bytes != 0) {
    lines.add("      golden {}", trace::to_hex(difference.golden));
    lines.add("      actual {}", trace::to_hex(difference.actual));
  }
  if (difference.hashed_pages != 0) {
    lines.add(
        "    {} with another hash{}; record with --goldens steps to see the bytes",
        counted(difference.hashed_pages, "page"),
        difference.differing_bytes == 0 ? fmt::format(", first at byte {}", difference.first_byte) : "");
  }
}

void add_unchecked(Lines& lines, const Result& result) {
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
    lines.add("  unchecked: {}{}: {}", describe_step(*step),
              count == 1 ? "" : fmt::format(", and {} more", count - 1), step->reason);
    for (const Difference& difference : step->differences) add_difference(lines, difference);
  }
  if (shown < result.steps.unchecked) lines.add("  unchecked: {} more", result.steps.unchecked - shown);
}

void add_kernel_rows(Lines& lines, const Result& result) {
  const size_t width = name_column_width(result.kernels);
  const auto row = [&](const auto&... cells) {
    lines.add("  {:<{}}  {:>8}  {:>10}  {:>9}  {:>6}", cells...);
  };
  row("kernel", width, "launches", "mismatched", "unchecked", "native");
  const auto cell = [](uint64_t count) { return count == 0 ? "-" : std::to_string(count); };
  for (const compare::KernelTally& kernel : result.kernels) {
    row(short_name(kernel.name), width, kernel.launches.total(), cell(kernel.launches.mismatched),
        cell(kernel.launches.unchecked), cell(kernel.native));
  }
}

std::string joined(const std::vector<std::string>& words, const char* separator) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : separator) + word;
  return text;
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

std::string to_text(const Result& result, const Style& style) {
  Lines lines;
  lines.add("{}", headline(result));
  if (!result.mismatches.empty()) {
    const StepResult& first = result.mismatches.front();
    if (!first.reason.empty()) lines.add("  it faulted: {}", first.reason);
    for (const Difference& difference : first.differences) add_difference(lines, difference);
  }
  add_unchecked(lines, result);
  for (const std::string& shortfall : result.shortfalls) {
    if (!headline(result).ends_with(shortfall)) lines.add("  {}", shortfall);
  }
  for (const std::string& note : result.notes) lines.add("  note: {}", note);
  if (!result.kernels.empty() && !result.device.empty()) {
    lines.blank();
    add_kernel_rows(lines, result);
  }
  lines.blank();
  lines.add("  steps    {} checked, {} mismatched, {} unchecked, {} skipped", result.steps.checked,
            result.steps.mismatched, result.steps.unchecked, result.skipped);
  lines.add("  engine   {} on {}; {}{}", result.engine,
            describe_device(result.device, result.architecture, result.driver), to_string(result.mode),
            result.moved == 0 ? "" : fmt::format(", {}", counted(result.moved, "relocation")));
  const trace::Device& origin = result.recorded_on;
  lines.add("  goldens  {} from {}", to_string(result.goldens),
            describe_device(origin.name, origin.architecture, origin.driver));
  return verdict_word(result.verdict(), style) + " " + lines.text();
}

std::string to_text(const trace::Summary& summary) {
  const trace::Header& header = summary.header;
  const trace::Totals& totals = summary.totals;
  const trace::Device& device = summary.device;
  Lines lines;
  const auto field = [&](const char* name, const std::string& value) {
    if (!value.empty()) lines.add("{:<13}{}", name, value);
  };
  field("trace",
        fmt::format("{}, {}, format {}", summary.path, human_bytes(summary.file_bytes), summary.version));
  field("command", joined(header.command, " "));
  field("environment", joined(header.environment, " "));
  field("device", describe_device(device.name, device.architecture, device.driver));
  field("goldens", to_string(header.goldens));
  field("frame end", header.frame_end);
  field("only frames", header.frames == Range() ? "" : to_string(header.frames));
  field("only kernels", header.kernel);
  field("complete", summary.ending.complete
                        ? fmt::format("yes; the program exited with {}", summary.ending.exit_code)
                        : "no: " + summary.ending.reason);
  field("in flight", joined(summary.ending.calls_in_flight, ", "));
  field("not modelled", joined(totals.unmodelled, ", "));
  field("holds", joined({counted(totals.calls, "call"), counted(totals.steps, "step"),
                         counted(totals.launches, "launch"), counted(totals.frames, "frame"),
                         counted(totals.resources, "resource"), counted(totals.modules, "module"),
                         counted(totals.pages, "page")},
                        ", "));
  field("unreadable", summary.problem);
  if (summary.kernels.empty()) return lines.text();

  lines.blank();
  const size_t width = name_column_width(summary.kernels);
  const auto row = [&](const auto&... cells) { lines.add("{:<{}}  {:>8}  {:>6}  {}", cells...); };
  row("kernel", width, "launches", "module", "PTX");
  for (const trace::KernelSummary& kernel : summary.kernels) {
    row(short_name(kernel.name), width, kernel.launches, kernel.module, kernel.has_ptx ? "yes" : "no");
  }
  return lines.text();
}

}  // namespace lockstep::report
