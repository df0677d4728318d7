#pragma once

#include <map>

#include "cuda/loader.h"
#include "trace/event.h"

namespace lockstep::engine::driver {

/// A shim, or the runtime under it, can report success and lose an array's contents. Replay could then
/// neither give a kernel its inputs nor read its results, so each kind of array is tried once before it is
/// relied on.
class ArrayCheck {
 public:
  explicit ArrayCheck(const cuda::Driver& driver) : driver_(driver) {}

  /// Throws Unsupported unless arrays of this format and these dimensions give back what they were given.
  void require(const trace::ArrayShape& shape);
  /// The same for the plainest array. Its copies need image instructions, as any texture does.
  void require_images();

 private:
  std::string find_problem(const trace::ArrayShape& sample) const;

  const cuda::Driver& driver_;
  std::map<std::string, std::string> problems_;  ///< By kind of array; empty for one that works.
};

}  // namespace lockstep::engine::driver
