#pragma once

// Opening a driver library, and turning its results into exceptions.

#include <string>

#include "base/error.h"
#include "base/os/shared_library.h"
#include "cuda/abi.h"
#include "cuda/driver.h"
#include "trace/metadata.h"

namespace lockstep::cuda {

/// A call that the driver refused. The message names the call and the error.
class DriverError : public Error {
 public:
  DriverError(const std::string& message, CUresult result) : Error(message), result_(result) {}

  CUresult result() const { return result_; }

 private:
  CUresult result_;
};

/// Loads `library`, or the system's driver if it is empty, and calls cuInit. Throws Unavailable when there
/// is no such library or it has no device.
Driver open_driver(const std::string& library);

// A shim may refuse any question about a device, which leaves the answer 0 or empty.
int device_attribute(const Driver& driver, CUdevice device, CUdevice_attribute name);
/// All but its origin.
trace::Device describe_device(const Driver& driver, CUdevice device);

/// As in "CUDA_ERROR_INVALID_VALUE (1)".
std::string describe(const Driver& driver, CUresult result);

/// Whether `result` means that a kernel ran and went wrong. Every later call in its context fails too.
bool is_fault(CUresult result);

/// Throws Unsupported for CUDA_ERROR_NOT_SUPPORTED, and DriverError for any other failure.
void check(const Driver& driver, const char* call, CUresult result);

/// Calls a function that the driver may lack, which counts as CUDA_ERROR_NOT_SUPPORTED.
template <class Function, class... Args>
CUresult attempt(Function* function, Args... args) {
  return function != nullptr ? function(args...) : CUDA_ERROR_NOT_SUPPORTED;
}

}  // namespace lockstep::cuda

/// Calls driver.function(...) and checks the result.
#define LOCKSTEP_CU(driver, function, ...)   \
  ::lockstep::cuda::check(driver, #function, \
                          ::lockstep::cuda::attempt((driver).function __VA_OPT__(, ) __VA_ARGS__))
