#include "engine/driver/array_check.h"

#include <numeric>

#include "cuda/owned.h"
#include "engine/driver/copies.h"

namespace lockstep::engine::driver {

using namespace cuda;

void ArrayCheck::require(const trace::ArrayShape& shape) {
  constexpr uint32_t side = 6;  // As many as a cubemap has faces.
  trace::ArrayShape sample = shape;
  sample.width = side;
  if (shape.height != 0) sample.height = side;
  if (shape.depth != 0) sample.depth = side;
  const std::string kind =
      fmt::format("{} {} {} {}", to_string(sample.format), sample.height, sample.depth, sample.flags);
  if (!problems_.contains(kind)) problems_[kind] = find_problem(sample);
  if (!problems_.at(kind).empty()) throw Unsupported(problems_.at(kind));
}

void ArrayCheck::require_images() {
  require({{image::ChannelKind::unsigned_integer, 32, 1}, 1, 1});
}

std::string ArrayCheck::find_problem(const trace::ArrayShape& sample) const {
  const CUDA_ARRAY3D_DESCRIPTOR descriptor = to_descriptor(sample);
  CUarray created = nullptr;
  if (const CUresult result = attempt(driver_.cuArray3DCreate, &created, &descriptor);
      result != CUDA_SUCCESS) {
    return fmt::format("the shim cannot create an array of {}: {}", to_string(sample.format),
                       describe(driver_, result));
  }
  const Owned<CUarray> array(created, driver_.cuArrayDestroy);
  const Memory memory{.size = sample.bytes(), .array = created, .shape = sample};
  Bytes given(memory.size);
  std::iota(given.begin(), given.end(), uint8_t{1});
  Bytes returned(memory.size);
  upload(driver_, memory, 0, given);
  download(driver_, memory, 0, returned);
  if (returned == given) return "";
  return fmt::format(
      "the shim's images are broken: an array of {} does not give back what was copied into it",
      to_string(sample.format));
}

}  // namespace lockstep::engine::driver
