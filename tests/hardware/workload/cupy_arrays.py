"""CuPy: kernels compiled at run time, CUB, Thrust, cuBLAS and cuFFT."""

import cupy
import numpy as np
from digest import show

a, b = cupy.asarray(np.random.default_rng(1).standard_normal((2, 256, 256), dtype=np.float32))
blend = cupy.ElementwiseKernel("float32 x, float32 y", "float32 z", "z = x * y + sinf(x)", "blend")
show("elementwise", blend(a, b).get())
show("sums", a.sum(axis=0).get())
show("product", (a @ b).get())
show("spectrum", cupy.fft.rfft2(a).get())
show("sorted", cupy.sort(b.ravel()).get())
