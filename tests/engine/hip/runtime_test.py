"""AMD's own runtime and compiler, which `ci/setup test` installs. Neither needs a GPU."""

import os
import shutil
import unittest
from collections import Counter

from harness import BUILD, SOURCE, UPSCALER
from hip_mock import BLOCK_BYTES, GFX11_GENERIC, ROCM_6, SURFACES, MockTest, code_object, skip_all

LIBRARIES = SOURCE / "build/tools/hip/lib"
RUNTIME = LIBRARIES / "libamdhip64.so"

if not RUNTIME.exists():
    skip_all(f"there is no {RUNTIME}; `ci/setup test` installs it with micromamba")

PORT = """#include <hip/hip_runtime.h>
#include "../include/outer.h"
extern "C" __global__ void store_one(hipSurfaceObject_t surface, int x, int y, Word word) {
  surf2Dwrite(word, surface, 4 * x, y);
}
"""


class RuntimeTest(MockTest):
    def setUp(self):
        super().setUp()
        # The runtime is built against a newer one than Debian 12 has. No device may be seen.
        os.environ |= {"LD_PRELOAD": str(LIBRARIES / "libstdc++.so.6"), "ROCR_VISIBLE_DEVICES": "-1"}

    def test_it_has_every_function_and_no_device(self):
        # The functions are looked up before the devices.
        [engine] = self.json("devices", "--engine", "hip", "--library", RUNTIME, code=3)["engines"]
        self.assertRegex(engine["reason"], r"no HIP device: .* \(HIP [67]\.\d+\.\d+\) finds none.*\(100\)")
        self.refused(
            "replay", UPSCALER, "--engine", "hip", "--library", RUNTIME, code=3, saying="no HIP device"
        )
        self.assertEqual(self.json("replay", UPSCALER, "--library", RUNTIME, code=3)["engine"], "hip")

    def test_too_old_a_cpp_library_is_named_with_its_remedy(self):
        remedy = "set LD_PRELOAD to " + os.environ.pop("LD_PRELOAD")
        [engine] = self.json("devices", "--engine", "hip", "--library", RUNTIME, code=3)["engines"]
        if "no HIP device" in engine["reason"]:
            self.skipTest("this system's C++ library is new enough")
        self.assertIn(remedy, engine["reason"])


class CompilerTest(MockTest):
    """What hiprtc makes is loaded by the mock."""

    def setUp(self):
        super().setUp()
        os.environ["LOCKSTEP_HIPRTC"] = str(LIBRARIES / "libhiprtc.so")
        self.source = self.native / "store_one.hip"
        self.source.write_text(PORT)
        self.inner = self.folder / "include/inner.h"
        self.inner.parent.mkdir()
        self.inner.write_text("using Word = float;\n")
        self.inner.with_name("outer.h").write_text('#include "inner.h"\n')
        self.recorded_twin(SURFACES, "store_one")

    def run_port(self, code=0, **library):
        result = self.replay(SURFACES, "--kernel", "store_one", code=code, **library)
        return result["unchecked"][0]["reason"] if code else result["launches"]["native"]

    def cached(self):
        return {path: path.stat().st_ino for path in (self.folder / "cache/hip").glob("*")}

    def test_source_is_compiled_once_for_what_it_depends_on(self):
        self.assertEqual(self.run_port(), 4)
        first = self.cached()
        self.assertEqual(len(first), 2)  # The port, and the kernels that hash pages.
        self.assertEqual(self.run_port(), 4)
        self.assertEqual(self.cached(), first)

        os.environ["HIP_MOCK_TARGET"] = "gfx1100"
        self.assertEqual(self.run_port(), 4)
        self.assertEqual(len(self.cached()), 4)
        self.inner.write_text("using Word = float2;\n")
        self.assertIn("has 8 bytes at offset 16", self.run_port(code=3))

    def test_headers_that_the_environment_brings_in_are_never_stale(self):
        os.environ["CPATH"] = str(self.inner.parent)
        self.source.write_text(PORT.replace("../include/", ""))
        self.assertEqual(self.run_port(), 4)
        self.inner.write_text("using Word = float2;\n")
        self.assertIn("has 8 bytes at offset 16", self.run_port(code=3))

    def test_an_error_names_its_file_and_line(self):
        self.source.write_text(PORT.replace("4 * x", "4 * z"), encoding="utf-16", newline="\r\n")
        self.assertRegex(
            self.run_port(code=3), r"store_one.hip:4:\d+: error: use of undeclared identifier 'z'"
        )
        self.assertEqual(len(self.cached()), 1)  # Only the kernels that hash pages.

    def test_a_gpu_that_the_compiler_does_not_know_still_runs_code_objects(self):
        os.environ["HIP_MOCK_TARGET"] = "gfx1199"
        self.assertIn("cannot compile for gfx1199", self.run_port(code=3))
        self.source.unlink()
        self.source.with_suffix(".hsaco").write_bytes(code_object("store_one", [8, 4, 4, 4], GFX11_GENERIC))
        [workaround] = self.replay(SURFACES, "--kernel", "store_one")["workarounds"]
        self.assertRegex(workaround, "cannot compile for gfx1199.*read back")

    def test_the_compiler_is_found_beside_the_runtime(self):
        del os.environ["LOCKSTEP_HIPRTC"]
        for library in LIBRARIES.glob("*.so*"):
            if "amdhip64" not in library.name:
                (self.folder / library.name).symlink_to(library)
        self.assertEqual(self.run_port(library=shutil.copy(ROCM_6, self.folder)), 4)


@unittest.skipUnless((BUILD / "generated/hip/hash_pages.ptx").exists(), "no nvcc made the kernels' twin")
class HashingTest(MockTest):
    """hiprtc compiles the kernels that hash pages, and the mock runs the same source as PTX."""

    def traffic(self, compiler, steps):
        """The bytes that come back from the device in a chain, and the workarounds."""
        log = self.folder / "traffic"
        log.unlink(missing_ok=True)
        os.environ |= {"LOCKSTEP_HIPRTC": str(compiler), "HIP_MOCK_TRAFFIC": str(log)}
        result = self.replay(UPSCALER, "--mode", "chained", "--steps", steps)
        totals = Counter()
        for kind, size in map(str.split, log.read_text().splitlines()):
            totals[kind] += int(size)
        return totals["down"] + totals["pinned"], result["workarounds"]

    def test_steps_that_match_bring_back_only_hashes(self):
        for kernel, size in BLOCK_BYTES.items():
            (self.native / f"{kernel}.hsaco").write_bytes(code_object(kernel, [size]))
            self.recorded_twin(UPSCALER, kernel)
        for compiler, reads_back in ((LIBRARIES / "libhiprtc.so", False), (self.folder / "missing.so", True)):
            (before, _), (after, workarounds) = (self.traffic(compiler, steps) for steps in ("1:8", "1:16"))
            self.assertEqual(len(workarounds), int(reads_back))
            self.assertEqual(after - before > 65536, reads_back, after - before)
            self.assertGreater(after, before)

    def test_a_fault_in_the_self_test_is_not_laid_to_a_port(self):
        os.environ["LOCKSTEP_HIPRTC"] = str(LIBRARIES / "libhiprtc.so")
        (self.native / "store_one.hsaco").write_bytes(code_object("store_one", [8, 4, 4, 4]))
        self.recorded_twin(SURFACES, "store_one")
        self.replay(SURFACES, "--kernel", "store_one")
        (self.twins / "hash_pages.ptx").write_text(
            ".version 8.0\n.target sm_89\n.address_size 64\n"
            ".entry hash_pages(.param .u64 a, .param .u32 b, .param .u64 c) { st.global.u32 [64], 0; ret; }"
        )
        result = self.replay(SURFACES, "--kernel", "store_one", code=3)
        self.assertIn("stopped working in the test of hashing", result["unchecked"][0]["reason"])


if __name__ == "__main__":
    unittest.main()
