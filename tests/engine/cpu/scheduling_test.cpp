// The order of blocks and warps, and threads that wait for each other.

#include <algorithm>
#include <set>
#include <string>

#include "base/vector_level.h"
#include "tests/engine/cpu/rig.h"
#include "tests/support/catch.h"

namespace lockstep::test {
namespace {

/// Blocks work for different times, so that on several cores they come to what follows in any order.
constexpr const char* uneven_work = R"(
    mov.u32 %r7, %ctaid.x; mul.lo.u32 %r0, %r7, 7919; rem.u32 %r0, %r0, 9000;
  work:
    sub.s32 %r0, %r0, 1; setp.gt.s32 %p0, %r0, 0; @%p0 bra work;)";

/// As cooperative groups do it.
constexpr const char* grid_sync = R"({
    .reg .b32 high, low, step, old, now; .reg .b64 workspace; .reg .pred p;
    bar.sync 0; setp.ne.u32 p, %t, 0; @p bra done;
    mov.u32 high, %envreg1; mov.u32 low, %envreg2; mov.b64 workspace, {low, high};
    mov.u32 step, %nctaid.x; sub.u32 step, 0x80000001, step; setp.ne.u32 p, %r7, 0; @p mov.u32 step, 1;
    atom.add.release.gpu.u32 old, [workspace+4], step;
  spin:
    ld.acquire.gpu.u32 now, [workspace+4]; xor.b32 now, now, old; setp.ge.s32 p, now, 0; @p bra spin;
  done:
    bar.sync 0; })";

}  // namespace

TEST_CASE("atomics give the same bits on any number of cores") {
  const uint64_t seed = GENERATE(0, 1, 7);
  const std::string body = std::string(uneven_work) + R"(
    cvt.rn.f32.u32 %r1, %r7; mul.rn.f32 %r1, %r1, 0.37; red.add.f32 [%base+4088], %r1;
    atom.inc.u32 %r2, [%base+4092], 999; mad.wide.u32 %l0, %r2, 4, %base; st.u32 [%l0], %r7;)";
  std::set<std::vector<uint32_t>> results;
  for (const unsigned cores : {1, 2, 5}) {
    Rig rig({.seed = seed}, {.cores = cores});
    rig.shape.grid = {100};
    rig.shape.block = {3};
    const auto result = rig.run(body);
    results.insert(result);
    CHECK(std::set(result.begin(), result.begin() + 300).size() == 100);
    CHECK(std::is_sorted(result.begin(), result.begin() + 300) == (seed == 0));
  }
  CHECK(results.size() == 1);
}

TEST_CASE("every set of vector instructions gives the same bits") {
  std::set<std::vector<uint32_t>> results;
  for (const VectorLevel level : {VectorLevel::baseline, best_vector_level()}) {
    limit_vector_level(level);
    results.insert(Rig().run(R"(
      mad.lo.u32 %r0, %t, 0x9e3779b9, 0x7fc00001; st.u32 [%mine], %r0; bar.sync 0;
      xor.b32 %r1, %t, 5; mad.wide.u32 %l0, %r1, 4, %base; ld.u32 %r1, [%l0]; bar.sync 0;
      fma.rn.f32 %r2, %r0, %r1, %r0; fma.rn.f16x2 %r3, %r0, %r1, %r2; shfl.sync.bfly.b32 %r4, %r3, 1, 31, -1;
      setp.lt.f32 %p0, %r0, %r1; @%p0 xor.b32 %r4, %r4, %r2; st.u32 [%mine], %r4;)"));
  }
  CHECK(results.size() == 1);
}

TEST_CASE("a seed shows a missing barrier, and changes nothing where there is one") {
  const bool barrier = GENERATE(false, true);
  std::set<std::vector<uint32_t>> results;
  for (const uint64_t seed : {0, 1, 2, 2}) {
    Rig rig({.seed = seed});
    rig.shape.block = {256};
    results.insert(rig.run(fmt::format(R"(
      .shared .u32 s[288]; mov.u32 %r0, s; mad.lo.u32 %r0, %t, 4, %r0; st.shared.u32 [%r0], %t; {}
      ld.shared.u32 %r1, [%r0+128]; st.u32 [%mine], %r1;)",
                                       barrier ? "bar.sync 0;" : "")));
  }
  CHECK(results.size() == (barrier ? 1 : 3));
}

TEST_CASE("a block may wait for the one before it in whatever order they start") {
  Rig rig({.seed = GENERATE(0U, 1U, 5U)}, {.cores = 3});
  rig.shape.grid = {300};
  rig.shape.block = {1};
  const auto result = rig.run(R"(
    mov.u32 %r7, %ctaid.x; mad.wide.u32 %l0, %r7, 4, %base; setp.eq.u32 %p0, %r7, 0; @%p0 bra ready;
  spin:
    ld.volatile.u32 %r0, [%l0+-4]; setp.eq.u32 %p0, %r0, 0; @%p0 bra spin;
  ready:
    add.u32 %r0, %r0, 1; st.volatile.u32 [%l0], %r0;)");
  CHECK(result[299] == 300);
}

TEST_CASE("the blocks of a cooperative launch meet at a barrier of the grid") {
  Rig rig({.seed = GENERATE(0U, 3U)}, {.cores = GENERATE(1U, 4U)});
  rig.shape.grid = {150};
  rig.shape.cooperative = true;
  const std::string body = std::string("mov.u32 %r7, %ctaid.x; red.add.u32 [%base], 1;") + grid_sync +
                           "ld.u32 %r0, [%base]; red.add.u32 [%base+4], %r0;" + grid_sync +
                           "ld.u32 %r0, [%base+4]; mad.wide.u32 %l0, %r7, 4, %base; st.u32 [%l0+8], %r0;";
  const auto result = rig.run(body);
  CHECK(std::count(result.begin() + 2, result.end(), 150 * 70 * 150 * 70) == 150);
  rig.shape.cooperative = false;
  CHECK_THAT(rig.outcome(body), contains("address 0x4 is out of bounds"));
  rig.shape = {.grid = {100000}, .parameters = Bytes(16), .cooperative = true};
  CHECK_THAT(rig.outcome(body), contains("100000 cooperating blocks"));
}

TEST_CASE("blocks that wait for one that has failed are given up") {
  Rig rig({.time_limit = std::chrono::hours(1)}, {.cores = 3});
  rig.shape.grid = {9};
  const std::string wait = "spin: ld.volatile.u32 %r0, [%base]; setp.eq.u32 %p0, %r0, 0; @%p0 bra spin;";
  CHECK_THAT(rig.outcome("mov.u32 %r7, %ctaid.x; setp.eq.u32 %p0, %r7, 0; @%p0 trap;" + wait),
             contains("block (0, 0, 0)"));
}

TEST_CASE("a long loop does not part the lanes that leave it early from the rest") {
  Rig rig;
  rig.shape.block = {32};
  const auto result = rig.run(R"(
    mul.lo.u32 %r0, %t, 500;
  loop:
    sub.s32 %r0, %r0, 1; setp.gt.s32 %p0, %r0, 0; @%p0 bra loop;
    activemask.b32 %r0; st.u32 [%mine], %r0;)");
  CHECK(result == rig.each_thread([](uint32_t) { return UINT32_MAX; }));
}

TEST_CASE("a kernel can wait for the clock, and is reported as approximate") {
  Rig rig;
  const auto result = rig.run(R"(
    mov.u64 %l0, %clock64;
  wait:
    mov.u64 %l1, %clock64; sub.u64 %l1, %l1, %l0; setp.lt.u64 %p0, %l1, 1000000; @%p0 bra wait;
    st.u32 [%mine], 1;)");
  CHECK(result == rig.each_thread([](uint32_t) { return 1; }));
  CHECK(rig.engine->last_launch().approximations == std::vector<std::string>{"%clock64"});
}

}  // namespace lockstep::test
