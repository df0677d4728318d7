#include "cuda/fingerprint/page_kernels.h"

#include <algorithm>
#include <array>

namespace lockstep::cuda {
namespace {

#include "cuda/page_kernels.inc"

/// A run as hash_pages takes it: the thread blocks from `first_block` on have slots `shift` ahead of them.
struct alignas(8) PlacedRun {
  uint32_t first_block = UINT32_MAX;
  uint32_t shift = 0;
};

void launch(const Driver& driver, CUfunction kernel, uint32_t pages, CUstream stream, void** parameters) {
  if (pages == 0) return;
  LOCKSTEP_CU(driver, cuLaunchKernel, kernel, pages, 1, 1, threads_per_page, 1, 1, 0, stream, parameters,
              nullptr);
}

}  // namespace

PageKernels::PageKernels(const Driver& driver, bool surfaces)
    : driver_(driver),
      module_(load_module(driver, as_bytes(surfaces ? surface_ptx : linear_ptx))),
      hash_(find_kernel(driver, module_.get(), "hash_pages")),
      gather_(find_kernel(driver, module_.get(), "gather_pages")) {}

void PageKernels::hash(CUstream stream, CUdeviceptr slots, std::span<const SlotRun> runs, CUdeviceptr hashes,
                       CUdeviceptr changed) const {
  for (size_t first = 0; first < runs.size(); first += runs_per_launch) {
    std::array<PlacedRun, runs_per_launch> placed;
    uint32_t blocks = 0;
    for (size_t nth = 0; nth < std::min(placed.size(), runs.size() - first); ++nth) {
      const SlotRun& run = runs[first + nth];
      placed[nth] = {blocks, run.first - blocks};
      blocks += run.end - run.first;
    }
    std::array<void*, 4> parameters{&slots, &hashes, &changed, placed.data()};
    launch(driver_, hash_, blocks, stream, parameters.data());
  }
}

void PageKernels::gather(CUstream stream, CUdeviceptr spans, uint32_t count, CUdeviceptr pages) const {
  std::array<void*, 2> parameters{&spans, &pages};
  launch(driver_, gather_, count, stream, parameters.data());
}

}  // namespace lockstep::cuda
