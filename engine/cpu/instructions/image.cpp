// Texture and surface instructions. Their sources are the handle, x, y, and then the values to store.

#include "engine/cpu/instructions/definitions.h"
#include "engine/cpu/instructions/floats.h"
#include "engine/cpu/sampler.h"

namespace lockstep::engine::cpu {
namespace {

using ptx::OperandKind;

constexpr size_t first_value = 3;

/// Finds the object of each lane. Op::immediate is the number of dimensions that the instruction names.
class Objects {
 public:
  Objects(Warp& warp, const Op& op) : warp_(warp), op_(op) {}

  uint32_t handle(uint32_t lane) const { return static_cast<uint32_t>(warp_.wide(op_.sources[0])[lane]); }

  const Texture& of(uint32_t lane) {
    if (last_ != nullptr && handle(lane) == last_handle_) return *last_;
    last_handle_ = handle(lane);
    last_ = warp_.grid().textures.find(last_handle_);
    if (last_ == nullptr)
      warp_.fault(lane, fmt::format("handle {:#x} is no live texture or surface", last_handle_));
    if (last_->dimensions != op_.immediate) refuse("another number of dimensions than the instruction");
    if (const char* feature = unsupported_feature(*last_)) refuse(feature);
    return *last_;
  }

  [[noreturn]] void refuse(const char* feature) const {
    fail<Unsupported>("kernel {}: PTX line {}: a texture or surface with {} is not supported",
                      warp_.grid().program.name, op_.line, feature);
  }

 private:
  Warp& warp_;
  const Op& op_;
  const Texture* last_ = nullptr;
  uint32_t last_handle_ = 0;
};

enum TextureForm : uint32_t { integer_coordinates = 1, half_results = 2 };

void run_tex(Warp& warp, const Op& op) {
  Objects objects(warp, op);
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const uint32_t x = warp.narrow(op.sources[1])[lane];
    const uint32_t y = warp.narrow(op.sources[2])[lane];
    image::Channels texel{};
    // The hardware reads zeros through a null handle.
    if (objects.handle(lane) != 0) {
      const Texture& texture = objects.of(lane);
      texel = (op.mode & integer_coordinates) != 0
                  ? fetch(texture, from_word<int32_t>(x), from_word<int32_t>(y))
                  : sample(texture, from_word<float>(x), from_word<float>(y));
    }
    for (size_t i = 0; i < texel.size(); ++i) {
      if ((op.mode & half_results) != 0)
        texel[i] = image::f16.convert(image::f32, texel[i], image::Rounding::nearest_even);
      warp.narrow(op.results[i])[lane] = texel[i];
    }
  });
}

/// An operation with the handle and coordinates in operand `index` filled in.
Op located(Decoder& d, size_t index, Type coordinate) {
  const uint32_t dimensions = 1 + d.require_one_of({"1d", "2d"});
  const ptx::Operand& place = d.operand(index);
  if (place.kind != OperandKind::address || place.elements.size() != 2 || place.value != 0 ||
      place.elements[0].kind == OperandKind::symbol) {
    d.refuse("it is supported only with an object's handle and coordinates");
  }
  // Coordinates may be padded to four.
  const auto at = d.elements(place.elements[1], place.elements[1].elements.size() == 4 ? 4 : dimensions);
  return {.sources = {d.read(place.elements[0], types::u64).slot, d.read(at[0], coordinate).slot,
                      (dimensions == 2 ? d.read(at[1], coordinate) : d.constant(0)).slot},
          .immediate = dimensions};
}

void read_texture(Decoder& d) {
  d.require_one_of({"v4"});
  const Type result = d.take_type({types::u32, types::s32, types::f32, types::f16});
  const Type coordinate = d.take_type({types::s32, types::f32});
  Op op = located(d, 1, coordinate);
  // An array has one level, so every level of detail reads that one.
  if (d.take_one_of({"base", "level"}) == 1U) d.read(2, coordinate);
  op.run = run_tex;
  if (coordinate == types::s32) op.mode |= integer_coordinates;
  if (result == types::f16) op.mode |= half_results;
  const auto targets = d.elements(d.operand(0), 4);
  for (size_t i = 0; i < targets.size(); ++i) op.results[i] = d.result_slot(targets[i], result);
  d.emit(op);
}

/// Op::mode is the axis.
void run_size_query(Warp& warp, const Op& op) {
  Objects objects(warp, op);
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const Texture& texture = objects.of(lane);
    warp.narrow(op.results[0])[lane] = static_cast<uint32_t>(op.mode == 0 ? texture.width : texture.height);
  });
}

void query_size(Decoder& d) {
  const uint32_t axis = d.require_one_of({"width", "height"});
  const Type type = d.take_type({types::b32});
  const ptx::Operand& place = d.operand(1);
  if (place.kind != OperandKind::address || place.elements.size() != 1 || place.value != 0 ||
      place.elements[0].kind == OperandKind::symbol) {
    d.refuse("it is supported only with an object's handle");
  }
  d.emit({.run = run_size_query,
          .results = {d.result_slot(d.operand(0), type)},
          .sources = {d.read(place.elements[0], types::u64).slot},
          .immediate = 2,
          .mode = axis});
}

enum OutOfBounds : uint32_t { trap, clamp, zero };

const Texture& surface_of(Objects& objects, uint32_t lane) {
  const Texture& surface = objects.of(lane);
  if (surface.sampler) objects.refuse("a sampler, in a surface instruction,");
  return surface;
}

/// The `size` bytes that a lane names, counting x in units of `unit`; null where the access is dropped.
uint8_t* find_bytes(Warp& warp, const Op& op, uint32_t lane, const Texture& surface, int64_t unit,
                    int64_t size, bool writes) {
  const auto given_x = from_word<int32_t>(warp.narrow(op.sources[1])[lane]);
  int64_t x = given_x * unit;
  int64_t y = from_word<int32_t>(warp.narrow(op.sources[2])[lane]);
  const int64_t row_bytes = surface.width * surface.format.bytes();
  const auto fault = [&](const char* problem) {
    warp.fault(lane,
               fmt::format("a surface access of {} bytes at ({}, {}) is {}", size, given_x, y, problem));
  };
  if (x % size != 0) fault("misaligned");
  if (x < 0 || x + size > row_bytes || y < 0 || y >= surface.height) {
    if (op.mode == trap) fault("out of bounds");
    if (op.mode == zero || row_bytes < size) return nullptr;
    x = std::clamp<int64_t>(x, 0, (row_bytes / size - 1) * size);
    y = std::clamp<int64_t>(y, 0, surface.height - 1);
  }
  const uint64_t offset = surface.row_offset(y) + x;
  return writes ? surface.storage->write(offset, size).data() : surface.storage->data() + offset;
}

template <class T>
void run_raw_load(Warp& warp, const Op& op) {
  Objects objects(warp, op);
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const uint8_t* from =
        find_bytes(warp, op, lane, surface_of(objects, lane), 1, sizeof(T) * op.count, false);
    for (uint32_t i = 0; i < op.count; ++i) {
      warp.file<Word<T>>(op.results[i])[lane] = from != nullptr ? load<T>(from + i * sizeof(T)) : 0;
    }
  });
}

template <class T>
void run_raw_store(Warp& warp, const Op& op) {
  Objects objects(warp, op);
  for_each_lane(warp.active(), [&](uint32_t lane) {
    uint8_t* to = find_bytes(warp, op, lane, surface_of(objects, lane), 1, sizeof(T) * op.count, true);
    for (uint32_t i = 0; to != nullptr && i < op.count; ++i) {
      store(to + i * sizeof(T), static_cast<T>(warp.file<Word<T>>(op.sources[first_value + i])[lane]));
    }
  });
}

void run_formatted_store(Warp& warp, const Op& op) {
  Objects objects(warp, op);
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const Texture& surface = surface_of(objects, lane);
    const image::TexelFormat& format = surface.format;
    uint8_t* to = find_bytes(warp, op, lane, surface, format.bytes(), format.bytes(), true);
    if (to == nullptr) return;
    image::Channels texel{};
    for (uint32_t i = 0; i < std::min<uint32_t>(op.count, format.channels); ++i) {
      texel[i] =
          encode_channel(format.kind, format.channel_bits(i), warp.narrow(op.sources[first_value + i])[lane]);
    }
    pack_texel(format, texel, to);
  });
}

void access_surface(Decoder& d) {
  const bool stores = d.is("sust");
  const bool formatted = stores && d.take("p");
  if (!formatted) d.require_one_of({"b"});
  d.take_one_of({"ca", "cg", "cs", "cv", "wb", "wt"});
  const Type type = formatted ? d.take_type({types::b32})
                              : d.take_type({{Type::bits, 1}, types::b16, types::b32, types::b64});
  Op op = located(d, stores ? 0 : 1, types::s32);
  op.mode = d.require_one_of({"trap", "clamp", "zero"});
  op.count = d.take_vector_size();
  const auto values = d.elements(d.operand(stores ? 1 : 0), op.count);
  for (uint32_t i = 0; i < op.count; ++i) {
    if (stores) {
      op.sources[first_value + i] = d.read(values[i], type).slot;
    } else {
      op.results[i] = d.result_slot(values[i], type);
    }
  }
  const auto raw = [&]<class T>() -> Handler { return stores ? run_raw_store<T> : run_raw_load<T>; };
  op.run = formatted         ? run_formatted_store
           : type.bytes == 1 ? raw.operator()<uint8_t>()
                             : d.with_unsigned(type, raw);
  d.emit(op);
}

constexpr NamedDefinition definitions[] = {
    {"tex", read_texture}, {"txq", query_size}, {"suld", access_surface}, {"sust", access_surface}};

}  // namespace

Definitions image_instructions() {
  return definitions;
}

}  // namespace lockstep::engine::cpu
