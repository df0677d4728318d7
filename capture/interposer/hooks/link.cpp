// The hooks of the driver's linker.

#include "base/file.h"
#include "capture/interposer/hooks/hooks.h"

namespace lockstep::capture::hooks {

void cuLinkCreate(Call& call, unsigned count, CUjit_option* options, void** values, CUlinkState* link) {
  record_success(call, [&](Recording& recording) {
    recording.compilation.check(call.symbol(), {count, options, values});
    recording.compilation.begin_link(*link);
  });
}

// Compiling takes long, and needs no order among threads, so these three are forwarded outside the lock.

void cuLinkAddData(Call& call, CUlinkState link, CUjitInputType type, void* input, size_t size, const char*,
                   unsigned count, CUjit_option* options, void** values) {
  call.forward();
  record_success(call, [&](Recording& recording) {
    recording.compilation.check(call.symbol(), {count, options, values});
    recording.compilation.add_input(link, type, {static_cast<const uint8_t*>(input), size});
  });
}

void cuLinkAddFile(Call& call, CUlinkState link, CUjitInputType type, const char* path, unsigned count,
                   CUjit_option* options, void** values) {
  call.forward();
  record_success(call, [&](Recording& recording) {
    recording.compilation.check(call.symbol(), {count, options, values});
    recording.compilation.add_input(link, type, type == CU_JIT_INPUT_PTX ? read_file(path) : Bytes());
  });
}

void cuLinkComplete(Call& call, CUlinkState link, void** output, size_t* size) {
  call.forward();
  record_success(call, [&](Recording& recording) {
    if (output != nullptr && size != nullptr)
      recording.compilation.complete_link(link, {static_cast<const uint8_t*>(*output), *size});
  });
}

void cuLinkDestroy(Call& call, CUlinkState link) {
  record_success(call, [&](Recording& recording) { recording.compilation.end_link(link); });
}

}  // namespace lockstep::capture::hooks
