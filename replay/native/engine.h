#pragma once

#include <span>

#include "replay/options.h"
#include "replay/replica.h"

namespace lockstep::replay {

/// The worker's side of a native engine. The library works on copies, so a call leaves the trace's memory
/// alone.
class NativeEngine {
 public:
  struct Output {
    trace::ResourceId resource = 0;
    uint64_t offset = 0;
    Bytes bytes;  ///< With the engine's addresses.

    uint64_t end() const { return offset + bytes.size(); }
  };

  struct Work {
    std::vector<Output> outputs;  ///< At least one, and no two overlap.
    double seconds = 0;
    bool used_device = false;
  };

  /// Is given each launch of the library's own kernels, and runs it.
  using Launcher = std::function<void(const std::string& kernel, const std::function<void()>& launch)>;

  /// Loads the device code beside the library, which may take long. Throws Unsupported if that fails.
  /// `ordinal` must be unique among native engines: it gives that code its module id.
  NativeEngine(std::filesystem::path library, uint32_t ordinal, const Options& options,
               const Replica& replica);

  /// Hands the library steps that the state has not taken in yet. Throws Unsupported if it declines or
  /// misuses the interface, and engine::Fault if it writes where it must not or leaves an output unwritten.
  Work run(std::span<const trace::Step> steps, const Launcher& launcher);

  bool has_history() const { return history_ != nullptr; }

 private:
  class Call;

  std::filesystem::path library_;
  const std::string& engine_name_;
  const Replica& replica_;
  trace::ModuleId module_ = 0;  ///< 0 if it has no device code for this engine.
  engine::NativeModule device_code_;
  void* history_ = nullptr;
};

}  // namespace lockstep::replay
