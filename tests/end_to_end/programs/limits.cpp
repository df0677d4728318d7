// A kernel needs a deeper stack, and on a GPU a larger heap, than the defaults give.

#include "tests/end_to_end/programs/support/program.h"

constexpr const char* recursion = R"(
.func (.param .u32 sum) count(.param .u32 depth) {
  .local .align 4 .b8 frame[256];
  .reg .u32 d, v; .reg .u64 at, offset; .reg .pred done;
  ld.param.u32 d, [depth];
  mov.u64 at, frame; mul.wide.u32 offset, d, 4; add.u64 at, at, offset;
  st.local.u32 [at], d;
  mov.u32 v, 0; setp.eq.u32 done, d, 0;
  @done bra end;
  sub.u32 v, d, 1;
  { .param .u32 a; .param .u32 r; st.param.u32 [a], v; call (r), count, (a); ld.param.u32 v, [r]; }
end:
  ld.local.u32 d, [at]; add.u32 v, v, d;
  st.param.u32 [sum], v;
  ret;
}
.visible .entry recurse(.param .u64 word) {
  .reg .u32 v; .reg .u64 p;
  ld.param.u64 p, [word]; ld.global.u32 v, [p];
  { .param .u32 a; .param .u32 r; st.param.u32 [a], v; call (r), count, (a); ld.param.u32 v, [r]; }
  st.global.u32 [p], v;
  ret;
})";

constexpr const char* heap = R"(
.extern .func (.param .u64 block) malloc(.param .u64 size);
.visible .entry grab(.param .u64 word) {
  .reg .u32 v; .reg .u64 p, b;
  { .param .u64 a; .param .u64 r; st.param.u64 [a], 0x1000000; call (r), malloc, (a); ld.param.u64 b, [r]; }
  set.ne.u32.u64 v, b, 0;
  ld.param.u64 p, [word]; st.global.u32 [p], v;
  ret;
})";

void run() {
  CU(cuCtxSetLimit, CU_LIMIT_STACK_SIZE, 32 << 10);
  CU(cuCtxSetLimit, CU_LIMIT_MALLOC_HEAP_SIZE, 64 << 20);
  CUdeviceptr word = upload({59});
  if (on_gpu()) {
    CUdeviceptr has_block = allocate(1);
    launch(kernel(load(heap), "grab"), 1, {&has_block});
    EXPECT(download(has_block, 1) == Words{UINT32_MAX});
  }
  add(word, word, 1, 1);
  launch(kernel(load(recursion), "recurse"), 1, {&word});
  EXPECT(download(word, 1) == Words{60 * 61 / 2});
}
