"""Launches the kernel `k` of a PTX file: launch.py FILE BLOCKS THREADS.

Its parameters are two buffers of 64 KiB: the floats 1, 1.1, 1.2 and so on, and one for its results.
"""

import ctypes
import struct
import sys
from pathlib import Path

SIZE = 1 << 16
driver = ctypes.CDLL("libcuda.so.1")


def call(name: str, *arguments: object) -> None:
    words = [ctypes.c_uint64(value) if isinstance(value, int) else value for value in arguments]
    if error := getattr(driver, name)(*words):
        sys.exit(f"{name} gave {error}")


def create(name: str, *arguments: object) -> int:
    handle = ctypes.c_uint64()
    call(name, ctypes.byref(handle), *arguments)
    return handle.value


call("cuInit", 0)
call("cuCtxSetCurrent", create("cuDevicePrimaryCtxRetain", 0))
kernel = create("cuModuleGetFunction", create("cuModuleLoadData", Path(sys.argv[1]).read_bytes()), b"k")
buffers = (ctypes.c_uint64 * 2)(create("cuMemAlloc_v2", SIZE), create("cuMemAlloc_v2", SIZE))
call("cuMemcpyHtoD_v2", buffers[0], struct.pack("1024f", *(1 + nth / 10 for nth in range(1024))), 4096)
parameters = (ctypes.c_void_p * 2)(ctypes.addressof(buffers), ctypes.addressof(buffers) + 8)
call("cuLaunchKernel", kernel, int(sys.argv[2]), 1, 1, int(sys.argv[3]), 1, 1, 0, None, parameters, None)
call("cuCtxSynchronize")
