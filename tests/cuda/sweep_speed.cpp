// Prints how long the page fingerprints take on the system's GPU. It is no test: it asserts nothing.

#include <algorithm>
#include <chrono>

#include "cuda/fingerprint/fingerprinter.h"
#include "cuda/owned.h"

namespace {

using namespace lockstep;
using namespace lockstep::cuda;

template <class Work>
void report(const char* what, uint64_t bytes, const Work& work) {
  std::vector<double> times(201);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    work();
    time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  const double median = times[times.size() / 2];
  fmt::print("{:<40} {:8.1f} us {:8.1f} GB/s\n", what, median, static_cast<double>(bytes) / median / 1e3);
}

void measure_buffer(const Driver& driver, const char* what, uint64_t size) {
  Fingerprinter fingerprinter(driver);
  const Owned<CUdeviceptr> buffer = allocate(driver, size);
  fingerprinter.track({1, size, buffer.get()});
  report(what, size, [&] { fingerprinter.sweep(); });
}

void measure_array(const Driver& driver) {
  Fingerprinter fingerprinter(driver);
  const trace::ArrayShape shape{{image::ChannelKind::floating, 16, 4}, 3840, 2160};
  const CUDA_ARRAY3D_DESCRIPTOR descriptor = to_descriptor(shape);
  CUarray array = nullptr;
  LOCKSTEP_CU(driver, cuArray3DCreate, &array, &descriptor);
  const Owned<CUarray> owner(array, driver.cuArrayDestroy);
  fingerprinter.track({1, shape.bytes(), 0, array, shape});
  report("sweep, a 4K RGBA16F array", shape.bytes(), [&] { fingerprinter.sweep(); });
}

void measure_fetch(const Driver& driver) {
  constexpr uint64_t size = 16 << 20;
  Fingerprinter fingerprinter(driver);
  const Owned<CUdeviceptr> buffer = allocate(driver, 2 * size);
  fingerprinter.track({1, 2 * size, buffer.get()});
  std::vector<trace::PageChange> pages(trace::page_count(size));
  for (uint32_t page = 0; page < pages.size(); ++page) pages[page] = {1, 2 * page};

  void* host = nullptr;
  CUdeviceptr mapped = 0;
  LOCKSTEP_CU(driver, cuMemHostAlloc, &host, size, CU_MEMHOSTALLOC_DEVICEMAP);
  const Owned<void*> pinned(host, driver.cuMemFreeHost);
  LOCKSTEP_CU(driver, cuMemHostGetDevicePointer, &mapped, host, 0);
  auto* into = static_cast<uint8_t*>(host);
  report("fetch 256 scattered pages, by kernel", size, [&] { fingerprinter.fetch(pages, into, mapped); });
  report("fetch 256 scattered pages, by copies", size, [&] { fingerprinter.fetch(pages, into); });
}

}  // namespace

int main() try {
  const Driver driver = open_driver("");
  CUcontext context = nullptr;
  LOCKSTEP_CU(driver, cuCtxCreate, &context, 0, 0);
  measure_buffer(driver, "sweep, 1,000 bytes", 1000);
  measure_buffer(driver, "sweep, 16 MiB", 16 << 20);
  measure_buffer(driver, "sweep, 1 GiB", 1 << 30);
  measure_array(driver);
  measure_fetch(driver);
  return 0;
} catch (const Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
