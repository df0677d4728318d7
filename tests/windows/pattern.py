"""A program for the CPU driver, which launches one kernel 32 times. Usage: pattern.py KERNEL_NAME"""

import ctypes
import sys

PTX = """.version 8.0
.target sm_89
.address_size 64
.visible .entry NAME(.param .u64 out, .param .u64 seed)
{
.reg .b64 %to;
.reg .b32 %t, %value;
ld.param.u64 %to, [out];
ld.param.u32 %value, [seed];
mov.u32 %t, %tid.x;
mul.lo.u32 %value, %value, %t;
mad.wide.u32 %to, %t, 4, %to;
st.global.u32 [%to], %value;
ret;
}
"""

driver = ctypes.CDLL("libcuda.so.1")
context, module, function, out = (ctypes.c_void_p() for _ in range(4))
name = sys.argv[1].encode()
assert driver.cuInit(0) == 0
assert driver.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
assert driver.cuModuleLoadData(ctypes.byref(module), PTX.encode().replace(b"NAME", name)) == 0
assert driver.cuModuleGetFunction(ctypes.byref(function), module, name) == 0
assert driver.cuMemAlloc_v2(ctypes.byref(out), ctypes.c_size_t(256)) == 0
for nth in range(32):
    seed = ctypes.c_uint64(nth + 3)
    parameters = (ctypes.c_void_p * 2)(ctypes.addressof(out), ctypes.addressof(seed))
    assert driver.cuLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, None, parameters, None) == 0
