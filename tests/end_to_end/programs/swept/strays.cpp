// After one sound frame, a kernel stores through a pointer that it is given in disguise. STRAY says what
// becomes of that memory.

#include <csignal>
#include <cstdlib>
#include <string>

#include "tests/end_to_end/programs/support/program.h"

constexpr const char* stray_ptx = R"(
.visible .entry flip(.param .u64 inverted) {
  .reg .u64 p; .reg .u32 v;
  ld.param.u64 p, [inverted]; not.b64 p, p; ld.global.u32 v, [p]; xor.b32 v, v, 1; st.global.u32 [p], v;
  ret;
}
.visible .entry present() { ret; })";

void run() {
  const std::string fate = std::getenv("STRAY");
  CUmodule module = load(stray_ptx);
  CUmodule other = load(".global .u32 word;");
  const CUdeviceptr sums = upload({1});
  CUdeviceptr victim = allocate(40'000) + 70'000;
  if (fate == "unmapped") map_granule(victim = reserve(1), create_granule());
  if (fate == "unloaded") CU(cuModuleGetGlobal, &victim, nullptr, other, "word");
  CUdeviceptr inverted = ~victim;
  const auto flip = [&] { launch(kernel(module, "flip"), 1, {&inverted}); };
  const auto present = [&] { launch(kernel(module, "present"), 1, {}); };

  add(sums, sums, 1, 1);
  present();
  add(sums, sums, 1, 1);
  if (fate == "never, and killed late") {
    for (int i = 0; i < 1030; ++i) add(sums, sums, 1, 1);
  }
  if (fate.starts_with("never, and killed")) std::raise(SIGKILL);
  if (fate != "never") flip();

  if (fate == "undone") flip();
  if (fate == "reached") add(victim, victim, 1, 0);
  if (fate == "overwritten") CU(cuMemsetD32, victim, 0, 1);
  if (fate == "freed" || fate == "never") CU(cuMemFree, victim - 70'000);
  if (fate == "unmapped") CU(cuMemUnmap, victim, granule);
  if (fate == "unloaded") CU(cuModuleUnload, other);
  if (fate == "reset") CU(cuDevicePrimaryCtxReset, 0);
  if (fate == "reset" || fate == "exit") std::exit(0);
  add(sums, sums, 1, 1);
  present();
}
