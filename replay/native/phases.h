#pragma once

// d4r's conventions for a port: the kernels that it runs before and after its own, and the geometry that its
// variables ask for.

#include <functional>

#include "engine/common/code_object_fit.h"
#include "replay/native/manifest.h"

namespace lockstep::replay {

/// Gives the launch the `declared` size of dynamic shared memory, if any, and the attribute that allows it.
void apply_shared_bytes(std::optional<uint32_t> declared, trace::Launch& launch);

/// Throws an Error unless a variable of that size can hold a setting.
void require_setting(const std::string& variable, uint64_t size);
/// What the code object's variable starts as; nothing if it has no such variable.
std::optional<uint32_t> initial_setting(const module::CodeObject& object, const std::string& variable);

class Phases {
 public:
  struct Phase {
    std::string kernel;
    trace::Launch launch;
  };

  /// Reads a 32-bit variable of the port's file; nothing if there is none of that name.
  using ReadSetting = std::function<std::optional<uint32_t>(const std::string& variable)>;

  /// `name` is the port's in `contents`. Throws an Error unless the file keeps to the conventions, and each
  /// phase takes the recorded parameters.
  Phases(const engine::NativeModule& contents, std::string name, const IdentifiedKernel& recorded,
         const ReadSetting& read);

  const std::vector<trace::Parameter>& parameters() const { return parameters_; }

  /// What runs first, unless it has run for this key. Nothing if the port has no such phase.
  std::optional<Phase> prep(const trace::Launch& recorded) const;
  /// Where the key lies in the parameters, if there is one.
  std::optional<uint32_t> key_offset() const { return key_offset_; }
  uint32_t key_slots() const { return key_slots_; }

  /// The port itself, and what follows it.
  std::vector<Phase> after_prep(const trace::Launch& recorded) const;

 private:
  struct Post {
    std::string kernel;
    uint32_t grid_x = 0;  ///< 0 inherits, as does the next.
    uint32_t grid_y = 0;
    trace::Dim3 block;
  };

  void adopt_layout(const engine::NativeModule& contents);
  bool has_phase(const engine::NativeModule& contents, const std::string& kernel) const;

  std::string name_;
  std::vector<trace::Parameter> parameters_;
  uint32_t block_z_ = 0;  ///< 0 keeps the recorded one, as does the next.
  uint32_t grid_x_ = 0;
  std::optional<uint32_t> shared_bytes_;
  uint32_t prep_blocks_ = 0;  ///< 0 if it has no prep.
  std::optional<uint32_t> key_offset_;
  uint32_t key_slots_ = 0;
  std::vector<Post> posts_;
};

}  // namespace lockstep::replay
