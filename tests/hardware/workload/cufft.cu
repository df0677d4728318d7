// Transforms in one, two and three dimensions; the prime length takes cuFFT's Bluestein path.

#include <cufft.h>

#include "device_vector.h"

int main() {
  constexpr int count = 1 << 18;
  float *in = random_vector<float>(2 * count), *out = random_vector<float>(2 * count);
  auto *signal = reinterpret_cast<cufftComplex*>(in), *spectrum = reinterpret_cast<cufftComplex*>(out);
  cufftHandle plan = 0;
  for (const int length : {4096, 1000, 1009}) {
    MUST(cufftPlan1d(&plan, length, CUFFT_C2C, 16));
    MUST(cufftExecC2C(plan, signal, spectrum, CUFFT_FORWARD));
    show("1d", spectrum, count);
    MUST(cufftDestroy(plan));
  }
  MUST(cufftPlan2d(&plan, 256, 384, CUFFT_R2C));
  MUST(cufftExecR2C(plan, in, spectrum));
  show("2d", spectrum, count);
  MUST(cufftDestroy(plan));
  MUST(cufftPlan3d(&plan, 64, 64, 64, CUFFT_C2C));
  MUST(cufftExecC2C(plan, signal, spectrum, CUFFT_INVERSE));
  show("3d", spectrum, count);
  MUST(cufftDestroy(plan));
}
