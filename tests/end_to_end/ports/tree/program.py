"""Launches the kernels of original.cu, whose PTX is argv[1]."""

import sys
from ctypes import CDLL, addressof, byref, c_float, c_uint64, c_void_p

driver = CDLL("libcuda.so.1")


def call(name, *arguments):
    if result := getattr(driver, name)(*arguments):
        sys.exit(f"{name} failed with {result}")


def launch(name, *pointers):
    function = c_void_p()
    call("cuModuleGetFunction", byref(function), module, name)
    arguments = (c_void_p * len(pointers))(*map(addressof, pointers))
    call("cuLaunchKernel", function, 1, 1, 1, 64, 1, 1, 0, None, arguments, None)


context, module = c_void_p(), c_void_p()
data, out, gain = c_uint64(), c_uint64(), c_uint64()
call("cuInit", 0)
call("cuCtxCreate_v2", byref(context), 0, 0)
call("cuModuleLoad", byref(module), sys.argv[1].encode())
call("cuModuleGetGlobal_v2", byref(gain), None, module, b"gain")
call("cuMemcpyHtoD_v2", gain, (c_float * 2)(0, 1.5), c_uint64(8))
for buffer in (data, out):
    call("cuMemAlloc_v2", byref(buffer), c_uint64(1024))
call("cuMemcpyHtoD_v2", data, (c_float * 256)(*range(256)), c_uint64(1024))
for _ in range(2):
    launch(b"_ZN5image5shiftILi3EEEvP6float4", data)
launch(b"_Z6narrowP13__nv_bfloat16PK6float4", out, data)
launch(b"count", out)
