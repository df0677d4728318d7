// A native engine on device memory: it launches the kernel of fused_layers.hip in place of both dense layers.

#include <array>

#include "../engine/layers.h"

namespace lockstep::corpus::upscaler {
namespace {

const char* run_layers(lockstep_run* run) {
  FusedLayers p{};
  if (const char* problem = map_layers(run, LOCKSTEP_DEVICE, p)) return problem;
  constexpr uint32_t kWaves = 4;
  const std::array<uint32_t, 3> grid{(p.rows + kWaves * 16 - 1) / (kWaves * 16), 1, 1};
  const std::array<uint32_t, 3> block{kWaves * 32, 1, 1};
  return run->launch(run, "fused_layers", grid.data(), block.data(), 0, &p, sizeof p) != 0 ? nullptr
                                                                                           : "no launch";
}

}  // namespace
}  // namespace lockstep::corpus::upscaler

const lockstep_native_engine lockstep_engine = {LOCKSTEP_ENGINE_VERSION,
                                                lockstep::corpus::upscaler::kLayerLaunches,
                                                lockstep::corpus::upscaler::run_layers};
