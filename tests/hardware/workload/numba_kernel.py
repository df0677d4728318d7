"""A kernel in Numba, which nvJitLink links."""

import math

import numpy as np
from digest import show

# numba-cuda 0.30 wants this, which NumPy 2.5 has dropped.
vars(np).setdefault("row_stack", lambda arrays: np.vstack(arrays))
from numba import cuda  # noqa: E402


@cuda.jit
def damp(x, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] = x[i] * math.exp(-abs(x[i]))


values = cuda.to_device(np.random.default_rng(1).standard_normal(1000, dtype=np.float32))
result = cuda.device_array_like(values)
damp[4, 256](values, result)
show("damped", result.copy_to_host())
