// What version 2 of the format adds.

#include "tests/support/catch.h"
#include "tests/support/trace_builder.h"
#include "trace/check.h"
#include "trace/storage/tables.h"

using namespace lockstep;
using namespace lockstep::trace;
using test::contains;

namespace {

constexpr uint64_t base = 0x7f0000000000;
constexpr ArrayShape image_shape{{}, 8, 2};

Resource level(ResourceId id, uint32_t index, uint32_t count = 2) {
  const ArrayShape shape = image_shape.level(index);
  return {.id = id,
          .kind = ResourceKind::array,
          .size = shape.bytes(),
          .shape = shape,
          .level = Level{index, count}};
}

Resource mapping(ResourceId id, uint32_t allocation, uint64_t size = 64) {
  return {.id = id, .size = size, .address = base * id, .allocation = allocation};
}

uint32_t oldest_reader(const std::vector<Event>& events) {
  test::TraceBuilder builder;
  for (const Event& event : events) builder.writer().append(event);
  const std::filesystem::path path = builder.finish();
  CHECK(Reader(path).version() == format_version);
  return load<uint32_t>(&read_file(path)[12]);
}

}  // namespace

TEST_CASE("a trace asks for a reader of the current version, whatever it holds") {
  CHECK(oldest_reader({mapping(1, 1), mapping(2, 2), level(3, 0),
                       Step{.operation = Launch{.tensor_maps = {0}}, .label = "a"}}) == format_version);
  CHECK(oldest_reader({mapping(1, 1), mapping(2, 1)}) == format_version);
  CHECK(oldest_reader({Object{.mipmapped = true}}) == format_version);
  CHECK(oldest_reader({Object{.array_view = ArrayView()}}) == format_version);
  CHECK(oldest_reader({Step{.operation = Launch{.limits = {.heap_bytes = 1}}}}) == format_version);
  CHECK(oldest_reader({Step{.varies = Variation()}}) == format_version);
}

TEST_CASE("the fields of version 2 survive") {
  const std::vector<Event> written{
      Resource{.memory = MemoryKind::external, .device = 3, .allocation = 4, .level = Level{5, 6}},
      Object{
          .sampler = Sampler{.level_filter = Filter::linear, .level_bias = 1, .min_level = 2, .max_level = 3},
          .mipmapped = true,
          .array_view = ArrayView{1, 2, 3, 4, 5, 6, 7, 8}},
      Step{.operation = Launch{.limits = {1, 2}, .tensor_maps = {64}}, .label = "a/b"}};
  std::vector<Event> read;
  decode_events(encode(written), [&](const Event& event) {
    read.push_back(event);
    return true;
  });
  const auto& resource = std::get<Resource>(read.at(0));
  CHECK(std::tie(resource.memory, resource.device, resource.allocation, resource.level.value().index,
                 resource.level.value().count) == std::tuple(MemoryKind::external, 3, 4, 5, 6));
  const auto& object = std::get<Object>(read.at(1));
  const Sampler& sampler = object.sampler.value();
  CHECK(std::tie(sampler.level_filter, sampler.level_bias, sampler.min_level, sampler.max_level,
                 object.mipmapped) == std::tuple(Filter::linear, 1, 2, 3, true));
  CHECK(test::pack(object.array_view.value()) == test::pack(1, 2, 3, 4, 5, 6, 7, 8));
  const auto& step = std::get<Step>(read.at(2));
  CHECK(step.label == "a/b");
  CHECK(std::get<Launch>(step.operation).limits == Limits{1, 2});
  CHECK(std::get<Launch>(step.operation).tensor_maps == std::vector<uint32_t>{64});
}

TEST_CASE("an alias starts with its allocation's contents, and impossible levels are refused") {
  State state;
  for (const Event& event : std::vector<Event>{mapping(1, 7), Contents{{{1, 0, {1, 2}}}}, mapping(2, 7),
                                               DestroyResource{1}, level(3, 0)}) {
    state.apply(event);
  }
  CHECK(state.live(2).page(0) == Hash{1, 2});
  CHECK_THROWS_WITH(state.validate(mapping(9, 7, 65)), contains("cannot map"));
  CHECK_THROWS_WITH(state.validate(level(4, 1, 3)), contains("is not level"));
  CHECK_THROWS_WITH(state.validate(level(5, 2)), contains("is not level"));
  const Object texture{.handle = 1, .resource = 3, .sampler = Sampler(), .mipmapped = true};
  CHECK_THROWS_WITH(state.validate(texture), contains("does not exist"));
  state.apply(level(4, 1));
  CHECK_NOTHROW(state.validate(texture));
  CHECK_THROWS_WITH(state.validate(Object{1, 3, Sampler(), {}, true, ArrayView{.last_level = 2}}),
                    contains("lacks"));
}
