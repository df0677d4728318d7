#pragma once

// Texture and surface objects.

#include <map>
#include <optional>

#include "engine/cpu/memory.h"

namespace lockstep::engine::cpu {

/// A texture or, without a sampler, a surface: rows of texels that lie inside `storage`.
struct Texture {
  /// `shape` is that of the resource, if it is an array. Throws if the object does not fit it.
  Texture(const trace::Object& object, Storage& contents, const std::optional<trace::ArrayShape>& shape);

  uint64_t row_offset(uint64_t y) const { return offset + y * pitch; }

  Storage* storage;  ///< Null once the resource is destroyed.
  std::optional<trace::Sampler> sampler;
  /// As it is read: a sampler that does not read integers takes those of 8 and 16 bits for UNORM or SNORM.
  image::TexelFormat format;
  uint64_t offset = 0;
  uint64_t pitch = 0;
  int64_t width = 0;
  int64_t height = 1;
  uint32_t dimensions = 1;  ///< 3 stands for layers and cubemaps too.
  bool is_array = false;
};

/// The live objects. As on the hardware, only the low half of a handle counts.
class Textures {
 public:
  /// With `relocate`, no object gets the handle that it wishes for.
  explicit Textures(bool relocate) : relocate_(relocate) {}

  uint64_t add(uint64_t wish, const Texture& texture);
  void remove(uint64_t handle);
  /// Cuts loose the objects of a resource that is about to go.
  void detach(const Storage& storage);
  /// Null unless both the object and its resource are alive.
  const Texture* find(uint64_t handle) const;

 private:
  bool relocate_;
  uint32_t last_own_handle_ = 0x10000;
  std::map<uint32_t, Texture> objects_;
};

}  // namespace lockstep::engine::cpu
