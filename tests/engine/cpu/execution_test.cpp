#include "tests/engine/cpu/rig.h"
#include "tests/support/catch.h"

namespace lockstep::test {

TEST_CASE("lanes that loop for different times meet again at a shuffle") {
  Rig rig;
  rig.shape.block = {64};
  // The loop lies after the shuffle, so the order of the code does not bring the lanes together.
  const auto result = rig.run(R"(
    mov.u32 %r0, 0; mov.u32 %r1, %t;
    setp.ne.u32 %p0, %t, 0; @%p0 bra loop;
  join:
    shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1; st.u32 [%mine], %r0; ret;
  loop:
    add.u32 %r0, %r0, %r1; sub.u32 %r1, %r1, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra loop;
    bra join;)");
  CHECK(result == rig.each_thread([](uint32_t t) { return (t ^ 1) * ((t ^ 1) + 1) / 2; }));
}

TEST_CASE("a guard holds for the whole of an instruction that changes it") {
  Rig rig;
  const auto result = rig.run(R"(
    setp.lt.u32 %p0, %t, 10; @%p0 setp.lt.u32 %p0|%p1, %t, 5;
    selp.u32 %r0, 1, 0, %p1; st.u32 [%mine], %r0;)");
  CHECK(result == rig.each_thread([](uint32_t t) { return t >= 5 && t < 10; }));
}

TEST_CASE("a barrier orders static and dynamic shared memory, and does not wait for exited threads") {
  Rig rig;
  rig.shape.shared_bytes = 4 * 60;
  const auto result = rig.run(R"(
    .shared .u32 fixed[60];
    setp.ge.u32 %p0, %t, 60; @%p0 exit;
    mov.u32 %r0, fixed; mad.lo.u32 %r1, %t, 4, %r0; st.shared.u32 [%r1], %t;
    cvta.shared.u64 %l0, sized; mad.wide.u32 %l1, %t, 4, %l0; st.u32 [%l1], 1000;
    bar.sync 0;
    mad.lo.s32 %r1, %t, -4, %r0; ld.shared.u32 %r2, [%r1+236]; ld.shared.u32 %r3, [sized+236];
    add.u32 %r2, %r2, %r3; st.u32 [%mine], %r2;)",
                              ".extern .shared .align 16 .b8 sized[];");
  CHECK(result == rig.each_thread([](uint32_t t) { return t < 60 ? 1059 - t : 0; }));
}

TEST_CASE("bar.warp.sync joins lanes that wait in different branches") {
  Rig rig;
  rig.shape.block = {2};
  const auto result = rig.run(R"(
    setp.eq.u32 %p0, %t, 1; @%p0 bra writer;
    bar.warp.sync 3; ld.u32 %r0, [%base+4]; st.u32 [%mine], %r0; ret;
  writer:
    st.u32 [%mine], 7; bar.warp.sync 3;)");
  CHECK(result == rig.each_thread([](uint32_t) { return 7; }));
}

TEST_CASE("a spin lock is fair to lanes, warps and blocks") {
  Rig rig;
  rig.shape.grid = {3};
  const auto result = rig.run(R"(
  spin:
    atom.cas.b32 %r0, [%base], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra spin;
    ld.u32 %r1, [%base+4]; add.u32 %r1, %r1, 1; st.u32 [%base+4], %r1;
    atom.exch.b32 %r0, [%base], 0;)");
  CHECK(result[1] == 3 * 70);
}

TEST_CASE("blocks that use atomics run in order") {
  Rig rig;
  rig.shape.block = {1};
  rig.shape.grid = {1000};
  const auto result = rig.run(R"(
    atom.add.u32 %r0, [%base+4092], 1; mov.u32 %r1, %ctaid.x; mad.wide.u32 %l0, %r1, 4, %base; st.u32 [%l0], %r0;)");
  int out_of_order = 0;
  for (uint32_t block = 0; block < 1000; ++block) out_of_order += result[block] != block ? 1 : 0;
  CHECK(out_of_order == 0);
}

TEST_CASE("every thread of a grid of three dimensions runs once") {
  Rig rig;
  rig.shape.grid = {2, 3, 2};
  rig.shape.block = {5, 3, 4};
  std::string body = "mov.u32 %r0, 0;";
  for (const char* name : {"ctaid.z", "ctaid.y", "ctaid.x", "tid.z", "tid.y", "tid.x"}) {
    body += fmt::format("mov.u32 %r1, %n{0}; mov.u32 %r2, %{0}; mad.lo.u32 %r0, %r0, %r1, %r2;", name);
  }
  std::vector<uint32_t> expected(12 * 60, 1);
  expected.resize(Rig::words);
  CHECK(rig.run(body + "mad.wide.u32 %l0, %r0, 4, %base; red.add.u32 [%l0], 1;") == expected);
}

constexpr const char* functions = R"(
  .func (.param .u32 out) triangle(.param .u32 in) {
    .reg .b32 n, m; .reg .pred p; .local .u32 kept;
    ld.param.u32 n, [in]; st.param.u32 [out], 0; setp.eq.u32 p, n, 0; @p ret;
    st.local.u32 [kept], n; sub.u32 m, n, 1;
    { .param .u32 a; .param .u32 r; st.param.u32 [a], m; call (r), triangle, (a); ld.param.u32 m, [r]; }
    add.u32 m, m, n; ld.local.u32 n, [kept]; add.u32 m, m, n; st.param.u32 [out], m;
  }
  .func (.param .u32 out) seven(.param .u32 in) { st.param.u32 [out], 7; }
  .global .u64 table[2] = {triangle, seven};)";

constexpr const char* call_l0 = R"(
  { .param .u32 a; .param .u32 r; st.param.u32 [a], %t;
    type: .callprototype (.param .u32 _) _ (.param .u32 _);
    call (r), %l0, (a), type; ld.param.u32 %r0, [r]; st.u32 [%mine], %r0; })";

TEST_CASE("calls may be indirect, divergent and recursive") {
  Rig rig;
  const std::string choose =
      "and.b32 %r0, %t, 1; mov.u64 %l0, table; mad.wide.u32 %l0, %r0, 8, %l0; ld.u64 %l0, [%l0];";
  CHECK(rig.run(choose + call_l0, functions) ==
        rig.each_thread([](uint32_t t) { return t % 2 == 0 ? t * (t + 1) : 7; }));
  CHECK_THAT(rig.outcome(std::string("mov.u64 %l0, 64;") + call_l0, functions),
             contains("calls 0x40, which is no function"));
  CHECK_THAT(rig.outcome(std::string("mov.u32 %t, 100000; mov.u64 %l0, triangle;") + call_l0, functions),
             contains("overflows its stack"));
}

TEST_CASE("a guarded call gets its result, whatever the guard was in the calls within it") {
  Rig rig;
  const auto result = rig.run("call (%r0), triangle, (%t); st.u32 [%mine], %r0;", R"(
    .func (.reg .u32 out) triangle(.reg .u32 n) {
      .reg .pred p; .reg .u32 m, rest;
      mov.u32 rest, 0; setp.ne.u32 p, n, 0; sub.u32 m, n, 1; @p call (rest), triangle, (m); add.u32 out, rest, n;
    })");
  CHECK(result == rig.each_thread([](uint32_t t) { return t * (t + 1) / 2; }));
}

TEST_CASE("no thread finds the carry that an earlier one left") {
  Rig rig;
  CHECK(rig.run("addc.u32 %r0, %t, 0; st.u32 [%mine], %r0; add.cc.u32 %r0, -1, 1;") ==
        rig.each_thread([](uint32_t t) { return t; }));
}

TEST_CASE("a vector can be passed in registers, and a register can have a constant added") {
  Rig rig;
  const auto result = rig.run(
      ".reg .v2 .u32 v; mov.u32 v.x, %t + 3; call (v), swap, (v); st.u32 [%mine], v.y;",
      ".func (.reg .v2 .u32 out) swap(.reg .v2 .u32 in) { mov.u32 out.x, in.y; mov.u32 out.y, in.x; }");
  CHECK(result == rig.each_thread([](uint32_t t) { return t + 3; }));
}

TEST_CASE("a function can be moved to the small number that it had when recorded") {
  Rig rig;
  rig.argument = 16;
  rig.load(std::string("mov.u64 %l0, %argument;") + call_l0, functions);
  rig.engine->bind_variable(2, rig.module, "table");
  Bytes pointers(16);
  rig.engine->read(2, 0, pointers);
  CHECK_THROWS_AS(rig.launch(), engine::Fault);
  CHECK(rig.engine->move_function(rig.module, load<uint64_t>(&pointers[8]), 16));
  CHECK(rig.launch()[0] == 7);
  CHECK_FALSE(rig.engine->move_function(rig.module, load<uint64_t>(&pointers[0]), 16));
  CHECK_FALSE(rig.engine->move_function(rig.module, 24, 32));
}

TEST_CASE("a generic address of local memory is each thread's own") {
  Rig rig;
  const auto result = rig.run(R"(
    .local .align 8 .u32 own[2]; cvta.local.u64 %l0, own; st.v2.u32 [%l0], {0, %t};
    ld.local.u32 %r0, [own+4]; st.u32 [%mine], %r0;)");
  CHECK(result == rig.each_thread([](uint32_t t) { return t; }));
}

TEST_CASE("narrow loads extend by their type, and moves pack and unpack") {
  Rig rig;
  rig.shape.block = {1};
  const auto result = rig.run(R"(
    .reg .b16 a, b;
    st.u32 [%base], 0x123480fe; ld.s8 %l0, [%base]; st.u64 [%base+8], %l0; ld.u16 %r0, [%base]; st.u32 [%base+4], %r0;
    ld.u32 %r0, [%base]; mov.b32 {a, b}, %r0; mov.b64 %l0, {b, a, a, a}; st.u64 [%base+16], %l0;)");
  CHECK(std::vector(result.begin() + 1, result.begin() + 6) ==
        std::vector<uint32_t>{0x80fe, 0xfffffffe, 0xffffffff, 0x80fe1234, 0x80fe80fe});
}

TEST_CASE("a fault names the kernel, the first block, the thread and the line") {
  Rig rig;
  rig.shape.grid = {50};
  CHECK(rig.outcome(
            "mov.u32 %r0, %ctaid.x; setp.lt.u32 %p0, %r0, 7; @%p0 ret;\nst.global.u32 [%mine+3900], 1;") ==
        "fault: kernel k, block (7, 0, 0), thread (49, 0, 0), PTX line 6: "
        "a store of 4 bytes at global address 0x7f0000001200 is out of bounds");
  CHECK(rig.outcome("ret;") == "ran");
}

TEST_CASE("what a kernel must not do is a fault") {
  const auto [body, message] = GENERATE(table<const char*, const char*>({
      {"ld.u32 %r0, [%base+2];", "is misaligned"},
      {"ld.v2.u32 {%r0, %r1}, [%base+4];", "is misaligned"},
      {"ld.u32 %r0, [%base+-4];", "out of bounds"},
      {"ld.u32 %r0, [0];", "out of bounds"},
      {"ld.u8 %r0, [-1];", "out of bounds"},
      {"ld.param.u32 %r0, [argument+8];", "out of bounds"},
      {".shared .u32 s[4]; st.shared.u32 [s+16], 1;", "shared address 0x10 is out of bounds"},
      {".local .u32 s[4]; st.local.u32 [s+16], 1;", "local address 0x10 is out of bounds"},
      {"st.u32 [fixed], 1;", "read-only"},
      {"trap;", "trap"},
      {"shr.u32 %r0, %t, 5; bar.sync %r0;", "barrier that cannot complete"},
      {"setp.eq.u32 %p0, %t, 0; @%p0 bar.warp.sync -1; bar.sync 0;", "never arrive"},
      {"shfl.sync.idx.b32 %r0, %t, 0, 31, 1;", "not in its own member mask"},
      {"sust.b.1d.b32.zero [%base, {%t}], {%t};", "no live texture or surface"},
      {"bar.sync 0, 128;", "barrier that cannot complete"},
      {"and.b32 %r0, %t, 1; setp.eq.u32 %p0, %r0, 0; @%p0 bar.sync 1; bar.sync 2;",
       "barrier that cannot complete"},
      {"bar.sync 0, 40;", "only for whole warps"},
      {"bar.sync 16;", "no barrier 16"},
      {"setp.eq.u32 %p0, %t, 0; @%p0 vote.sync.any.pred %p1, %p0, -1; vote.sync.all.pred %p1, %p0, -1;",
       "never arrive"},
      {"list: .branchtargets one; brx.idx %t, list; one:", "branches to target 1 of 1"},
      {"alloca.u64 %l0, -8;", "overflows its stack"},
      {".local .u32 s; stackrestore.u64 0;", "below its own frame"},
      {".shared .b64 m; mbarrier.arrive.shared.b64 _, [m];", "not initialised"},
      {"mbarrier.init.b64 [%base], 1;", "must lie in shared memory"},
      {".shared .b64 m; cp.async.ca.shared.global [m], [%base+4], 8;", "is misaligned"},
      {".shared .b64 m; cp.async.ca.shared.global [m], [%base], 16;", "out of bounds"},
      {".shared .b64 m; cp.async.ca.shared.global [m], [%base], 8, 9;", "reads 9 bytes"},
      {".shared .b8 m[32]; cp.async.bulk.global.shared::cta.bulk_group [%base], [m], 48;", "out of bounds"},
      {".shared .b8 m[32]; cp.async.bulk.global.shared::cta.bulk_group [%base], [m], 24;",
       "no multiple of 16"},
      {".shared .b8 m[128]; wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {%r0, %r1, %r2, %r3}, 1, 0, 1;",
       "out of bounds"},
      {"wgmma.wait_group.sync.aligned 0;", "needs all 32 lanes"},
      {"red.add.v2.f32 [%base+4], {%r0, %r1};", "is misaligned"},
      {"atom.add.u64 %l0, [%base+4], 1;", "is misaligned"},
      {"ld.u32 %r0, [%mine+3972];", "out of bounds"},
      {"mad.wide.u32 %l0, %t, 136, %base; ld.u32 %r0, [%l0];", "out of bounds"},
      {"mad.wide.u32 %l0, %t, 6, %base; ld.u32 %r0, [%l0];", "is misaligned"},
      {"spin: ld.volatile.u32 %r0, [%base]; setp.eq.u32 %p0, %r0, 0; @%p0 bra spin;", "time limit"},
      {"again: bra again;", "time limit"},
      {"again: bar.sync 0; bra again;", "time limit"},
  }));
  const bool endless = std::string_view(message) == "time limit";
  Rig rig({.time_limit = std::chrono::milliseconds(endless ? 20 : 600000)});
  const std::string outcome = rig.outcome(body, ".const .u32 fixed = 1;");
  CHECK_THAT(outcome, contains("fault: kernel k, block (0, 0, 0), thread ("));
  CHECK_THAT(outcome, contains("PTX line 5"));
  CHECK_THAT(outcome, contains(message));
}

TEST_CASE("what the engine cannot do is refused by name") {
  const auto [body, message] = GENERATE(table<const char*, const char*>({
      {"add.relu.u32 %r0, %r1, %r2;", "add.relu.u32: .relu is not supported"},
      {"abs.u32 %r0, %r1;", "its type is not supported"},
      {"mad.lo.sat.s32 %r0, %r1, %r2, %r3;", ".sat is not supported"},
      {"add.sat.f64 %l0, %l1, %l2;", ".sat is not supported"},
      {"min.NaN.f64 %l0, %l1, %l2;", ".NaN is not supported"},
      {"add.f16x2 %r0, %r1, 0f3F800000;", "does not suit"},
      {"createpolicy.fractional.L2::evict_never.b64 %l0;", ".L2::evict_never is not supported"},
      {"sured.b.xor.1d.b32.trap [%base, {%t}], %t;", ".xor is not supported"},
      {"mov.u32 %r0, %pm0;", "%pm0 is not supported"},
      {"bar.sync 0, 32, 1;", "3 operands"},
      {"ret; add.u32 %r0, %r1;", "line 5, column 6: unsupported form of add.u32: it has too few operands"},
      {"add.u64 %r0, %l0, %l1;", "does not suit"},
      {"ld.v4.u32 {%r0, %r1}, [%base];", "2 elements instead of 4"},
      {"ld.v8.u32 {%r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7}, [%base];", "unsupported form of ld.v8.u32"},
      {"cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%base, {%t}], [%t];", "tensor maps are not"},
      {"wgmma.mma_async.sync.aligned.m64n8k8.f32.f16.f16 {%r0, %r1, %r2, %r3}, 0, 0, 1, 1, 1, 0, 0;",
       "its shape"},
      {"call missing;", "calls missing"},
      {".local .b8 vast[1000000000];", "does not fit"},
  }));
  const std::string outcome = Rig().outcome(body, ".extern .func missing();");
  CHECK_THAT(outcome, contains("unsupported: kernel k: PTX line 5"));
  CHECK_THAT(outcome, contains(message));
}

TEST_CASE("only what a launch reaches has to be supported") {
  CHECK(Rig().outcome("@%p0 call missing;", ".extern .func missing(); .entry other() { brkpt; }") == "ran");
}

TEST_CASE("a launch that no GPU would take is refused") {
  Rig rig;
  SECTION("block") {
    rig.shape.block = {1024, 2};
  }
  SECTION("grid") {
    rig.shape.grid = {0};
  }
  SECTION("shared memory") {
    rig.shape.shared_bytes = UINT32_MAX;
  }
  CHECK_THAT(rig.outcome("ret;"), contains("unsupported: kernel k is launched with"));
}

}  // namespace lockstep::test
