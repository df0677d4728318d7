#include "upscaler.h"

namespace lockstep::corpus::upscaler {

extern "C" __global__ void adapt_exposure(AdaptExposure p) {
  const float mean = static_cast<float>(*p.total) / (static_cast<float>(p.pixels) * 256.0f);
  *p.exposure = mix(*p.exposure, 0.2f / (mean + 0.01f), p.rate);
}

}  // namespace lockstep::corpus::upscaler
