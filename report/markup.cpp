#include "report/markup.h"

#include <fmt/core.h>

#include "report/escape.h"
#include "report/table.h"
#include "report/wording.h"

namespace lockstep::report {
namespace {

using compare::Result;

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

std::string to_markdown(const Result& result, const Context& context) {
  std::string text = fmt::format("{}{}\n\n{}\n\n", markdown_opening, verdict_word(result.verdict()),
                                 inline_code(headline(result)));
  if (const Sentences lines = details(result); !lines.empty())
    text += "<pre>\n" + escaped(lines) + "</pre>\n\n";
  text += markdown_table(table_of(result));
  for (const Fact& fact : facts(result)) text += fmt::format("- {}: {}\n", fact.name, inline_code(fact.text));
  if (!context.page.empty()) text += "- report: " + inline_code(context.page) + '\n';
  if (!context.next.empty()) text += "\nRun next:\n\n<pre>\n" + escaped(context.next) + "\n</pre>\n";
  return text;
}

}  // namespace lockstep::report
