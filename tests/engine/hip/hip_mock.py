"""Runs lockstep on the mock for the HIP runtime."""

import os
import struct
import sys
from pathlib import Path
from unittest import mock

from harness import BUILD, CORPORA, LockstepTest

ROCM_6 = BUILD / "tests/engine/hip/rocm6/libamdhip64.so.6"
ROCM_7 = BUILD / "tests/engine/hip/rocm7/libamdhip64.so.7"
SURFACES = CORPORA / "surfaces.lockstep"
GFX1100, GFX1154, GFX1201, GFX11_GENERIC, GFX12_GENERIC = 0x41, 0x57, 0x4E, 0x54, 0x59
TARGET_NAMES = {
    GFX1100: "gfx1100",
    GFX1154: "gfx1154",
    GFX1201: "gfx1201",
    GFX11_GENERIC: "gfx11-generic",
    GFX12_GENERIC: "gfx12-generic",
}
# All of the upscaler but `present`, which stores to UNORM.
BLOCK_BYTES = {
    "draw_scene": 48,
    "measure_luma": 24,
    "adapt_exposure": 24,
    "dilate_motion": 32,
    "reproject_history": 32,
    "gather_features": 56,
    "dense_layer": 40,
    "accumulate": 48,
    "blur_bloom": 40,
}


def skip_all(reason: str) -> None:
    print(f"skipped: {reason}")
    sys.exit(77)


def message_pack(value: dict | list | str | int) -> bytes:
    if isinstance(value, dict):
        return bytes([0x80 + len(value)]) + b"".join(
            message_pack(k) + message_pack(v) for k, v in value.items()
        )
    if isinstance(value, list):
        return bytes([0x90 + len(value)]) + b"".join(map(message_pack, value))
    if isinstance(value, str):
        return bytes([0xD9, len(value)]) + value.encode()
    return struct.pack(">BI", 0xCE, value)


def code_object(
    kernel: str, sizes: list[int], target: int = GFX1201, most_threads: int = 1024, shared_bytes: int = 0
) -> bytes:
    """A header and a note, with no instructions: the mock runs the twin. The arguments are packed."""
    arguments = [
        {".offset": sum(sizes[:index]), ".size": size, ".value_kind": "by_value"}
        for index, size in enumerate(sizes)
    ]
    arguments.append({".offset": sum(sizes), ".size": 4, ".value_kind": "hidden_block_count_x"})
    described = {
        ".name": kernel,
        ".args": arguments,
        ".kernarg_segment_size": sum(sizes) + 4,
        ".max_flat_workgroup_size": most_threads,
        ".group_segment_fixed_size": shared_bytes,
    }
    body = message_pack(
        {"amdhsa.kernels": [described], "amdhsa.target": f"amdgcn-amd-amdhsa--{TARGET_NAMES[target]}"}
    )
    note = struct.pack("<III8s", 7, len(body), 32, b"AMDGPU") + body + bytes(-len(body) % 4)
    header = struct.pack(
        "<16sHHIQQQIHHHHHH",
        b"\x7fELF\2\1\1\x40\3",
        3,
        0xE0,
        1,
        0,
        0,
        64 + len(note),
        target,
        64,
        0,
        0,
        64,
        2,
        0,
    )
    return header + note + bytes(64) + struct.pack("<IIQQQQIIQQ", 0, 7, 0, 0, 64, len(note), 0, 0, 4, 0)


class MockTest(LockstepTest):
    def setUp(self):
        super().setUp()
        self.native = self.folder / "native"
        self.twins = self.folder / "twins"
        self.native.mkdir()
        self.twins.mkdir()
        self.enterContext(mock.patch.dict(os.environ))
        for name in [name for name in os.environ if name.startswith("HSA_OVERRIDE")]:
            del os.environ[name]
        os.environ |= {"HIP_MOCK_TWINS": str(self.twins), "LOCKSTEP_CACHE": str(self.folder / "cache")}

    def recorded_twin(self, trace: Path, kernel: str) -> None:
        """The recorded PTX serves as a twin, and is right for a kernel that stores to no backing."""
        self.lockstep("dump", trace, "--module", 1, "--ptx", "-o", self.twins / f"{kernel}.ptx")

    def replay(self, trace: Path, *options: object, code: int = 0, library: Path = ROCM_7) -> dict:
        return self.json(
            "replay",
            trace,
            "--engine",
            "hip",
            "--library",
            library,
            "--native",
            self.native,
            *options,
            code=code,
        )
