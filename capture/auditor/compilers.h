#pragma once

// What NVRTC and nvJitLink compile reaches the driver as a cubin, which only NVIDIA can run. Asked for line
// information, NVIDIA's assembler copies its PTX into the cubin, and leaves the machine code as it is. So the
// auditor adds that option to each compilation, and the PTX goes wherever the cubin does: through a linker, a
// cache or another process.

#include "capture/auditor/library.h"

/// Does nothing unless the library is one of the two. The loader's lock must be held, here and below.
void wrap_compiler(const Library* library);
/// The library is being unloaded.
void forget_compiler(const Library* library);
