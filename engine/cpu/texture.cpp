#include "engine/cpu/texture.h"

namespace lockstep::engine::cpu {

Texture::Texture(const trace::Object& object, Storage& contents,
                 const std::optional<trace::ArrayShape>& shape)
    : storage(&contents), sampler(object.sampler), is_array(shape.has_value()) {
  if (shape) {
    format = shape->format;
    pitch = shape->row_bytes();
    width = shape->width;
    height = static_cast<int64_t>(shape->rows());
    dimensions = shape->depth != 0 ? 3 : shape->height != 0 ? 2 : 1;
  } else {
    if (!object.view || !sampler)
      fail("a surface needs an array, and a texture an array or a view of memory");
    const trace::LinearView& view = *object.view;
    const uint64_t rows = std::max<uint64_t>(view.height, 1);
    if (!to_cuda_format(view.format) || view.width == 0 || view.width > INT32_MAX || rows > INT32_MAX ||
        (rows > 1 && view.pitch > UINT32_MAX) ||
        !fits(view.offset, (rows - 1) * view.pitch + view.width * view.format.bytes(), contents.size())) {
      fail("a texture of {} x {} texels does not fit its memory", view.width, rows);
    }
    format = view.format;
    offset = view.offset;
    pitch = view.pitch;
    width = static_cast<int64_t>(view.width);
    height = static_cast<int64_t>(rows);
    dimensions = view.height != 0 ? 2 : 1;
  }
  // No GPU has larger ones, and fixed-point coordinates in them would overflow.
  if (std::max(width, height) > 1 << 30)
    fail<Unsupported>("a texture of {} x {} texels is too large", width, height);
  if (sampler && (sampler->flags & trace::Sampler::read_as_integer) == 0 && format.bits < 32) {
    using enum image::ChannelKind;
    if (format.kind == unsigned_integer) format.kind = unorm;
    if (format.kind == signed_integer) format.kind = snorm;
  }
}

uint64_t Textures::add(uint64_t wish, const Texture& texture) {
  const auto wished = static_cast<uint32_t>(wish);
  if (!relocate_ && wished != 0 && objects_.emplace(wished, texture).second) return wish;
  do {
    ++last_own_handle_;
  } while (last_own_handle_ == wished || !objects_.emplace(last_own_handle_, texture).second);
  return trace::tag_handle(last_own_handle_, last_own_handle_);
}

void Textures::remove(uint64_t handle) {
  if (objects_.erase(static_cast<uint32_t>(handle)) == 0) fail("the cpu engine has no object {:#x}", handle);
}

void Textures::detach(const Storage& storage) {
  for (auto& [handle, texture] : objects_) {
    if (texture.storage == &storage) texture.storage = nullptr;
  }
}

const Texture* Textures::find(uint64_t handle) const {
  const auto found = objects_.find(static_cast<uint32_t>(handle));
  return found != objects_.end() && found->second.storage != nullptr ? &found->second : nullptr;
}

}  // namespace lockstep::engine::cpu
