// Surface loads, stores and reductions. Op::mode says what happens out of bounds.

#include <algorithm>

#include "engine/cpu/instructions/definitions.h"
#include "engine/cpu/instructions/objects.h"
#include "engine/cpu/instructions/reduction.h"
#include "engine/cpu/observe/hooks.h"
#include "image/texel.h"

namespace lockstep::engine::cpu {
namespace {

constexpr size_t first_value = first_other_source;

enum OutOfBounds : uint32_t { trap, clamp, zero };

void vet_surface(Warp& warp, const Op& op, const Texture& surface) {
  if (surface.sampler) warp.refuse("a texture in a surface instruction is not supported");
  if (!is_cube(surface.geometry) || static_cast<Geometry>(op.immediate) != Geometry::plane_layers)
    check_geometry(warp, op, surface);
}

/// The `size` bytes that a lane names, counting x in units of `unit`; null where the access is dropped.
uint8_t* find_bytes(Warp& warp, const Op& op, uint32_t lane, const Texture& surface, int64_t unit,
                    int64_t size, bool writes) {
  const auto source = [&](size_t index) { return from_word<int32_t>(warp.narrow(op.sources[index])[lane]); };
  const TextureLevel& level = surface.levels[0];
  int64_t x = source(x_source) * unit;
  int64_t y = source(y_source);
  // A layer's number has 16 bits.
  int64_t z = surface.geometry == Geometry::volume ? source(z_source) : source(layer_source) & 0xffff;
  const int64_t row_bytes = level.size[0] * surface.format.bytes();
  const auto fault = [&](const char* problem) {
    const std::string slice = surface.geometry >= Geometry::volume ? fmt::format(", {}", z) : "";
    warp.fault(lane, fmt::format("a surface access of {} bytes at ({}, {}{}) is {}", size, source(x_source),
                                 y, slice, problem));
  };
  if ((x & (size - 1)) != 0) fault("misaligned");
  if (x < 0 || x + size > row_bytes || y < 0 || y >= level.size[1] || z < 0 || z >= level.size[2]) {
    if (op.mode == trap) fault("out of bounds");
    if (op.mode == zero || row_bytes < size) return nullptr;
    x = std::clamp<int64_t>(x, 0, (row_bytes / size - 1) * size);
    y = std::clamp<int64_t>(y, 0, level.size[1] - 1);
    z = std::clamp<int64_t>(z, 0, level.size[2] - 1);
  }
  const uint64_t offset = level.row_offset(y, z) + x;
  if (warp.grid().conditions.has_any(observing::accesses)) [[unlikely]] {
    report_access(warp, lane,
                  {Observer::Space::global, level.storage->id(), offset, static_cast<uint32_t>(size), writes,
                   level.storage->data() + offset});
  }
  if (writes) {
    level.storage->mark_written(offset);
    level.storage->mark_written(offset + size - 1);
  }
  return level.storage->data() + offset;
}

template <class T>
void run_raw_load(Warp& warp, const Op& op) {
  Objects objects(warp, op, vet_surface);
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const uint8_t* from = find_bytes(warp, op, lane, objects.of(lane), 1, sizeof(T) * op.count, false);
    for (uint32_t i = 0; i < op.count; ++i) {
      warp.file<Word<T>>(op.results[i])[lane] = from != nullptr ? load<T>(from + i * sizeof(T)) : 0;
    }
  });
}

template <class T>
void run_raw_store(Warp& warp, const Op& op) {
  Objects objects(warp, op, vet_surface);
  for_each_lane(warp.active(), [&](uint32_t lane) {
    uint8_t* to = find_bytes(warp, op, lane, objects.of(lane), 1, sizeof(T) * op.count, true);
    for (uint32_t i = 0; to != nullptr && i < op.count; ++i) {
      store(to + i * sizeof(T), static_cast<T>(warp.file<Word<T>>(op.sources[first_value + i])[lane]));
    }
  });
}

void run_formatted_store(Warp& warp, const Op& op) {
  Objects objects(warp, op, vet_surface);
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const Texture& surface = objects.of(lane);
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

/// Op::count is a Reduction, plus these.
enum ReductionFlag : uint32_t { is_signed = 8, in_texels = 16 };

template <class T>
void run_reduction(Warp& warp, const Op& op) {
  warp.block().take_turn();
  const auto reduction = static_cast<Reduction>(op.count % is_signed);
  Objects objects(warp, op, vet_surface);
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const Texture& surface = objects.of(lane);
    const bool formatted = (op.count & in_texels) != 0;
    if (formatted && surface.format.bytes() != sizeof(T))
      warp.refuse("sured.p on texels of another size is not supported");
    const bool with_sign =
        formatted ? surface.format.kind == image::ChannelKind::signed_integer : (op.count & is_signed) != 0;
    if (uint8_t* at = find_bytes(warp, op, lane, surface, formatted ? sizeof(T) : 1, sizeof(T), true))
      store(at, combine(reduction, load<T>(at), warp.file<T>(op.sources[first_value])[lane], with_sign));
  });
}

Op on_surface(Decoder& d, size_t index) {
  Op op = located(d, index, types::s32);
  if (is_cube(static_cast<Geometry>(op.immediate))) d.refuse("a surface has layers, not faces");
  op.mode = d.require_one_of({"trap", "clamp", "zero"});
  return op;
}

void reduce_on_surface(Decoder& d) {
  const Type type = d.take_integer_type();
  if (type.bytes < 4) d.refuse("its type is not supported");
  Op op = on_surface(d, 0);
  const Reduction reduction = take_reduction(d);
  if (reduction == Reduction::parity) d.refuse(".xor is not supported here");
  op.count = static_cast<uint32_t>(reduction);
  if (d.require_one_of({"b", "p"}) == 1) op.count |= in_texels;
  if (type.is_signed()) op.count |= is_signed;
  op.sources[first_value] = d.read(1, type).slot;
  op.run = type.wide() ? run_reduction<uint64_t> : run_reduction<uint32_t>;
  d.emit(op);
}

void access_surface(Decoder& d) {
  const bool stores = d.is("sust");
  const bool formatted = stores && d.take("p");
  if (!formatted) d.require_one_of({"b"});
  if (formatted) d.approximate_elsewhere();
  d.take_one_of({"ca", "cg", "cs", "cv", "wb", "wt"});
  const Type type = formatted ? d.take_type({types::b32})
                              : d.take_type({{Type::bits, 1}, types::b16, types::b32, types::b64});
  Op op = on_surface(d, stores ? 0 : 1);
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

}  // namespace

constinit const Definitions surface_instructions = {{{"sured"}, reduce_on_surface},
                                                    {{"suld", "sust"}, access_surface}};

}  // namespace lockstep::engine::cpu
