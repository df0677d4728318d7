#include "cuda/launch.h"

#include <algorithm>
#include <cstring>

namespace lockstep::cuda {

ByteView buffer_in(void** extra) {
  const uint8_t* buffer = nullptr;
  const size_t* size = nullptr;
  for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = static_cast<const uint8_t*>(extra[1]);
    } else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) {
      size = static_cast<const size_t*>(extra[1]);
    } else {
      fail<Unsupported>("its `extra` has an entry that is not modelled");
    }
  }
  if (buffer == nullptr || size == nullptr) fail("its parameters are missing");
  return {buffer, *size};
}

std::vector<trace::Parameter> parameter_layout(const Driver& driver, CUfunction function) {
  size_t offset = 0;
  size_t size = 0;
  const bool is_kernel =
      attempt(driver.cuFuncGetParamInfo, function, 0, &offset, &size) == CUDA_ERROR_INVALID_HANDLE;
  for (std::vector<trace::Parameter> layout;;) {
    const size_t index = layout.size();
    const CUresult result = is_kernel ? attempt(driver.cuKernelGetParamInfo,
                                                reinterpret_cast<CUkernel>(function), index, &offset, &size)
                                      : attempt(driver.cuFuncGetParamInfo, function, index, &offset, &size);
    if (result == CUDA_ERROR_INVALID_VALUE) return layout;
    check(driver, is_kernel ? "cuKernelGetParamInfo" : "cuFuncGetParamInfo", result);
    layout.push_back({static_cast<uint32_t>(offset), static_cast<uint32_t>(size)});
  }
}

Bytes parameter_block(const std::vector<trace::Parameter>& layout, void** pointers, void** extra) {
  size_t size = 0;
  for (const trace::Parameter& parameter : layout)
    size = std::max<size_t>(size, parameter.offset + parameter.size);
  Bytes block(size);
  const ByteView buffer = pointers == nullptr && size != 0 ? buffer_in(extra) : ByteView();
  for (size_t i = 0; i < layout.size(); ++i) {
    const auto [offset, length] = layout[i];
    if (pointers != nullptr) {
      if (pointers[i] == nullptr) fail("its parameters are missing");
      std::memcpy(block.data() + offset, pointers[i], length);
    } else if (offset < buffer.size()) {
      std::memcpy(block.data() + offset, buffer.data() + offset,
                  std::min<size_t>(length, buffer.size() - offset));
    }
  }
  return block;
}

}  // namespace lockstep::cuda
