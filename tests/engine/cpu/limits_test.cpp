// Kernels that would take all the time or memory there is, and what the engine admits that it does not know.

#include <string>
#include <vector>

#include "engine/common/measured_gpu.h"
#include "tests/engine/cpu/rig.h"
#include "tests/support/catch.h"

namespace lockstep::test {
namespace {

using Strings = std::vector<std::string>;

std::string repeated(const std::string& text, size_t times) {
  std::string result;
  for (size_t i = 0; i < times; ++i) result += text;
  return result;
}

Strings approximations_of(const std::string& body) {
  Rig rig;
  rig.shape.block = {32};
  rig.run(body);
  return rig.engine->last_launch().approximations;
}

}  // namespace

TEST_CASE("the time limit stops a block whose loops never last until a pause") {
  Rig rig({.time_limit = std::chrono::milliseconds(200)});
  rig.shape.block = {1024};
  // Left to run, it ends after some minutes.
  const std::string outcome =
      rig.outcome("outer: mov.u32 %r0, 0; inner:" + repeated("div.u32 %r2, %t, 7;", 200) +
                  "add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 4000; @%p0 bra inner;"
                  "bar.sync 0; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 20; @%p0 bra outer;");
  CHECK_THAT(outcome, contains("fault: kernel k, block (0, 0, 0), thread ("));
  CHECK_THAT(outcome, contains("time limit of 200 ms"));
}

TEST_CASE("the stacks of blocks that wait are counted together") {
  Rig rig({}, {.cores = 1, .stack_bytes = 8 << 20});
  rig.shape.grid = {40};
  const std::string grow = GENERATE("alloca.u64 %l0, 10000;", "call large;");
  const std::string declarations = ".func large() { .local .b8 bytes[10000]; }";
  CHECK(rig.outcome(grow, declarations) == "ran");
  CHECK(rig.outcome(grow + "spin: ld.volatile.u32 %r0, [%base]; bra spin;", declarations) ==
        "unsupported: kernel k: PTX line 5: the stacks of its threads need more than the cpu engine's 8 MiB");
}

TEST_CASE("a long list of targets that is named again and again is refused") {
  const std::string outcome = Rig().outcome("list: .branchtargets " + repeated("end, ", 60000) + "end;" +
                                            repeated("brx.idx %t, list;", 1000) + "end:");
  CHECK_THAT(outcome, contains("unsupported: kernel k: PTX line 5: its calls and branches have more than"));
}

TEST_CASE("a report names fusing where the assembler has a choice") {
  CHECK(approximations_of("mul.f32 %r0, %r1, %r2; add.f32 %r0, %r0, %r3;") ==
        Strings{"the fusing of mul and add"});
  CHECK(approximations_of("mul.rn.f32 %r0, %r1, %r2; add.f32 %r0, %r0, %r3;").empty());
  CHECK(approximations_of("mul.f32 %r0, %r1, %r2; add.f32 %r4, %r1, %r3;").empty());
}

TEST_CASE("a report names Hopper's rules unless the goldens follow them") {
  const std::string mma = "mma.sync.aligned.m16n8k32.row.col.f16.e4m3.e4m3.f16";
  const auto against = [&](const trace::Device& device) {
    Strings notes = approximations_of(mma +
                                      " {%r0, %r1}, {%r2, %r3, %r4, %r5}, {%r6, %r7}, {%r0, %r1};"
                                      "ex2.approx.f32 %r0, %r1; mov.u32 %r0, %smid;");
    engine::drop_if_measured(notes, device);
    return notes;
  };
  CHECK(against({.origin = trace::Origin::nvidia, .architecture = "sm_89"}) ==
        Strings{"%smid", "ex2.approx.f32 outside sm_90", mma + " outside sm_90"});
  CHECK(against({.origin = trace::Origin::nvidia, .architecture = "sm_90"}) == Strings{"%smid"});
  CHECK(against({.origin = trace::Origin::cpu, .architecture = "sm_89"}) == Strings{"%smid"});
}

}  // namespace lockstep::test
