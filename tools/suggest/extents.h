#pragma once

// Where a kernel's output lies behind its pointer, as far as the goldens show.

#include <map>

#include "trace/reader.h"

namespace lockstep::tools {

/// The values that a kernel stores through one word of its parameter block.
struct Output {
  std::string kernel;  ///< Mangled.
  uint32_t parameter_offset = 0;
  uint64_t value_bytes = 1;

  friend auto operator<=>(const Output&, const Output&) = default;
};

/// In bytes from where the parameter points.
struct Extent {
  uint64_t start = 0;
  uint64_t end = 0;
};

/// The extent of each output that has the same in all its launches, and whose ends the traces show.
std::map<Output, Extent> find_extents(const std::vector<const trace::Reader*>& traces,
                                      const std::vector<Output>& outputs);

}  // namespace lockstep::tools
