"""AMD's own runtime and compiler, which `ci/setup test` installs. Neither needs a GPU."""

import os
import shutil
import unittest

from harness import SOURCE, UPSCALER
from stand_in import ROCM_6, SURFACES, StandInTest, skip_all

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


class RuntimeTest(StandInTest):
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


class CompilerTest(StandInTest):
    """What hiprtc makes is loaded by the stand-in."""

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
        self.assertEqual(len(first), 1)
        self.assertEqual(self.run_port(), 4)
        self.assertEqual(self.cached(), first)

        os.environ["HIP_STAND_IN_TARGET"] = "gfx1100"
        self.assertEqual(self.run_port(), 4)
        self.assertEqual(len(self.cached()), 2)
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
        self.assertEqual(self.cached(), {})

    def test_the_compiler_is_found_beside_the_runtime(self):
        del os.environ["LOCKSTEP_HIPRTC"]
        for library in LIBRARIES.glob("*.so*"):
            if "amdhip64" not in library.name:
                (self.folder / library.name).symlink_to(library)
        self.assertEqual(self.run_port(library=shutil.copy(ROCM_6, self.folder)), 4)


if __name__ == "__main__":
    unittest.main()
