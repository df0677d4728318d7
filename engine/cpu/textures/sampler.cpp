#include "engine/cpu/textures/sampler.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "engine/cpu/instructions/special_functions.h"
#include "engine/cpu/textures/texel_filter.h"

namespace lockstep::engine::cpu {
namespace {

using image::Channels;
using trace::AddressMode;
using trace::Filter;
using trace::Sampler;

constexpr int64_t outside = -1;
constexpr int faces = 6;

/// What a surface handle is read with.
constexpr Sampler default_sampler{{AddressMode::clamp, AddressMode::clamp, AddressMode::clamp}};

const Sampler& sampler_of(const Texture& texture) {
  return texture.sampler ? *texture.sampler : default_sampler;
}

int64_t apply_mode(int64_t at, int64_t size, AddressMode mode) {
  if (at >= 0 && at < size) return at;
  const auto modulo = [at](int64_t period) { return (at % period + period) % period; };
  switch (mode) {
    case AddressMode::wrap: return modulo(size);
    case AddressMode::mirror: return std::min(modulo(2 * size), 2 * size - 1 - modulo(2 * size));
    case AddressMode::clamp: return at < 0 ? 0 : size - 1;
    default: return outside;
  }
}

/// Null for the border.
const uint8_t* texel_at(const Texture& texture, const TextureLevel& level, int64_t x, int64_t y, int64_t z) {
  if (x == outside || y == outside || z == outside) return nullptr;
  const uint64_t offset = level.row_offset(y, z) + x * texture.format.bytes();
  if (offset + texture.format.bytes() > level.storage->size()) [[unlikely]]
    fail<Unsupported>(
        "it reads a texel past the end of the texture's allocation, where a GPU finds whatever lies there");
  return level.storage->data() + offset;
}

/// For a magnitude below 2^63. The baseline x86 has no instruction for std::floor.
int64_t floor_of(double value) {
  const auto whole = static_cast<int64_t>(value);
  return whole - (static_cast<double>(whole) > value ? 1 : 0);
}

/// A share of a weight, in 256ths, with ties up.
int32_t share(int32_t weight, int32_t fraction) {
  return (weight * fraction + full_weight / 2) >> weight_bits;
}

/// A face of a cube, and a place on it from -1 to 1 where the direction's largest component is 1.
template <class T>
struct OnFace {
  int face;
  T s;
  T t;
};

template <class T>
OnFace<T> project(T x, T y, T z) {
  if (std::abs(x) > std::abs(y) && std::abs(x) > std::abs(z))
    return x < 0 ? OnFace<T>{1, z, -y} : OnFace<T>{0, -z, -y};
  if (std::abs(y) > std::abs(z)) return y < 0 ? OnFace<T>{3, x, -z} : OnFace<T>{2, x, z};
  return z < 0 ? OnFace<T>{5, -x, -y} : OnFace<T>{4, x, -y};
}

/// The texel that lies just beyond one edge of a face, on its neighbour.
OnFace<int64_t> across_edge(int face, int64_t x, int64_t y, int64_t size) {
  // In half texels from the centre of the cube.
  const int64_t s = 2 * x + 1 - size;
  const int64_t t = 2 * y + 1 - size;
  const std::array<std::array<int64_t, 3>, faces> directions{
      {{size, -t, -s}, {-size, -t, s}, {s, size, t}, {s, -size, -t}, {s, -t, size}, {-s, -t, -size}}};
  const OnFace<int64_t> next = project(directions[face][0], directions[face][1], directions[face][2]);
  return {next.face, std::min((next.s + size) / 2, size - 1), std::min((next.t + size) / 2, size - 1)};
}

/// One read with float coordinates.
class Footprint {
 public:
  enum class Use : uint8_t { point, linear, gather };

  Footprint(const Texture& texture, const Vector& at, const Lookup& lookup, Use use)
      : texture_(texture),
        sampler_(sampler_of(texture)),
        lookup_(lookup),
        use_(use),
        normalized_((sampler_.flags & Sampler::normalized_coordinates) != 0 || texture.mipmapped),
        at_{at[0], at[1], at[2]} {
    const int64_t slices = texture.levels[0].size[2];
    if (is_cube(texture.geometry)) {
      const auto [face, s, t] = project(at[0], at[1], at[2]);
      const float scale = special::reciprocal(std::max({std::abs(at[0]), std::abs(at[1]), std::abs(at[2])}));
      const auto centred = [](float place) { return std::isnan(place) ? 0.5 : (double{place} + 1) / 2; };
      at_ = {centred(s * scale), centred(t * scale), 0};
      slice_ = std::min<int64_t>(lookup.layer, slices / faces - 1) * faces + face;
      normalized_ = true;
      seamless_ = (sampler_.flags & Sampler::seamless_cubemap) != 0;
    } else if (is_layered(texture.geometry)) {
      slice_ = std::min<int64_t>(lookup.layer, slices - 1);
    }
  }

  const uint8_t* nearest(const TextureLevel& level) const {
    const int64_t z = texture_.geometry == Geometry::volume ? locate(level, 2).at[0] : slice_;
    return texel_at(texture_, level, locate(level, 0).at[0], locate(level, 1).at[0], z);
  }

  /// Writes the one or two quads among which a level's `weight` is divided, and returns their end.
  Quad* divide(const TextureLevel& level, int32_t weight, Quad* quads) const {
    const Taps across = locate(level, 0);
    const Taps down = locate(level, 1);
    const Taps deep = texture_.geometry == Geometry::volume ? locate(level, 2) : Taps{{slice_}};
    const int32_t front = share(weight, full_weight - deep.fraction);
    *quads++ = quad(level, across, down, deep.at[0], front);
    if (deep.fraction == 0) return quads;
    *quads = quad(level, across, down, deep.at[1], weight - front);
    quads->second_slice = true;
    return quads + 1;
  }

 private:
  /// Two neighbours along one axis, and the 256ths that go to the second.
  struct Taps {
    std::array<int64_t, 2> at{};
    int32_t fraction = 0;
  };

  Taps locate(const TextureLevel& level, size_t axis) const {
    if (axis == 1 && texture_.geometry == Geometry::line_layers) return {};
    const int64_t size = level.size[axis];
    AddressMode mode = sampler_.address[axis];
    const bool repeats =
        (sampler_.flags & Sampler::normalized_coordinates) != 0 || is_cube(texture_.geometry);
    if (seamless_ || (!repeats && mode != AddressMode::border)) mode = AddressMode::clamp;

    // The limit is even, as all larger floats are, so it wraps and mirrors as they would.
    const double limit = 0x1p24;
    double position = std::abs(at_[axis]) >= 0x1p-126 ? std::clamp(at_[axis], -limit, limit) : 0;
    if (normalized_) {
      const auto& [width, height, depth] = level.size;
      const bool large =
          std::max(width, height) > 8192 || (texture_.geometry == Geometry::volume && depth > 2300);
      position = static_cast<double>(floor_of(position * (large ? 0x1p22 : 0x1p21))) *
                 (large ? 0x1p-22 : 0x1p-21) * static_cast<double>(size);
    }
    position += lookup_.offset[axis];
    if (use_ == Use::point) return {{apply_mode(floor_of(position), size, mode)}};
    if (mode == AddressMode::clamp && use_ == Use::linear && !seamless_)
      position = std::clamp(position, 0.5, static_cast<double>(size) - 0.5);
    const int64_t fixed = floor_of(position * full_weight + 0.5) - full_weight / 2;
    const int64_t first = fixed >> weight_bits;
    const auto fraction = static_cast<int32_t>(fixed & (full_weight - 1));
    if (!seamless_) return {{apply_mode(first, size, mode), apply_mode(first + 1, size, mode)}, fraction};
    const int64_t near = std::clamp<int64_t>(first, -1, size - 1);
    return {{near, near + 1}, fraction};
  }

  /// The weight is divided between the columns, and then within each.
  Quad quad(const TextureLevel& level, const Taps& across, const Taps& down, int64_t z,
            int32_t weight) const {
    const int32_t right = share(weight, across.fraction);
    const int32_t first = share(weight - right, full_weight - down.fraction);
    const int32_t last = share(right, down.fraction);
    Quad result{
        .weights = {first, right - last, weight - right - first, last},
        .read = {true, across.fraction != 0, down.fraction != 0, across.fraction != 0 && down.fraction != 0}};
    if (weight == 0) result.read = {};
    if (seamless_) return over_seams(result, level, across, down);
    for (size_t i = 0; i < 4; ++i)
      result.texels[i] = texel_at(texture_, level, across.at[i % 2], down.at[i / 2], z);
    return result;
  }

  /// Only three texels meet at a corner, and they share the weight of the fourth.
  Quad over_seams(Quad quad, const TextureLevel& level, const Taps& across, const Taps& down) const {
    const int64_t size = level.size[0];
    const auto face = static_cast<int>(slice_ % faces);
    for (size_t i = 0; i < 4; ++i) {
      const int64_t x = across.at[i % 2];
      const int64_t y = down.at[i / 2];
      const int edges = (x < 0 || x == size ? 1 : 0) + (y < 0 || y == size ? 1 : 0);
      const OnFace<int64_t> at = edges == 1 ? across_edge(face, x, y, size)
                                            : OnFace<int64_t>{face, std::clamp<int64_t>(x, 0, size - 1),
                                                              std::clamp<int64_t>(y, 0, size - 1)};
      quad.texels[i] = texel_at(texture_, level, at.s, at.t, slice_ - face + at.face);
      if (edges != 2) continue;
      const int32_t third = share(quad.weights[i], full_weight / 3);
      quad.weights[i ^ 1] += third;
      quad.weights[i ^ 2] += third;
      quad.weights[i ^ 3] += std::exchange(quad.weights[i], 0) - 2 * third;
      for (size_t other = 0; other < 4; ++other)
        quad.read[other] = quad.read[other] || quad.weights[other] != 0;
    }
    return quad;
  }

  const Texture& texture_;
  const Sampler& sampler_;
  const Lookup& lookup_;
  Use use_;
  bool normalized_;
  bool seamless_ = false;
  std::array<double, 3> at_;
  int64_t slice_ = 0;  ///< A layer, or a face of one.
};

/// In 256ths.
int32_t choose_level(const Texture& texture, const Lookup& lookup) {
  if (texture.levels.size() == 1) return 0;
  const Sampler& sampler = sampler_of(texture);
  int32_t level = lookup.level ? *lookup.level + fixed_level(sampler.level_bias) : 0;
  level = std::max(std::min(level, fixed_level(sampler.max_level)), fixed_level(sampler.min_level));
  level = std::clamp(level, 0, static_cast<int32_t>(texture.levels.size() - 1) * full_weight);
  return sampler.level_filter == Filter::point ? (level + full_weight / 2) & -full_weight : level;
}

/// The hardware's estimate of a vector's length.
double length_of(std::array<double, 3> vector) {
  for (double& part : vector) part = std::abs(part);
  std::ranges::sort(vector, std::greater{});
  return vector[0] + vector[1] * 11 / 32 + vector[2] / 4;
}

}  // namespace

const char* unsupported_feature(const Texture& texture) {
  const Sampler& sampler = sampler_of(texture);
  if (sampler.max_anisotropy > 1) return "anisotropic filtering";
  const bool filters =
      sampler.filter != Filter::point || (texture.mipmapped && sampler.level_filter != Filter::point);
  return holds_integers(texture.format) && filters ? "linear filtering of integers" : nullptr;
}

int32_t fixed_level(float level) {
  return std::isnan(level) ? 0 : static_cast<int32_t>(std::clamp(level, -256.0F, 256.0F) * full_weight);
}

int32_t level_of_gradients(const Texture& texture, const Vector& along_x, const Vector& along_y) {
  // Both gradients in texels, and the two diagonals between them.
  std::array<std::array<double, 3>, 4> steps{};
  for (uint32_t axis = 0; axis < axes_of(texture.geometry); ++axis) {
    const auto size = static_cast<double>(texture.levels[0].size[axis]);
    const double x = std::isnan(along_x[axis]) ? 0 : std::clamp(along_x[axis], -1e30F, 1e30F) * size;
    const double y = std::isnan(along_y[axis]) ? 0 : std::clamp(along_y[axis], -1e30F, 1e30F) * size;
    steps[0][axis] = x;
    steps[1][axis] = y;
    steps[2][axis] = (x + y) * 11 / 16;
    steps[3][axis] = (x - y) * 11 / 16;
  }
  double longest = 0x1p-200;
  for (const auto& step : steps) longest = std::max(longest, length_of(step));
  // A table gives the logarithm for the top eight bits of the fraction.
  const int exponent = std::ilogb(longest);
  const double top = std::floor(std::ldexp(longest, weight_bits - exponent));
  const double fraction = top == full_weight ? 0 : std::log2((top + 0.5) / full_weight);
  return exponent * full_weight + static_cast<int32_t>(std::lround(fraction * full_weight));
}

Channels fetch(const Texture& texture, const std::array<int32_t, 3>& at, const Lookup& lookup) {
  const auto index = static_cast<uint32_t>(lookup.level.value_or(0));
  if (index >= texture.levels.size()) return {};
  const TextureLevel& level = texture.levels[index];
  // Only a read that names a level is clamped.
  const AddressMode mode = lookup.level ? AddressMode::clamp : AddressMode::border;
  const auto place = [&](size_t axis) {
    return apply_mode(int64_t{at[axis]} + lookup.offset[axis], level.size[axis], mode);
  };
  const int64_t layer = is_layered(texture.geometry) ? apply_mode(lookup.layer, level.size[2], mode) : 0;
  const uint8_t* texel =
      texel_at(texture, level, place(0), place(1), texture.geometry == Geometry::volume ? place(2) : layer);
  return texel != nullptr ? convert_texel(texture, texel) : Channels{};
}

Channels sample(const Texture& texture, const Vector& at, const Lookup& lookup) {
  const Sampler& sampler = sampler_of(texture);
  const bool point = sampler.filter == Filter::point;
  const Footprint footprint(texture, at, lookup, point ? Footprint::Use::point : Footprint::Use::linear);
  const int32_t level = choose_level(texture, lookup);
  const TextureLevel* finer = &texture.levels[level >> weight_bits];
  if (point && (!texture.mipmapped || sampler.level_filter == Filter::point))
    return convert_texel(texture, footprint.nearest(*finer));

  const int32_t fraction = level & (full_weight - 1);
  std::array<Quad, 4> quads;
  Quad* end = footprint.divide(*finer, full_weight - fraction, quads.data());
  if (fraction != 0) end = footprint.divide(finer[1], fraction, end);
  return filter_texels(texture, {quads.data(), end});
}

Channels gather(const Texture& texture, const Vector& at, const Lookup& lookup, uint32_t channel) {
  std::array<Quad, 2> quads;
  Footprint(texture, at, lookup, Footprint::Use::gather).divide(texture.levels[0], full_weight, quads.data());
  // Each passes through the filter on its own.
  const auto read = [&](size_t i) {
    const Quad alone{{quads[0].texels[i]}, {full_weight}, {true}};
    return (holds_integers(texture.format) ? convert_texel(texture, alone.texels[0])
                                           : filter_texels(texture, {&alone, 1}))[channel];
  };
  return {read(2), read(3), read(1), read(0)};
}

}  // namespace lockstep::engine::cpu
