#include "engine/hip/self_test.h"

#include <algorithm>

#include "base/error.h"
#include "engine/hip/array.h"

namespace lockstep::engine::hip {
namespace {

/// No byte is zero, and the period divides no row.
Bytes pattern(size_t size) {
  Bytes bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<uint8_t>(i % 251 + 1);
  return bytes;
}

}  // namespace

std::string test_memory(const Runtime& runtime) try {
  constexpr size_t size = 1024;
  constexpr size_t filled = 100;
  const Owned<Address> first = allocate(runtime, size);
  const Owned<Address> second = allocate(runtime, size);
  Bytes expected = pattern(size);
  Bytes actual(size);
  LOCKSTEP_HIP(runtime, hipMemcpyHtoD, first.get(), expected.data(), size);
  LOCKSTEP_HIP(runtime, hipMemcpyDtoD, second.get(), first.get(), size);
  LOCKSTEP_HIP(runtime, hipMemsetD8, second.get(), 0, filled);
  LOCKSTEP_HIP(runtime, hipDeviceSynchronize);
  LOCKSTEP_HIP(runtime, hipMemcpyDtoH, actual.data(), second.get(), size);
  std::fill_n(expected.begin(), filled, 0);
  return actual == expected ? "" : "a buffer does not keep what is copied to it";
} catch (const Error& error) {
  return error.what();
}

std::string test_arrays(const Runtime& runtime) try {
  for (const uint32_t depth : {0, 2}) {
    Array array(runtime, {{image::ChannelKind::unsigned_integer, 8, 4}, 5, 3, depth});
    const Bytes expected = pattern(array.shape().bytes());
    Bytes actual(expected.size());
    array.write(0, expected);
    array.read(0, actual);
    if (actual != expected) return "an array does not keep what is copied to it";
  }
  return "";
} catch (const Error& error) {
  return error.what();
}

}  // namespace lockstep::engine::hip
