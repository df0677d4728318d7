#include "engine/hip/device_hasher.h"

#include "engine/compiler/compiler.h"

namespace lockstep::engine::hip {
namespace {

#include "hip/page_kernels.inc"

constexpr trace::ModuleId module_id = 1;
/// No such file is read. The compiler's cache depends on the folder, so it is not the current one.
constexpr const char* source_path = "/page_kernels.hip";

Bytes compile_kernels(const Runtime& runtime, const Target& target) {
  return compiler::compile_for_amd({source_path, std::string(kernel_source)}, target.id, runtime.path).image;
}

template <class Parameter>
void append_aligned(Bytes& block, const Parameter& parameter) {
  block.resize(round_up(block.size(), alignof(Parameter)) + sizeof parameter);
  store(&block[block.size() - sizeof parameter], parameter);
}

}  // namespace

DeviceHasher::DeviceHasher(const Runtime& runtime, const Target& target)
    : runtime_(runtime),
      modules_(runtime, target),
      listing_(modules_.load(module_id, "page_kernels.hsaco", compile_kernels(runtime, target))) {}

template <class... Parameters>
void DeviceHasher::launch(const char* name, uint64_t blocks, const Parameters&... parameters) {
  if (blocks > UINT32_MAX / threads_per_block) fail<Unsupported>("{} would need too large a grid", name);
  trace::Launch launch{.grid = {static_cast<uint32_t>(blocks)}, .block = {threads_per_block}};
  (append_aligned(launch.parameters, parameters), ...);
  const std::vector<trace::Parameter> layout =
      listing_.kernels[name].value_or(std::vector<trace::Parameter>());
  modules_.launch({.module = module_id, .name = name, .parameters = layout}, launch);
}

std::vector<Hash> DeviceHasher::hash(std::vector<DeviceRun> runs) {
  uint64_t pages = 0;
  for (DeviceRun& run : runs) run.first_page = std::exchange(pages, pages + trace::page_count(run.size));
  std::vector<Hash> hashes(pages);
  const size_t table_bytes = runs.size() * sizeof(DeviceRun);
  const size_t hash_bytes = hashes.size() * sizeof(Hash);
  // Nothing is kept on the device between sweeps, where a kernel under test could overwrite it.
  const Address table = runs_.reserve(table_bytes);
  const Address results = results_.reserve(hash_bytes);
  LOCKSTEP_HIP(runtime_, hipMemcpyHtoD, table, runs.data(), table_bytes);
  launch("hash_pages", pages, table, static_cast<uint32_t>(runs.size()), results);
  LOCKSTEP_HIP(runtime_, hipMemcpyDtoH, hashes.data(), results, hash_bytes);
  return hashes;
}

uint64_t DeviceHasher::narrow(Address floats, Address texels, uint64_t count) {
  uint64_t strays = 0;
  const Address counter = results_.reserve(sizeof strays);
  LOCKSTEP_HIP(runtime_, hipMemsetD8, counter, 0, sizeof strays);
  launch("narrow_texels", ceil_div(count, threads_per_block), floats, texels, count, counter);
  LOCKSTEP_HIP(runtime_, hipMemcpyDtoH, &strays, counter, sizeof strays);
  return strays;
}

std::vector<Hash> DeviceHasher::hash(const Resources& resources, std::span<const PageRun> runs) {
  std::vector<DeviceRun> placed;
  placed.reserve(runs.size());
  for (const auto& [id, offset, size] : runs) {
    const Resource& resource = resources.at(id);
    const Address start =
        resource.array() != nullptr ? copy(id, *resource.array()).texels : resource.address();
    placed.push_back({start + offset, size});
  }
  return hash(std::move(placed));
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
  return {texels, narrow(floats, texels, count)};
}

}  // namespace lockstep::engine::hip
