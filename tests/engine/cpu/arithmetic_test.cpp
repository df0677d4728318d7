// What the conformance traces cannot hold: refusals, faults, and modules of other kinds.

#include "tests/engine/cpu/rig.h"
#include "tests/support/catch.h"

namespace lockstep::test {
namespace {

// (1 + 2^-12)² - 1 is 2^-11 + 2^-24, or 2^-11 if the square is rounded first.
constexpr uint64_t argument = 0x3f80'0800;
constexpr uint32_t fused = 0x3a00'0400;
constexpr uint32_t unfused = 0x3a00'0000;

}  // namespace

TEST_CASE("a module for the debugger has nothing fused") {
  for (const auto& [target, result] : {std::pair{"sm_89", fused}, {"sm_89, debug", unfused}}) {
    Rig rig;
    rig.argument = argument;
    rig.shape.block = {1};
    rig.engine->load_module(++rig.module, as_bytes(fmt::format(R"(.version 8.0
.target {}
.address_size 64
.entry k(.param .u64 base, .param .u64 argument) {{
  .reg .f32 %f; .reg .b64 %base;
  ld.param.u64 %base, [base]; ld.param.f32 %f, [argument];
  mul.f32 %f, %f, %f; sub.f32 %f, %f, 0f3F800000; st.global.f32 [%base], %f;
}})",
                                                               target)));
    CHECK(rig.launch()[0] == result);
  }
}

TEST_CASE("a product that a function returns in a register is still computed") {
  Rig rig;
  rig.argument = argument;
  rig.shape.block = {1};
  const auto words =
      rig.run("cvt.u32.u64 %r0, %argument; call (%r1, %r2), f, (%r0); st.global.v2.b32 [%base], {%r1, %r2};",
              ".func (.reg .f32 square, .reg .f32 rest) f(.reg .f32 x) { mul.f32 square, x, x; sub.f32 rest, "
              "square, 0f3F800000; ret; }");
  CHECK(words[0] == 0x3f80'1000);
  CHECK(words[1] == unfused);
}

TEST_CASE("arithmetic that PTX does not have is refused") {
  const auto [body, message] = GENERATE(table<std::string, std::string>({
      {"mma.sync.aligned.m16n8k64.row.col.f16.f16.f16.f16 {%r0, %r1}, {%r0}, {%r0}, {%r0, %r1};", "shape"},
      {"mma.sync.aligned.m32n8k256.row.col.s32.b1.b1.s32.xor.popc {%r0}, {%r0}, {%r0}, {%r0};", "shape"},
      {"mma.sync.aligned.m16n8k8.row.col.f16.bf16.bf16.f16 {%r0, %r1}, {%r0, %r1}, {%r0}, {%r0, %r1};",
       "types do not go together"},
      {"mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r0, %r1}, {%r0}, {%r0}, {%r0, %r1};",
       "1 elements instead of 2"},
      {"mma.sp.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%r0, %r1}, {%r0, %r1}, {%r0, %r1}, {%r0, %r1}, "
       "%r2, 4;",
       "selector"},
      {"wmma.load.a.sync.aligned.row.m16n16k256.f64 {%l0}, [%base];", "shape"},
      {"vadd4.u32.u32.u32 %r0.b4, %r1, %r2, %r3;", ".b4 selects nothing"},
      {"vadd2.u32.u32.u32 %r0, %r1.h1, %r2, %r3;", ".h1 does not suit"},
      {"cvt.rn.e4m3x2.f32 %r0, %r1, %r2;", ".satfinite"},
      {"fma.rn.sat.bf16x2 %r0, %r1, %r2, %r3;", ".sat"},
      {"sin.approx.f64 %l0, %l1;", "type"},
  }));
  CAPTURE(body);
  const std::string outcome = Rig().outcome(body);
  CHECK_THAT(outcome, contains("unsupported: kernel k: PTX line 5"));
  CHECK_THAT(outcome, contains(message));
}

TEST_CASE("matrix instructions check their lanes and their addresses") {
  const auto [body, message] = GENERATE(table<std::string, std::string>({
      {"setp.eq.u32 %p0, %t, 9; @%p0 exit; movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r1;", "all 32 lanes"},
      {"ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [tile+8];", "misaligned"},
      {"ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [tile+64];", "out of bounds"},
      {"ldmatrix.sync.aligned.m8n8.x1.b16 {%r0}, [%base];", "shared memory"},
      {"wmma.load.c.sync.aligned.row.m8n8k32.s32 {%r0, %r1}, [%base], 256;", "load of 4 bytes"},
      {"wmma.store.d.sync.aligned.col.m8n8k32.shared.s32 [tile], {%r0, %r1};", "store of 4 bytes"},
  }));
  CAPTURE(body);
  Rig rig;
  rig.shape.block = {32};
  const std::string outcome = rig.outcome(body, ".shared .align 16 .b8 tile[64];");
  CHECK_THAT(outcome, contains("fault: kernel k, block (0, 0, 0), thread ("));
  CHECK_THAT(outcome, contains(message));
}

}  // namespace lockstep::test
