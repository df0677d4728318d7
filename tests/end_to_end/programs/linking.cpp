// The driver links two PTX modules, and compiles a third with options that change its code.

#include <string>

#include "tests/end_to_end/programs/support/program.h"

namespace {

constexpr const char* header = ".version 8.0\n.target sm_75\n.address_size 64\n";

constexpr const char* caller = R"(
.extern .func (.param .u32 result) triple(.param .u32 value);
.visible .entry call_triple(.param .u64 word) {
  .reg .u32 v; .reg .u64 p;
  ld.param.u64 p, [word]; ld.global.u32 v, [p];
  { .param .u32 a; .param .u32 r; st.param.u32 [a], v; call (r), triple, (a); ld.param.u32 v, [r]; }
  st.global.u32 [p], v;
  ret;
})";

constexpr const char* callee = R"(
.visible .global .u32 factor = 3;
.visible .func (.param .u32 result) triple(.param .u32 value) {
  .reg .u32 v, f;
  ld.param.u32 v, [value]; ld.global.u32 f, [factor]; mul.lo.u32 v, v, f; st.param.u32 [result], v;
  ret;
})";

/// An optimising compiler fuses these two, which gives 2^-24 for 1 + 2^-12 and not 0.
constexpr const char* square = R"(
.visible .entry square(.param .u64 word) {
  .reg .f32 x; .reg .u64 p;
  ld.param.u64 p, [word]; ld.global.f32 x, [p];
  mul.f32 x, x, x; add.f32 x, x, 0fBF801000;
  st.global.f32 [p], x;
  ret;
})";

}  // namespace

void run() {
  CUlinkState link = nullptr;
  CU(cuLinkCreate, 0, nullptr, nullptr, &link);
  for (const char* body : {caller, callee}) {
    std::string ptx = std::string(header) + body;
    CU(cuLinkAddData, link, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1, "part", 0, nullptr, nullptr);
  }
  void* image = nullptr;
  size_t size = 0;
  CUmodule module = nullptr;
  CU(cuLinkComplete, link, &image, &size);
  CU(cuModuleLoadData, &module, image);
  CU(cuLinkDestroy, link);
  CUdeviceptr word = upload({4});
  add(word, word, 1, 1);
  launch(kernel(module, "call_triple"), 1, {&word});
  EXPECT(download(word, 1) == Words{15});

  CUjit_option option = CU_JIT_OPTIMIZATION_LEVEL;
  void* level = nullptr;
  CU(cuModuleLoadDataEx, &module, (std::string(header) + square).c_str(), 1, &option, &level);
  word = upload({0x3f800800});
  launch(kernel(module, "square"), 1, {&word});
  const uint32_t result = download(word, 1)[0];
  EXPECT(result == 0 || result == 0x33800000);
}
