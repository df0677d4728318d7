#include "engine/driver/modules.h"

#include <algorithm>
#include <array>

#include "cuda/launch.h"
#include "engine/common/gpu_fault.h"
#include "module/image.h"

namespace lockstep::engine::driver {
namespace {

using namespace cuda;

uint64_t most_shared_bytes(const Driver& driver, CUdevice device) {
  const int most =
      std::max(device_attribute(driver, device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
               device_attribute(driver, device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  return most > 0 ? most : INT32_MAX;
}

/// 0 if the driver cannot tell.
uint64_t query(const Driver& driver, CUfunction function, CUfunction_attribute attribute) {
  int value = 0;
  return attempt(driver.cuFuncGetAttribute, &value, attribute, function) == CUDA_SUCCESS ? std::max(value, 0)
                                                                                         : 0;
}

std::optional<std::vector<trace::Parameter>> query_parameters(const Driver& driver, CUfunction function) try {
  return parameter_layout(driver, function);
} catch (const Unsupported&) {
  return std::nullopt;
}

/// The oldest call that can express the launch.
const char* call_for(const trace::Launch& launch) {
  return launch.cluster       ? "cuLaunchKernelEx"
         : launch.cooperative ? "cuLaunchCooperativeKernel"
                              : "cuLaunchKernel";
}

/// Makes that call, with one of `parameters` and `extra`.
CUresult start(const Driver& driver, CUfunction function, const trace::Launch& launch, void** parameters,
               void** extra) {
  const trace::Dim3& grid = launch.grid;
  const trace::Dim3& block = launch.block;
  if (launch.cluster) {
    std::array<CUlaunchAttribute, 2> attributes{
        {{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION}, {CU_LAUNCH_ATTRIBUTE_COOPERATIVE}}};
    attributes[0].value.clusterDim = {launch.cluster->x, launch.cluster->y, launch.cluster->z};
    attributes[1].value.cooperative = 1;
    const CUlaunchConfig config{grid.x,
                                grid.y,
                                grid.z,
                                block.x,
                                block.y,
                                block.z,
                                launch.shared_bytes,
                                nullptr,
                                attributes.data(),
                                launch.cooperative ? 2U : 1U};
    return attempt(driver.cuLaunchKernelEx, &config, function, parameters, extra);
  }
  if (launch.cooperative) {
    if (extra != nullptr) return CUDA_ERROR_NOT_SUPPORTED;
    return attempt(driver.cuLaunchCooperativeKernel, function, grid.x, grid.y, grid.z, block.x, block.y,
                   block.z, launch.shared_bytes, nullptr, parameters);
  }
  return attempt(driver.cuLaunchKernel, function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                 launch.shared_bytes, nullptr, parameters, extra);
}

}  // namespace

Modules::Modules(const Driver& driver, CUdevice device, Shim* shim)
    : driver_(driver),
      shim_(shim),
      most_shared_bytes_(most_shared_bytes(driver, device)),
      stopwatch_(driver) {}

void Modules::load(trace::ModuleId id, ByteView image) {
  Module loaded;
  const auto load = [&] { loaded.handle = load_module(driver_, image); };
  if (shim_ == nullptr) {
    load();
  } else {
    try {
      shim_->load_module(load);
    } catch (const Unsupported& error) {
      fail<Unsupported>(
          "{}; ZLUDA refuses a whole module for one kernel that it cannot compile, and its `zoc` names the "
          "cause",
          error.what());
    }
    loaded.has_ptx = module::find_ptx(image).has_value();
  }
  modules_.insert_or_assign(id, std::move(loaded));
}

void Modules::unload(trace::ModuleId id) {
  modules_.erase(id);
}

AddressRange Modules::variable(trace::ModuleId module, const std::string& name) {
  CUdeviceptr address = 0;
  size_t size = 0;
  const CUresult result =
      attempt(driver_.cuModuleGetGlobal, &address, &size, find(module).handle.get(), name.c_str());
  if (result == CUDA_ERROR_NOT_FOUND && shim_ != nullptr)
    fail<Unsupported>(
        "the shim dropped variable {}, as ZLUDA does when it cannot parse a declaration or its module", name);
  if (result != CUDA_SUCCESS)
    fail<Unsupported>("the driver cannot find variable {}: cuModuleGetGlobal gave {}", name,
                      describe(driver_, result));
  return {address, size};
}

LaunchReport Modules::launch(const trace::Kernel& kernel, const trace::Launch& launch) {
  Function& function = find(kernel);
  if (function.parameters) require_layout(kernel.name, *function.parameters, kernel.parameters);
  // HIP checks each kind alone, and aborts the process when both together are too much.
  if (function.static_shared_bytes + launch.shared_bytes > most_shared_bytes_) {
    fail<Unsupported>(
        "kernel {} needs {} bytes of shared memory, {} of them dynamic, and the device has {}; a port sets "
        "its dynamic size in lockstep_shared_bytes",
        kernel.name, function.static_shared_bytes + launch.shared_bytes, launch.shared_bytes,
        most_shared_bytes_);
  }
  set_attributes(function, attributes_for(function, launch));
  // These come first, because ZLUDA refuses a block in `extra`.
  std::vector<void*> parameters = split_parameters(kernel, launch.parameters);
  size_t size = launch.parameters.size();
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, const_cast<uint8_t*>(launch.parameters.data()),
                             CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};

  if (shim_ != nullptr) shim_->read_log();
  stopwatch_.start();
  CUresult result = start(driver_, function.handle, launch, parameters.data(), nullptr);
  if (result == CUDA_ERROR_NOT_SUPPORTED) {
    result = start(driver_, function.handle, launch, nullptr, extra.data());
    needs_extra_ |= result == CUDA_SUCCESS;
  }
  stopwatch_.stop();
  const bool started = result == CUDA_SUCCESS;
  // HIP refuses a block beyond the launch bounds with the number of a fault. A real fault fails this call
  // too.
  const CUresult outcome = attempt(driver_.cuCtxSynchronize);
  if (is_fault(outcome) || (started && outcome != CUDA_SUCCESS && outcome != CUDA_ERROR_NOT_SUPPORTED))
    throw_gpu_fault(outcome,
                    fmt::format("kernel {} failed with {}", kernel.name, describe(driver_, outcome)));
  if (!started) refuse(kernel, function, launch, call_for(launch), result);
  if (outcome != CUDA_SUCCESS) refuse(kernel, function, launch, "cuCtxSynchronize", outcome);

  LaunchReport report = function.backend;
  report.seconds = stopwatch_.seconds();
  if (shim_ != nullptr) shim_->report_launch(kernel.name, report);
  return report;
}

void Modules::refuse(const trace::Kernel& kernel, const Function& function, const trace::Launch& launch,
                     const char* call, CUresult result) const {
  const uint64_t most_threads = query(driver_, function.handle, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  if (most_threads != 0 && launch.block.count() > most_threads) {
    fail<Unsupported>(
        "the driver refused to launch {}: it was compiled for blocks of at most {} threads, not {}",
        kernel.name, most_threads, launch.block.count());
  }
  fail<Unsupported>("the driver refused to launch {}: {} gave {}", kernel.name, call,
                    describe(driver_, result));
}

Modules::Module& Modules::find(trace::ModuleId id) {
  const auto found = modules_.find(id);
  if (found == modules_.end()) fail<Unsupported>("module {} is not loaded", id);
  return found->second;
}

Modules::Function& Modules::find(const trace::Kernel& kernel) {
  Module& module = find(kernel.module);
  if (const auto known = module.functions.find(kernel.name); known != module.functions.end())
    return known->second;
  Function function;
  const auto look_up = [&] {
    try {
      function.handle = find_kernel(driver_, module.handle.get(), kernel.name);
    } catch (const Unsupported&) {
      if (module.has_ptx) throw;
      fail<Unsupported>("module {} loads empty: it has no PTX, and a shim runs no cubin", kernel.module);
    }
  };
  if (shim_ != nullptr) {
    function.backend = shim_->look_up(kernel, look_up);
  } else {
    look_up();
  }
  function.parameters = query_parameters(driver_, function.handle);
  function.static_shared_bytes = query(driver_, function.handle, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  return module.functions.emplace(kernel.name, std::move(function)).first->second;
}

std::vector<trace::FunctionAttribute> Modules::attributes_for(const Function& function,
                                                              const trace::Launch& launch) const {
  const auto room = static_cast<int>(most_shared_bytes_ - function.static_shared_bytes);
  std::vector<trace::FunctionAttribute> attributes = launch.attributes;
  for (auto& [id, value] : attributes) {
    if (id == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) value = std::min(value, room);
  }
  return attributes;
}

void Modules::set_attributes(Function& function, std::span<const trace::FunctionAttribute> wanted) const {
  for (const auto& [id, attribute] : function.attributes) {
    const bool is_wanted = std::ranges::find(wanted, id, &trace::FunctionAttribute::id) != wanted.end();
    if (!is_wanted && attribute.initial) set_attribute(function, id, *attribute.initial);
  }
  for (const trace::FunctionAttribute& attribute : wanted)
    set_attribute(function, attribute.id, attribute.value);
}

void Modules::set_attribute(Function& function, uint32_t id, int value) const {
  const auto name = static_cast<CUfunction_attribute>(id);
  const auto [entry, is_new] = function.attributes.try_emplace(id);
  Attribute& attribute = entry->second;
  if (int initial = 0;
      is_new && attempt(driver_.cuFuncGetAttribute, &initial, name, function.handle) == CUDA_SUCCESS) {
    attribute = {initial, initial};
  }
  if (attribute.current == value) return;
  if (const CUresult result = attempt(driver_.cuFuncSetAttribute, function.handle, name, value);
      result != CUDA_SUCCESS) {
    fail<Unsupported>("the driver refused {} for function attribute {}: cuFuncSetAttribute gave {}", value,
                      id, describe(driver_, result));
  }
  attribute.current = value;
}

}  // namespace lockstep::engine::driver
