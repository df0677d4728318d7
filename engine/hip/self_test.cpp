#include "engine/hip/self_test.h"

#include <algorithm>

#include "base/error.h"

namespace lockstep::engine::hip {
namespace {

/// No byte is zero, and the period divides no row.
Bytes pattern(size_t size) {
  Bytes bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<uint8_t>(i % 251 + 1);
  return bytes;
}

Owned<Address> upload(const Runtime& runtime, ByteView bytes) {
  Owned<Address> memory = allocate(runtime, bytes.size());
  LOCKSTEP_HIP(runtime, hipMemcpyHtoD, memory.get(), bytes.data(), bytes.size());
  return memory;
}

void append_hashes(ByteView contents, std::vector<Hash>& hashes) {
  for (uint64_t page = 0; page < trace::page_count(contents.size()); ++page)
    hashes.push_back(trace::hash_page(trace::page_of(contents, page)));
}

void test_linear_hashes(const Runtime& runtime, DeviceHasher& hasher) {
  const Bytes bytes = pattern(trace::page_size + 2005);
  const Owned<Address> buffer = upload(runtime, bytes);
  std::vector<DeviceRun> runs;
  std::vector<Hash> expected;
  for (const auto& [offset, size] : {std::pair{size_t{0}, bytes.size()}, {3, 1500}, {16, trace::page_size}}) {
    runs.push_back({buffer.get() + offset, size});
    append_hashes(ByteView(bytes).subspan(offset, size), expected);
  }
  if (hasher.hash(runs) != expected) fail("the device computes page hashes wrongly");
}

/// Every code of every channel, as floats that are up to one step further off than narrow() allows.
void test_narrowing(const Runtime& runtime, DeviceHasher& hasher) {
  constexpr uint32_t count = 4096;
  Bytes expected(count * sizeof(uint32_t));
  for (uint32_t i = 0; i < count; ++i)
    store(&expected[i * sizeof i], i / 4 * (1 + (1 << 10) + (1 << 20)) + (i / 4 << 30));
  Bytes floats = widen(expected);
  for (uint32_t i = 0; i < count; ++i) {
    uint8_t* const channel = &floats[(size_t{4} * i + i % 4) * sizeof(float)];
    store(channel, load<uint32_t>(channel) + i % 7 - 3);
  }
  const uint64_t strays = narrow(floats, expected).texels;

  const Owned<Address> from = upload(runtime, floats);
  const Owned<Address> to = allocate(runtime, expected.size());
  const uint64_t found = hasher.narrow(from.get(), to.get(), count);
  Bytes actual(expected.size());
  LOCKSTEP_HIP(runtime, hipMemcpyDtoH, actual.data(), to.get(), actual.size());
  if (found != strays || actual != expected) fail("the device turns floats into 10:10:10:2 wrongly");
}

void test_array_hashes(const Runtime& runtime, DeviceHasher& hasher) {
  using enum image::ChannelKind;
  Resources arrays;
  std::vector<PageRun> runs;
  std::vector<Hash> expected;
  for (const trace::ArrayShape& shape : {trace::ArrayShape{{unsigned_integer, 16, 1}, 7},
                                         {{unsigned_integer, 8, 1}, 301, 3},
                                         {{floating, 16, 4}, 5, 3, 2},
                                         {{floating, 32, 1}, 5, 3, 2, trace::ArrayShape::layered},
                                         {{unorm, 10, 4}, 5, 3}}) {
    const auto id = static_cast<trace::ResourceId>(runs.size());
    const Bytes bytes = pattern(shape.bytes());
    arrays.try_emplace(id, runtime, shape).first->second.write(0, bytes);
    runs.push_back({id, 0, bytes.size()});
    append_hashes(bytes, expected);
  }
  const std::vector<Hash> actual = hasher.hash(arrays, runs);
  for (const PageRun& run : runs) hasher.forget(run.resource);
  if (actual != expected) fail("an array's copy on the device has the wrong hash");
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

void test_hashing(const Runtime& runtime, DeviceHasher& hasher, bool with_arrays) {
  test_linear_hashes(runtime, hasher);
  test_narrowing(runtime, hasher);
  if (with_arrays) test_array_hashes(runtime, hasher);
}

}  // namespace lockstep::engine::hip
