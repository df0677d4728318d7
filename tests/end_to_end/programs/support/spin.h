#pragma once

#include "tests/end_to_end/programs/support/concurrent.h"

/// Launches the kernel `spin`, which runs until the word at `flag` is not 0.
inline void spin_on(CUdeviceptr flag, CUstream stream) {
  CUmodule module = load(R"(
.visible .entry spin(.param .u64 flag) {
  .reg .u64 f; .reg .u32 v; .reg .pred p;
  ld.param.u64 f, [flag];
again:
  ld.volatile.global.u32 v, [f]; setp.eq.u32 p, v, 0; @p bra again;
  ret;
})");
  launch(kernel(module, "spin"), 1, {&flag}, stream);
}
