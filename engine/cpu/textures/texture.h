#pragma once

// Texture and surface objects.

#include <array>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "engine/cpu/memory.h"

namespace lockstep::engine::cpu {

/// As PTX names them: .1d, .2d, .3d, .a1d, .a2d, .cube and .acube.
enum class Geometry : uint32_t { line, plane, volume, line_layers, plane_layers, cube, cube_layers };

constexpr bool is_cube(Geometry geometry) {
  return geometry >= Geometry::cube;
}

constexpr bool is_layered(Geometry geometry) {
  return geometry >= Geometry::line_layers && geometry != Geometry::cube;
}

/// The axes along which texels are neighbours.
constexpr uint32_t axes_of(Geometry geometry) {
  return geometry == Geometry::volume                                      ? 3
         : geometry == Geometry::line || geometry == Geometry::line_layers ? 1
                                                                           : 2;
}

/// Texels in `storage`. Only those of a texture on linear memory may lie past its end.
struct TextureLevel {
  uint64_t row_offset(int64_t y, int64_t z) const { return offset + (z * size[1] + y) * pitch; }

  Storage* storage = nullptr;
  uint64_t offset = 0;
  uint64_t pitch = 0;
  std::array<int64_t, 3> size{1, 1, 1};  ///< The last counts slices, layers or faces.
};

/// A resource that an object can refer to.
struct TexelSource {
  Storage* storage = nullptr;
  std::optional<trace::ArrayShape> shape;  ///< If it is an array.
};

/// A texture or, without a sampler, a surface.
struct Texture {
  /// `sources` are a mipmap's levels, or else one resource. Throws if the object does not fit them.
  Texture(const trace::Object& object, std::span<const TexelSource> sources);

  std::vector<TextureLevel> levels;  ///< Empty once a resource of theirs is destroyed.
  std::optional<trace::Sampler> sampler;
  /// As it is read: a sampler that does not read integers takes those of 8 and 16 bits for UNORM or SNORM.
  image::TexelFormat format;
  Geometry geometry = Geometry::line;
  bool is_array = false;
  bool mipmapped = false;
  uint32_t srgb_channels = 0;  ///< How many, from the first, are converted from sRGB.
};

/// The live objects. As on the hardware, only the low half of a handle counts.
class Textures {
 public:
  /// With `relocate`, add() never returns the handle that it is asked for.
  explicit Textures(bool relocate) : relocate_(relocate) {}

  uint64_t add(uint64_t wish, const Texture& texture);
  void remove(uint64_t handle);
  /// Call before a resource is destroyed. Its objects keep their handles, but can no longer be read.
  void detach(const Storage& storage);
  /// Null unless both the object and its resource are alive.
  const Texture* find(uint64_t handle) const;

 private:
  bool insert(uint32_t handle, const Texture& texture);
  void invalidate(uint32_t handle);

  bool relocate_;
  uint32_t last_own_handle_ = 0x10000;
  std::map<uint32_t, Texture> objects_;
  std::map<const Storage*, std::set<uint32_t>> viewers_;
};

}  // namespace lockstep::engine::cpu
