#pragma once

#include "trace/census.h"
#include "trace/reader.h"

namespace lockstep::trace {

struct KernelSummary {
  std::string name;
  ModuleId module = 0;
  uint64_t launches = 0;
  bool has_ptx = false;  ///< Without it, only NVIDIA can run the kernel.
};

/// What `info` shows.
struct Summary {
  std::string path;
  uint64_t file_bytes = 0;
  uint32_t version = 0;
  Header header;
  Device device;
  Ending ending;
  Totals totals;
  std::vector<KernelSummary> kernels;  ///< In order of first launch.
  std::vector<MarkSummary> marks;      ///< In order of first marked step.
  std::string problem;                 ///< Describes damage that left this summary incomplete.
};

/// Gives a module's PTX, or "" if it has none.
using PtxOf = std::function<std::string(ByteView image)>;

Summary summarise(const Reader& reader, const PtxOf& ptx_of);

}  // namespace lockstep::trace
