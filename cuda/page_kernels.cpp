#include "cuda/page_kernels.h"

#include <array>

namespace lockstep::cuda {
namespace {

#include "cuda/page_kernels.inc"

}  // namespace

PageKernels::PageKernels(const Driver& driver)
    : driver_(driver), module_(load_module(driver, as_bytes(page_kernels_ptx))) {
  LOCKSTEP_CU(driver_, cuModuleGetFunction, &hash_, module_.get(), "hash_pages");
  LOCKSTEP_CU(driver_, cuModuleGetFunction, &gather_, module_.get(), "gather_pages");
}

void PageKernels::hash(CUstream stream, CUdeviceptr slots, uint32_t count, CUdeviceptr changes,
                       CUdeviceptr counter, uint32_t first_count) const {
  std::array<void*, 4> parameters{&slots, &changes, &counter, &first_count};
  launch(hash_, count, stream, parameters.data());
}

void PageKernels::gather(CUstream stream, CUdeviceptr spans, uint32_t count, CUdeviceptr pages) const {
  std::array<void*, 2> parameters{&spans, &pages};
  launch(gather_, count, stream, parameters.data());
}

void PageKernels::launch(CUfunction kernel, uint32_t pages, CUstream stream, void** parameters) const {
  if (pages == 0) return;
  LOCKSTEP_CU(driver_, cuLaunchKernel, kernel, pages, 1, 1, threads_per_page, 1, 1, 0, stream, parameters,
              nullptr);
}

}  // namespace lockstep::cuda
