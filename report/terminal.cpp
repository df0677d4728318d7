#include "report/terminal.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/names.h"
#include "report/portability.h"
#include "trace/marks.h"

namespace lockstep::report {
namespace {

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

/// For a file's name. A kernel's is short enough already, even with a hash.
std::string shortened(const std::string& name) {
  constexpr size_t widest_name = 2 * ShortNames::widest;
  std::string text = printable(name);
  if (text.size() <= widest_name) return text;
  size_t end = widest_name - 3;
  while ((static_cast<uint8_t>(text[end]) & 0xc0) == 0x80) --end;  // Not inside a UTF-8 character.
  return text.substr(0, end) + "...";
}

void add_table(Lines& lines, Table table) {
  if (table.rows.empty()) return;
  const size_t dropped = table.limit_to(table.most_terminal_rows);
  table.rows.insert(table.rows.begin(), {table.headings});
  std::vector<size_t> widths(table.headings.size());
  for (Table::Row& row : table.rows) {
    row.cells.front() = shortened(row.cells.front());
    for (size_t nth = 0; nth < widths.size(); ++nth)
      widths[nth] = std::max(widths[nth], row.cells[nth].size());
  }
  lines.blank();
  for (const Table::Row& row : table.rows) {
    std::string text = fmt::format("{:<{}}", row.cells.front(), widths.front());
    for (size_t nth = 1; nth + 1 < widths.size(); ++nth)
      text += fmt::format("  {:>{}}", row.cells[nth], widths[nth]);
    lines.add("  {}  {}", text, row.cells.back());
  }
  if (dropped != 0) lines.add("  and {} more", dropped);
}

std::string describe(const engine::Device& device) {
  Sentences facts{device.architecture, device.wave_size != 0 ? fmt::format("wave {}", device.wave_size) : "",
                  device.memory != 0 ? human_bytes(device.memory) : "",
                  device.runtime.empty() ? "" : "runtime " + device.runtime,
                  device.driver.empty() ? "" : "driver " + device.driver};
  std::erase(facts, "");
  return fmt::format("{} ({}): {}", device.name, joined(facts, ", "),
                     device.obstacle.empty() ? "eligible" : "not eligible: " + device.obstacle);
}

}  // namespace

std::string coloured_verdict(compare::Verdict verdict, const Style& style) {
  const int colour = std::array{32, 31, 33}.at(static_cast<size_t>(verdict));
  return style.colour ? fmt::format("\x1b[1;{}m{}\x1b[0m", colour, verdict_word(verdict))
                      : verdict_word(verdict);
}

std::string to_text(const std::string& headline, const Sentences& details, const Table& table) {
  Lines lines;
  lines.add("{}", headline);
  for (const std::string& line : details) lines.add("  {}", line);
  add_table(lines, table);
  return lines.text();
}

std::string to_text(const Report& report, const Style& style, const Context& context) {
  Lines lines;
  lines.blank();
  for (const Fact& fact : report.facts) lines.add("  {:<9}{}", fact.name, fact.text);
  if (!context.page.empty()) lines.add("  report   {}", context.page);
  if (!context.next.empty()) lines.add("  next     {}", context.next);
  return coloured_verdict(report.findings.verdict(), style) + " " +
         to_text(report.headline, report.details(), report.table) + lines.text();
}

std::string to_text(const trace::Summary& summary) {
  const trace::Header& header = summary.header;
  const trace::Totals& totals = summary.totals;
  const trace::Device& device = summary.device;
  std::vector<std::string> names(summary.kernels.size());
  std::ranges::transform(summary.kernels, names.begin(), &trace::KernelSummary::name);
  const ShortNames short_name(names);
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
  field("swept", header.sweep == trace::Sweep::all ? "" : "what each step could reach, and the rest later");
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
  field("verified", header.knows_writes ? "the trace says which bytes are written, so --poison works" : "");
  for (const trace::MarkSummary& marks : summary.marks) {
    const auto marked = [&](const std::vector<uint64_t>& steps, const std::string& how) {
      if (steps.empty()) return;
      field("marked", fmt::format("{} {}: step {}{}", short_name(marks.name), how, steps.front(),
                                  steps.size() == 1 ? "" : fmt::format(" and {} more", steps.size() - 1)));
    };
    marked(marks.varying, "varies " + describe(marks.worst));
    marked(marks.reading_unwritten, trace::reads_unwritten);
  }
  field("unreadable", summary.problem);
  if (summary.kernels.empty()) return lines.text();

  lines.blank();
  size_t width = std::string_view("kernel").size();
  for (const trace::KernelSummary& kernel : summary.kernels)
    width = std::max(width, short_name(kernel.name).size());
  const auto differs = [&](const std::string& name) { return short_name(name) != printable(name); };
  const auto row = [&](const std::string& mangled, const auto&... cells) {
    const std::string start = fmt::format("{:<{}}  {:>8}  {:>6}  {}", cells...);
    lines.add("{}", mangled.empty() ? start : fmt::format("{:<{}}  {}", start, width + 23, mangled));
  };
  row(std::ranges::any_of(names, differs) ? "mangled name" : "", "kernel", width, "launches", "module",
      "PTX");
  for (const trace::KernelSummary& kernel : summary.kernels) {
    row(differs(kernel.name) ? kernel.name : "", short_name(kernel.name), width, kernel.launches,
        kernel.module, describe_ptx(kernel.ptx_match));
  }
  return lines.text();
}

std::string to_text(const std::vector<engine::Inventory>& inventories) {
  Lines lines;
  for (const engine::Inventory& inventory : inventories) {
    if (inventory.devices.empty()) lines.add("{:<5} unavailable: {}", inventory.engine, inventory.problem);
    for (size_t ordinal = 0; ordinal < inventory.devices.size(); ++ordinal)
      lines.add("{:<5} {}: {}", inventory.engine, ordinal, describe(inventory.devices[ordinal]));
  }
  return lines.text();
}

}  // namespace lockstep::report
