// The driver that this library is linked to, less the calls that ZLUDA exports but does not support. Symbols
// that are not defined here are found in that driver.

#define NOT_SUPPORTED(symbol)                                      \
  extern "C" __attribute__((visibility("default"))) int symbol() { \
    return 801;                                                    \
  }

NOT_SUPPORTED(cuFuncGetParamInfo)
NOT_SUPPORTED(cuGetErrorName)
NOT_SUPPORTED(cuLaunchKernelEx)
NOT_SUPPORTED(cuMemAddressReserve)
NOT_SUPPORTED(cuMemAllocHost_v2)
NOT_SUPPORTED(cuMemCreate)
NOT_SUPPORTED(cuMemGetAllocationGranularity)
NOT_SUPPORTED(cuMemcpy2DAsync_v2)
NOT_SUPPORTED(cuMemcpy3DAsync_v2)
NOT_SUPPORTED(cuMemcpyAtoH_v2)

// ZLUDA may have these, but the engine has a way round each.
NOT_SUPPORTED(cuMemHostGetDevicePointer_v2)
NOT_SUPPORTED(cuMemsetD2D16_v2)
NOT_SUPPORTED(cuModuleLoadDataEx)
