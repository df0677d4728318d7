#include "engine/driver/modules.h"

#include <algorithm>
#include <array>

namespace lockstep::engine::driver {
namespace {

using namespace cuda;

std::optional<std::vector<trace::Parameter>> query_parameters(const Driver& driver, CUfunction function) {
  std::vector<trace::Parameter> parameters;
  while (true) {
    size_t offset = 0;
    size_t size = 0;
    const CUresult result = attempt(driver.cuFuncGetParamInfo, function, parameters.size(), &offset, &size);
    if (result == CUDA_ERROR_NOT_SUPPORTED) return std::nullopt;
    if (result == CUDA_ERROR_INVALID_VALUE) return parameters;
    check(driver, "cuFuncGetParamInfo", result);
    parameters.push_back({static_cast<uint32_t>(offset), static_cast<uint32_t>(size)});
  }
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

void Modules::load(trace::ModuleId id, ByteView image) {
  modules_.insert_or_assign(id, Module{load_module(driver_, image)});
}

void Modules::unload(trace::ModuleId id) {
  modules_.erase(id);
}

AddressRange Modules::variable(trace::ModuleId module, const std::string& name) {
  CUdeviceptr address = 0;
  size_t size = 0;
  const CUresult result =
      attempt(driver_.cuModuleGetGlobal, &address, &size, find(module).handle.get(), name.c_str());
  if (result != CUDA_SUCCESS)
    fail<Unsupported>("the driver cannot find variable {}: cuModuleGetGlobal gave {}", name,
                      describe(driver_, result));
  return {address, size};
}

std::optional<double> Modules::launch(const trace::Kernel& kernel, const trace::Launch& launch) {
  Function& function = find(kernel);
  if (function.parameters) require_layout(kernel.name, *function.parameters, kernel.parameters);
  set_attributes(function, launch.attributes);
  // These come first, because ZLUDA refuses a block in `extra`.
  std::vector<void*> parameters = split_parameters(kernel, launch.parameters);
  size_t size = launch.parameters.size();
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, const_cast<uint8_t*>(launch.parameters.data()),
                             CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};

  stopwatch_.start();
  CUresult result = start(driver_, function.handle, launch, parameters.data(), nullptr);
  if (result == CUDA_ERROR_NOT_SUPPORTED) {
    result = start(driver_, function.handle, launch, nullptr, extra.data());
    needs_extra_ |= result == CUDA_SUCCESS;
  }
  stopwatch_.stop();
  const bool started = result == CUDA_SUCCESS;
  if (started) result = attempt(driver_.cuCtxSynchronize);
  if (result == CUDA_SUCCESS) return stopwatch_.seconds();
  // A driver that runs kernels at once reports their faults from the launch call.
  if (is_fault(result) || (started && result != CUDA_ERROR_NOT_SUPPORTED)) {
    fail<Fault>("kernel {} failed with {}", kernel.name, describe(driver_, result));
  }
  fail<Unsupported>("the driver refused to launch {}: {} gave {}", kernel.name,
                    started ? "cuCtxSynchronize" : call_for(launch), describe(driver_, result));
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
  CUfunction handle = nullptr;
  const CUresult result =
      attempt(driver_.cuModuleGetFunction, &handle, module.handle.get(), kernel.name.c_str());
  if (result != CUDA_SUCCESS) {
    fail<Unsupported>("the driver cannot load kernel {}: cuModuleGetFunction gave {}", kernel.name,
                      describe(driver_, result));
  }
  return module.functions.emplace(kernel.name, Function{handle, query_parameters(driver_, handle)})
      .first->second;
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
