#include "report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "trace/describe.h"
#include "trace/marks.h"

namespace lockstep::report {
namespace {

using compare::Difference;
using compare::Metrics;
using compare::StepResult;

constexpr size_t most_parameters = 3;
constexpr size_t most_differences = 8;

bool is_plain_buffer(const image::Layout& layout) {
  return layout.rows() == 1 && layout.channels == 1;
}

std::string describe_point(const compare::Position& at) {
  return at.z == 0 ? fmt::format("({}, {})", at.x, at.y) : fmt::format("({}, {}, {})", at.x, at.y, at.z);
}

/// As in " (row 2, column 52)", where a column has `unit` bytes. Empty if the byte lies in no known row.
std::string describe_row(const Difference& difference, uint64_t byte, const char* column, uint64_t unit) {
  const std::optional<trace::Plane>& plane = difference.plane;
  if (!plane || !plane->holds(byte)) return "";
  const uint64_t into = (byte - plane->offset) % plane->pitch;
  return fmt::format(" (row {}, {} {}{})", (byte - plane->offset) / plane->pitch, column, into / unit,
                     plane->row_bytes != 0 && into >= plane->row_bytes ? ", in the padding" : "");
}

std::string describe_position(const Difference& difference, const compare::Position& at) {
  const image::Layout& layout = *difference.layout;
  if (!is_plain_buffer(layout)) return describe_point(at);
  return fmt::format(
      "element {}{}", at.x,
      describe_row(difference, difference.offset + layout.offset(at.x, 0), "column", layout.pixel_bytes()));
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
                                describe_point(*pixel)));
  } else if (difference.differing_bytes != 0) {
    lines.push_back(fmt::format("{} differing, first at byte {}{}",
                                counted(difference.differing_bytes, "byte"), difference.first_byte,
                                describe_row(difference, difference.first_byte, "byte", 1)));
  }
  if (difference.golden.empty() || (difference.metrics && !difference.metrics->worst.empty())) return;
  lines.push_back("  golden " + trace::to_hex(difference.golden));
  lines.push_back("  actual " + trace::to_hex(difference.actual));
}

void add_errors(Sentences& lines, const Difference& difference) {
  const image::Layout& layout = *difference.layout;
  const Metrics& metrics = *difference.metrics;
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
  lines.push_back(fmt::format("worst at {}{}: golden {}, actual {}", describe_position(difference, worst.at),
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

}  // namespace

void append(Sentences& lines, const Sentences& more, const char* indent) {
  for (const std::string& line : more) lines.push_back(indent + line);
}

void add_lines(Sentences& lines, const std::string& opening, const std::string& text) {
  for (size_t start = 0, end = 0; start == 0 || start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    lines.push_back((start == 0 ? opening : "  ") + text.substr(start, end - start));
  }
}

Sentences to_sentences(const std::vector<compare::Remark>& remarks) {
  Sentences lines;
  for (const compare::Remark& remark : remarks) lines.push_back(to_string(remark));
  return lines;
}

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

const char* verdict_word(compare::Verdict verdict) {
  return std::array{"PASS", "MISMATCH", "INCOMPLETE"}.at(static_cast<size_t>(verdict));
}

std::string describe_device(const std::string& name, const std::string& architecture,
                            const std::string& driver) {
  std::string text = name.empty() ? "an unknown device" : name;
  for (const std::string& part : {architecture, driver}) text += part.empty() ? "" : ", " + part;
  return text;
}

std::string describe_step(const StepResult& step, const ShortNames& names) {
  const std::string what = step.launch == 0
                               ? step.operation_name()
                               : fmt::format("launch {} of {}{}", step.launch, names(step.kernel),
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
    body.push_back(fmt::format(
        "read as {}{}{}", difference.plane && layout->rows() == 1 ? format_name(*layout) : to_string(*layout),
        difference.offset == 0 ? "" : fmt::format(" from byte {}", difference.offset),
        difference.inferred ? " (inferred, for display only)" : ""));
  }
  add_first_bytes(body, difference);
  if (layout && difference.metrics) add_errors(body, difference);
  add_writes(body, difference);
  if (difference.hashed_pages != 0) {
    body.push_back(fmt::format(
        "{} with another hash{}; record with --goldens steps to see the bytes",
        counted(difference.hashed_pages, "page"),
        difference.differing_bytes == 0 ? fmt::format(", first at byte {}", difference.first_byte) : ""));
  }
  add_judgement(body, difference);
  Sentences lines{(difference.readback ? "what was read back from " : "") + difference.label};
  if (difference.plane) lines.front() += ": " + trace::describe(*difference.plane);
  append(lines, body, "  ");
  return lines;
}

std::string describe_source(compare::ErrorSource source) {
  return std::array{"", "it makes this error: all that it reads is golden",
                    "it reads what differs already, and may only inherit this error",
                    "it makes no error: these bytes differed before, and share a page with what it writes"}
      .at(static_cast<size_t>(source));
}

Sentences describe_finding(const StepResult& step) {
  Sentences lines;
  if (!step.reason.empty())
    add_lines(lines, step.status == compare::Status::faulted ? "it faulted: " : "", step.reason);
  if (step.is_mismatch() && step.source != compare::ErrorSource::unknown)
    lines.push_back(describe_source(step.source));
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

}  // namespace lockstep::report
