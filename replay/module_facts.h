#pragma once

#include <map>

#include "module/analysis/pointer_use.h"
#include "module/ptx/slices.h"
#include "trace/reader.h"
#include "trace/state.h"

namespace lockstep::replay {

/// What the PTX of a trace's modules says, worked out when first asked for.
class ModuleFacts {
 public:
  ModuleFacts(const trace::Reader& reader, const trace::State& state) : reader_(reader), state_(state) {}

  /// Null when the module has no PTX that can be read.
  const module::PointerUse* of_module(trace::ModuleId id);
  /// Null when the kernel has no such PTX.
  const module::KernelUse* of_kernel(const trace::Kernel& kernel);
  /// As module::stored_types(); empty when the kernel has no PTX.
  std::map<uint32_t, std::string> stored_types(const trace::Kernel& kernel);
  /// As module::store_kinds(), and empty likewise.
  const std::map<uint32_t, module::StoreKinds>& store_kinds(const trace::Kernel& kernel);

 private:
  /// A module that has not been parsed whole.
  struct Text {
    module::ptx::Slices slices;
    uint64_t bytes_parsed = 0;
  };

  Text& text_of(trace::ModuleId id);
  /// Parses the kernel's own body alone. Nothing if that is not enough, or is no cheaper than the whole
  /// module.
  std::optional<module::KernelUse> of_slice(const trace::Kernel& kernel);

  const trace::Reader& reader_;
  const trace::State& state_;
  std::map<trace::ModuleId, std::unique_ptr<module::PointerUse>> modules_;
  std::map<trace::ModuleId, Text> texts_;
  std::map<trace::KernelId, std::optional<module::KernelUse>> kernels_;
  std::map<trace::KernelId, std::map<uint32_t, std::string>> stored_types_;
  std::map<trace::KernelId, std::map<uint32_t, module::StoreKinds>> store_kinds_;
};

/// The text of trace::ptx_of(); empty if there is none.
std::string readable_ptx(ByteView image, const trace::Device& recorded_on);

}  // namespace lockstep::replay
