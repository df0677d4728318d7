#pragma once

#include "trace/reader.h"

namespace lockstep::cli {

/// Calls `use` with the trace. With an intact index, `use` runs into any damage in the file, even if it wants
/// only earlier steps. So if the steps or frames asked for have an end, this tries again with the part of the
/// trace that precedes the damage.
template <class Use>
auto with_salvage(const std::string& path, const Range& steps, const Range& frames, Use use) {
  try {
    return use(trace::Reader(path));
  } catch (const trace::Damaged& damage) {
    if (steps.last == Range().last && frames.last == Range().last) throw;
    const trace::Reader start(path, trace::Trust::scan);
    if (start.damage().empty() || start.totals().steps == 0) throw;
    try {
      return use(start);
    } catch (const Error& error) {
      throw trace::Damaged(fmt::format("{}, and {}", damage.what(), error.what()));
    }
  }
}

}  // namespace lockstep::cli
