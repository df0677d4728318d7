// The corpus `pointers` shows that relocation passes what is right. These show what it does with the rest.

#include "tests/replay/rig.h"

using namespace lockstep;
using namespace lockstep::test;
using compare::Verdict;
using trace::Goldens;

namespace {

constexpr trace::ArrayShape one_word{
    {image::ChannelKind::unsigned_integer, 32, 1}, 1, 1, 0, trace::ArrayShape::surface};

replay::Result run_relocated(TraceBuilder& builder) {
  return run(builder.finish(), {.relocate = true});
}

}  // namespace

TEST_CASE("a stored pointer is mapped back, and a wrong one is still wrong") {
  TraceBuilder builder(GENERATE(Goldens::steps, Goldens::hashes));
  const uint64_t error = GENERATE(0, 4);
  const auto table = builder.buffer(first_address, 8);
  builder.buffer(second_address, 16);
  builder.launch(add_kernel(builder, "st.global.u64 [%a], %b;"), pack(first_address, second_address + 8),
                 {{table, 0, pack(second_address + 8 + error)}});
  const replay::Result result = run_relocated(builder);
  CHECK(result.moved == 2);
  CHECK(result.verdict() == (error == 0 ? Verdict::pass : Verdict::mismatch));
}

TEST_CASE("a number that equals an address is left alone") {
  TraceBuilder builder;
  const auto buffer = builder.buffer(first_address, 8);
  builder.launch(add_kernel(builder, "mul.lo.u64 %x, %b, 3; st.global.u64 [%a], %x;"),
                 pack(first_address, first_address), {{buffer, 0, pack(3 * first_address)}});
  CHECK(run_relocated(builder).verdict() == Verdict::pass);
}

TEST_CASE("a step that differs because a number was relocated is not blamed") {
  TraceBuilder builder;
  const auto buffer = builder.buffer(first_address, 16);
  SECTION("in its parameters") {
    builder.launch(add_kernel(builder, "add.u64 %x, %b, 99999; st.global.u64 [%a], %x;"),
                   pack(first_address, first_address), {{buffer, 0, pack(first_address + 99999)}});
  }
  SECTION("that is both dereferenced and computed with") {
    builder.launch(add_kernel(builder, "mul.lo.u64 %x, %a, 3; st.global.u64 [%a], %x;"),
                   pack(first_address, 0UL), {{buffer, 0, pack(3 * first_address)}});
  }
  SECTION("in its memory") {
    builder.upload(buffer, 8, pack(first_address));
    builder.launch(add_kernel(builder, increment), pack(first_address, first_address + 12),
                   {{buffer, 0, pack(0x7f13U)}});
  }
  const auto path = builder.finish();
  CHECK(run(path).verdict() == Verdict::pass);
  const replay::Result result = run(path, {.relocate = true});
  CHECK(result.verdict() == Verdict::incomplete);
  REQUIRE(result.unchecked.size() == 1);
  CHECK_THAT(result.unchecked[0].reason, contains("relocation alone"));
  CHECK_FALSE(result.unchecked[0].differences.empty());
}

TEST_CASE("a pointer kept in memory follows its address to the next allocation") {
  TraceBuilder builder;
  const auto table = builder.buffer(first_address, 8);
  const auto freed = builder.buffer(second_address, 4);
  builder.upload(table, 0, pack(second_address));
  builder.event(trace::DestroyResource{freed});
  const auto reused = builder.buffer(second_address, 4096);
  builder.launch(add_kernel(builder, "ld.global.u64 %x, [%a]; st.global.u32 [%x], 5;"),
                 pack(first_address, 0UL), {{reused, 0, pack(5U)}});
  CHECK(run_relocated(builder).verdict() == Verdict::pass);
}

TEST_CASE("a pointer across a page boundary is restored whole") {
  TraceBuilder builder;
  constexpr uint64_t at = trace::page_size - 4;
  const auto table = builder.buffer(first_address, 2 * trace::page_size);
  const auto target = builder.buffer(second_address, 4);
  builder.gap({{table, at, pack(second_address)}});
  builder.gap({{table, at + 8, pack(1U)}});
  builder.launch(add_kernel(builder,
                            "ld.global.u32 %r, [%a]; ld.global.u32 %s, [%a + 4]; mov.b64 %x, {%r, %s};"
                            "st.global.u32 [%x], 5; st.global.u32 [%a + 12], 5;"),
                 pack(first_address + at, 0UL), {{target, 0, pack(5U)}, {table, at + 12, pack(5U)}});
  CHECK(run_relocated(builder).verdict() == Verdict::pass);
}

TEST_CASE("the PTX tells a handle from a number that equals it") {
  TraceBuilder builder;
  const uint64_t handle = GENERATE(uint64_t{1}, trace::tag_handle(1, 1));
  const auto array = builder.array(one_word);
  builder.event(trace::Object{handle, array});
  builder.launch(add_kernel(builder,
                            "mul.lo.u64 %x, %b, 7; cvt.u32.u64 %r, %x; mov.u32 %s, 0;"
                            "sust.b.2d.b32.trap [%a, {%s, %s}], {%r};"),
                 pack(handle, handle), {{array, 0, pack(7U)}});
  const replay::Result result = run_relocated(builder);
  CHECK(result.moved == 1);
  CHECK(result.verdict() == Verdict::pass);
}

TEST_CASE("a function pointer is followed, whether it was recorded as an address or as an offset") {
  TraceBuilder builder;
  const uint64_t function = GENERATE(uint64_t{8}, second_address + 0x10000);
  const auto buffer = builder.buffer(first_address, 4);
  const auto loaded = builder.module(ptx_kernel(
      "{ .param .b32 out; shape: .callprototype (.param .b32 _) _ (); call (out), %b, (), shape;"
      "ld.param.b32 %r, [out]; } st.global.u32 [%a], %r;",
      ".func (.param .b32 out) nine() { st.param.b32 [out], 9; ret; }\n.global .u64 slot = nine;"));
  builder.variable(loaded, "slot", second_address, pack(function));
  builder.launch(builder.kernel(loaded, "k", {8, 8}), pack(first_address, function), {{buffer, 0, pack(9U)}});
  CHECK(run_relocated(builder).verdict() == Verdict::pass);
}

TEST_CASE("only a word that may be a function pointer excuses a kernel that takes one") {
  TraceBuilder builder;
  const uint64_t golden = GENERATE(7, 8);
  const auto buffer = builder.buffer(first_address, 8);
  const auto loaded =
      builder.module(ptx_kernel("mov.u64 %x, idle; st.global.u64 [%a], %x;", ".func idle() { ret; }"));
  builder.launch(builder.kernel(loaded, "k", {8, 8}), pack(first_address, 0UL), {{buffer, 0, pack(golden)}});
  CHECK(run(builder.finish()).verdict() == (golden == 8 ? Verdict::incomplete : Verdict::mismatch));
}
