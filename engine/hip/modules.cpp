#include "engine/hip/modules.h"

#include "engine/common/gpu_fault.h"

namespace lockstep::engine::hip {
namespace {

Bytes link_spirv(const Runtime& runtime, const std::string& name, ByteView spirv) {
  if (!runtime.has_linker())
    fail<Unsupported>("{} cannot link SPIR-V: hipLinkCreate came with ROCm 6.4", runtime.path);
  LinkHandle handle = nullptr;
  // No options: HIP refuses all of CUDA's, the log buffers too.
  LOCKSTEP_HIP(runtime, hipLinkCreate, 0, nullptr, nullptr, &handle);
  const Owned<LinkHandle> link(handle, runtime.hipLinkDestroy);
  LOCKSTEP_HIP(runtime, hipLinkAddData, handle, link_input_spirv, spirv.data(), spirv.size(), name.c_str(), 0,
               nullptr, nullptr);
  void* code = nullptr;
  size_t size = 0;
  LOCKSTEP_HIP(runtime, hipLinkComplete, handle, &code, &size);
  return {static_cast<uint8_t*>(code), static_cast<uint8_t*>(code) + size};
}

Status start(const Runtime& runtime, FunctionHandle function, const trace::Launch& launch,
             void** parameters) {
  const trace::Dim3& grid = launch.grid;
  const trace::Dim3& block = launch.block;
  if (launch.cooperative) {
    return runtime.hipModuleLaunchCooperativeKernel(function, grid.x, grid.y, grid.z, block.x, block.y,
                                                    block.z, launch.shared_bytes, nullptr, parameters);
  }
  return runtime.hipModuleLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                       launch.shared_bytes, nullptr, parameters, nullptr);
}

const char* reason_for_refusal(Status status) {
  switch (status) {
    case Status::launch_failure: return ", which is over its launch bounds or the device's abilities";
    case Status::cooperative_too_large: return ", which the device cannot run all at once";
    default: return "";
  }
}

}  // namespace

Modules::Modules(const Runtime& runtime, Target target)
    : runtime_(runtime),
      target_(std::move(target)),
      start_(LOCKSTEP_HIP_OWNED(runtime, hipEventDestroy, hipEventCreate)),
      stop_(LOCKSTEP_HIP_OWNED(runtime, hipEventDestroy, hipEventCreate)) {}

NativeModule Modules::load(trace::ModuleId id, const std::filesystem::path& path, ByteView bytes) {
  const Bytes linked =
      path.extension() == ".spv" ? link_spirv(runtime_, path.filename().string(), bytes) : Bytes();
  module::CodeObject code = module::read_code_object(path.extension() == ".spv" ? linked : bytes, target_.id);
  Module loaded{std::move(code.elf)};
  ModuleHandle handle = nullptr;
  const Status status = runtime_.hipModuleLoadData(&handle, loaded.image.data());
  if (status == Status::no_binary_for_gpu) {
    fail<Unsupported>("the runtime does not run code for {} on this device; compile it for {}", code.target,
                      target_.id);
  }
  check(runtime_, "hipModuleLoadData", status);
  loaded.handle = {handle, runtime_.hipModuleUnload};

  for (const module::CodeObject::Kernel& kernel : code.kernels) {
    Function& function = loaded.functions[kernel.name] = {.facts = kernel};
    LOCKSTEP_HIP(runtime_, hipModuleGetFunction, &function.handle, handle, kernel.name.c_str());
  }
  modules_.erase(id);
  modules_.emplace(id, std::move(loaded));
  return list_code_object(code);
}

AddressRange Modules::variable(trace::ModuleId module, const std::string& name) const {
  Address address = 0;
  size_t size = 0;
  const Status status = runtime_.hipModuleGetGlobal(&address, &size, find(module).handle.get(), name.c_str());
  if (status != Status::success)
    fail<Unsupported>("the runtime cannot find variable {}: {}", name, describe(runtime_, status));
  return {address, size};
}

std::optional<double> Modules::launch(const trace::Kernel& kernel, const trace::Launch& launch) const {
  const Function& function = find(kernel);
  require_layout(kernel.name, parameters_of(function.facts), kernel.parameters);
  require_fit(function.facts, launch, target_.shared_bytes);
  std::vector<void*> parameters = split_parameters(kernel, launch.parameters);

  LOCKSTEP_HIP(runtime_, hipEventRecord, start_.get(), nullptr);
  // A launch that is refused has not run, whatever the code: 719 here is not CUDA's fault in a kernel.
  if (const Status status = start(runtime_, function.handle, launch, parameters.data());
      status != Status::success) {
    fail<Unsupported>("HIP refuses to launch {} with {} blocks of {} threads{}: {}", kernel.name,
                      launch.grid.count(), launch.block.count(), reason_for_refusal(status),
                      describe(runtime_, status));
  }
  const Status recorded = runtime_.hipEventRecord(stop_.get(), nullptr);
  if (const Status status = runtime_.hipDeviceSynchronize(); status == Status::not_supported) {
    fail<Unsupported>("the runtime cannot run {}: {}", kernel.name, describe(runtime_, status));
  } else if (status != Status::success) {
    throw_gpu_fault(static_cast<int>(status),
                    fmt::format("kernel {} failed with {}", kernel.name, describe(runtime_, status)));
  }
  float milliseconds = 0;
  const bool timed =
      recorded == Status::success &&
      runtime_.hipEventElapsedTime(&milliseconds, start_.get(), stop_.get()) == Status::success;
  return timed && milliseconds >= 0 ? std::optional(milliseconds / 1000.0) : std::nullopt;
}

const Modules::Module& Modules::find(trace::ModuleId id) const {
  const auto found = modules_.find(id);
  if (found == modules_.end()) fail<Unsupported>("the hip engine runs only native kernels");
  return found->second;
}

const Modules::Function& Modules::find(const trace::Kernel& kernel) const {
  const std::map<std::string, Function>& functions = find(kernel.module).functions;
  const auto found = functions.find(kernel.name);
  if (found == functions.end()) fail<Unsupported>("the code object has no kernel {}", kernel.name);
  return found->second;
}

}  // namespace lockstep::engine::hip
