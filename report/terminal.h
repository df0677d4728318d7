#pragma once

// Reports for people. Text from a trace never reaches the terminal unescaped.

#include "engine/inventory.h"
#include "report/report.h"
#include "trace/summary.h"

namespace lockstep::report {

struct Style {
  bool colour = false;
};

std::string coloured_verdict(compare::Verdict verdict, const Style& style);

/// What follows a verdict's word: the headline, the details under it, and the table.
std::string to_text(const std::string& headline, const Sentences& details, const Table& table);
/// The verdict, the first bad step, a row for each kernel, then the command to run next.
std::string to_text(const Report& report, const Style& style, const Context& context = {});
std::string to_text(const trace::Summary& summary);
/// Each engine, and under it its devices or why it has none.
std::string to_text(const std::vector<engine::Inventory>& inventories);

}  // namespace lockstep::report
