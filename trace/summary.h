#pragma once

#include "trace/census.h"
#include "trace/reader.h"

namespace lockstep::trace {

/// How the PTX that other engines get of a kernel relates to the code that was recorded.
enum class PtxMatch : uint8_t {
  none,      ///< There is no PTX.
  source,    ///< It ran, or the machine code was built from it.
  matched,   ///< It is other PTX, which gave the goldens on the recording device.
  untried,   ///< It is other PTX, so a difference blames nobody.
  differed,  ///< It is other PTX, which did not give the goldens there.
};

const char* to_string(PtxMatch match);

struct KernelSummary {
  std::string name;
  ModuleId module = 0;
  uint64_t launches = 0;
  bool has_ptx = false;  ///< Without it, only NVIDIA can run the kernel. PTX that differed does not count.
  PtxMatch ptx_match = PtxMatch::none;
  Owner owner;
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

/// `before_module` is called before each module is unpacked, and may throw to cancel.
Summary summarise(const Reader& reader, const std::function<void()>& before_module = {});

}  // namespace lockstep::trace
