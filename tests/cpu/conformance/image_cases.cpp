#include <array>

#include "tests/cpu/conformance/case.h"

namespace lockstep::test {
namespace {

using image::TexelFormat;
using trace::AddressMode;
using trace::Filter;
using trace::Sampler;
using enum image::ChannelKind;

constexpr uint32_t threads = 4096;
constexpr TexelFormat rgba32f{floating, 32, 4};
constexpr TexelFormat rgba16f{floating, 16, 4};
constexpr std::array<TexelFormat, 18> formats{{
    rgba32f,
    {floating, 32, 1},
    rgba16f,
    {floating, 16, 2},
    {floating, 16, 1},
    {unorm, 8, 4},
    {unorm, 8, 1},
    {unorm, 10, 4},
    {unorm, 16, 2},
    {snorm, 8, 4},
    {snorm, 16, 2},
    {unsigned_integer, 8, 4},
    {unsigned_integer, 16, 2},
    {unsigned_integer, 32, 1},
    {signed_integer, 8, 4},
    {signed_integer, 8, 1},
    {signed_integer, 16, 2},
    {signed_integer, 32, 2},
}};
constexpr std::array mode_names{"wrap", "clamp", "mirror", "border"};

bool is_integer(const TexelFormat& format) {
  return format.kind == unsigned_integer || format.kind == signed_integer;
}

uint64_t awkward(Random& random, int exponent_bits, int fraction_bits) {
  return random.below(8) == 0 ? floating_edge(exponent_bits, fraction_bits, random.below(edge_count))
                              : random.awkward_floating(exponent_bits, fraction_bits);
}

Image random_image(const TexelFormat& format, uint32_t width, uint32_t height,
                   std::optional<Sampler> sampler) {
  Image image{{format, width, height, 0, trace::ArrayShape::surface}, {}, sampler};
  Random random;
  while (image.texels.size() < image.shape.bytes()) {
    if (format.kind != floating) {
      append<uint8_t>(image.texels, random.bits());
    } else if (format.bits == 16) {
      append<uint16_t>(image.texels, awkward(random, 5, 10));
    } else {
      append<uint32_t>(image.texels, awkward(random, 8, 23));
    }
  }
  return image;
}

Sampler sampler_of(Filter filter, AddressMode mode, uint32_t flags) {
  return {{mode, mode, mode}, filter, flags, 0, {0.25F, 0.7F, -0.3F, 3.0F}};
}

/// Reads `image` in and around its bounds. `form` is what follows "tex.", as in "2d.v4.f32.s32".
Case fetch(const std::string& name, const std::string& form, const Image& image) {
  const bool normalized = image.sampler && (image.sampler->flags & Sampler::normalized_coordinates) != 0;
  Random random;
  Bytes input;
  for (uint32_t thread = 0; thread < threads; ++thread) {
    for (const double size : {uint64_t{image.shape.width}, image.shape.rows()}) {
      const double reach = thread % 4 == 0 ? 2 : 0.05;
      float at = random.between(-reach * size, (1 + reach) * size);
      if (random.below(4) == 0) at = static_cast<float>(static_cast<int>(at * 2)) / 2;
      if (form.ends_with("s32")) {
        append(input, static_cast<int32_t>(at));
      } else if (random.below(64) == 0) {
        append<uint32_t>(input, awkward(random, 8, 23));
      } else {
        append(input, normalized ? static_cast<float>(at / size) : at);
      }
    }
  }
  const bool halves = form.find("v4.f16") != std::string::npos;
  const std::string body = fmt::format(
      "ld.global.v2.b32 {{%r1, %r2}}, [%in];\ntex.{0} {1}, [%object, {2}];\nst.global.v4.b{3} [%out], {1};",
      form, halves ? "{%h0, %h1, %h2, %h3}" : "{%f0, %f1, %f2, %f3}",
      form.starts_with("1d") ? "{%r1}" : "{%r1, %r2}", halves ? 16 : 32);
  return {fmt::format("tex.{} {} {}", form, to_string(image.shape.format), name),
          body,
          threads,
          input,
          16,
          image};
}

void add_format_reads(std::vector<Case>& cases, const TexelFormat& format) {
  const auto add = [&](const char* name, const char* form, std::optional<Sampler> sampler) {
    cases.push_back(fetch(name, form, random_image(format, 37, 21, sampler)));
  };
  const Sampler point = sampler_of(Filter::point, AddressMode::clamp, 0);
  const Sampler linear = sampler_of(Filter::linear, AddressMode::clamp, 0);
  add("surface", is_integer(format) ? "2d.v4.u32.s32" : "2d.v4.f32.s32", std::nullopt);
  if (is_integer(format)) {
    add("integer", "2d.v4.u32.f32", sampler_of(Filter::point, AddressMode::clamp, Sampler::read_as_integer));
    add("integer border", "2d.v4.u32.f32",
        sampler_of(Filter::point, AddressMode::border, Sampler::read_as_integer));
    if (format.bits == 32) return;
  }
  add("point", "2d.v4.f32.f32", point);
  add("point border", "2d.v4.f32.f32", sampler_of(Filter::point, AddressMode::border, 0));
  add("linear", "2d.v4.f32.f32", linear);
  add("border", "2d.v4.f32.f32", sampler_of(Filter::linear, AddressMode::border, 0));
  if (format.channels == 4 && !is_integer(format)) {
    add("point", "2d.v4.f16.f32", point);
    add("linear", "2d.v4.f16.f32", linear);
  }
}

void add_addressing(std::vector<Case>& cases) {
  const TexelFormat format{unorm, 8, 4};
  for (size_t mode = 0; mode < mode_names.size(); ++mode) {
    for (const Filter filter : {Filter::point, Filter::linear}) {
      for (const uint32_t flags : {0U, uint32_t{Sampler::normalized_coordinates}}) {
        const Sampler sampler = sampler_of(filter, static_cast<AddressMode>(mode), flags);
        const std::string name =
            fmt::format("{} {}{}", mode_names.at(mode), filter == Filter::point ? "point" : "linear",
                        flags == 0 ? "" : " normalized");
        cases.push_back(fetch(name, "2d.v4.f32.f32", random_image(format, 1000, 45, sampler)));
        cases.push_back(fetch(name, "2d.v4.f32.s32", random_image(format, 37, 21, sampler)));
        cases.push_back(fetch(name, "1d.v4.f32.f32", random_image(format, 100, 0, sampler)));
        Image pitched = random_image(rgba16f, 48, 21, sampler);
        pitched.linear = true;
        cases.push_back(fetch(name + " pitched", "2d.v4.f32.f32", pitched));
      }
    }
  }
  // The precision of normalised coordinates depends on the size.
  const Sampler normalized = sampler_of(Filter::linear, AddressMode::clamp, Sampler::normalized_coordinates);
  for (const uint32_t size : {8191, 8193, 20000, 40000}) {
    cases.push_back(fetch(fmt::format("{} wide", size), "2d.v4.f32.f32",
                          random_image({unorm, 8, 1}, size, 101, normalized)));
    cases.push_back(fetch(fmt::format("{} high", size), "2d.v4.f32.f32",
                          random_image({unorm, 8, 1}, 101, size, normalized)));
  }
  Image buffer = random_image(rgba32f, 100, 0, sampler_of(Filter::point, AddressMode::clamp, 0));
  buffer.linear = true;
  cases.push_back(fetch("buffer", "1d.v4.f32.s32", buffer));
  cases.push_back(fetch("surface", "2d.v4.f32.f32", random_image(rgba16f, 37, 21, std::nullopt)));
}

/// Each thread stores to its own texel of a 64 by 64 grid, which overhangs the surface on every side.
Case formatted_store(const TexelFormat& format, int values) {
  Random random;
  Bytes input;
  for (uint32_t i = 0; i < threads * 4; ++i) {
    if (is_integer(format)) {
      const uint64_t shift = 32 + random.below(32);
      append<uint32_t>(input, static_cast<int64_t>(random.bits()) >> shift);
    } else if (random.below(2) == 0) {
      const double sixteenths = static_cast<double>(random.below(17)) / 16;
      const double reach = 0x1p-9 / static_cast<double>(1 << random.below(10));
      append(input, random.between(sixteenths - reach, sixteenths + reach));
    } else if (random.below(2) == 0) {
      append<uint32_t>(input, awkward(random, 8, 23));
    } else {
      append(input, random.between(-1.1, 1.1));
    }
  }
  const std::string body = fmt::format(
      "ld.global.v4.b32 {{%f0, %f1, %f2, %f3}}, [%in];\n"
      "and.b32 %r1, %index, 63; shr.u32 %r2, %index, 6; sub.s32 %r1, %r1, 2; sub.s32 %r2, %r2, 2;\n"
      "sust.p.2d{}.b32.zero [%object, {{%r1, %r2}}], {{{}}};",
      values == 1 ? "" : fmt::format(".v{}", values),
      std::string("%f0, %f1, %f2, %f3").substr(0, values * 5 - 2));
  return {fmt::format("sust.p {} values to {}", values, to_string(format)),
          body,
          threads,
          input,
          4,
          random_image(format, 60, 60, std::nullopt)};
}

Case raw_load(const TexelFormat& format, const std::string& type, int bytes, const std::string& mode) {
  const std::string result = bytes <= 2 ? "{%h0}" : bytes == 4 ? "{%f0}" : "{%f0, %f1}";
  const std::string body = fmt::format(
      "and.b32 %r1, %index, 63; shr.u32 %r2, %index, 6; sub.s32 %r1, %r1, 2; sub.s32 %r2, %r2, 2;\n"
      "mul.lo.s32 %r1, %r1, {0};\nsuld.b.2d.{1}.{2} {3}, [%object, {{%r1, %r2}}];\nst.global.{1} [%out], "
      "{3};",
      bytes, type, mode, result);
  return {fmt::format("suld.b.{}.{} {}", type, mode, to_string(format)),
          body,
          threads,
          Bytes(threads),
          8,
          random_image(format, 13, 21, std::nullopt)};
}

}  // namespace

std::vector<Case> image_cases() {
  std::vector<Case> cases;
  for (const TexelFormat& format : formats) {
    add_format_reads(cases, format);
    cases.push_back(formatted_store(format, 4));
  }
  add_addressing(cases);
  for (const int values : {1, 2}) {
    cases.push_back(formatted_store(rgba16f, values));
    cases.push_back(formatted_store({unorm, 8, 4}, values));
  }
  for (const char* mode : {"zero", "clamp"}) {
    cases.push_back(raw_load(rgba16f, "v2.b32", 8, mode));
    cases.push_back(raw_load(rgba16f, "b16", 2, mode));
    cases.push_back(raw_load({unorm, 8, 4}, "b32", 4, mode));
    cases.push_back(raw_load({unorm, 8, 4}, "b8", 1, mode));
    cases.push_back(raw_load({unorm, 8, 4}, "v2.b32", 8, mode));
  }
  return cases;
}

}  // namespace lockstep::test
