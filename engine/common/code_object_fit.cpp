#include "engine/common/code_object_fit.h"

#include "base/error.h"

namespace lockstep::engine {

std::vector<trace::Parameter> parameters_of(const module::CodeObject::Kernel& kernel) {
  std::vector<trace::Parameter> parameters;
  parameters.reserve(kernel.arguments.size());
  for (const auto& [offset, size] : kernel.arguments) parameters.push_back({offset, size});
  return parameters;
}

NativeModule list_code_object(const module::CodeObject& object) {
  NativeModule listing;
  for (const module::CodeObject::Kernel& kernel : object.kernels)
    listing.kernels[kernel.name] = parameters_of(kernel);
  for (const module::CodeObject::Variable& variable : object.variables)
    listing.variables.push_back(variable.name);
  return listing;
}

void require_fit(const module::CodeObject::Kernel& kernel, const trace::Launch& launch,
                 uint64_t shared_limit) {
  if (launch.cluster && launch.cluster->count() > 1) fail<Unsupported>("HIP has no clusters of blocks");
  if (kernel.max_block_threads != 0 && launch.block.count() > kernel.max_block_threads) {
    fail<Unsupported>("kernel {} was compiled for blocks of at most {} threads, and is launched with {}",
                      kernel.name, kernel.max_block_threads, launch.block.count());
  }
  // HIP checks only the dynamic part. A sum that is too large reaches the queue, which aborts the process.
  if (uint64_t{kernel.shared_bytes} + launch.shared_bytes > shared_limit) {
    fail<Unsupported>(
        "kernel {} needs {} bytes of static and {} of dynamic shared memory, and the device has {} for a "
        "block; a port declares the dynamic size that it needs in `unsigned lockstep_shared_bytes`",
        kernel.name, kernel.shared_bytes, launch.shared_bytes, shared_limit);
  }
}

}  // namespace lockstep::engine
