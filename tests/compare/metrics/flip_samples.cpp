// FLIP on the sample pairs in LOCKSTEP_TEST_IMAGES, against what NVIDIA's tool gives for them.

#include <fmt/core.h>

#include <cmath>
#include <cstdlib>

#include "compare/metrics/metrics.h"
#include "image/image_file.h"

namespace {

using namespace lockstep;

compare::Flip flip(const std::filesystem::path& golden_path, const std::filesystem::path& actual_path) {
  const std::vector<image::Image> golden = image::read_images(golden_path);
  const std::vector<image::Image> actual = image::read_images(actual_path);
  return *compare::measure(golden[0].layout, {golden[0].pixels.view(), actual[0].pixels.view()},
                           {.flip = true})
              .flip;
}

}  // namespace

int main() {
  const char* variable = std::getenv("LOCKSTEP_TEST_IMAGES");
  if (variable == nullptr || *variable == 0) {
    fmt::print("skipped: LOCKSTEP_TEST_IMAGES is not set\n");
    return 77;
  }
  const std::filesystem::path folder = variable;
  const compare::Flip ldr = flip(folder / "flip-ldr-golden.png", folder / "flip-ldr-actual.png");
  const compare::Flip hdr = flip(folder / "flip-hdr-golden.exr", folder / "flip-hdr-actual.exr");
  bool passed = true;
  const auto check = [&](std::string_view name, double found, double expected) {
    fmt::print("{}: {:.6f}, expected {:.6f}\n", name, found, expected);
    passed = passed && std::abs(found - expected) <= 1e-4;
  };
  check("LDR mean", ldr.mean, 0.132236);
  check("LDR largest", ldr.max, 0.504399);
  check("HDR mean", hdr.mean, 0.068549);
  check("HDR largest", hdr.max, 0.427324);
  check("first exposure", hdr.first_exposure, -0.1974);
  check("last exposure", hdr.last_exposure, 1.0833);
  check("exposures", hdr.exposures, 2);
  return passed ? 0 : 1;
}
