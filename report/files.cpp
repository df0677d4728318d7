// The words of `lockstep compare`.

#include <fmt/core.h>

#include "report/report.h"

namespace lockstep::report {
namespace {

using compare::StepResult;

constexpr size_t most_terminal_rows = 30;

const std::string& name_of(const compare::FileComparison::Pair& pair) {
  return pair.actual.empty() ? pair.golden : pair.actual;
}

Table file_table(const compare::FileComparison& files) {
  Table table{{"file", "status", "differing pixels", "worst error"}, {}, most_terminal_rows};
  if (!files.folders) return table;
  for (const compare::FileComparison::Pair& pair : files.pairs) {
    const compare::FileMetrics metrics = pair.metrics.value_or(compare::FileMetrics());
    std::string worst =
        describe_worst({.max_abs = metrics.max_abs, .psnr = metrics.psnr, .non_finite = metrics.non_finite});
    if (metrics.flip_mean && !worst.empty()) worst += fmt::format(", FLIP {:.4f}", *metrics.flip_mean);
    table.rows.push_back(
        {{name_of(pair), to_string(pair.status),
          pair.metrics ? std::to_string(metrics.differing_pixels) : "-", worst.empty() ? "-" : worst},
         verdict_of(pair.status)});
  }
  return table;
}

}  // namespace

Report report_of(const compare::FileResult& result) {
  const auto name = [&result](const StepResult& step) { return name_of(result.pairs.at(step.step - 1)); };
  const auto title = [&result, name](const StepResult& step) {
    return (result.folders ? fmt::format("frame {}, ", step.frame) : "") + name(step);
  };
  Report report(result, result.golden, {"file", "in", name, title},
                {{"golden", result.golden}, {"actual", result.actual}});
  if (result.steps.total() == 1 && !result.tolerated.empty())
    report.explanation = describe_finding(result.tolerated.front());
  report.table = file_table(result);
  for (const compare::FileComparison::Pair& pair : result.pairs) {
    const uint64_t number = report.cases.size() + 1;
    report.cases.push_back(
        {"files", name_of(pair), verdict_of(pair.status), to_string(pair.status),
         report.describe_failures([&](const StepResult& step) { return step.step == number; })});
  }
  return report;
}

}  // namespace lockstep::report
