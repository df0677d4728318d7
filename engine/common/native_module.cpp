#include "engine/common/native_module.h"

#include <algorithm>

#include "base/error.h"
#include "module/binary/cubin.h"
#include "module/image.h"
#include "module/ptx/syntax.h"

namespace lockstep::engine {

NativeModule list_native_module(ByteView image) {
  const std::vector<module::Code> codes = module::unpack(image);
  if (codes.size() != 1) fail("it is a fatbin, and not PTX or a cubin");
  const module::Code& code = codes.front();
  NativeModule listing{.variables = module::variable_names(code.bytes, code.architecture)};
  if (code.kind == module::CodeKind::cubin) {
    for (const std::string& name : module::cubin_kernel_names(code.bytes)) listing.kernels[name];
    return listing;
  }
  for (const module::ptx::Function& function : module::ptx::parse(as_text(code.bytes)).functions) {
    if (!function.is_kernel || !function.defined) continue;
    std::vector<trace::Parameter>& parameters = listing.kernels[function.name].emplace();
    for (const module::ptx::Variable& parameter : function.parameters)
      parameters.push_back({parameter.offset, static_cast<uint32_t>(parameter.size)});
  }
  return listing;
}

void require_layout(const std::string& name, const std::vector<trace::Parameter>& parameters,
                    const std::vector<trace::Parameter>& recorded) {
  if (parameters.size() != recorded.size()) {
    fail<Unsupported>("kernel {} takes {} parameters, but {} were recorded", name, parameters.size(),
                      recorded.size());
  }
  const auto [is, was] = std::ranges::mismatch(parameters, recorded);
  if (is != parameters.end()) {
    fail<Unsupported>("parameter {} of kernel {} has {} bytes at offset {}, but was recorded with {} at {}",
                      is - parameters.begin(), name, is->size, is->offset, was->size, was->offset);
  }
}

uint64_t parameter_bytes(const std::vector<trace::Parameter>& parameters) {
  uint64_t end = 0;
  for (const auto& [offset, size] : parameters) end = std::max(end, uint64_t{offset} + size);
  return end;
}

std::vector<void*> split_parameters(const trace::Kernel& kernel, const Bytes& block) {
  std::vector<void*> pointers;
  pointers.reserve(kernel.parameters.size());
  for (const trace::Parameter& parameter : kernel.parameters) {
    if (!fits(parameter.offset, parameter.size, block.size())) {
      fail("a launch of {} has too few parameter bytes", kernel.name);
    }
    pointers.push_back(const_cast<uint8_t*>(block.data()) + parameter.offset);
  }
  return pointers;
}

}  // namespace lockstep::engine
