#include "report/table.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/names.h"
#include "engine/table.h"

namespace lockstep::report {
namespace {

using compare::Result;
using compare::StepResult;

std::string mean_milliseconds(const compare::KernelTally& kernel) {
  return kernel.timed == 0 ? "-"
                           : fmt::format("{:.3f}", 1000 * kernel.seconds / static_cast<double>(kernel.timed));
}

Table kernel_table(const Result& result) {
  using enum compare::Verdict;
  Table table{{"kernel", "launches", "mismatched", "unchecked", "native", "worst error"}};
  // An interpreter's times say nothing of a kernel.
  const bool shows_time = !engine::traits(result.engine).interprets &&
                          std::ranges::any_of(result.kernels, &compare::KernelTally::timed);
  if (shows_time) table.headings.insert(table.headings.end() - 1, "ms each");
  if (result.device.empty()) return table;
  const auto cell = [](uint64_t count) { return count == 0 ? "-" : std::to_string(count); };
  for (const compare::KernelTally& kernel : result.kernels) {
    const compare::Tally& launches = kernel.launches;
    const std::string worst = describe_worst(kernel.worst);
    table.rows.push_back({{demangle(kernel.name), std::to_string(launches.total()), cell(launches.mismatched),
                           cell(launches.unchecked), cell(kernel.native), worst.empty() ? "-" : worst},
                          launches.mismatched != 0  ? mismatch
                          : launches.unchecked != 0 ? incomplete
                                                    : pass});
    Sentences& cells = table.rows.back().cells;
    if (shows_time) cells.insert(cells.end() - 1, mean_milliseconds(kernel));
  }
  return table;
}

Table file_table(const compare::FileComparison& files) {
  using enum compare::Verdict;
  Table table{{"file", "status", "differing pixels", "worst error"}};
  if (!files.folders) return table;
  for (const compare::FileComparison::Pair& pair : files.pairs) {
    const compare::FileMetrics metrics = pair.metrics.value_or(compare::FileMetrics());
    std::string worst =
        describe_worst({.max_abs = metrics.max_abs, .psnr = metrics.psnr, .non_finite = metrics.non_finite});
    if (metrics.flip_mean && !worst.empty()) worst += fmt::format(", FLIP {:.4f}", *metrics.flip_mean);
    const StepResult step{.status = pair.status};
    table.rows.push_back(
        {{name_of(pair), to_string(pair.status),
          pair.metrics ? std::to_string(metrics.differing_pixels) : "-", worst.empty() ? "-" : worst},
         step.is_mismatch() ? mismatch
         : step.passed()    ? pass
                            : incomplete});
  }
  return table;
}

}  // namespace

size_t Table::limit_to(size_t most_rows) {
  if (rows.size() <= most_rows) return 0;
  std::stable_partition(rows.begin(), rows.end(),
                        [](const Row& row) { return row.verdict != compare::Verdict::pass; });
  const size_t dropped = rows.size() - most_rows;
  rows.resize(most_rows);
  return dropped;
}

Table table_of(const Result& result) {
  return result.files ? file_table(*result.files) : kernel_table(result);
}

}  // namespace lockstep::report
