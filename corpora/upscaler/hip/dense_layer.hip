#include "upscaler.h"

#include "../../common/hip/wmma.h"

namespace lockstep::corpus::upscaler {

/// output = max(input × weights + bias, 0). A wave takes 16 rows. The product is made transposed, which
/// leaves each lane with eight neighbouring outputs of one row. Sums are floats, rounded once at the end.
extern "C" __global__ void dense_layer(DenseLayer p) {
  const uint32_t lane = threadIdx.x % 32;
  const uint32_t row = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * 16 + lane % 16;
  const auto fragment = [lane](const uint32_t* matrix, uint32_t line, uint32_t lines) {
    return line < lines ? reinterpret_cast<const Fragment*>(matrix)[line * 2 + lane / 16] : Fragment{};
  };
  const Fragment input = fragment(p.input, row, p.rows);

  for (uint32_t first = 0; first < p.outputs; first += 16) {
    const uint32_t own = first + lane / 16 * 8;
    Sums sums{};
    if (p.bias != nullptr && own < p.outputs) {
      for (uint32_t i = 0; i < 8; ++i) sums.row[i] = from_half(p.bias[(own + i) / 2] >> i % 2 * 16);
    }
    sums = wmma(fragment(p.weights, first + lane % 16, p.outputs), input, sums, lane);
    if (row < p.rows && own < p.outputs) {
      for (float& sum : sums.row) sum = sum > 0.0f ? sum : 0.0f;
      for (uint32_t i = 0; i < 8; i += 2) {
        p.output[(row * p.outputs + own + i) / 2] = pack_halves(sums.row[i], sums.row[i + 1]);
      }
    }
  }
}

}  // namespace lockstep::corpus::upscaler
