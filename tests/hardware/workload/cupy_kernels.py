"""CuPy's elementwise, raw and reduction kernels, which NVRTC compiles."""

import cupy
import numpy as np
from digest import show

SOURCE = r"""
extern "C" __global__ void smooth(const float* x, float* y, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = (x[max(i - 1, 0)] + 2 * x[i] + x[min(i + 1, count - 1)]) / 3;
}
"""

a, b = cupy.asarray(np.random.default_rng(1).standard_normal((2, 32, 64), dtype=np.float32))
blend = cupy.ElementwiseKernel("float32 x, float32 y", "float32 z", "z = x * y + sinf(x)", "blend")
show("elementwise", blend(a, b).get())
show("operators", (cupy.exp(a) * b + 1).get())
smoothed = cupy.empty_like(a)
cupy.RawKernel(SOURCE, "smooth")((8,), (256,), (a, smoothed, np.int32(a.size)))
show("raw", smoothed.get())
show("sums", a.sum(axis=0).get())
