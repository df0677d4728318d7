#include "cuda/fingerprint/pointer_sieve.h"

#include <algorithm>
#include <utility>

#include "trace/event.h"

namespace lockstep::cuda {
namespace {

#include "cuda/page_kernels.inc"

constexpr unsigned granule_bits = Granules::granule_bits;
static_assert(sieve_granule_bits == granule_bits && trace::is_tagged(uint64_t{sieve_handle_tag} << 48));
constexpr uint64_t granule_count = uint64_t{1} << (48 - granule_bits);

}  // namespace

void Granules::add(CUdeviceptr start, uint64_t size) {
  bits_.resize(granule_count / 8);
  const uint64_t last = std::min<uint64_t>((start + size) >> granule_bits, granule_count - 1);
  for (uint64_t granule = start >> granule_bits; granule <= last; ++granule) {
    const auto bit = static_cast<uint8_t>(1 << granule % 8);
    if ((bits_[granule / 8] & bit) == 0) ++count_;
    bits_[granule / 8] |= bit;
    first_ = std::min(first_, granule);
    last_ = std::max(last_, granule);
  }
}

PointerSieve::PointerSieve(const Driver& driver)
    : driver_(driver),
      module_(load_module(driver, as_bytes(sieve_ptx))),
      kernel_(find_kernel(driver, module_.get(), "sift_pages")),
      bits_(allocate(driver, granule_count / 8)),
      spans_(driver),
      flags_(driver) {}

std::vector<size_t> PointerSieve::sift(std::span<const PageSpan> pages, const Granules& targets,
                                       uint32_t highest_handle, CUstream stream) {
  if (pages.empty()) return {};
  if (std::exchange(granules_uploaded_, targets.count_) != targets.count_) {
    const uint64_t first = targets.first_ / 8;
    LOCKSTEP_CU(driver_, cuMemcpyHtoDAsync, bits_.get() + first, &targets.bits_[first],
                targets.last_ / 8 + 1 - first, stream);
  }
  spans_.reserve(pages.size());
  flags_.reserve(pages.size());
  std::ranges::copy(pages, spans_.data());
  spans_.to_device(pages.size(), stream);
  flags_.to_device(pages.size(), stream);
  CUdeviceptr spans = spans_.address(), flags = flags_.address(), granules = bits_.get();
  uint64_t lowest = targets.count_ == 0 ? 0 : targets.first_ << granule_bits;
  uint64_t spread = targets.count_ == 0 ? 0 : (targets.last_ + 1 - targets.first_) << granule_bits;
  void* parameters[] = {&spans, &flags, &granules, &lowest, &spread, &highest_handle};
  LOCKSTEP_CU(driver_, cuLaunchKernel, kernel_, pages.size(), 1, 1, threads_per_page, 1, 1, 0, stream,
              parameters, nullptr);
  flags_.to_host(pages.size(), stream);
  LOCKSTEP_CU(driver_, cuStreamSynchronize, stream);

  std::vector<size_t> found;
  for (size_t i = 0; i < pages.size(); ++i) {
    if (std::exchange(flags_.data()[i], 0) != 0) found.push_back(i);
  }
  return found;
}

}  // namespace lockstep::cuda
