// With no goldens but readbacks, only one that a launch can have affected vouches for it.

#include "tests/replay/rig.h"

namespace lockstep::test {
namespace {

using compare::Verdict;

constexpr uint64_t third_address = 0x7f1280000000;

/// Step 1 uploads `input`, and step 2 computes `output` from it.
struct Computed {
  TraceBuilder builder{trace::Goldens::readbacks};
  trace::ResourceId input = builder.buffer(first_address, 4);
  trace::ResourceId output = builder.buffer(second_address, 8);
  trace::ResourceId other = builder.buffer(third_address, 4);
  trace::KernelId kernel = add_kernel(builder, increment);

  Computed() {
    builder.upload(input, 0, pack(4U));
    compute();
  }

  void compute() { builder.launch(kernel, pack(second_address, first_address), {{output, 0, pack(5U)}}); }
  replay::Result replay() { return run(builder.finish()); }
};

TEST_CASE_METHOD(Computed, "a readback of other memory vouches for no launch") {
  SECTION("of another buffer") {
    builder.readback(other, 0, 4);
  }
  SECTION("of the launch's input") {
    builder.readback(input, 0, 4);
  }
  SECTION("of the rest of its page") {
    builder.readback(output, 4, 4);
  }
  SECTION("of what has replaced its result") {
    builder.upload(output, 0, pack(9U));
    builder.readback(output, 0, 4);
  }
  SECTION("of what another launch has put in its place") {
    builder.launch(add_kernel(builder, "st.global.u32 [%a], 9;"), pack(second_address, 0UL),
                   {{output, 0, pack(9U)}});
    builder.readback(output, 0, 8);
  }
  const replay::Result result = replay();
  CHECK(result.verdict() == Verdict::incomplete);
  REQUIRE(steps_of(result.unchecked) == Steps{2});
  CHECK_THAT(result.unchecked[0].reason, contains("no readback depends on it"));
}

TEST_CASE_METHOD(Computed, "a readback vouches for all that led to it") {
  SECTION("after an unrelated one") {
    builder.readback(other, 0, 4);
    builder.readback(output, 0, 4);
  }
  SECTION("through a launch") {
    builder.launch(kernel, pack(third_address, second_address), {{other, 0, pack(6U)}});
    builder.readback(other, 0, 4);
  }
  SECTION("through a copy") {
    builder.step(trace::Copy{.from = {output}, .to = {other}, .extent = {4}}, {{other, 0, pack(5U)}});
    builder.readback(other, 0, 4);
  }
  SECTION("though a launch wrote beside it") {
    builder.launch(add_kernel(builder, "st.global.u32 [%a+4], 9;"), pack(second_address, 0UL),
                   {{output, 4, pack(9U)}});
    builder.readback(output, 0, 8);
  }
  SECTION("though a launch only wrote the same again") {
    compute();
    builder.readback(output, 0, 4);
  }
  const replay::Result result = replay();
  CHECK(result.verdict() == Verdict::pass);
  CHECK(result.steps.checked == 4);
}

TEST_CASE("a launch that only stores into an arena passes nothing on from its other tensors") {
  TraceBuilder builder(trace::Goldens::readbacks);
  const auto arena = builder.buffer(first_address, 2 * trace::page_size);
  const auto kernel = add_kernel(builder, "st.global.u32 [%a], 7;");
  for (const uint64_t offset : {uint64_t{0}, trace::page_size})
    builder.launch(kernel, pack(first_address + offset, 0UL), {{arena, offset, pack(7U)}});
  builder.readback(arena, trace::page_size, 4);
  CHECK(steps_of(run(builder.finish()).unchecked) == Steps{1});
}

TEST_CASE("a readback of its input does not vouch for a launch that changes nothing") {
  TraceBuilder builder(trace::Goldens::readbacks);
  const auto input = builder.buffer(first_address, 4);
  builder.buffer(second_address, 4);
  builder.launch(add_kernel(builder, "ld.global.u32 %r, [%b]; st.global.u32 [%a], %r;"),
                 pack(second_address, first_address), {});
  builder.readback(input, 0, 4);
  CHECK(steps_of(run(builder.finish()).unchecked) == Steps{1});
}

}  // namespace
}  // namespace lockstep::test
