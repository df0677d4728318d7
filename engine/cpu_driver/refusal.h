#pragma once

#include <string>

#include "cuda/loader.h"

namespace lockstep::engine::cpu::libcuda {

using namespace cuda;

/// Ends a call with the result that NVIDIA's driver would give.
class Refusal : public DriverError {
 public:
  explicit Refusal(CUresult result, const std::string& reason = "") : DriverError(reason, result) {}
};

/// Ends a call with the result of another, whose reason stays.
inline void require_success(CUresult result) {
  if (result != CUDA_SUCCESS) throw DriverError("", result);
}

inline void require(bool condition, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw Refusal(otherwise);
}

/// What a pointer argument points to, which must not be null.
template <class T>
T& required(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

/// Writes a result for which the caller may pass null.
template <class T, class Value>
void give(T* pointer, const Value& value) {
  if (pointer != nullptr) *pointer = value;
}

/// Runs a translation from cuda/transfer.h. That calls an address outside every resource unsupported,
/// since a recorder may not know all memory. This driver knows it all, so here the address is invalid.
template <class Translate>
auto translated(const Translate& translate) {
  try {
    return translate();
  } catch (const Unsupported& error) {
    throw Refusal(CUDA_ERROR_INVALID_VALUE, error.what());
  }
}

/// The result for the exception in flight. Its message is kept for cuGetErrorString.
CUresult result_of_exception();

template <class Body>
CUresult guarded(const Body& body) try {
  body();
  return CUDA_SUCCESS;
} catch (...) {
  return result_of_exception();
}

}  // namespace lockstep::engine::cpu::libcuda
