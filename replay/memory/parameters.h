#pragma once

#include "module/analysis/pointer_use.h"
#include "replay/memory/relocation.h"
#include "trace/state.h"

namespace lockstep::replay {

/// A word of a parameter block that names a resource.
struct Reference {
  uint32_t offset = 0;
  trace::ResourceId resource = 0;
  uint64_t target = 0;             ///< The byte that it points to.
  std::optional<uint64_t> handle;  ///< If it names the resource through an object.
};

struct Parameters {
  Bytes bytes;  ///< As the engine must get them.
  std::vector<Reference> references;
  /// See Doubts: the kernel dereferences a word that points to nothing recorded.
  std::string doubt;
};

/// Relocates a parameter block. `use` is what the kernel's PTX does with it, or null when that is unknown.
/// Of the tensor maps that start at `tensor_maps`, only the first word is an address.
Parameters relocate_parameters(ByteView recorded, const module::KernelUse* use, const trace::State& state,
                               const Relocation& relocation, std::span<const uint32_t> tensor_maps = {});

}  // namespace lockstep::replay
