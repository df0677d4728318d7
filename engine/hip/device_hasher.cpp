#include "engine/hip/device_hasher.h"

namespace lockstep::engine::hip {

DeviceHasher::DeviceHasher(const Runtime& runtime, Target target)
    : runtime_(runtime), kernels_(runtime, std::move(target)) {}

std::vector<Hash> DeviceHasher::hash(const Resources& resources, std::span<const PageRun> runs) {
  std::vector<DeviceRun> placed;
  placed.reserve(runs.size());
  for (const auto& [id, offset, size] : runs) {
    const Resource& resource = resources.at(id);
    const Address start =
        resource.array() != nullptr ? copy(id, *resource.array()).texels : resource.address();
    placed.push_back({start + offset, size});
  }
  return kernels_.hash(std::move(placed));
}

DeviceHasher::LinearCopy DeviceHasher::copy(trace::ResourceId id, const Array& array) {
  const trace::ArrayShape& shape = array.shape();
  const Address texels = copies_.try_emplace(id, runtime_).first->second.reserve(shape.bytes());
  if (!is_widened(shape.format)) {
    array.copy_backing(texels);
    return {texels, 0};
  }
  const uint64_t count = shape.bytes() / shape.format.bytes();
  const Address floats = floats_.reserve(count * backing_of(shape.format).bytes());
  array.copy_backing(floats);
  return {texels, kernels_.narrow(floats, texels, count)};
}

}  // namespace lockstep::engine::hip
