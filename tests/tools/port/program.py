"""Two frames of small kernels with many kinds of names and parameters. Each stores a row of floats.

A frame is one launch of each kernel, `present` last, and then two readbacks.
"""

import ctypes
import struct
from ctypes import byref, c_uint64

WIDTH, HEIGHT, PITCH = 24, 4, 128
BLUR = "_ZN2fx4blurEPfPKfifb"  # fx::blur(float*, float const*, int, float, bool)
WIDE = "_Z4widePl"  # wide(long*)
FILL = "_Z4fillIfLi4EEvPT_S0_"  # fill<float, 4>(float*, float)
SCALE = ["_Z5scaleILi1EEvPf", "_Z5scaleILi2EEvPf"]
PACKED = "_Z6packed6Params"


def long_name(functor: str) -> str:
    """Of a template that is told from its siblings only by a name in the middle."""
    parts = ["ConfigurationOfTheTile", "LayoutOfTheOperands", functor, "PolicyOfTheEpilogue"]
    return "_Z18elementwise_kernelI" + "".join(f"{len(part)}{part}" for part in parts) + "EvPf"


LONG = [long_name("AddFunctor"), long_name("MulFunctor")]
HUGE = "_Z4hugeI" + "".join(f"5T{nth:04}" for nth in range(500)) + "EvPf"
PLAIN = [*SCALE, *LONG, HUGE, WIDE, "Twin", "twin", "class", "a$b"]
NAMES = [BLUR, FILL, PACKED, *PLAIN, "present"]


def kernel(name: str, more: str = "", body: str = "mov.f32 %f, 0f40000000;", bounds: str = "") -> str:
    """Thread x of block y adds `%f` to float x of row y."""
    first = ".align 16 .b8 p[48]" if name == PACKED else ".u64 p"
    return f"""
// .globl {name}
.visible .entry {name}(.param {first}{more}) {bounds} {{
  .reg .u64 %rd<3>; .reg .f32 %f, %old; .reg .u32 %x, %y;
  {body}
  ld.param.u64 %rd0, [p]; mov.u32 %x, %tid.x; mov.u32 %y, %ctaid.x;
  mad.wide.u32 %rd0, %x, 4, %rd0; mad.wide.u32 %rd0, %y, {PITCH}, %rd0;
  ld.global.f32 %old, [%rd0]; add.f32 %f, %f, %old; st.global.f32 [%rd0], %f; ret;
}}"""


BLUR_BODY = """ld.param.u64 %rd1, [from]; ld.global.f32 %f, [%rd1]; ld.const.f32 %old, [weights+4];
  add.f32 %f, %f, %old; st.global.u32 [count], 7;"""
PTX = "".join(
    [
        ".version 7.0\n.target sm_80\n.address_size 64\n",
        ".visible .const .align 4 .b8 weights[8] = {0, 0, 128, 62, 0, 0, 0, 63};\n",
        ".visible .global .align 4 .u32 count;\n.visible .global .align 4 .u32 unrelated = 3;\n",
        kernel(
            BLUR,
            ", .param .u64 from, .param .u32 n, .param .f32 gain, .param .u8 on",
            BLUR_BODY,
            ".maxntid 32, 2",
        ),
        kernel(FILL, ", .param .b32 value", "ld.param.b32 %f, [value];"),
        kernel(PACKED, body="ld.param.u32 %x, [p+8]; ld.param.f32 %f, [p+12];"),
        *map(kernel, [*PLAIN, "present"]),
    ]
)


def main() -> None:
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        words = [c_uint64(word) if isinstance(word, int) else word for word in arguments]
        assert getattr(driver, name)(*words) == 0, name

    def create(name: str, *arguments: object) -> int:
        handle = c_uint64()
        call(name, byref(handle), *arguments)
        return handle.value

    def launch(name: str, *values: bytes, rows: int = HEIGHT, shared: int = 0) -> None:
        function = create("cuModuleGetFunction", module, name.encode())
        pointers = (ctypes.c_char_p * len(values))(*values)
        call("cuLaunchKernel", function, rows, 1, 1, WIDTH, 1, 1, shared, 0, pointers, 0)

    def pointer(address: int) -> bytes:
        return struct.pack("Q", address)

    call("cuInit", 0)
    call("cuCtxSetCurrent", create("cuDevicePrimaryCtxRetain", 0))
    module = create("cuModuleLoadData", PTX.encode())
    # Only the later 2D readback tells that `image` has rows.
    image = create("cuMemAlloc_v2", 256 + HEIGHT * PITCH) + 256
    pitched = create("cuMemAllocPitch_v2", byref(c_uint64()), 4 * WIDTH, HEIGHT, 4)
    for address, size in ((image - 256, 256 + HEIGHT * PITCH), (pitched, 512)):
        call("cuMemsetD8_v2", address, 0, size)
    host = ctypes.create_string_buffer(HEIGHT * PITCH)
    for frame in (1, 2):
        numbers = struct.pack("i", -frame), struct.pack("f", 0.5), b"\1"
        launch(BLUR, pointer(image), pointer(pitched), *numbers, shared=64)
        launch(FILL, pointer(pitched), struct.pack("f", 3), rows=1)
        launch(PACKED, struct.pack("Qiff28x", image, 96, 1, 0.25))
        for name in [*PLAIN, "present"]:
            launch(name, pointer(image))
        source = struct.pack("2Qi4Q", 0, 0, 2, 0, image, 0, PITCH)
        target = struct.pack("2Qi4Q", 0, 0, 1, ctypes.addressof(host), 0, 0, 4 * WIDTH)
        call("cuMemcpy2D_v2", source + target + struct.pack("2Q", 4 * WIDTH, HEIGHT))
        call("cuMemcpyDtoH_v2", host, pitched, 4)


if __name__ == "__main__":
    main()
