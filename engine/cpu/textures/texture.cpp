#include "engine/cpu/textures/texture.h"

#include <algorithm>
#include <utility>

namespace lockstep::engine::cpu {
namespace {

using trace::ArrayShape;
using enum image::ChannelKind;

Geometry geometry_of(const ArrayShape& shape) {
  const bool layered = (shape.flags & ArrayShape::layered) != 0;
  if ((shape.flags & ArrayShape::cubemap) != 0) return layered ? Geometry::cube_layers : Geometry::cube;
  if (layered) return shape.height != 0 ? Geometry::plane_layers : Geometry::line_layers;
  return shape.depth != 0 ? Geometry::volume : shape.height != 0 ? Geometry::plane : Geometry::line;
}

TextureLevel level_of(const ArrayShape& shape, Storage* storage) {
  return {storage,
          0,
          shape.row_bytes(),
          {shape.width, static_cast<int64_t>(shape.rows()), static_cast<int64_t>(shape.slices())}};
}

TextureLevel level_of(const trace::LinearView& view, Storage* storage) {
  const uint64_t rows = std::max<uint64_t>(view.height, 1);
  if (!to_cuda_format(view.format) || view.width == 0 || view.width > INT32_MAX || rows > INT32_MAX ||
      (rows > 1 && view.pitch > UINT32_MAX) ||
      !fits(view.offset, (rows - 1) * view.pitch + view.width * view.format.bytes(), storage->size())) {
    fail("a texture of {} x {} texels does not fit its memory", view.width, rows);
  }
  const trace::LinearView whole = view.declared();
  if (whole.width > INT32_MAX || whole.height > INT32_MAX || (whole.height > 1 && whole.pitch > UINT32_MAX))
    fail<Unsupported>("a texture of {} x {} texels is too large", whole.width, whole.height);
  return {storage,
          whole.offset,
          whole.pitch,
          {static_cast<int64_t>(whole.width), std::max<int64_t>(static_cast<int64_t>(whole.height), 1), 1}};
}

/// From a CUresourceViewFormat other than 0. They come in threes, of one, two and four channels.
image::TexelFormat view_format(uint32_t code) {
  constexpr std::array<image::TexelFormat, 8> channels{{{unsigned_integer, 8},
                                                        {signed_integer, 8},
                                                        {unsigned_integer, 16},
                                                        {signed_integer, 16},
                                                        {unsigned_integer, 32},
                                                        {signed_integer, 32},
                                                        {floating, 16},
                                                        {floating, 32}}};
  if (code > 3 * channels.size()) fail<Unsupported>("the cpu engine has no compressed textures");
  image::TexelFormat format = channels.at((code - 1) / 3);
  format.channels = 1 << (code - 1) % 3;
  return format;
}

void apply_view(Texture& texture, const trace::ArrayView& view) {
  const image::TexelFormat format = view.format != 0 ? view_format(view.format) : texture.format;
  if (format.bytes() != texture.format.bytes())
    fail<Unsupported>("the cpu engine has no views that change the size of a texel");
  texture.format = format;
  std::vector<TextureLevel>& levels = texture.levels;
  if (view.first_level > view.last_level || view.last_level >= levels.size())
    fail("a view has levels that its array lacks");
  levels = std::vector(levels.begin() + view.first_level, levels.begin() + view.last_level + 1);
  if (!is_layered(texture.geometry)) return;
  if (is_cube(texture.geometry)) fail<Unsupported>("the cpu engine has no views of layered cubemaps");
  for (TextureLevel& level : levels) {
    if (view.first_layer > view.last_layer || view.last_layer >= level.size[2])
      fail("a view has layers that its array lacks");
    level.offset = level.row_offset(0, view.first_layer);
    level.size[2] = view.last_layer - view.first_layer + 1;
  }
}

}  // namespace

Texture::Texture(const trace::Object& object, std::span<const TexelSource> sources)
    : sampler(object.sampler), is_array(sources[0].shape.has_value()), mipmapped(object.mipmapped) {
  if (const std::optional<ArrayShape>& base = sources[0].shape) {
    format = base->format;
    geometry = geometry_of(*base);
    for (const auto& [storage, shape] : sources) {
      if (!shape || shape->format != format ||
          (geometry != Geometry::volume && shape->slices() != base->slices()) ||
          (is_cube(geometry) && (shape->width != shape->height || shape->slices() % 6 != 0))) {
        fail("an array does not have the shape of its mipmap or cubemap");
      }
      levels.push_back(level_of(*shape, storage));
    }
    if (object.array_view) apply_view(*this, *object.array_view);
  } else {
    if (!object.view || !sampler)
      fail("a surface needs an array, and a texture an array or a view of memory");
    format = object.view->format;
    geometry = object.view->height != 0 ? Geometry::plane : Geometry::line;
    levels = {level_of(*object.view, sources[0].storage)};
  }
  // No GPU has larger ones, and fixed-point coordinates in them would overflow.
  for (const TextureLevel& level : levels) {
    if (std::ranges::max(level.size) > 1 << 30)
      fail<Unsupported>("a texture of {} x {} x {} texels is too large", level.size[0], level.size[1],
                        level.size[2]);
  }
  if (!sampler) return;
  if ((sampler->flags & trace::Sampler::read_as_integer) == 0 && format.bits < 32) {
    if (format.kind == unsigned_integer) format.kind = unorm;
    if (format.kind == signed_integer) format.kind = snorm;
  }
  if ((sampler->flags & trace::Sampler::srgb) != 0 && format.kind == unorm && format.bits == 8)
    srgb_channels = format.channels == 4 ? 3 : 1;
}

bool Textures::insert(uint32_t handle, const Texture& texture) {
  if (!objects_.emplace(handle, texture).second) return false;
  for (const TextureLevel& level : texture.levels) viewers_[level.storage].insert(handle);
  return true;
}

void Textures::invalidate(uint32_t handle) {
  for (const TextureLevel& level : std::exchange(objects_.at(handle).levels, {})) {
    viewers_[level.storage].erase(handle);
    if (viewers_[level.storage].empty()) viewers_.erase(level.storage);
  }
}

uint64_t Textures::add(uint64_t wish, const Texture& texture) {
  const auto wished = static_cast<uint32_t>(wish);
  if (!relocate_ && wished != 0 && insert(wished, texture)) return wish;
  do {
    ++last_own_handle_;
  } while (last_own_handle_ == wished || !insert(last_own_handle_, texture));
  return trace::tag_handle(last_own_handle_, last_own_handle_);
}

void Textures::remove(uint64_t handle) {
  const auto own = static_cast<uint32_t>(handle);
  if (!objects_.contains(own)) fail("the cpu engine has no object {:#x}", handle);
  invalidate(own);
  objects_.erase(own);
}

void Textures::detach(const Storage& storage) {
  while (viewers_.contains(&storage)) invalidate(*viewers_.at(&storage).begin());
}

const Texture* Textures::find(uint64_t handle) const {
  const auto found = objects_.find(static_cast<uint32_t>(handle));
  return found != objects_.end() && !found->second.levels.empty() ? &found->second : nullptr;
}

}  // namespace lockstep::engine::cpu
