#include "tests/cpu/conformance/case.h"

#include <array>

namespace lockstep::test {

std::string Case::ptx() const {
  return fmt::format(R"(.version 8.0
.target sm_89
.address_size 64
.visible .entry run(.param .u64 in, .param .u64 out, .param .u64 object) {{
  .reg .pred %p<4>;
  .reg .b16 %h<4>, %s<4>;
  .reg .b32 %x<12>, %f<12>, %r<12>, %index;
  .reg .b64 %d<4>, %l<4>, %in, %out, %object;
  ld.param.u64 %in, [in];
  ld.param.u64 %out, [out];
  ld.param.u64 %object, [object];
  mov.u32 %r1, %ctaid.x;
  mov.u32 %r2, %tid.x;
  mad.lo.u32 %index, %r1, {}, %r2;
  mad.wide.u32 %in, %index, {}, %in;
  mad.wide.u32 %out, %index, {}, %out;
  {}
  ret;
}}
)",
                     block_size, input.size() / threads, output_per_thread, body);
}

uint64_t Random::floating(int exponent_bits, int fraction_bits, uint64_t lowest, uint64_t highest) {
  const uint64_t sign = below(2);
  const uint64_t exponent = lowest + below(highest - lowest + 1);
  return (sign << exponent_bits | exponent) << fraction_bits | bits() >> (64 - fraction_bits);
}

uint64_t Random::awkward_floating(int exponent_bits, int fraction_bits) {
  const uint64_t top = (uint64_t{1} << exponent_bits) - 1;
  const uint64_t bias = top / 2;
  const std::array<uint64_t, 6> reaches{1, 3, 10, 30, 66, 152};
  const uint64_t reach = std::min(bias, reaches.at(below(reaches.size())));
  uint64_t value = 0;
  switch (below(8)) {
    case 0: value = floating(exponent_bits, fraction_bits, 0, top); break;
    case 1: value = floating(exponent_bits, fraction_bits, 0, 2); break;
    default: value = floating(exponent_bits, fraction_bits, bias - reach, bias + reach);
  }
  const uint64_t low_bits = (uint64_t{1} << below(fraction_bits + 1)) - 1;
  switch (below(4)) {
    case 0: return value & ~low_bits;
    case 1: return value | low_bits;
    default: return value;
  }
}

uint64_t floating_edge(int exponent_bits, int fraction_bits, size_t index) {
  const uint64_t unit = uint64_t{1} << fraction_bits;
  const uint64_t infinity = ((uint64_t{1} << exponent_bits) - 1) * unit;
  const uint64_t one = (infinity / unit / 2) * unit;
  const std::array<uint64_t, edge_count / 2> magnitudes{
      0,   1,       unit - 1,     unit,     one - unit,   one - 1,
      one, one + 1, infinity - 1, infinity, infinity + 5, infinity + unit / 2 + unit / 8 + 3};
  return magnitudes.at(index / 2) | uint64_t{index % 2} << (exponent_bits + fraction_bits);
}

std::vector<Case> all_cases() {
  std::vector<Case> all;
  for (const auto family : {arithmetic_cases, matrix_cases, image_cases}) {
    for (Case& test : family()) all.push_back(std::move(test));
  }
  return all;
}

Bytes run(engine::Engine& engine, const Case& test) {
  enum : trace::ResourceId { input = 1, output, texels };
  constexpr uint64_t slot = 16 << 20;
  static trace::ModuleId module = 0;
  const trace::ResourceId first = ++module * texels;

  const uint64_t base = engine.reserve({0x7e00'0000'0000, texels * slot});
  Bytes result(size_t{test.threads} * test.output_per_thread);
  engine.create_buffer(first + input, base, test.input.size());
  engine.write(first + input, 0, test.input);
  engine.create_buffer(first + output, base + slot, result.size());

  uint64_t handle = 0;
  if (const auto& image = test.image) {
    trace::Object object{.handle = 1, .resource = first + texels, .sampler = image->sampler};
    const trace::ArrayShape& shape = image->shape;
    if (image->linear) {
      engine.create_buffer(object.resource, base + 2 * slot, image->texels.size());
      object.view = {0, shape.format, shape.width, shape.height, shape.row_bytes()};
    } else {
      engine.create_array(object.resource, shape);
    }
    engine.write(object.resource, 0, image->texels);
    handle = engine.create_object(object);
  }

  trace::Launch launch{.grid = {test.threads / Case::block_size}, .block = {Case::block_size}};
  for (const uint64_t word : {base, base + slot, handle}) append(launch.parameters, word);
  engine.load_module(module, as_bytes(test.ptx()));
  engine.launch({module, module, "run", {{0, 8}, {8, 8}, {16, 8}}}, launch);
  engine.unload_module(module);

  engine.read(first + output, 0, result);
  if (const auto& image = test.image) {
    if (!image->sampler) {
      result.resize(result.size() + image->texels.size());
      engine.read(first + texels, 0, std::span(result).last(image->texels.size()));
    }
    engine.destroy_object(handle);
    engine.destroy_resource(first + texels);
  }
  engine.destroy_resource(first + input);
  engine.destroy_resource(first + output);
  engine.release(base);
  return result;
}

}  // namespace lockstep::test
