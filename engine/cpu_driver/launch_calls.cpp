// Launches.

#include "cuda/launch.h"
#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

Bytes read_parameters(const Signature& signature, void** pointers, void** extra) {
  require(pointers == nullptr || extra == nullptr);
  Bytes block = translated([&] { return parameter_block(signature.parameters, pointers, extra); });
  require(extra == nullptr || block.empty() || buffer_in(extra).size() >= block.size());
  return block;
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

void capture(const CUlaunchConfig& config, CUfunction function, void** pointers, void** extra) {
  KernelNode node(own_driver(),
                  {function, config.gridDimX, config.gridDimY, config.gridDimZ, config.blockDimX,
                   config.blockDimY, config.blockDimZ, config.sharedMemBytes, pointers, extra});
  require(config.attrs != nullptr || config.numAttrs == 0);
  node.attributes.assign(config.attrs, config.attrs + config.numAttrs);
  Locked()->graphs.capture(config.hStream, CU_GRAPH_NODE_TYPE_KERNEL, std::move(node));
}

}  // namespace

/// As on a GPU, the launch of a kernel that faults succeeds, and the calls after it fail.
void cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction handle, void** pointers, void** extra) {
  CUstreamCaptureStatus status{};
  require_success(own_driver().cuStreamIsCapturing(required(config).hStream, &status));
  if (status != CU_STREAM_CAPTURE_STATUS_NONE) return capture(*config, handle, pointers, extra);
  const Locked locked;
  State& state = *locked;
  CUcontext context = state.usable_context(config->hStream);
  const Function& function = state.code.function_or_kernel(context, handle);
  const Module& loaded = state.code.modules.at(function.module);
  const Signature& signature = *function.signature;
  const Attributes settings = function.all_settings();
  require(loaded.context == context, CUDA_ERROR_INVALID_HANDLE);
  trace::Launch launch{.grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                       .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                       .shared_bytes = config->sharedMemBytes,
                       .parameters = read_parameters(signature, pointers, extra)};
  for (const auto& [id, value] : settings) launch.attributes.push_back({id, value});
  read_attributes(*config, launch);
  require_within_limits(launch, signature, settings);
  try {
    state.memory.launch({0, loaded.id, function.name, signature.parameters}, launch);
  } catch (const Fault& fault) {
    state.contexts.at(context).fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    state.contexts.at(context).fault_reason = fault.what();
  }
}

void cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                    unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,
                    void** pointers, void** extra) {
  const CUlaunchConfig config{grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream};
  cuLaunchKernelEx(&config, function, pointers, extra);
}

void cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                               unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                               CUstream stream, void** pointers) {
  CUlaunchAttribute cooperative{CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {.cooperative = 1}};
  const CUlaunchConfig config{grid_x,  grid_y,       grid_z, block_x,      block_y,
                              block_z, shared_bytes, stream, &cooperative, 1};
  cuLaunchKernelEx(&config, function, pointers, nullptr);
}

/// A core runs one block at a time.
void cuOccupancyMaxActiveBlocksPerMultiprocessor(State& state, CUcontext context, int* blocks,
                                                 CUfunction function, int threads, size_t shared_bytes) {
  state.code.function_or_kernel(context, function);
  require(threads > 0);
  required(blocks) = threads <= max_threads_per_block && shared_bytes <= max_shared_bytes ? 1 : 0;
}

}  // namespace lockstep::engine::cpu::libcuda
