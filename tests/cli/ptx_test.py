"""Every engine gets the PTX that ran. The traces are from an H200, as ptx/record makes them."""

import os
import sys
import unittest
from pathlib import Path

from harness import BUILD, CPU, CUDA_ON_CPU_DRIVER, LockstepTest

FOLDER = Path(__file__).parent / "ptx"
SHIM = ("--engine", "shim", "--library", BUILD / "lib/lockstep/cpu/libcuda.so.1")
ENGINES = (CPU, SHIM, CUDA_ON_CPU_DRIVER)
NVRTC = next((BUILD / "tools/cuda").glob("lib*/libnvrtc.so.1*"), None)


def trace(name: str) -> Path:
    return FOLDER / f"{name}.lockstep"


class Ptx(LockstepTest):
    def matches(self, path: Path) -> dict[str, str]:
        return {kernel["name"]: kernel["ptx_match"] for kernel in self.json("info", path)["kernels"]}

    def port(self, source: str, kernel: str, old: str = "", new: str = "") -> Path:
        """A folder with the PTX of a trace's module as the port of one kernel."""
        text = self.lockstep("dump", trace(source), "--module", "1", "--ptx", "-o", "-").stdout
        self.assertIn(old, text)
        folder = self.folder / f"{source} {kernel} {new}"
        folder.mkdir()
        (folder / f"{kernel}.ptx").write_text(text.replace(old, new))
        return folder

    def test_of_two_texts_every_engine_gets_the_one_that_ran(self) -> None:
        self.assertEqual(set(self.matches(trace("both")).values()), {"source"})
        for engine in ENGINES:
            self.lockstep("replay", trace("both"), *engine)
        self.port("both", "squares", ".target sm_90")

    def test_it_stays_so_in_a_trace_whose_goldens_are_the_engines(self) -> None:
        saved = self.folder / "saved"
        wrong = self.port("both", "squares", "mad.lo.s32", "mad.hi.s32")
        self.lockstep("replay", trace("both"), *CPU, "--native", wrong, "--save", saved, code=1)
        self.assertEqual(self.json("info", saved)["device"]["architecture"], "sm_89")
        self.lockstep("replay", saved, *CPU, "--kernel", "sum_tiles")

    def test_other_ptx_may_pass_but_is_not_blamed(self) -> None:
        self.assertEqual(set(self.matches(trace("untried")).values()), {"untried"})
        for engine in ENGINES:
            self.lockstep("replay", trace("untried"), *engine, "--kernel", "squares")
            for mode in ("isolated", "chained"):
                said = self.lockstep("replay", trace("untried"), *engine, "--mode", mode, code=3).stdout
                self.assertRegex(said, "sm_120, is not what ran|takes other code")

    def test_verifying_tells_the_kernels_of_a_module_apart_and_an_extract_remembers(self) -> None:
        part = self.folder / "part"
        self.lockstep("extract", trace("tried"), "-o", part)
        for path in (trace("tried"), part):
            self.assertEqual(self.matches(path), {"squares": "matched", "sum_tiles": "differed"})
            self.lockstep("replay", path, *CPU, "--kernel", "squares")
            said = self.lockstep("replay", path, *CPU, code=3).stdout
            self.assertIn("gave other results on the recording GPU", said)

    def test_a_port_is_judged_whatever_ptx_the_trace_has(self) -> None:
        right, wrong = self.port("both", "sum_tiles"), self.port("untried", "sum_tiles")
        for name in ("untried", "tried"):
            self.lockstep("replay", trace(name), *CPU, "--native", right)
            self.lockstep("replay", trace(name), *CPU, "--native", wrong, code=1)

    def test_a_native_build_has_none(self) -> None:
        self.assertEqual(set(self.matches(trace("native")).values()), {"none"})
        self.assertIn("no PTX", self.lockstep("replay", trace("native"), *CPU, code=3).stdout)

    def test_tritons_cubins_hold_theirs(self) -> None:
        self.assertEqual(self.matches(trace("triton")), {"softmax": "source", "layer_norm": "source"})
        for engine in ENGINES:
            self.lockstep("replay", trace("triton"), *engine)
        folder = self.port("triton", "softmax")
        self.lockstep("manifest", trace("triton"), folder)
        self.assertRegex((folder / "d4r-kernels.txt").read_text(), r"softmax [0-9a-f]{16}")
        self.lockstep("replay", trace("triton"), *CPU, "--native", folder, "--kernel", "softmax")

    @unittest.skipIf(NVRTC is None, "needs the NVRTC that ci/setup installs")
    @unittest.skipIf(
        os.getenv("LOCKSTEP_SANITIZER"), "this Python has no sanitizer's runtime for the interposer"
    )
    def test_what_nvrtc_compiles_while_recording_keeps_its_ptx(self) -> None:
        path = self.folder / "trace"
        program = (sys.executable, FOLDER / "compile_and_launch.py", NVRTC)
        done = self.lockstep("record", "-o", path, "--driver", "cpu", "--no-verify", "--", *program)
        # The broken source fails as it would unrecorded, with its error once in the log.
        self.assertEqual(done.stdout.split(), ["6", "1", os.getenv("CUPY_CACHE_IN_MEMORY", "1")])
        self.assertIn("1 of 1 launch (100%) can leave NVIDIA", done.stderr.splitlines()[-1])
        self.lockstep("replay", path, *CPU)
