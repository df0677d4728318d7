// Tests tagged [full] need calls that limited_driver.cpp takes away. [.gpu] needs NVIDIA's own driver.
// [.fault] runs in a process of its own, because a fault ruins a GPU's driver for the whole process.

#include "engine/driver/driver_engine.h"

#include <algorithm>

#include "tests/cuda/test_driver.h"
#include "tests/engine/driver/kernels.h"
#include "tests/support/catch.h"

namespace lockstep::engine::driver {
namespace {

using test::contains;
using test::noise;
using trace::ArrayShape;
using trace::Extent;
using trace::page_size;
using trace::Place;
using Changes = std::vector<trace::PageChange>;

constexpr uint64_t mib = 1 << 20;
/// Clear of the host's mappings, and not aligned to anything large.
constexpr uint64_t base = 0x6000'0000'0000 + 31 * mib + 0x200;
constexpr image::TexelFormat r32ui{image::ChannelKind::unsigned_integer, 32, 1};

const trace::Kernel count_up{1, 1, "count_up", {{0, 4}, {8, 8}}};
const trace::Kernel add_letter{2, 1, "add_letter", {{0, 4}}};
const trace::Kernel texture_to_surface{3, 1, "texture_to_surface", {{0, 8}, {8, 8}}};

std::unique_ptr<Engine> start(std::vector<AddressRange> ranges = {}, bool relocate = false) {
  std::unique_ptr<Engine> engine = create({test::driver_library(), std::move(ranges), relocate});
  engine->load_module(1, as_bytes(test::kernels_ptx));
  return engine;
}

uint64_t add_buffer(Engine& engine, trace::ResourceId id, const AddressRange& range) {
  const uint64_t address = engine.reserve(range);
  engine.create_buffer(id, address, range.size);
  return address;
}

Bytes contents(Engine& engine, trace::ResourceId id, uint64_t size) {
  Bytes bytes(size, 0xee);
  engine.read(id, 0, bytes);
  return bytes;
}

/// Each of `words` takes 8 bytes of the parameter block.
trace::Launch launch_of(uint32_t threads, std::initializer_list<uint64_t> words) {
  trace::Launch launch{.block = {threads}, .parameters = Bytes(8 * words.size())};
  std::memcpy(launch.parameters.data(), words.begin(), launch.parameters.size());
  return launch;
}

/// What a copy should do, on the host.
void copy_on_host(ByteView from, const Place& source, MutableByteView to, const Place& target,
                  const Extent& extent) {
  for (uint64_t z = 0; z < extent.depth; ++z) {
    for (uint64_t y = 0; y < extent.height; ++y) {
      std::memcpy(&to[target.offset + y * target.row_pitch + z * target.slice_pitch],
                  &from[source.offset + y * source.row_pitch + z * source.slice_pitch], extent.width);
    }
  }
}

Place packed(const Extent& extent) {
  return {0, 0, extent.width, extent.width * extent.height};
}

TEST_CASE("a missing library is unavailable, and a device describes itself") {
  CHECK_THROWS_AS(create({"/no/such/libcuda.so.1"}), Unavailable);
  const Description description = start()->describe();
  CHECK_FALSE(description.device.empty());
  CHECK_THAT(description.architecture, contains("sm_"));
  CHECK_THAT(description.driver, contains("CUDA 1"));
}

TEST_CASE("ranges stay at their recorded addresses, sharing granules", "[full]") {
  const std::vector<AddressRange> ranges{
      {base, 0x200}, {base + 0x200, 3 * mib}, {base + 0x200 + 3 * mib, 0x100}, {base + 200 * mib, 64}};
  const auto engine = start(ranges);
  for (uint32_t i : {2, 0, 1, 3}) CHECK(add_buffer(*engine, i + 1, ranges[i]) == ranges[i].start);
  const Bytes bytes = noise(3 * mib, 1);
  engine->write(2, 0, bytes);
  CHECK((contents(*engine, 2, bytes.size()) == bytes));
  engine->launch(count_up, launch_of(2, {7, ranges[2].start}));

  engine->destroy_resource(2);
  engine->release(ranges[1].start);
  CHECK(contents(*engine, 3, 8) == Bytes{7, 0, 0, 0, 8, 0, 0, 0});
  CHECK(contents(*engine, 1, 4) == Bytes(4));
  CHECK(add_buffer(*engine, 5, ranges[1]) == ranges[1].start);
  CHECK((contents(*engine, 5, bytes.size()) == Bytes(bytes.size())));
}

TEST_CASE("a range moves when told to, or when its address cannot be had") {
  const bool relocate = GENERATE(true, false);
  const AddressRange range{relocate ? base : 0xffff'8000'0000'0200, 0x1000};
  const auto engine = start({range}, relocate);
  const uint64_t address = add_buffer(*engine, 1, range);
  CHECK(address != range.start);
  CHECK(address % 4096 == 0x200);
  engine->launch(count_up, launch_of(1, {9, address + 0xffc}));
  CHECK(contents(*engine, 1, 0x1000)[0xffc] == 9);
  engine->destroy_resource(1);
  engine->release(address);
  CHECK_THROWS_WITH(engine->release(address), contains("no range"));
}

TEST_CASE("changed pages are those that a launch wrote, in variables too") {
  const auto engine = start();
  const uint64_t address = add_buffer(*engine, 1, {base, 2 * page_size});
  CHECK(engine->bind_variable(2, 1, "total").size == 4);
  CHECK(engine->bind_variable(3, 1, "letters").size == 3);
  CHECK(engine->changed_pages() ==
        Changes{{2, 0, trace::hash_page(Bytes{5})}, {3, 0, trace::hash_page(as_bytes("abc"))}});

  engine->launch(count_up, launch_of(1, {9, address + page_size}));
  CHECK(engine->changed_pages() == Changes{{1, 1, trace::hash_page(Bytes{9})}});

  engine->write(3, 1, Bytes{10});
  trace::Launch launch = launch_of(1, {0});
  launch.shared_bytes = 4;
  engine->launch(add_letter, launch);
  CHECK(engine->changed_pages() ==
        Changes{{2, 0, trace::hash_page(Bytes{15})}, {3, 0, trace::hash_page(as_bytes("a\nc"))}});
  CHECK(engine->changed_pages().empty());
}

TEST_CASE("any run of an array's texels can be written and read") {
  const ArrayShape shape = GENERATE(
      ArrayShape{r32ui, 200}, ArrayShape{r32ui, 13, 17}, ArrayShape{r32ui, 7, 5, 6},
      ArrayShape{r32ui, 7, 5, 6, ArrayShape::layered}, ArrayShape{r32ui, 40, 0, 5, ArrayShape::layered},
      ArrayShape{r32ui, 6, 6, 6, ArrayShape::cubemap},
      ArrayShape{{image::ChannelKind::unorm, 10, 4}, 13, 17});
  CAPTURE(shape.width, shape.height, shape.depth, shape.flags);
  const auto engine = start();
  engine->create_array(1, shape);
  CHECK(engine->changed_pages().empty());

  Bytes expected(shape.bytes());
  const Bytes run = noise(shape.bytes() - 4 * 19, 2);
  std::ranges::copy(run, expected.begin() + 4 * 9);
  engine->write(1, 4 * 9, run);
  CHECK(contents(*engine, 1, shape.bytes()) == expected);
  CHECK(engine->changed_pages() == Changes{{1, 0, trace::hash_page(expected)}});
  Bytes back(run.size());
  engine->read(1, 4 * 9, back);
  CHECK(back == run);
}

TEST_CASE("boxes are copied between the host, buffers and arrays") {
  const auto engine = start();
  const Extent extent = GENERATE(Extent{12}, Extent{12, 3}, Extent{12, 1, 2}, Extent{12, 3, 2});
  CAPTURE(extent.height, extent.depth);
  const ArrayShape shape{r32ui, 8, 5, 4};
  // Odd pitches; in the second buffer, slices are not a whole number of rows apart.
  const std::vector<Place> places{
      {1, 3, 17, 68}, {2, 5, 13, 47}, {3, 4 + 32 + 160, 32, 160}, {4, 8, 32, 160}};
  std::vector<Bytes> expected;
  for (const Place& place : places) {
    // Each buffer ends where its box does.
    const uint64_t end = place.offset + (extent.depth - 1) * place.slice_pitch +
                         (extent.height - 1) * place.row_pitch + extent.width;
    if (place.resource <= 2) {
      add_buffer(*engine, place.resource, {base, end});
    } else {
      engine->create_array(place.resource, shape);
    }
    expected.emplace_back(place.resource <= 2 ? end : shape.bytes());
  }

  uint32_t seed = 0;
  for (const Place& from : places) {
    for (const Place& to : places) {
      CAPTURE(from.resource, to.resource);
      Bytes host = noise(extent.bytes(), ++seed);
      engine->copy({{}, from, extent}, host);
      if (from.resource != to.resource) engine->copy({from, to, extent}, {});
      copy_on_host(host, packed(extent), expected[from.resource - 1], from, extent);
      copy_on_host(host, packed(extent), expected[to.resource - 1], to, extent);
      CHECK(contents(*engine, to.resource, expected[to.resource - 1].size()) == expected[to.resource - 1]);
      Bytes back(host.size());
      engine->copy({to, {}, extent}, back);
      CHECK(back == host);
    }
  }
}

TEST_CASE("fills cover their box and nothing else") {
  const auto engine = start();
  add_buffer(*engine, 1, {base, 256});
  engine->create_array(2, {r32ui, 5, 3, 4});
  for (const trace::ResourceId id : {1, 2}) {
    for (const uint8_t value_size : {1, 2, 4}) {
      for (const Extent& extent : {Extent{8}, Extent{8, 2, 2}}) {
        const Place place{id, 4, 20, 60};
        Bytes expected(240);
        engine->write(id, 0, expected);
        engine->fill({place, extent, 0x04030201, value_size});
        Bytes pattern(extent.bytes());
        for (size_t i = 0; i < pattern.size(); ++i) pattern[i] = static_cast<uint8_t>(1 + i % value_size);
        copy_on_host(pattern, packed(extent), expected, place, extent);
        CHECK(contents(*engine, id, expected.size()) == expected);
      }
    }
  }
}

TEST_CASE("handles keep their tag, differ when relocated, and reach their objects") {
  const bool relocate = GENERATE(false, true);
  const auto engine = start({}, relocate);
  add_buffer(*engine, 1, {base, 16});
  const Bytes texels = noise(16, 3);
  engine->write(1, 0, texels);
  engine->create_array(2, {r32ui, 4, 2, 0, ArrayShape::surface});

  const uint64_t wish = trace::tag_handle(1, 41);
  const uint64_t texture = engine->create_object(
      {wish, 1, trace::Sampler{.flags = trace::Sampler::read_as_integer}, trace::LinearView{0, r32ui, 4}});
  const uint64_t surface = engine->create_object({2, 2});
  CHECK(texture >> 32 == wish >> 32);
  CHECK((trace::untag_handle(texture) == 1) == !relocate);
  CHECK((trace::untag_handle(surface) == 2) == !relocate);
  CHECK(trace::is_tagged(surface) == relocate);

  engine->launch(texture_to_surface, launch_of(4, {texture, surface}));
  Bytes row(16);
  engine->read(2, 16, row);
  CHECK(row == texels);
  engine->destroy_object(texture);
  CHECK_THROWS_WITH(engine->destroy_object(texture), contains("no texture or surface"));
}

TEST_CASE("what the driver refuses is unsupported, and leaves the engine usable") {
  const auto engine = start();
  const uint64_t address = add_buffer(*engine, 1, {base, 4});
  CHECK_THROWS_AS(engine->load_module(2, as_bytes(".version 7.0\n.target sm_70\nnonsense")), Unsupported);
  CHECK_THROWS_AS(engine->bind_variable(2, 1, "absent"), Unsupported);
  CHECK_THROWS_AS(engine->launch({9, 1, "absent"}, {}), Unsupported);
  CHECK_THROWS_AS(engine->launch(count_up, launch_of(2048, {1, address})), Unsupported);
  CHECK_THROWS_WITH(engine->launch(count_up, launch_of(1, {1})), contains("too few parameter bytes"));
  trace::Launch cooperative = launch_of(1, {6, address});
  cooperative.cooperative = true;
  engine->launch(count_up, cooperative);
  CHECK(contents(*engine, 1, 1) == Bytes{6});
}

TEST_CASE("a kernel must take the recorded parameters", "[full]") {
  const auto engine = start();
  CHECK_THROWS_WITH(engine->launch({1, 1, "count_up", {{0, 4}}}, launch_of(1, {0, 0})),
                    contains("takes 2 parameters, but 1 were recorded"));
  CHECK_THROWS_WITH(engine->launch({1, 1, "count_up", {{0, 8}, {8, 8}}}, launch_of(1, {0, 0})),
                    contains("parameter 0 of kernel count_up has 4 bytes"));
}

TEST_CASE("a function attribute holds for its own launch only") {
  constexpr uint32_t max_dynamic_shared = 8;
  const auto engine = start();
  engine->bind_variable(1, 1, "total");
  trace::Launch launch = launch_of(1, {60000});
  launch.shared_bytes = 60004;
  launch.attributes = {{max_dynamic_shared, 60004}};
  engine->launch(add_letter, launch);
  CHECK(contents(*engine, 1, 1) == Bytes{5 + 'b'});
  launch.attributes.clear();
  CHECK_THROWS_AS(engine->launch(add_letter, launch), Unsupported);
}

TEST_CASE("a launch has its cluster size, and a bad module its JIT log", "[.gpu]") {
  const auto engine = start();
  CHECK_THROWS_WITH(engine->load_module(2, as_bytes(".version 7.0\n.target sm_70\nnonsense;")),
                    contains("nonsense"));
  if (engine->describe().architecture != "sm_90") return;
  const uint64_t address = add_buffer(*engine, 1, {base, 4});
  engine->load_module(2, as_bytes(test::cluster_ptx));
  trace::Launch launch = launch_of(1, {address});
  launch.grid = {8};
  launch.cluster = {4};
  engine->launch({1, 2, "cluster_size", {{0, 8}}}, launch);
  CHECK(contents(*engine, 1, 1) == Bytes{4});
}

TEST_CASE("a pointer that was not relocated faults", "[.fault]") {
  const auto engine = start({{base, 4}}, true);
  add_buffer(*engine, 1, {base, 4});
  CHECK_THROWS_AS(engine->launch(count_up, launch_of(1, {1, base})), Fault);
}

}  // namespace
}  // namespace lockstep::engine::driver
