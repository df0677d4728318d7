// Texture reads, and queries about textures and surfaces.

#include "engine/cpu/instructions/definitions.h"
#include "engine/cpu/instructions/objects.h"
#include "engine/cpu/textures/sampler.h"

namespace lockstep::engine::cpu {
namespace {

/// The offsets are three signed bytes.
enum TextureSource : size_t { level_source = first_other_source, offsets_source };

/// Bits of Op::mode.
enum Form : uint32_t { integer_coordinates = 1, with_level = 2, gathering = 4 };

/// The hardware makes no difference between these.
bool is_flat(Geometry geometry) {
  return geometry == Geometry::line || geometry == Geometry::plane || geometry == Geometry::plane_layers;
}

void vet_texture(Warp& warp, const Op& op, const Texture& texture) {
  if (!is_flat(texture.geometry) || !is_flat(static_cast<Geometry>(op.immediate)))
    check_geometry(warp, op, texture);
  if (const char* feature = unsupported_feature(texture))
    warp.refuse(fmt::format("{} is not supported", feature));
}

template <class T>
std::array<T, 3> vector_at(Warp& warp, const Op& op, size_t first, uint32_t lane) {
  const auto part = [&](size_t i) { return from_word<T>(warp.narrow(op.sources[first + i])[lane]); };
  return {part(0), part(1), part(2)};
}

image::Channels read_one(Warp& warp, const Op& op, uint32_t lane, const Texture& texture) {
  const uint32_t offsets = warp.narrow(op.sources[offsets_source])[lane];
  Lookup lookup{
      {static_cast<int8_t>(offsets), static_cast<int8_t>(offsets >> 8), static_cast<int8_t>(offsets >> 16)},
      warp.narrow(op.sources[layer_source])[lane]};
  if ((op.mode & with_level) != 0)
    lookup.level = from_word<int32_t>(warp.narrow(op.sources[level_source])[lane]);
  if ((op.mode & integer_coordinates) != 0) {
    // This form is for linear memory alone.
    if (static_cast<Geometry>(op.immediate) == Geometry::line && texture.is_array) return {};
    return fetch(texture, vector_at<int32_t>(warp, op, x_source, lane), lookup);
  }
  const Vector at = vector_at<float>(warp, op, x_source, lane);
  return (op.mode & gathering) != 0 ? gather(texture, at, lookup, op.count) : sample(texture, at, lookup);
}

/// Op::count is the channel to gather.
void run_read(Warp& warp, const Op& op) {
  Objects objects(warp, op, vet_texture);
  for_each_lane(warp.active(), [&](uint32_t lane) {
    // The hardware reads zeros through a null handle.
    const image::Channels texel =
        objects.handle(lane) != 0 ? read_one(warp, op, lane, objects.of(lane)) : image::Channels{};
    for (size_t i = 0; i < texel.size(); ++i) warp.narrow(op.results[i])[lane] = texel[i];
  });
}

/// The sources are the handle and two vectors of three.
void run_gradients(Warp& warp, const Op& op) {
  Objects objects(warp, op, [](Warp& reader, const Op&, const Texture& texture) {
    if (is_cube(texture.geometry) && texture.levels.size() > 1)
      reader.refuse("gradients on a cubemap with levels are not supported");
  });
  for_each_lane(warp.active(), [&](uint32_t lane) {
    if (objects.handle(lane) == 0) return;
    warp.narrow(op.results[0])[lane] = level_of_gradients(
        objects.of(lane), vector_at<float>(warp, op, 1, lane), vector_at<float>(warp, op, 4, lane));
  });
}

/// A value for each of three axes, from a vector that may be padded to four.
std::array<Value, 3> read_vector(Decoder& d, const Op& read, size_t index, Type type) {
  const auto geometry = static_cast<Geometry>(read.immediate);
  const uint32_t count = is_cube(geometry) ? 3 : axes_of(geometry);
  const auto given = d.elements(d.operand(index), count == 3 ? 4 : count);
  std::array<Value, 3> values;
  for (uint32_t i = 0; i < values.size(); ++i) values[i] = i < count ? d.read(given[i], type) : d.constant(0);
  return values;
}

Value read_gradients(Decoder& d, const Op& read) {
  d.approximate();
  const Value level = d.temporary(false);
  Op op{.run = run_gradients, .results = {level.slot}, .sources = {read.sources[handle_source]}};
  size_t next = 1;
  for (const size_t index : {2, 3}) {
    for (const Value value : read_vector(d, read, index, types::f32)) op.sources[next++] = value.slot;
  }
  d.emit(op);
  return level;
}

/// Only the low `bits` of each offset count.
Value read_offsets(Decoder& d, const Op& read, size_t index, uint32_t bits) {
  if (index >= d.operand_count() || d.operand(index).kind != ptx::OperandKind::vector) {
    if (index < d.operand_count()) d.refuse("depth comparison is not supported");
    return d.constant(0);
  }
  auto [x, y, z] = read_vector(d, read, index, types::s32);
  // A line is read as a plane, and the assembler lets its one offset spill into the next.
  if (static_cast<Geometry>(read.immediate) == Geometry::line)
    y = d.apply([](uint32_t a) { return a >> 4; }, x);
  const auto pack = [](uint32_t a, uint32_t b, uint32_t c, uint32_t unused) {
    const auto byte = [&](uint32_t offset) {
      return static_cast<uint32_t>(static_cast<int32_t>(offset << unused) >> unused) & 0xff;
    };
    return byte(a) | byte(b) << 8 | byte(c) << 16;
  };
  return d.apply(pack, x, y, z, d.constant(32 - bits));
}

/// Emits the read, and gives its four channels to operand 0 as values of `type`.
void emit_read(Decoder& d, Op op, Type type) {
  const auto [vector, resident] = d.pair(0);
  const auto targets = d.elements(*vector, type == types::f16x2 ? 2 : 4);
  const bool halves = type == types::f16 || type == types::f16x2;
  for (size_t i = 0; i < 4; ++i)
    op.results[i] = halves ? d.temporary(false).slot : d.result_slot(targets[i], type);
  op.run = run_read;
  d.emit(op);
  const auto to_halves = [](uint32_t low, uint32_t high) {
    const auto half = [](uint32_t bits) {
      return static_cast<uint32_t>(image::f16.convert(image::f32, bits, image::Rounding::nearest_even));
    };
    return half(low) | half(high) << 16;
  };
  for (size_t i = 0; halves && i < targets.size(); ++i) {
    const bool pairs = type == types::f16x2;
    d.write(targets[i],
            d.apply(to_halves, Value{op.results[pairs ? 2 * i : i]},
                    pairs ? Value{op.results[2 * i + 1]} : d.constant(0)),
            type);
  }
  // No array is sparse.
  if (resident != nullptr) d.write(*resident, d.constant(to_word(true)), types::pred);
}

void read_texture(Decoder& d) {
  const bool pairs = d.require_one_of({"v4", "v2"}) == 1;
  const Type result =
      pairs ? d.take_type({types::f16x2}) : d.take_type({types::u32, types::s32, types::f32, types::f16});
  const Type coordinate = d.take_type({types::s32, types::f32});
  const bool whole = coordinate == types::s32;
  Op op = located(d, 1, coordinate);
  const uint32_t operands_for_level = d.take_one_of({"base", "level", "grad"}).value_or(0);
  if (whole && (operands_for_level == 2 || is_cube(static_cast<Geometry>(op.immediate))))
    d.refuse("it needs float coordinates");
  Value level = operands_for_level == 0   ? d.constant(0)
                : operands_for_level == 1 ? d.read(2, coordinate)
                                          : read_gradients(d, op);
  if (operands_for_level == 1 && !whole)
    level = d.apply([](float given) { return fixed_level(given); }, level);
  op.sources[level_source] = level.slot;
  op.sources[offsets_source] = read_offsets(d, op, 2 + operands_for_level, 4).slot;
  if (whole) op.mode |= integer_coordinates;
  if (!whole && operands_for_level == 1 && static_cast<Geometry>(op.immediate) == Geometry::volume) {
    d.approximate();  // A blend of two levels of an sRGB volume can be off in its last place.
  } else if (!whole && operands_for_level != 2) {
    d.approximate_elsewhere();
  }
  if (operands_for_level != 0) op.mode |= with_level;
  emit_read(d, op, result);
}

void gather_texels(Decoder& d) {
  d.require_one_of({"v4"});
  const Type result = d.take_type({types::u32, types::s32, types::f32});
  Op op = located(d, 1, d.take_type({types::f32}));
  if (axes_of(static_cast<Geometry>(op.immediate)) != 2) d.refuse("it needs a texture of two dimensions");
  d.approximate_elsewhere();
  op.mode = gathering;
  op.count = d.require_one_of({"r", "g", "b", "a"});
  op.sources[offsets_source] = read_offsets(d, op, 2, 6).slot;
  emit_read(d, op, result);
}

/// Layers count as the axis after the last. A surface of a cube has its faces for layers.
uint32_t extent_of(const Texture& object, uint32_t level, uint32_t axis, bool as_texture) {
  if (level >= object.levels.size()) return 0;
  const auto& size = object.levels[level].size;
  const uint32_t axes = axes_of(object.geometry);
  if (axis < axes) return size[axis];
  if (axis > axes) return 0;
  if (is_cube(object.geometry) && !as_texture) return size[2];
  if (is_layered(object.geometry)) return is_cube(object.geometry) ? size[2] / 6 : size[2];
  return as_texture && axis == 1 ? 1 : 0;
}

/// The driver loads no kernel that asks for more than sizes.
void query(Decoder& d) {
  const Handler run = [](Warp& warp, const Op& op) {
    Objects objects(warp, op);
    for_each_lane(warp.active(), [&](uint32_t lane) {
      warp.narrow(op.results[0])[lane] =
          extent_of(objects.of(lane), warp.narrow(op.sources[1])[lane], op.count, op.mode == 1);
    });
  };
  const Value level = d.is("txq") && d.take("level") ? d.read(2, types::s32) : d.constant(0);
  d.emit(Op{.run = run,
            .results = {d.result_slot(d.operand(0), d.take_type({types::b32}))},
            .sources = {read_handle(d, 1, 1).slot, level.slot},
            .mode = d.is("txq") ? 1U : 0U,
            .count = d.require_one_of({"width", "height", "depth"})});
}

}  // namespace

constinit const Definitions texture_instructions = {
    {{"tex"}, read_texture}, {{"tld4"}, gather_texels}, {{"txq", "suq"}, query}};

}  // namespace lockstep::engine::cpu
