"""Three frames of a filter with a history. Every kernel adds two vectors of floats.

    step 1   upload  x
         2   blend   sum = x + history
         3   fill    bias = 0.5
         4   copy    history = sum
         5   upload  gain
         6   scale   scaled = sum + gain
         7   finish  y = scaled + bias
         8   show    shown = y + y
         9   readback shown

An argument changes it. `peek` shows y + scaled, and so does `still`, whose frames are all alike. `reuse`
shows into the memory of `scaled`. `fetch` reads `scaled` back at the end, and `pause` before step 7.
"""

import ctypes
import struct
import sys
from ctypes import byref, c_uint64

COUNT = 64
SIZE = 4 * COUNT
KERNEL = """
.visible .entry NAME(.param .u64 a, .param .u64 b, .param .u64 out) {
  .reg .u64 %rd<5>; .reg .f32 %f<2>; .reg .u32 %r;
  mov.u32 %r, %tid.x; mul.wide.u32 %rd0, %r, 4;
  ld.param.u64 %rd1, [a]; ld.param.u64 %rd2, [b]; ld.param.u64 %rd3, [out];
  add.u64 %rd1, %rd1, %rd0; add.u64 %rd2, %rd2, %rd0; add.u64 %rd3, %rd3, %rd0;
  ld.global.f32 %f0, [%rd1]; ld.global.f32 %f1, [%rd2]; add.f32 %f0, %f0, %f1;
  st.global.f32 [%rd3], %f0; ret;
}"""
PTX = ".version 7.0\n.target sm_80\n.address_size 64\n.visible .global .u32 magic = 42;\n" + "".join(
    KERNEL.replace("NAME", name) for name in ("blend", "scale", "finish", "show")
)
driver = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    assert getattr(driver, name)(*[c_uint64(a) if isinstance(a, int) else a for a in arguments]) == 0, name


def create(name, *arguments):
    handle = c_uint64()
    call(name, byref(handle), *arguments)
    return handle.value


def launch(name, *addresses):
    words = [c_uint64(address) for address in addresses]
    pointers = (ctypes.c_void_p * 3)(*map(ctypes.addressof, words))
    call(
        "cuLaunchKernel", create("cuModuleGetFunction", module, name), 1, 1, 1, COUNT, 1, 1, 0, 0, pointers, 0
    )


def upload(address, scale):
    call("cuMemcpyHtoD_v2", address, struct.pack(f"{COUNT}f", *(scale * i for i in range(COUNT))), SIZE)


def read(address):
    call("cuMemcpyDtoH_v2", ctypes.create_string_buffer(SIZE), address, SIZE)


variant = sys.argv[1]
call("cuInit", 0)
call("cuCtxSetCurrent", create("cuDevicePrimaryCtxRetain", 0))
module = create("cuModuleLoadData", PTX.encode())
# One page holds them all, as in a real arena.
arena = create("cuMemAlloc_v2", 8 * SIZE)
x, history, total, bias, gain, scaled, y, shown = range(arena, arena + 8 * SIZE, SIZE)
for frame in (1, 2, 3):
    upload(x, 1 if variant == "still" else frame)
    launch(b"blend", x, history, total)
    call("cuMemsetD32_v2", bias, 0x3F000000, COUNT)
    call("cuMemcpyDtoD_v2", shown if variant == "still" else history, total, SIZE)
    upload(gain, 0.25)
    launch(b"scale", total, gain, scaled)
    if variant == "pause" and frame == 2:
        read(scaled)
    launch(b"finish", scaled, bias, y)
    target = scaled if variant == "reuse" else shown
    launch(b"show", y, scaled if variant in ("peek", "still") else y, target)
    read(scaled if variant == "fetch" else target)
