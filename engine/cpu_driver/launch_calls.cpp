// Launches.

#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

Bytes from_pointers(const Signature& signature, void** pointers) {
  Bytes block(signature.parameter_bytes);
  for (size_t i = 0; i < signature.parameters.size(); ++i) {
    require(pointers != nullptr && pointers[i] != nullptr);
    std::memcpy(block.data() + signature.parameters[i].offset, pointers[i], signature.parameters[i].size);
  }
  return block;
}

Bytes from_extra(const Signature& signature, void** extra) {
  const uint8_t* buffer = nullptr;
  size_t size = 0;
  for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = static_cast<const uint8_t*>(extra[1]);
    } else {
      require(extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
      size = required(static_cast<const size_t*>(extra[1]));
    }
  }
  if (signature.parameter_bytes == 0) return {};
  require(buffer != nullptr && size >= signature.parameter_bytes);
  return {buffer, buffer + signature.parameter_bytes};
}

void read_attributes(const CUlaunchConfig& config, trace::Launch& launch) {
  require(config.attrs != nullptr || config.numAttrs == 0);
  for (const CUlaunchAttribute& given : std::span(config.attrs, config.numAttrs)) {
    const auto& cluster = given.value.clusterDim;
    if (given.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) launch.cooperative = given.value.cooperative != 0;
    if (given.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) launch.cluster = {cluster.x, cluster.y, cluster.z};
  }
}

void require_within_limits(const trace::Launch& launch, const Signature& signature,
                           const Attributes& settings) {
  const auto limit = [&](CUfunction_attribute id) {
    return static_cast<uint64_t>(attribute(signature, settings, id));
  };
  const trace::Dim3 &grid = launch.grid, &block = launch.block;
  require(grid.x <= INT32_MAX && grid.y <= max_grid_height && grid.z <= max_grid_height && grid.count() != 0);
  require(block.x <= max_threads_per_block && block.y <= max_threads_per_block && block.z <= max_block_depth);
  require(block.count() != 0 && block.count() <= limit(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
  require(signature.required_block.value_or(block) == block);
  require(launch.shared_bytes <= limit(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES));
  if (const auto& cluster = launch.cluster) {
    require(cluster->count() != 0 && grid.x % cluster->x == 0 && grid.y % cluster->y == 0 &&
                grid.z % cluster->z == 0,
            CUDA_ERROR_INVALID_CLUSTER_SIZE);
  }
}

/// Nothing unless the launch is on a stream that is being captured.
std::optional<CUresult> capture(const CUlaunchConfig& config, CUfunction function, void** pointers,
                                void** extra) {
  if (CUstreamCaptureStatus status{}; cuStreamIsCapturing(config.hStream, &status) != CUDA_SUCCESS ||
                                      status == CU_STREAM_CAPTURE_STATUS_NONE) {
    return std::nullopt;
  }
  return guarded([&] {
    KernelNode node(own_driver(),
                    {function, config.gridDimX, config.gridDimY, config.gridDimZ, config.blockDimX,
                     config.blockDimY, config.blockDimZ, config.sharedMemBytes, pointers, extra});
    require(config.attrs != nullptr || config.numAttrs == 0);
    node.attributes.assign(config.attrs, config.attrs + config.numAttrs);
    require_success(in_driver([&](State& state) {
      state.graphs.capture(config.hStream, CU_GRAPH_NODE_TYPE_KERNEL, std::move(node));
    }));
  });
}

}  // namespace

/// As on a GPU, the launch of a kernel that faults succeeds, and the calls after it fail.
LOCKSTEP_EXPORT cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction handle, void** pointers,
                                 void** extra) {
  if (config == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (const std::optional<CUresult> captured = capture(*config, handle, pointers, extra)) return *captured;
  return in_stream(config->hStream, [&](State& state, CUcontext context) {
    const Function& function = state.code.function_or_kernel(context, handle);
    const Module& loaded = state.code.modules.at(function.module);
    const Signature& signature = *function.signature;
    const Attributes settings = function.all_settings();
    require(loaded.context == context, CUDA_ERROR_INVALID_HANDLE);
    require(pointers == nullptr || extra == nullptr);

    trace::Launch launch{.grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                         .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                         .shared_bytes = config->sharedMemBytes};
    launch.parameters = extra != nullptr ? from_extra(signature, extra) : from_pointers(signature, pointers);
    for (const auto& [id, value] : settings) launch.attributes.push_back({id, value});
    read_attributes(*config, launch);
    require_within_limits(launch, signature, settings);
    try {
      state.memory.launch({0, loaded.id, function.name, signature.parameters}, launch);
    } catch (const Fault& fault) {
      state.contexts.at(context).fault = CUDA_ERROR_ILLEGAL_ADDRESS;
      state.contexts.at(context).fault_reason = fault.what();
    }
  });
}
LOCKSTEP_EXPORT_TWIN(cuLaunchKernelEx, ptsz);

LOCKSTEP_EXPORT cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                               unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                               CUstream stream, void** pointers, void** extra) {
  const CUlaunchConfig config{grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream};
  return cuLaunchKernelEx(&config, function, pointers, extra);
}
LOCKSTEP_EXPORT_TWIN(cuLaunchKernel, ptsz);

LOCKSTEP_EXPORT cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                          unsigned grid_z, unsigned block_x, unsigned block_y,
                                          unsigned block_z, unsigned shared_bytes, CUstream stream,
                                          void** pointers) {
  CUlaunchAttribute cooperative{CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {.cooperative = 1}};
  const CUlaunchConfig config{grid_x,  grid_y,       grid_z, block_x,      block_y,
                              block_z, shared_bytes, stream, &cooperative, 1};
  return cuLaunchKernelEx(&config, function, pointers, nullptr);
}
LOCKSTEP_EXPORT_TWIN(cuLaunchCooperativeKernel, ptsz);

/// A core runs one block at a time.
LOCKSTEP_EXPORT cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                            size_t shared_bytes) {
  return in_context([&](State& state, CUcontext context) {
    state.code.function_or_kernel(context, function);
    require(threads > 0);
    required(blocks) = threads <= max_threads_per_block && shared_bytes <= max_shared_bytes ? 1 : 0;
  });
}

}  // namespace lockstep::engine::cpu::libcuda
