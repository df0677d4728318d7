#include "report/markdown.h"

#include <fmt/core.h>

#include "report/escape.h"

namespace lockstep::report {
namespace {

constexpr size_t most_markdown_rows = 200;

std::string markdown_table(Table table) {
  if (table.rows.empty()) return "";
  const size_t dropped = table.limit_to(most_markdown_rows);
  std::string text = "| " + joined(table.headings, " | ") + " |\n|---|";
  for (size_t column = 2; column < table.headings.size(); ++column) text += "--:|";
  text += "---|\n";
  for (Table::Row& row : table.rows) {
    row.cells.front() = inline_code(row.cells.front());
    text += "| " + joined(row.cells, " | ") + " |\n";
  }
  return text + (dropped == 0 ? "\n" : fmt::format("\nAnd {} more.\n\n", dropped));
}

}  // namespace

std::string to_markdown(const Report& report, const Context& context) {
  std::string text = fmt::format("{}{}\n\n{}\n\n", markdown_opening, verdict_word(report.findings.verdict()),
                                 inline_code(report.headline));
  if (const Sentences lines = report.details(); !lines.empty())
    text += "<pre>\n" + escaped(lines) + "</pre>\n\n";
  text += markdown_table(report.table);
  for (const Fact& fact : report.facts) text += fmt::format("- {}: {}\n", fact.name, inline_code(fact.text));
  if (!context.page.empty()) text += "- report: " + inline_code(context.page) + '\n';
  if (!context.next.empty()) text += "\nRun next:\n\n<pre>\n" + escaped(context.next) + "\n</pre>\n";
  return text;
}

}  // namespace lockstep::report
