#include <random>

#include "tests/support/catch.h"
#include "tests/support/trace_builder.h"
#include "trace/check.h"
#include "trace/describe.h"
#include "trace/storage/compression.h"
#include "trace/storage/tables.h"

using namespace lockstep;
using namespace lockstep::trace;
using test::contains;
using test::pack;
using test::TraceBuilder;

namespace {

constexpr uint64_t base = 0x7f0000000000;
constexpr image::TexelFormat rgba16f{image::ChannelKind::floating, 16, 4};

template <class Body>
Body round_trip(const Body& body) {
  const std::vector<Event> events{body};
  Body result;
  decode_events(encode(events), [&](const Event& event) {
    result = std::get<Body>(event);
    return true;
  });
  return result;
}

std::filesystem::path three_uploads(TraceBuilder& builder) {
  const ResourceId buffer = builder.buffer(base, 100);
  builder.writer().log({"cuInit", 7, 123, 0, {0}});
  for (uint32_t value = 1; value <= 3; ++value) builder.upload(buffer, 4 * value, pack(value));
  return builder.finish();
}

/// What can be said of a file that may not even open.
Health health_of(const std::filesystem::path& path) {
  try {
    return check(Reader(path)).health;
  } catch (const CutOff&) {
    return Health::incomplete;
  } catch (const Error&) {
    return Health::damaged;
  }
}

}  // namespace

TEST_CASE("a small table cannot repeat a long string without bound") {
  const Step step{.operation = Fill(), .label = std::string(256 << 10, 'x')};
  const Bytes table = encode(std::vector<Event>(1026, step));
  REQUIRE(table.size() < 512 << 10);
  size_t steps = 0;
  const auto count = [&](const Event&) {
    // Another table that is opened meanwhile has a budget of its own.
    round_trip(step);
    return ++steps != 0;
  };
  CHECK_THROWS_WITH(decode_events(table, count), contains("repeats more than 256 MiB"));
  CHECK(steps == 1025);
}

TEST_CASE("every field of a launch survives") {
  const Launch launch{7, {1, 2, 3}, {4, 5, 6}, 48, {9, 8, 7}, Dim3{2, 1, 1}, true, {{8, -3}}};
  const Step step = round_trip(Step{11, 12, true, 13, 1, 14, 15, launch, {{3, 4, {5, 6}}}});
  CHECK(std::tie(step.number, step.frame, step.ends_frame, step.call, step.device, step.context,
                 step.stream) == std::tuple(11, 12, true, 13, 1, 14, 15));
  CHECK(step.changes == std::vector<PageChange>{{3, 4, {5, 6}}});
  const auto& read = std::get<Launch>(step.operation);
  CHECK(std::tie(read.kernel, read.grid, read.block, read.shared_bytes, read.parameters, read.cluster,
                 read.cooperative) == std::tie(launch.kernel, launch.grid, launch.block, launch.shared_bytes,
                                               launch.parameters, launch.cluster, launch.cooperative));
  REQUIRE(read.attributes.size() == 1);
  CHECK(std::tie(read.attributes[0].id, read.attributes[0].value) == std::tuple(8, -3));
}

TEST_CASE("every field of a texture survives") {
  using enum AddressMode;
  const Object object =
      round_trip(Object{5, 6, Sampler{{clamp, mirror, border}, Filter::linear, 3, 4, {1, 2, 3, 4}},
                        LinearView{8, rgba16f, 9, 10, 11}});
  const Sampler& sampler = object.sampler.value();
  const LinearView& view = object.view.value();
  CHECK(std::tie(object.handle, object.resource, sampler.filter, sampler.flags, sampler.max_anisotropy) ==
        std::tuple(5, 6, Filter::linear, 3, 4));
  CHECK(sampler.address == std::array{clamp, mirror, border});
  CHECK(sampler.border == std::array{1.F, 2.F, 3.F, 4.F});
  CHECK(std::tie(view.offset, view.format, view.width, view.height, view.pitch) ==
        std::tuple(8, rgba16f, 9, 10, 11));
  CHECK_FALSE(round_trip(Object{5, 6}).sampler);
}

TEST_CASE("pages of every kind come back, and a smooth image shrinks") {
  std::mt19937 random(1);
  Bytes noise(page_size);
  Bytes image(page_size);
  for (uint8_t& byte : noise) byte = random();
  for (size_t at = 0; at < page_size; at += 2)
    store<uint16_t>(&image[at], 0x3000 + at % 8 * 997 + at / 4 + random() % 4);
  for (const Bytes& page : {noise, image, Bytes(page_size, 3)}) {
    Bytes back(page_size);
    decompress_page(compress_page(hash_page(page), page), back);
    CHECK(back == page);
  }
  CHECK(compress_page({}, image).size() < compress_table(image).size() / 2);
}

TEST_CASE("a page is stored once, and zeros never") {
  TraceBuilder builder;
  Bytes data(3 * page_size + 5, 1);
  std::fill_n(data.begin() + page_size, page_size, 0);
  const Blob blob = builder.writer().put_blob(data);
  const Reader reader(builder.finish());
  CHECK(reader.totals().pages == 2);
  CHECK(reader.read_blob(blob) == data);
}

TEST_CASE("a page that is not what its hash says is refused") {
  TraceBuilder builder;
  builder.writer().put_page(Hash{1, 2}, Bytes(10, 1));
  CHECK_THROWS_WITH(builder.finish(), contains("a page changed"));
}

TEST_CASE("the call log and the totals are kept") {
  TraceBuilder builder;
  const Reader reader(three_uploads(builder));
  CHECK(check(reader).health == Health::sound);
  CHECK(reader.totals() == Totals{.calls = 1, .steps = 3, .frames = 1, .resources = 1, .pages = 6});
  std::string calls;
  reader.for_each_call([&](const Call& call) { calls += describe(call); });
  CHECK(calls == "0.000000 thread 7 cuInit(0x0) = 0");
}

TEST_CASE("a trace cut anywhere is incomplete, and keeps its whole steps") {
  TraceBuilder builder;
  const Bytes whole = read_file(three_uploads(builder));
  const std::filesystem::path path = builder.folder() / "cut";
  uint64_t steps = 0;
  for (size_t size = 8; size < whole.size(); ++size) {
    write_file(path, ByteView(whole).first(size));
    REQUIRE(health_of(path) == Health::incomplete);
    if (size < whole.size() / 4) continue;
    const Reader reader(path);
    REQUIRE_FALSE(reader.ending().complete);
    REQUIRE(reader.totals().steps >= std::exchange(steps, reader.totals().steps));
  }
  CHECK(steps == 3);
}

TEST_CASE("a flipped bit anywhere is damage") {
  TraceBuilder builder;
  const Bytes whole = read_file(three_uploads(builder));
  const std::filesystem::path path = builder.folder() / "flipped";
  for (size_t at = 0; at < whole.size(); ++at) {
    Bytes flipped = whole;
    flipped[at] ^= 1 << at % 8;
    write_file(path, flipped);
    REQUIRE(health_of(path) == Health::damaged);
  }
}

TEST_CASE("a newer trace opens unless it asks for a newer reader") {
  TraceBuilder builder;
  const std::filesystem::path path = three_uploads(builder);
  Bytes bytes = read_file(path);
  std::ranges::copy(make_preamble(format_version + 1, format_version), bytes.begin());
  write_file(path, bytes);
  CHECK(health_of(path) == Health::sound);
  std::ranges::copy(make_preamble(format_version + 1, format_version + 1), bytes.begin());
  write_file(path, bytes);
  CHECK_THROWS_WITH(Reader(path), contains("upgrade Lockstep"));
}

TEST_CASE("a missing golden page is damage") {
  TraceBuilder builder;
  const ResourceId buffer = builder.buffer(base, 8);
  builder.event(Step{.number = 1, .operation = Fill{{buffer}, {8}, 1}, .changes = {{buffer, 0, {1, 2}}}});
  CHECK_THAT(check(Reader(builder.finish())).problem, contains("is missing"));
}

TEST_CASE("events that cannot be are refused") {
  State state;
  state.apply(Resource{.id = 1, .size = 100, .address = base});
  state.apply(Resource{.id = 2, .kind = ResourceKind::array, .size = 128, .shape = {rgba16f, 4, 4}});
  const auto step = [](const Operation& operation) { return Step{.number = 1, .operation = operation}; };
  const std::vector<std::pair<Event, const char*>> cases{
      {Resource{.id = 1, .size = 1, .address = 1}, "is taken"},
      {Resource{.id = 3, .size = 2, .address = base - 1}, "overlaps"},
      {Resource{.id = 3, .size = 1, .address = base + 99}, "overlaps"},
      {Resource{.id = 3, .size = UINT64_MAX, .address = 1}, "the limits"},
      {Resource{.id = 3, .kind = ResourceKind::array, .size = 8, .shape = {rgba16f, 4, 4}}, "shape"},
      {DestroyResource{9}, "does not exist"},
      {Contents{{{1, 1, {}}}}, "has no page 1"},
      {Kernel{1, 5, "k"}, "not loaded"},
      {Object{1, 1, Sampler(), LinearView{0, rgba16f, 13}}, "outside"},
      {step(Launch{4}), "kernel 4"},
      {step(Fill{{1, 1}, {100}}), "outside"},
      {step(Fill{{1, 0, UINT64_MAX}, {1, 2}}), "outside"},
      {step(Fill{{2, 24, 32}, {16}}), "rows of array"},
      {step(Copy{.to = {1}, .extent = {4}}), "host data"},
      {Step{.number = 0}, "follows"},
      {Step{.number = 1, .frame = 0}, "frame is 0"},
  };
  for (const auto& [event, cause] : cases) CHECK_THROWS_WITH(state.validate(event), contains(cause));
  CHECK_NOTHROW(state.validate(step(Fill{{1}, {100}})));
}
