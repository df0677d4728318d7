"""Compiles a kernel to a cubin with NVRTC, as CuPy does, and launches it. Usage: PROGRAM LIBNVRTC"""

import ctypes
import os
import sys
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p

SOURCE = b'extern "C" __global__ void triple(int* to) { to[threadIdx.x] = 3 * threadIdx.x; }'
nvrtc, cuda = ctypes.CDLL(sys.argv[1]), ctypes.CDLL("libcuda.so.1")


def must(result: int) -> None:
    assert result == 0, result


def compile_source(source: bytes) -> tuple[int, c_void_p]:
    program = c_void_p()
    must(nvrtc.nvrtcCreateProgram(byref(program), source, b"kernel.cu", 0, None, None))
    return nvrtc.nvrtcCompileProgram(program, 1, (c_char_p * 1)(b"-arch=sm_90")), program


def fetch(what: str, program: c_void_p) -> bytes:
    size = c_size_t()
    must(getattr(nvrtc, f"nvrtcGet{what}Size")(program, byref(size)))
    contents = ctypes.create_string_buffer(size.value)
    must(getattr(nvrtc, f"nvrtcGet{what}")(program, contents))
    return contents.raw


result, broken = compile_source(b"__global__ void k() { nonsense; }")
print(
    result, fetch("ProgramLog", broken).count(b'"nonsense" is undefined'), os.getenv("CUPY_CACHE_IN_MEMORY")
)

result, sound = compile_source(SOURCE)
must(result)
context, module, kernel, buffer = c_void_p(), c_void_p(), c_void_p(), c_uint64()
must(cuda.cuInit(0))
must(cuda.cuCtxCreate_v2(byref(context), 0, 0))
must(cuda.cuModuleLoadData(byref(module), fetch("CUBIN", sound)))
must(cuda.cuModuleGetFunction(byref(kernel), module, b"triple"))
must(cuda.cuMemAlloc_v2(byref(buffer), c_size_t(128)))
must(cuda.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, None, (c_void_p * 1)(ctypes.addressof(buffer)), None))
