#pragma once

#include <map>
#include <optional>
#include <set>

#include "cuda/transfer.h"
#include "engine/cpu_driver/refusal.h"
#include "engine/engine.h"

namespace lockstep::engine::cpu::libcuda {

/// A texture object or, without `texture`, a surface object, as the program described it.
struct Object {
  CUcontext context = nullptr;
  CUDA_RESOURCE_DESC resource{};
  std::optional<CUDA_TEXTURE_DESC> texture;
  std::optional<CUDA_RESOURCE_VIEW_DESC> view;
  trace::ResourceId viewed = 0;  ///< 0 once the resource is freed. Kernels then cannot use the handle.
};

/// The engine's resources, and the texture and surface objects that look into them.
class Resources {
 public:
  explicit Resources(Engine& engine) : engine_(engine) {}

  Memory create_buffer(uint64_t address, uint64_t size);
  Memory create_array(const trace::ArrayShape& shape, std::optional<trace::Level> level);
  Memory bind_variable(trace::ModuleId module, const std::string& name);
  void destroy_buffer(const Memory& memory);
  /// For arrays and variables.
  void destroy(const Memory& memory);

  /// A GPU's new memory holds whatever was there before. This keeps programs from counting on zeros.
  void scribble(trace::ResourceId id, uint64_t offset, uint64_t size);

  /// Returns the lowest free handle, counting from 1.
  uint64_t create_object(Object object, const MemoryLookup& lookup);
  const Object& object(uint64_t handle, bool is_texture) const;
  void destroy_object(uint64_t handle);
  void destroy_objects_of(CUcontext context);

 private:
  Engine& engine_;
  trace::ResourceId last_id_ = 0;
  std::map<uint64_t, Object> objects_;
  std::set<std::pair<trace::ResourceId, uint64_t>> viewers_;
  std::set<uint64_t> freed_handles_;  ///< With those of `objects_`, they count from 1 without a gap.
};

}  // namespace lockstep::engine::cpu::libcuda
