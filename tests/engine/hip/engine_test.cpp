#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <tuple>

#include "base/cache.h"
#include "base/file.h"
#include "engine/cpu/cpu_engine.h"
#include "engine/hip/backing.h"
#include "engine/hip/hip_engine.h"
#include "engine/hip/runtime.h"
#include "engine/inventory.h"
#include "tests/engine/hip/rig.h"
#include "tests/support/catch.h"
#include "tests/support/trace_builder.h"

namespace lockstep::engine::hip {
namespace {

using enum image::ChannelKind;
using test::contains;
using test::pack;

TEST_CASE("every 10:10:10:2 code survives its backing") {
  std::vector<uint32_t> words(1024);
  for (uint32_t code = 0; code < words.size(); ++code)
    words[code] = code | (1023 - code) << 10 | (code * 7 % 1024) << 20 | code << 30;
  const ByteView texels(reinterpret_cast<const uint8_t*>(words.data()), 4 * words.size());
  Bytes floats = widen(texels);
  CHECK(load<std::array<float, 4>>(&floats[16]) ==
        std::array{1 / 1023.F, 1022 / 1023.F, 7 / 1023.F, 1 / 3.F});
  for (uint32_t code = 0; code < 1024; ++code)
    store(&floats[size_t{16} * code], static_cast<float>(code) * (1 / 1023.F));
  Bytes back(texels.size());
  CHECK(narrow(floats, back).texels == 0);
  CHECK(back == Bytes(texels.begin(), texels.end()));
}

TEST_CASE("a float that is no code is counted") {
  const float three_ulps_off = std::bit_cast<float>(std::bit_cast<uint32_t>(5 / 1023.F) + 3);
  const float value = GENERATE_COPY(0.5F, three_ulps_off, 1.5F, -1.0F, 1e-45F, NAN, INFINITY);
  Bytes texels(12);
  const Strays strays =
      narrow(pack(0.F, -0.F, 1.F, 1.F, 0.F, value, value, 0.F, 0.F, 0.F, 0.F, 1 / 1023.F), texels);
  CHECK((strays.texels == 2 && strays.first_texel == 1 && strays.channel == 1));
}

TEST_CASE("copies, fills and changed pages are as on the cpu engine") {
  const auto format = GENERATE(values<image::TexelFormat>({rgb10a2, {snorm, 16, 2}, {floating, 32, 1}}));
  const trace::ArrayShape shape{format, 100, 70, 3};
  const uint64_t size = shape.bytes();
  const auto in_array = [&](trace::ResourceId id, uint64_t x, uint64_t y, uint64_t z) {
    return trace::Place{id, 4 * x + 400 * y + 28000 * z, 400, 28000};
  };
  const auto exercise = [&](Engine& engine) {
    add_buffer(engine, 1, size);
    add_buffer(engine, 2, size);
    engine.create_array(3, shape);
    engine.create_array(4, shape);
    CHECK(engine.changed_pages().empty());
    std::vector<std::vector<trace::PageChange>> changes;
    const auto copy = [&](const trace::Copy& operation, MutableByteView host = {}) {
      engine.copy(operation, host);
      changes.push_back(engine.changed_pages());
    };
    engine.write(1, 0, noise(size, 1));
    engine.write(3, 404, noise(60000, 2));
    Bytes box = noise(size_t{40} * 5 * 2, 3);
    copy({{}, in_array(4, 3, 60, 1), {40, 5, 2}}, box);
    copy({{1, 3}, {2, 65530}, {1000}});
    copy({{1, 8, 100, 1000}, {1, 70000, 64, 700}, {33, 4, 2}});
    copy({in_array(3, 5, 1, 0), in_array(4, 0, 2, 1), {80, 30, 2}});
    copy({{1, 0, 512, 0}, in_array(3, 0, 0, 2), {400, 70}});
    copy({in_array(3, 90, 0, 2), {2, 16, 48, 0}, {40, 70}});
    engine.fill({{2, 6, 100, 0}, {30, 3}, 0xbeef, 2});
    engine.fill({in_array(4, 1, 1, 0), {8, 2}, 0x12345678, 4});
    copy({in_array(4, 0, 1, 0), {}, {40, 5, 2}}, box);
    return std::tuple(changes, box, contents(engine, 3, size));
  };
  const bool same = exercise(*create({mock_library()})) == exercise(*cpu::create({}));
  CHECK(same);
}

TEST_CASE("a range moves, and keeps its offset in a page") {
  const std::unique_ptr<Engine> engine = create({mock_library()});
  const uint64_t address = engine->reserve({recorded_address + 8, 4088});
  CHECK((address != recorded_address + 8 && address % 4096 == 0x208));
  CHECK_THROWS_AS(engine->reserve({0, UINT64_MAX - 10}), Unsupported);
}

TEST_CASE("a kernel's variables are resources, and its launches are timed") {
  const Port port("ld.global.u32 %r0, [d4r_grid_x]; st.global.u32 [%out], %r0;");
  CHECK(port.listing.kernels.at("scale") == port.kernel.parameters);
  CHECK(port.engine->bind_variable(2, 1, "d4r_grid_x").size == 4);
  CHECK(port.run(0) == 7);
  port.engine->write(2, 0, pack(9));
  CHECK(port.run(0, {.cooperative = true}) == 9);
  CHECK(port.engine->last_launch().seconds.value_or(0) > 0);
  CHECK_THROWS_WITH(port.run(0, {.cluster = trace::Dim3{2}}), contains("clusters"));
  CHECK_THROWS_WITH(port.engine->bind_variable(3, 1, "other"), contains("cannot find variable other"));
  port.engine->destroy_resource(2);
}

TEST_CASE("a write just outside a range is noticed each time") {
  const Port port(
      ".reg .pred %p; setp.eq.u64 %p, %in, 0; @%p st.global.u32 [%out+-4], 7; st.global.u32 [%out], 5;");
  for (const uint32_t stays_inside : {0, 0, 1}) {
    CHECK(port.run(stays_inside) == 5);
    for (const trace::PageChange& change : port.engine->changed_pages()) CHECK(change.resource == 1);
    CHECK(port.engine->take_stray_writes() == (stays_inside == 0));
  }
}

TEST_CASE("a launch that HIP refuses is unsupported, and leaves the engine usable") {
  const Port port("st.global.u32 [%out], 5;");
  const auto refusal = [&](const trace::Launch& launch) {
    try {
      port.run(0, launch);
    } catch (const Unsupported& error) {
      return std::string(error.what());
    }
    return std::string();
  };
  // The kernel has 256 bytes of its own.
  CHECK_THAT(refusal({.shared_bytes = 65536 - 255}), contains("256 bytes of static and 65281 of dynamic"));
  CHECK_THAT(refusal({.shared_bytes = UINT32_MAX}), contains("lockstep_shared_bytes"));
  CHECK_THAT(refusal({.grid = {1 << 23}, .block = {512}}),
             contains("refuses to launch scale with 8388608 blocks"));
  CHECK_THAT(refusal({.grid = {513}, .cooperative = true}), contains("cannot run all at once"));
  const Setting defect("HIP_MOCK_DEFECT", "no-cooperative");
  CHECK_THAT(refusal({.cooperative = true}), contains("hipErrorLaunchFailure (719)"));
  CHECK(port.run(0, {.shared_bytes = 65536 - 256}) == 5);
}

TEST_CASE("a texture reads a backing as its format would be read") {
  const Port port("tex.2d.v4.f32.s32 {%r0, %r1, %r2, %r3}, [%in, {0, 0}]; st.global.u32 [%out], %r0;");
  const trace::Sampler sampler{.flags = trace::Sampler::read_as_integer, .max_anisotropy = 1};
  const auto red = [&](trace::ResourceId id, const image::TexelFormat& format, uint32_t texel) {
    port.engine->create_array(id, {format, 1, 1});
    port.engine->write(id, 0, pack(texel));
    return port.run(port.engine->create_object({0, id, sampler}));
  };
  CHECK(std::bit_cast<float>(red(2, {unorm, 8, 4}, 255)) == 1);
  CHECK(std::bit_cast<float>(red(3, {snorm, 16, 2}, 0x8001)) == -1);
  CHECK(std::bit_cast<float>(red(4, rgb10a2, 341)) == 341 / 1023.F);
  CHECK(red(5, {unsigned_integer, 8, 4}, 255) == 255);
  port.engine->write(1, 256, pack(255));
  const trace::LinearView view{256, {unorm, 8, 4}, 2, 2, 256};
  CHECK(std::bit_cast<float>(port.run(port.engine->create_object({0, 1, sampler, view}))) == 1);
}

TEST_CASE("a surface's handle tells the recorded format, and a stray float is reported once") {
  const Port port(
      "ld.global.u32 %r0, [%in+80]; st.global.u32 [%out], %r0; mov.b32 %r0, 0; mov.b32 %r1, 0x3f000000;"
      "sust.p.2d.v4.b32.zero [%in, {2, 1}], {%r0, %r0, %r1, %r0};");
  port.engine->create_array(2, {rgb10a2, 4, 4});
  CHECK(port.run(port.engine->create_object({0, 2})) == 0x50);
  CHECK(load<uint32_t>(&contents(*port.engine, 2, 64)[24]) == 512 << 20);
  const BadTexels bad = port.engine->take_bad_texels().at(2);
  CHECK((bad.first == 6 && bad.count == 1 && bad.channel == "blue"));
  port.engine->create_array(3, {{unorm, 8, 4}, 4, 4});
  CHECK(port.run(port.engine->create_object({0, 3})) == 0xc2);
  CHECK(port.engine->take_bad_texels().empty());
}

TEST_CASE("what HIP lacks or would ignore is refused") {
  using enum trace::AddressMode;
  const int major = GENERATE(6, 7);
  const std::unique_ptr<Engine> engine = create({mock_library(major)});
  CHECK_THROWS_WITH(engine->create_array(1, {rgb10a2, 4, 4, 6, trace::ArrayShape::cubemap}),
                    contains("cubemap"));
  CHECK_THROWS_AS(engine->load_module(1, as_bytes(".version 8.0")), Unsupported);
  engine->create_array(1, {rgb10a2, 4, 4});
  CHECK_THROWS_WITH(engine->create_object({0, 1, trace::Sampler{.address = {border, border}, .border = {1}}}),
                    contains("border colour"));
  CHECK_NOTHROW(engine->create_object({0, 1, trace::Sampler{.address = {clamp, clamp, wrap}}}));
  const trace::Object mixed{0, 1, trace::Sampler{.address = {clamp, mirror}}};
  if (major == 6) CHECK_THROWS_WITH(engine->create_object(mixed), contains("one address mode"));
  if (major == 7) CHECK_NOTHROW(engine->create_object(mixed));
  add_buffer(*engine, 2, 1024);
  CHECK_THROWS_WITH(engine->create_object({0, 2, trace::Sampler(), trace::LinearView{0, rgb10a2, 4}}),
                    contains("over linear memory"));
}

TEST_CASE("the mock refuses CUDA's numbers") {
  const Runtime runtime = open_runtime(mock_library());
  ArrayHandle array = nullptr;
  for (const uint32_t format : {0x50, 0xc2}) {
    const ArrayDescriptor descriptor{4, 4, 0, format, 4};
    CHECK(runtime.hipArray3DCreate(&array, &descriptor) == Status{1});
  }
  const ArrayDescriptor descriptor{4, 4, 0, 1, 4};
  REQUIRE(runtime.hipArray3DCreate(&array, &descriptor) == Status::success);
  const Bytes row(16);
  Copy3D copy{{.type = MemoryType::host, .host = row.data(), .pitch = 16, .height = 1},
              {.type = MemoryType::array, .array = array},
              16,
              1,
              1};
  CHECK(runtime.hipDrvMemcpy3D(&copy) == Status::success);
  copy.to.type = MemoryType{3};
  CHECK(runtime.hipDrvMemcpy3D(&copy) == Status{1});
  CHECK(runtime.hipMemcpyHtoD(recorded_address, row.data(), 1) == Status{1});
  ModuleHandle loaded = nullptr;
  CHECK(runtime.hipModuleLoadData(&loaded, ".version 8.0") == Status{200});
  CHECK_FALSE(open_runtime(mock_library(6)).has_linker());
}

TEST_CASE("a library that hangs is only unavailable") {
  const Setting defect("HIP_MOCK_DEFECT", "hang");
  const Inventory inventory = take_inventory("hip", mock_library(), false, std::chrono::milliseconds(200));
  CHECK_THAT(inventory.problem, contains("did not answer"));
}

TEST_CASE("the cache gives back what it was given, or nothing") {
  namespace fs = std::filesystem;
  const TemporaryFolder folder;
  setenv("LOCKSTEP_CACHE", folder.path().c_str(), 1);
  const Hash key{1, 2};
  const Hash other{3, 4};
  const Bytes value = noise(100, 1);
  const Cache cache("test");
  const fs::path entry = folder / "test" / to_string(key);
  cache.keep(key, value);
  CHECK(cache.find(key) == value);
  fs::copy(entry, folder / "test" / to_string(other));
  CHECK_FALSE(cache.find(other).has_value());

  fs::permissions(folder / "test", fs::perms::others_write, fs::perm_options::add);
  CHECK_FALSE(Cache("test").find(key).has_value());
  for (const uintmax_t size : {115, 3}) {
    fs::resize_file(entry, size);
    CHECK_FALSE(cache.find(key).has_value());
  }
  setenv("LOCKSTEP_CACHE", entry.c_str(), 1);
  CHECK_NOTHROW(Cache("test").keep(key, value));
}

}  // namespace
}  // namespace lockstep::engine::hip
