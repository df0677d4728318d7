"""Runs cases through the CUDA driver API. It shares no code with Lockstep, so no fault is made twice."""

import ctypes
import struct
from collections.abc import Iterator
from contextlib import ExitStack

from case import Case, Format, Image, modules

HOST, ARRAY = 1, 3
PLAIN_FORMATS = {
    "uint": {8: 1, 16: 2, 32: 3},
    "sint": {8: 8, 16: 9, 32: 10},
    "float": {16: 0x10, 32: 0x20},
}
NORMALIZED_FORMATS = {"unorm": {8: 0xC0, 16: 0xC3}, "snorm": {8: 0xC6, 16: 0xC9}}


class CudaError(Exception):
    pass


def array_format(texel: Format) -> int:
    if texel.bits == 10:
        return 0x50
    if texel.kind in PLAIN_FORMATS:
        return PLAIN_FORMATS[texel.kind][texel.bits]
    return NORMALIZED_FORMATS[texel.kind][texel.bits] + texel.channels // 2


class Gpu:
    def __init__(self, read_back: bool) -> None:
        """Without `read_back` all outputs read as zeros: a trace has them anyway."""
        self.read_back = read_back
        try:
            self.driver = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise SystemExit(f"no CUDA driver: {error}") from None
        self.call("cuInit", 0)
        context = ctypes.c_uint64()
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)

    def call(self, name: str, *arguments: object) -> None:
        words = [ctypes.c_uint64(value) if isinstance(value, int) else value for value in arguments]
        if error := getattr(self.driver, name)(*words):
            raise CudaError(f"{name} failed with CUDA error {error}")

    def create(self, owner: ExitStack, name: str, destroy: str | None, *arguments: object) -> int:
        handle = ctypes.c_uint64()
        self.call(name, ctypes.byref(handle), *arguments)
        if destroy:
            owner.callback(self.call, destroy, handle.value)
        return handle.value

    def buffer(self, owner: ExitStack, contents: bytes) -> int:
        address = self.create(owner, "cuMemAlloc_v2", "cuMemFree_v2", max(len(contents), 1))
        if any(contents):
            self.call("cuMemcpyHtoD_v2", address, contents, len(contents))
        else:
            self.call("cuMemsetD8_v2", address, 0, max(len(contents), 1))
        return address

    def fill_array(self, array: int, image: Image) -> None:
        texels = ctypes.create_string_buffer(image.texels)
        row, rows = image.width * image.format.size, max(image.height, 1)
        source = struct.pack("4Qi6Q", 0, 0, 0, 0, HOST, ctypes.addressof(texels), 0, 0, 0, row, rows)
        target = struct.pack("4Qi6Q", 0, 0, 0, 0, ARRAY, 0, 0, array, 0, 0, 0)
        self.call("cuMemcpy3D_v2", source + target + struct.pack("3Q", row, rows, max(image.depth, 1)))

    def resource(self, owner: ExitStack, image: Image) -> bytes:
        """The start of a CUDA_RESOURCE_DESC."""
        texel = (array_format(image.format), image.format.channels)
        if image.linear:
            address = self.buffer(owner, image.texels)
            row = image.width * image.format.size
            if image.height == 0:
                return struct.pack("iQiIQ", 2, address, *texel, row)
            return struct.pack("iQiI3Q", 3, address, *texel, image.width, image.height, row)
        shape = struct.pack("3QiII4x", image.width, image.height, image.depth, *texel, image.flags)
        if image.smaller:
            levels = (image, *image.smaller)
            mipmap = self.create(
                owner, "cuMipmappedArrayCreate", "cuMipmappedArrayDestroy", shape, len(levels)
            )
            for index, level in enumerate(levels):
                self.fill_array(self.create(owner, "cuMipmappedArrayGetLevel", None, mipmap, index), level)
            return struct.pack("iQ", 1, mipmap)
        array = self.create(owner, "cuArray3DCreate_v2", "cuArrayDestroy", shape)
        self.fill_array(array, image)
        return struct.pack("iQ", 0, array)

    def image_object(self, owner: ExitStack, image: Image) -> int:
        resource = self.resource(owner, image).ljust(144, b"\0")
        if (sampler := image.sampler) is None:
            return self.create(owner, "cuSurfObjectCreate", "cuSurfObjectDestroy", resource)
        address = ["wrap", "clamp", "mirror", "border"].index(sampler.address)
        modes = (address, address, address, sampler.filter == "linear")
        levels = (sampler.level_filter == "linear", *sampler.levels)
        sampling = struct.pack("4iI4xi7f48x", *modes, sampler.flags, *levels, *sampler.border)
        return self.create(owner, "cuTexObjectCreate", "cuTexObjectDestroy", resource, sampling, None)

    def launch(self, module: int, name: str, case: Case) -> bytes:
        output = ctypes.create_string_buffer(case.threads * case.output_per_thread)
        with ExitStack() as owner:
            kernel = self.create(owner, "cuModuleGetFunction", None, module, name.encode())
            buffers = [self.buffer(owner, case.input), self.buffer(owner, output.raw)]
            words = (ctypes.c_uint64 * 3)(*buffers, self.image_object(owner, case.image) if case.image else 0)
            parameters = (ctypes.c_void_p * 3)(*(ctypes.addressof(words) + 8 * i for i in range(3)))
            shape = (case.threads // case.block, 1, 1, case.block, 1, 1, case.shared_bytes)
            self.call("cuLaunchKernel", kernel, *shape, None, parameters, None)
            self.call("cuCtxSynchronize")
            if self.read_back:
                self.call("cuMemcpyDtoH_v2", output, buffers[1], len(output))
        return output.raw

    def run(self, cases: list[Case]) -> Iterator[tuple[str, Case, bytes | CudaError]]:
        """Each kernel's name, its case, and its output or what went wrong."""
        for ptx, group in modules(cases):
            with ExitStack() as owner:
                module = None
                for name, case in group.items():
                    try:
                        module = module or self.create(
                            owner, "cuModuleLoadData", "cuModuleUnload", ptx.encode()
                        )
                        yield name, case, self.launch(module, name, case)
                    except CudaError as error:
                        yield name, case, error
