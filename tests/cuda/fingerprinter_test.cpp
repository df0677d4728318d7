#include "cuda/fingerprint/fingerprinter.h"

#include <algorithm>
#include <array>

#include "cuda/fingerprint/slot_allocator.h"
#include "cuda/fingerprint/tracked.h"
#include "cuda/owned.h"
#include "tests/cuda/test_driver.h"
#include "tests/support/catch.h"

namespace lockstep::cuda {
namespace {

using test::contains;
using test::noise;
using trace::page_size;
using Changes = std::vector<trace::PageChange>;

struct Device {
  Device() {
    CUcontext created = nullptr;
    LOCKSTEP_CU(driver, cuCtxCreate, &created, 0, 0);
    context = {created, driver.cuCtxDestroy};
  }

  void write(CUdeviceptr address, ByteView bytes) const {
    LOCKSTEP_CU(driver, cuMemcpyHtoD, address, bytes.data(), bytes.size());
    LOCKSTEP_CU(driver, cuCtxSynchronize);
  }

  Owned<CUdeviceptr> upload(ByteView bytes) const {
    Owned<CUdeviceptr> buffer = allocate(driver, bytes.size());
    write(buffer.get(), bytes);
    return buffer;
  }

  Owned<CUarray> upload(const trace::ArrayShape& shape, ByteView texels) const {
    const CUDA_ARRAY3D_DESCRIPTOR descriptor = to_descriptor(shape);
    CUarray array = nullptr;
    LOCKSTEP_CU(driver, cuArray3DCreate, &array, &descriptor);
    write(array, shape, texels);
    return {array, driver.cuArrayDestroy};
  }

  void write(CUarray array, const trace::ArrayShape& shape, ByteView texels) const {
    const CUDA_MEMCPY3D copy =
        to_memcpy(on_host(texels.data()), in_array(array), {shape.row_bytes(), shape.rows()});
    LOCKSTEP_CU(driver, cuMemcpy3D, &copy);
    LOCKSTEP_CU(driver, cuCtxSynchronize);
  }

  Driver driver = open_driver(test::driver_library());
  Owned<CUcontext> context;
};

Changes all_pages(trace::ResourceId id, ByteView contents) {
  Changes changes;
  for (uint32_t page = 0; page < trace::page_count(contents.size()); ++page) {
    changes.push_back({id, page, trace::hash_page(trace::page_of(contents, page))});
  }
  return changes;
}

TEST_CASE("a missing driver is named") {
  CHECK_THROWS_AS(open_driver("/no/such/libcuda.so.1"), Unavailable);
  CHECK_THROWS_WITH(open_driver("/no/such/libcuda.so.1"), contains("/no/such/libcuda.so.1"));
  CHECK_THROWS_WITH(open_driver("libm.so.6"), contains("is not a CUDA driver"));
}

TEST_CASE("a failed call names itself and the error, and a missing one is unsupported") {
  Driver driver;
  CHECK_THROWS_AS(LOCKSTEP_CU(driver, cuCtxSynchronize), Unsupported);
  driver.cuCtxSynchronize = [] { return CUDA_ERROR_ILLEGAL_ADDRESS; };
  CHECK_THROWS_WITH(LOCKSTEP_CU(driver, cuCtxSynchronize), "cuCtxSynchronize failed with CUDA error 700");
}

TEST_CASE("slots are reused, and holes merge") {
  SlotAllocator slots;
  CHECK(slots.allocate(4) == 0);
  CHECK(slots.allocate(2) == 4);
  CHECK(slots.allocate(3) == 6);
  CHECK(slots.allocate(1) == 9);
  slots.release(0, 4);
  slots.release(6, 3);
  slots.release(4, 2);
  CHECK(slots.allocate(8) == 0);
  CHECK(slots.allocate(2) == 10);
  slots.release(10, 2);
  slots.release(9, 1);
  CHECK(slots.end() == 8);
}

TEST_CASE_METHOD(Device, "pages hash as on the host, at any alignment and size") {
  const Bytes bytes = noise(2 * page_size + 100, 1);
  const Owned<CUdeviceptr> buffer = upload(bytes);
  Fingerprinter fingerprinter(driver);
  trace::ResourceId id = 0;
  Changes expected;
  for (const uint64_t offset : {0, 1, 8}) {
    for (const uint64_t size : {1, 15, 16, 17, 1024, 1025, 65535, 65536, 65537}) {
      fingerprinter.track({++id, size, buffer.get() + offset});
      const Changes pages = all_pages(id, ByteView(bytes).subspan(offset, size));
      expected.insert(expected.end(), pages.begin(), pages.end());
    }
  }
  CHECK(fingerprinter.sweep() == expected);
  CHECK(fingerprinter.sweep().empty());
}

TEST_CASE_METHOD(Device, "a sweep finds one changed bit, and its change back") {
  Bytes bytes(3 * page_size - 7);
  const Owned<CUdeviceptr> buffer = upload(bytes);
  Fingerprinter fingerprinter(driver);
  fingerprinter.track({7, bytes.size(), buffer.get()});
  CHECK(fingerprinter.sweep().empty());
  for (const size_t at : {size_t{0}, page_size - 1, page_size + 1000, bytes.size() - 1}) {
    const auto page = static_cast<uint32_t>(at / page_size);
    bytes[at] = 0x10;
    write(buffer.get(), bytes);
    CHECK(fingerprinter.sweep(CUstream{}) == Changes{all_pages(7, bytes)[page]});
    bytes[at] = 0;
    write(buffer.get(), bytes);
    CHECK(fingerprinter.sweep() == Changes{{7, page, trace::zero_page()}});
  }
}

TEST_CASE_METHOD(Device, "resources come and go without disturbing the others") {
  const Bytes bytes = noise(2 * page_size, 2);
  const Owned<CUdeviceptr> buffer = upload(bytes);
  Owned<CUdeviceptr> doomed = upload(bytes);
  Fingerprinter fingerprinter(driver);
  fingerprinter.track({1, bytes.size(), doomed.get()});
  fingerprinter.track({2, bytes.size(), buffer.get()});
  CHECK(fingerprinter.sweep().size() == 4);

  fingerprinter.untrack(1);
  write(doomed.get(), noise(bytes.size(), 3));
  fingerprinter.track({3, page_size, buffer.get()});
  CHECK(fingerprinter.sweep() == all_pages(3, trace::page_of(bytes, 0)));

  // A resource that no sweep ever sees pushes the next one far enough up that the table grows.
  doomed = {};
  fingerprinter.track({4, 5000 * page_size, 0x1000});
  fingerprinter.track({5, bytes.size(), buffer.get()});
  fingerprinter.untrack(4);
  CHECK(fingerprinter.sweep() == all_pages(5, bytes));
  CHECK(fingerprinter.sweep().empty());
}

TEST_CASE_METHOD(Device, "pages of buffers and arrays are fetched padded with zeros") {
  const Bytes linear = noise(3 * page_size + 21, 4);
  const Owned<CUdeviceptr> buffer = upload(linear);

  // The first is copied to scratch, and the second read in place.
  const trace::ArrayShape shape{
      {image::ChannelKind::floating, 16, 4}, GENERATE(101U, 102U), 90, 0, trace::ArrayShape::surface};
  const Bytes texels = noise(shape.bytes(), 5);
  const Owned<CUarray> array = upload(shape, texels);

  Fingerprinter fingerprinter(driver);
  fingerprinter.track({1, linear.size(), buffer.get()});
  fingerprinter.track({2, shape.bytes(), 0, array.get(), shape});
  fingerprinter.track({3, 100, buffer.get() + 5});
  Changes pages = fingerprinter.sweep();
  REQUIRE(pages.size() == 7);
  CHECK(Changes(pages.begin() + 4, pages.begin() + 6) == all_pages(2, texels));
  pages.erase(pages.begin() + 1);

  void* host = nullptr;
  LOCKSTEP_CU(driver, cuMemHostAlloc, &host, pages.size() * page_size, CU_MEMHOSTALLOC_DEVICEMAP);
  const Owned<void*> pinned(host, driver.cuMemFreeHost);
  const MutableByteView into(static_cast<uint8_t*>(host), pages.size() * page_size);
  CUdeviceptr mapped = 0;
  attempt(driver.cuMemHostGetDevicePointer, &mapped, host, 0);
  for (const CUdeviceptr device_address : {CUdeviceptr{0}, mapped}) {
    std::ranges::fill(into, 0xee);
    fingerprinter.fetch(pages, into.data(), device_address);
    for (size_t i = 0; i < pages.size(); ++i) CHECK(hash128(trace::page_of(into, i)) == pages[i].hash);
  }
  CHECK_THROWS_WITH(fingerprinter.fetch(Changes{{1, 4}}, into.data()), contains("not tracked"));
}

TEST_CASE_METHOD(Device, "surfaces of every texel size are hashed in place, and their handles given back") {
  using enum image::ChannelKind;
  Fingerprinter fingerprinter(driver);
  const image::TexelFormat format =
      GENERATE(image::TexelFormat{unsigned_integer, 8, 1}, image::TexelFormat{floating, 16, 1},
               image::TexelFormat{unsigned_integer, 8, 4}, image::TexelFormat{floating, 32, 2},
               image::TexelFormat{floating, 32, 4});
  const trace::ArrayShape shape{format, 1040 / static_cast<uint32_t>(format.bytes()), 70, 0,
                                trace::ArrayShape::surface};
  Bytes texels = noise(shape.bytes(), 6);
  const Owned<CUarray> array = upload(shape, texels);
  const Memory memory{1, shape.bytes(), 0, array.get(), shape};
  const CUsurfObject first_handle = make_surface(driver, memory).get();
  fingerprinter.track(memory);
  CHECK(fingerprinter.sweep() == all_pages(1, texels));

  CHECK(make_surface(driver, memory).get() != first_handle);
  fingerprinter.release_handles();
  const Owned<CUarray> other = upload(shape, noise(shape.bytes(), 7));
  const Owned<CUsurfObject> surface = make_surface(driver, {2, shape.bytes(), 0, other.get(), shape});
  CHECK(surface.get() == first_handle);
  CHECK(fingerprinter.sweep().empty());
  texels.back() ^= 1;
  write(array.get(), shape, texels);
  CHECK(fingerprinter.sweep() == Changes{all_pages(1, texels)[1]});
}

TEST_CASE_METHOD(Device, "a sweep of some resources leaves the changes of the others for later") {
  constexpr trace::ResourceId count = 24;
  constexpr size_t size = 100;
  const Bytes bytes = noise(count * size, 8);
  const Owned<CUdeviceptr> buffer = upload(bytes);
  Fingerprinter fingerprinter(driver);
  std::vector<trace::ResourceId> even;
  std::array<Changes, 2> expected;
  // Ids fall as slots rise, and there are more runs than one launch takes.
  for (trace::ResourceId id = count; id != 0; --id) {
    fingerprinter.track({id, size, buffer.get() + (id - 1) * size});
    if (id % 2 == 0) even.push_back(id);
    expected[id % 2].insert(expected[id % 2].begin(),
                            all_pages(id, ByteView(bytes).subspan((id - 1) * size, size))[0]);
  }
  CHECK(fingerprinter.sweep_only({}).empty());
  CHECK(fingerprinter.sweep_only(even) == expected[0]);
  CHECK(fingerprinter.sweep() == expected[1]);
}

TEST_CASE_METHOD(Device, "a driver whose kernels do nothing fails the self-test") {
  Driver idle = driver;
  idle.cuLaunchKernel = [](auto...) { return CUDA_SUCCESS; };
  CHECK_THROWS_WITH(Fingerprinter(idle), contains("computes page hashes wrongly"));
}

}  // namespace
}  // namespace lockstep::cuda
