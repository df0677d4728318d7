// The hooks of calls that load code, or hand out its kernels and variables.

#include "base/file.h"
#include "capture/interposer/code_owner.h"
#include "capture/interposer/hooks/hooks.h"
#include "module/binary/image_size.h"

namespace lockstep::capture::hooks {
namespace {

/// Runs `work(modules, context)` after a call that succeeded in a context.
template <class Work>
void record_in_context(Call& call, const Work& work) {
  record_success(call, [&](Recording& recording) {
    if (Context* context = recording.contexts.of(call.symbol())) work(recording.modules, *context);
  });
}

/// Before the call, which writes results over some of the values.
JitOptions read_options(Call& call, unsigned count, const CUjit_option* options, void** values) {
  JitOptions jit(count, options, values);
  if (jit.binds_addresses)
    record(call, [&](Recording& recording) { recording.compilation.check(call.symbol(), jit); });
  return jit;
}

/// The runtime loads a library just before its first launch, for which the recorder must unpack the image to
/// find the variables. It can do so while the driver unpacks its own copy. Only the runtime's images are read
/// before the driver has accepted them.
QueryId ask_ahead(Recording& recording, const void* image) {
  const auto* wrapper = static_cast<const uint8_t*>(image);
  const std::optional<uint32_t> architecture = recording.contexts.architecture();
  if (!architecture || wrapper == nullptr ||
      !module::starts_with_magic(wrapper, module::fatbin_wrapper_magic))
    return 0;
  const ByteView fatbin = module::image_at(wrapper);
  if (fatbin.empty() || !module::starts_with_magic(fatbin.data(), module::fatbin_magic)) return 0;
  return recording.sender.ask_ahead(fatbin, *architecture);
}

}  // namespace

void load_module(Call& call, const CUmodule* module, const void* image, const JitOptions& jit) {
  record_in_context(call, [&](Modules& modules, Context& context) {
    modules.add_module(context, *module, module::image_at(image), owner_of_image(image), jit);
  });
}

void unload(Call& call, void* code) {
  record(call, [&](Recording& recording) {
    recording.goldens.sweep_rest(call.symbol());
    if (call.succeeds()) recording.modules.remove(code);
  });
}

void expose_variable(Call& call, void* code, const char* name) {
  record_success(call, [&](Recording& recording) {
    recording.modules.expose_variable(call.symbol(), recording.contexts.of(call.symbol()), code, name);
  });
}

void cuModuleLoadDataEx(Call& call, CUmodule* module, const void* image, unsigned count,
                        CUjit_option* options, void** values) {
  load_module(call, module, image, read_options(call, count, options, values));
}

void cuModuleLoad(Call& call, CUmodule* module, const char* path) {
  record_in_context(call, [&](Modules& modules, Context& context) {
    modules.add_module(context, *module, read_file(path), owner_of_file(path));
  });
}

void cuLibraryLoadData(Call& call, CUlibrary* library, const void* image, CUjit_option* jit_options,
                       void** jit_values, unsigned jit_count, CUlibraryOption* options, void** values,
                       unsigned count) {
  const JitOptions jit = read_options(call, jit_count, jit_options, jit_values);
  record(call, [&](Recording& recording) {
    const QueryId query = ask_ahead(recording, image);
    if (!call.succeeds()) return;
    // The option needs no value, and cuBLAS gives it none.
    bool is_preserved = false;
    for (unsigned i = 0; i < count; ++i)
      is_preserved |=
          options[i] == CU_LIBRARY_BINARY_IS_PRESERVED && (values == nullptr || values[i] != nullptr);
    recording.modules.add_library(*library, module::image_at(image), owner_of_image(image), is_preserved, jit,
                                  query);
  });
}

void cuLibraryLoadFromFile(Call& call, CUlibrary* library, const char* path, CUjit_option* options,
                           void** values, unsigned count, CUlibraryOption*, void**, unsigned) {
  const JitOptions jit = read_options(call, count, options, values);
  record_success(call, [&](Recording& recording) {
    recording.modules.add_library(*library, read_file(path), owner_of_file(path), false, jit);
  });
}

void cuLibraryGetModule(Call& call, CUmodule* module, CUlibrary library) {
  record_in_context(call, [&](Modules& modules, Context& context) {
    modules.add_library_module(context, *module, library);
  });
}

void cuModuleGetFunction(Call& call, CUfunction* function, CUmodule module, const char* name) {
  record_success(call,
                 [&](Recording& recording) { recording.modules.add_function(*function, module, name); });
}

void cuLibraryGetKernel(Call& call, CUkernel* kernel, CUlibrary library, const char* name) {
  record_success(call, [&](Recording& recording) { recording.modules.add_function(*kernel, library, name); });
}

void cuKernelGetFunction(Call& call, CUfunction* function, CUkernel kernel) {
  record_in_context(call, [&](Modules& modules, Context& context) {
    modules.add_kernel_function(context, *function, kernel);
  });
}

void cuFuncSetAttribute(Call& call, CUfunction function, CUfunction_attribute attribute, int value) {
  record_success(call, [&](Recording& recording) {
    recording.modules.set_attribute(recording.contexts.of(call.symbol()), function, attribute, value);
  });
}

void cuKernelSetAttribute(Call& call, CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice) {
  record_success(call, [&](Recording& recording) {
    recording.modules.set_attribute(nullptr, kernel, attribute, value);
  });
}

}  // namespace lockstep::capture::hooks
