#include "cuda/fingerprint/self_test.h"

#include "cuda/fingerprint/tracked.h"

namespace lockstep::cuda {
namespace {

using trace::page_size;
using trace::PageChange;

Bytes make_noise(size_t size) {
  Bytes noise(size);
  for (size_t i = 0; i < size; ++i) noise[i] = static_cast<uint8_t>(i * i * 0x9e3779b97f4a7c15 >> 56);
  return noise;
}

}  // namespace

void test_hash(const Driver& driver, Fingerprinter& fingerprinter, CUstream stream) {
  const Bytes noise = make_noise(page_size + 2005);
  const Owned<CUdeviceptr> buffer = allocate(driver, noise.size());
  // Not on the default stream, which would wait for the program's, and ruin a capture of one.
  LOCKSTEP_CU(driver, cuMemcpyHtoDAsync, buffer.get(), noise.data(), noise.size(), stream);
  LOCKSTEP_CU(driver, cuStreamSynchronize, stream);

  constexpr uint64_t odd_offset = 3;
  constexpr uint64_t odd_size = 1500;
  fingerprinter.track({1, noise.size(), buffer.get()});
  fingerprinter.track({2, odd_size, buffer.get() + odd_offset});
  const std::vector<PageChange> expected{
      {1, 0, trace::hash_page(trace::page_of(noise, 0))},
      {1, 1, trace::hash_page(trace::page_of(noise, 1))},
      {2, 0, trace::hash_page(ByteView(noise).subspan(odd_offset, odd_size))}};
  if (fingerprinter.sweep() != expected) {
    fail("the device computes page hashes wrongly, so nothing on it can be checked");
  }
  fingerprinter.untrack(1);
  fingerprinter.untrack(2);
}

bool test_surface_hash(const Driver& driver, const PageKernels& kernels, CUstream stream) {
  const trace::ArrayShape shape{
      {image::ChannelKind::floating, 16, 4}, 102, 60, 0, trace::ArrayShape::surface};
  const Bytes noise = make_noise(shape.bytes());
  const CUDA_ARRAY3D_DESCRIPTOR descriptor = to_descriptor(shape);
  const Owned<CUarray> array = LOCKSTEP_CU_OWNED(driver, cuArrayDestroy, cuArray3DCreate, &descriptor);
  const CUDA_MEMCPY3D copy =
      to_memcpy(on_host(noise.data()), in_array(array.get()), {shape.row_bytes(), shape.rows()});
  LOCKSTEP_CU(driver, cuMemcpy3DAsync, &copy, stream);
  Tracked page{.memory = {1, noise.size(), 0, array.get(), shape}, .in_place = true};
  page.surface = make_surface(driver, page.memory);

  PageSlot slot{page.span(0)};
  const Owned<CUdeviceptr> room = allocate(driver, 2 * sizeof slot);
  const CUdeviceptr unused = room.get() + sizeof slot;
  LOCKSTEP_CU(driver, cuMemcpyHtoDAsync, room.get(), &slot, sizeof slot, stream);
  if (page.surface.get() != 0) kernels.hash(stream, room.get(), {{{0, 1}}}, unused, unused + sizeof(Hash));
  LOCKSTEP_CU(driver, cuMemcpyDtoHAsync, &slot, room.get(), sizeof slot, stream);
  LOCKSTEP_CU(driver, cuStreamSynchronize, stream);
  return slot.hash == trace::hash_page(noise);
}

}  // namespace lockstep::cuda
