#pragma once

// Where two runs on cpu part, on the way to one value.

#include "tools/explain/log.h"
#include "tools/explain/ports/alignment.h"

namespace lockstep::explainer {

/// One run of each side, and the event at which it ends: the value's writer, or a fault. Either may have
/// none.
struct Runs {
  std::array<const Log*, 2> logs;
  std::array<EventId, 2> ends;
  const Place* place = nullptr;  ///< Null for a fault.
};

struct Parting {
  std::array<EventId, 2> events{no_event, no_event};  ///< By side. At least one is there.
  std::optional<Value> expected;
  std::optional<Value> actual;
  bool is_edit = false;  ///< If not, the same instruction has given another result.
  bool is_proved = false;
};

struct Comparison {
  std::optional<Parting> parting;
  EventId turn = no_event;  ///< What kept the tested thread from the reference's store.
};

/// For code that is aligned: follows the values that differ back to the first that differs by itself.
Comparison compare_aligned(const Runs& runs, const Alignment& alignment);

/// For any code: looks for the first value on the way that the reference never had. It proves nothing.
Comparison compare_by_values(const Runs& runs);

}  // namespace lockstep::explainer
