#pragma once

// What an engine is given of a recorded module. Left to itself, each would choose its own part of a fatbin,
// and be blamed for code that the reference never ran.

#include "engine/engine.h"
#include "replay/options.h"
#include "trace/metadata.h"

namespace lockstep::replay {

struct ModuleCode {
  enum class Kind : uint8_t {
    recorded,     ///< What the reference ran, or the PTX that this was built from.
    nearest_ptx,  ///< It stands for a kernel only as far as trace::Kernel::ptx_trial says.
    other_part,   ///< What another NVIDIA GPU chooses from the image.
  };

  Kind kind = Kind::recorded;
  std::string ptx;            ///< To load in place of the image, unless it is empty.
  uint32_t architecture = 0;  ///< Of the nearest PTX.
};

/// At least one, the best first. The next is for an engine that refuses the one before.
std::vector<ModuleCode> code_for(ByteView image, const trace::Device& recorded_on,
                                 const engine::Description& engine);

/// For a trial on the recording device: the nearest PTX, cut down to `kernels` and made to compile there. The
/// image itself if its source is known, or it has no PTX.
ModuleCode code_for_trial(ByteView image, const trace::Device& recorded_on, const KernelNames& kernels);

}  // namespace lockstep::replay
