// A step is not blamed for what relocation does to it, and still is for all else.

#include "tests/replay/rig.h"

namespace lockstep::test {
namespace {

using compare::Mode;
using compare::Verdict;
using trace::Goldens;

constexpr auto low = static_cast<uint32_t>(second_address);
constexpr auto high = static_cast<uint32_t>(second_address >> 32);

/// **b = 5
const std::string follow = "ld.global.u64 %x, [%b]; st.global.u32 [%x], 5;";
/// *a = b - a
const std::string distance = "sub.u64 %x, %b, %a; st.global.u64 [%a], %x;";

/// Two buffers, and a readback of both at the end.
struct Scene {
  explicit Scene(Goldens goldens = Goldens::steps) : builder(goldens) {}

  void launch(const std::string& body, uint64_t a, uint64_t b, const std::vector<Write>& writes) {
    builder.launch(add_kernel(builder, body), pack(a, b), writes);
  }

  std::filesystem::path finish() {
    builder.readback(first, 0, 32);
    builder.readback(second, 0, 32);
    return builder.finish();
  }

  TraceBuilder builder;
  trace::ResourceId first = builder.buffer(first_address, 32);
  trace::ResourceId second = builder.buffer(second_address, 32);
};

void check_excused(const replay::Result& result, const std::string& cause = "relocation alone changes") {
  CHECK(result.verdict() == Verdict::incomplete);
  CHECK(std::ranges::any_of(result.unchecked, [&](const compare::StepResult& step) {
    return step.reason.find(cause) != std::string::npos;
  }));
}

}  // namespace

TEST_CASE("a step that depends on where memory lies is unchecked once that has moved") {
  Scene scene(GENERATE(Goldens::steps, Goldens::hashes, Goldens::readbacks));
  const auto first = scene.first, second = scene.second;
  SECTION("a pointer in swapped halves") {
    scene.launch("mov.b64 {%r, %s}, %b; mov.b64 %x, {%s, %r}; st.global.u32 [%x], 5;", 0,
                 uint64_t{low} << 32 | high, {{second, 0, pack(5U)}});
  }
  SECTION("a pointer with a flag") {
    scene.builder.upload(first, 0, pack(second_address | 1UL << 63));
    scene.launch("ld.global.u64 %x, [%b]; and.b64 %x, %x, 0xffffffffffff; st.global.u32 [%x], 5;", 0,
                 first_address, {{second, 0, pack(5U)}});
  }
  SECTION("a distance") {
    scene.launch(distance, first_address, second_address, {{first, 0, pack(second_address - first_address)}});
  }
  SECTION("half a pointer that is read back") {
    scene.builder.upload(first, 0, pack(second_address));
    scene.builder.readback(first, 4, 4);
  }
  SECTION("a pointer that is uploaded in halves") {
    scene.builder.upload(first, 0, pack(low));
    scene.builder.upload(first, 4, pack(high));
    scene.launch(follow, 0, first_address, {{second, 0, pack(5U)}});
  }
  SECTION("a pointer that an earlier kernel put together") {
    scene.launch(fmt::format("st.global.u32 [%a], {}; st.global.u32 [%a + 4], {};", low, high), first_address,
                 0, {{first, 0, pack(second_address)}});
    scene.launch(follow, 0, first_address, {{second, 0, pack(5U)}});
  }
  const auto trace = scene.finish();
  CHECK(run(trace).verdict() == Verdict::pass);
  check_excused(run(trace, {.relocate = true}), "replay without --relocate");
  check_excused(run(trace, {.mode = Mode::chained, .relocate = true}));
}

TEST_CASE("a variable's address counts, although it always moves") {
  TraceBuilder builder;
  const auto buffer = builder.buffer(first_address, 8);
  const auto loaded = builder.module(
      ptx_kernel("mov.u64 %x, v; shr.u64 %x, %x, 8; st.global.u64 [%a], %x;", ".global .u32 v;"));
  builder.variable(loaded, "v", second_address, pack(0U));
  builder.launch(builder.kernel(loaded, "k", {8, 8}), pack(first_address, 0UL),
                 {{buffer, 0, pack(second_address >> 8)}});
  check_excused(run(builder.finish(), {.relocate = GENERATE(false, true)}));
}

TEST_CASE("a handle without a tag in memory is no fault of the kernel that reads it") {
  TraceBuilder builder;
  const auto table = builder.buffer(first_address, 8);
  const auto array =
      builder.array({{image::ChannelKind::unsigned_integer, 32, 1}, 1, 1, 0, trace::ArrayShape::surface});
  builder.event(trace::Object{7, array});
  builder.upload(table, 0, pack(7UL));
  builder.launch(add_kernel(builder,
                            "ld.global.u64 %x, [%a]; mov.u32 %s, 0; mov.u32 %r, 9;"
                            "sust.b.2d.b32.trap [%x, {%s, %s}], {%r};"),
                 pack(first_address, 0UL), {{array, 0, pack(9U)}});
  check_excused(run(builder.finish(), {.relocate = true}));
}

TEST_CASE("a wrong kernel is blamed beside pointers, and beside a step that depends on placement") {
  Scene scene(GENERATE(Goldens::steps, Goldens::hashes, Goldens::readbacks));
  scene.builder.upload(scene.first, 0, pack(second_address, second_address));
  scene.launch(GENERATE(as<std::string>(), follow, "trap;"), 0, first_address, {{scene.second, 0, pack(6U)}});
  scene.builder.readback(scene.second, 0, 4);
  scene.launch(distance, first_address, second_address,
               {{scene.first, 0, pack(second_address - first_address)}});
  const replay::Result result = run(scene.finish(), {.relocate = true});
  CHECK(result.verdict() == Verdict::mismatch);
}

TEST_CASE("each launch of a kernel gets its own finding") {
  Scene scene;
  const auto kernel = add_kernel(scene.builder, distance);
  for (const uint64_t to : {second_address, first_address + 8, second_address + 8})
    scene.builder.launch(kernel, pack(first_address, to), {{scene.first, 0, pack(to - first_address + 1)}});
  const replay::Result result = run(scene.finish(), {.relocate = true});
  CHECK(steps_of(result.unchecked) == Steps{1, 3});
  CHECK(steps_of(result.mismatches) == Steps{2});
}

TEST_CASE("an output is not blamed for what it inherits from a step that depends on placement") {
  Scene scene;
  const uint64_t error = GENERATE(0, 1);
  const uint64_t to = error == 0 ? second_address : first_address + 8;
  scene.launch(distance, first_address, to, {{scene.first, 0, pack(to - first_address + error)}});
  const replay::Result result =
      run(scene.finish(), {.mode = Mode::chained, .relocate = true, .outputs_only = true});
  if (error == 0) return check_excused(result, "relocation alone changes what step 1 does");
  CHECK(result.verdict() == Verdict::mismatch);
}

}  // namespace lockstep::test
