#pragma once

// Makes a kernel write down its own results. The added code is the plainest that ZLUDA takes: integer
// arithmetic, global loads and stores, `selp`, `setp` and `ret`. The kernel's own lines stay as they are.
//
// Each thread has a slot in one buffer: a header, and then a record for each logged statement that it came
// to. Threads outside the scope share one more slot, which nobody reads.

#include "tools/explain/log.h"

namespace lockstep::explainer {

/// Stands for the buffer's address, which only the engine's process knows.
constexpr std::string_view log_address_mark = "LOCKSTEP_LOG_ADDRESS";

struct Instrumentation {
  static constexpr uint64_t header_bytes = 16;
  static constexpr uint64_t largest_record = 256;

  Threads scope;
  std::vector<bool> is_logged;  ///< By statement.
  uint64_t capacity = 0;        ///< No record that starts this many bytes after the header counts.
  bool runs_other_blocks = true;
  bool stops_when_full = false;  ///< A thread then ends ahead of its next access or branch.

  uint64_t slot_bytes() const { return header_bytes + round_up(capacity, 16) + largest_record; }
  uint64_t log_bytes() const { return (scope.count + 1) * slot_bytes(); }
};

/// A record starts with 32 bits that hold the statement's index plus one.
struct RecordLayout {
  std::vector<uint32_t> offsets;  ///< Of the results. A predicate takes 32 bits.
  uint32_t size = 0;
};

RecordLayout record_layout(const Statement& statement);

/// By statement: whether it has results that can be logged.
std::vector<bool> loggable_statements(const Listing& listing);
/// Takes out the products that a compiler may fuse into sums, since logging one forbids that. Returns whether
/// there are any.
bool spare_fusable_products(const Listing& listing, std::vector<bool>& is_logged);

/// The module's text, for a launch with the geometry of `phase`.
std::string instrument(const Listing& listing, const Phase& phase, const Instrumentation& plan);

}  // namespace lockstep::explainer
