#pragma once

#include "report/wording.h"

namespace lockstep::report {

/// A row for each kernel, or for each file of a folder. The first column is the name, the last is the
/// worst error, and those between are short.
struct Table {
  struct Row {
    Sentences cells;
    compare::Verdict verdict = compare::Verdict::pass;
  };

  Sentences headings;
  std::vector<Row> rows;

  /// Drops rows, those that passed first, and returns how many.
  size_t limit_to(size_t most_rows);
};

Table table_of(const compare::Result& result);

}  // namespace lockstep::report
