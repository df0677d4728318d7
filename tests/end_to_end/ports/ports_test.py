"""The corpus's HIP ports: as PTX on `cpu`, and through hiprtc on the HIP mock."""

import json
import os
import shutil
import subprocess
import sys
import unittest
from unittest import mock

from harness import BUILD, CORPORA, CPU, SOURCE, UPSCALER, LockstepTest, make_twins, missing_compiler

HIP = BUILD / "tools/hip/lib"
HIP_MOCK = BUILD / "tests/engine/hip/rocm6/libamdhip64.so.6"
SHIM = BUILD / "tests/replay/native/libtest_shim.so"
STRICT = CORPORA / "upscaler/hip/policy.toml"
LAUNCHES = {"surfaces": 17, "upscaler": 48}

WITH_FAULTS = "${word#corpora/}"
WITHOUT_FAULTS = "upscaler/hip"
WRAPPER = """#!/bin/sh
for word; do
  [ "$previous" != --native ] || export HIP_MOCK_TWINS="$LOCKSTEP_BUILD/twins/{twins}"
  previous=$word
done
exec "$REAL_BUILD/bin/lockstep" "$@"
"""


class PtxTest(LockstepTest):
    def test_every_kernel_has_a_port_and_the_manifests_are_current(self):
        for program in LAUNCHES:
            trace, ports = CORPORA / f"{program}.lockstep", CORPORA / program / "hip"
            kernels = {kernel["name"] for kernel in self.json("info", trace)["kernels"]}
            self.assertEqual({file.stem for file in ports.glob("*.hip")}, kernels)
            copy = shutil.copytree(ports, self.folder / program, ignore=shutil.ignore_patterns("*.txt"))
            self.lockstep("manifest", trace, copy)
            self.assertEqual((copy / "d4r-kernels.txt").read_text(), (ports / "d4r-kernels.txt").read_text())

    def test_ports_pass(self):
        for program, policy, mode in (
            ("surfaces", "hip/policy.toml", "isolated"),
            ("upscaler", "hip/policy.toml", "isolated"),
            ("upscaler", "policy.toml", "chained"),
        ):
            options = ("--native", CORPORA / program / "hip", "--policy", CORPORA / program / policy)
            result = self.json("replay", CORPORA / f"{program}.lockstep", *CPU, *options, "--mode", mode)
            self.assertEqual(result["launches"]["native"], LAUNCHES[program])

    def test_the_policy_lets_neither_planted_fault_through(self):
        options = ("--native", CORPORA / "upscaler/hip-faulty", "--policy", STRICT, "--frames", "1")
        result = self.json("replay", UPSCALER, *CPU, *options, code=1)
        blamed = {kernel["name"] for kernel in result["kernels"] if kernel["mismatched"]}
        self.assertEqual(blamed, {"dilate_motion", "dense_layer"})

    def test_a_sound_port_is_not_blamed_for_recorded_function_addresses(self):
        trace = CORPORA / "pointers.lockstep"
        for kernel in ("call_parameter", "call_variable"):
            self.lockstep("dump", trace, "--module", 1, "--ptx", "-o", self.folder / f"{kernel}.ptx")
        result = self.json("replay", trace, *CPU, "--native", self.folder, code=3)
        self.assertEqual((result["steps"]["mismatched"], result["steps"]["unchecked"]), (0, 2))


class AmdCheckTest(LockstepTest):
    def amd_check(self, library, *options, code, twins=WITH_FAULTS):
        # The mock finds a twin by its kernel's name, so each run has to be told which folder is meant.
        program = self.folder / "bin/lockstep"
        program.parent.mkdir(exist_ok=True)
        program.write_text(WRAPPER.format(twins=twins))
        program.chmod(0o755)
        variables = {
            "LOCKSTEP_BUILD": self.folder,
            "LOCKSTEP_HIPRTC": HIP / "libhiprtc.so",
            "LOCKSTEP_CACHE": self.folder / "cache",
            "REAL_BUILD": BUILD,
        }
        done = subprocess.run(
            [SOURCE / "ci/amd-check", "--library", library, *options],
            cwd=self.folder,
            env=os.environ | {name: str(value) for name, value in variables.items()},
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        text = (self.folder / "amd-check.json").read_text()
        self.assertNotIn(f"{SOURCE}/", text)
        return json.loads(text)


class NoDeviceTest(AmdCheckTest):
    def test_it_is_incomplete_and_says_why(self):
        result = self.amd_check(self.folder / "absent.so", "--zluda", self.folder / "absent.so", code=3)
        self.assertEqual(result["verdict"], "incomplete")
        self.assertEqual([check["outcome"] for check in result["checks"]], ["incomplete"] * 16)
        self.assertIn("no HIP runtime", result["devices"]["output"])


class ZludaTest(AmdCheckTest):
    """With no HIP runtime, so that only ZLUDA's checks run."""

    def outcomes(self, words, code=3):
        with mock.patch.dict(os.environ, LOCKSTEP_TEST_SHIM=words):
            checks = self.amd_check(self.folder / "absent.so", "--zluda", SHIM, code=code)["checks"]
        self.checks = {check["title"].replace(" on ZLUDA", ""): check for check in checks[6:]}
        return {title: check["outcome"] for title, check in self.checks.items() if check["outcome"] != "pass"}

    def test_each_build_is_asked_what_it_can_run(self):
        partial = dict.fromkeys(("denoiser", "pointers", "upscaler"), "partial")
        self.assertEqual(self.outcomes(""), partial | {"surfaces": "partial", "a 2D fill": "known fault"})
        self.assertIn("cuSurfObjectCreate", self.checks["denoiser"]["left_out"][0])
        self.assertIn("cuMemsetD2D32", self.checks["a 2D fill"]["known_fault"])
        self.assertEqual(self.outcomes("d4r right-fills"), partial)

    def test_what_a_build_should_run_is_never_left_out(self):
        self.assertEqual(self.outcomes("drop:shade")["denoiser"], "incomplete")
        self.assertEqual(self.outcomes("d4r drop:store_one")["surfaces"], "incomplete")
        self.assertEqual(self.outcomes("crash:quantise", code=1)["denoiser"], "fail")


class MockTest(AmdCheckTest):
    """hiprtc compiles each port for gfx1201, and the engine holds its layout against the trace's."""

    def test_ports_pass_and_planted_faults_are_found(self):
        for ports in ("surfaces/hip", "upscaler/hip", "upscaler/hip-faulty"):
            make_twins(CORPORA / ports, self.folder / "twins" / ports)
        result = self.amd_check(HIP_MOCK, "--zluda", SHIM, code=0)
        self.assertEqual([check["exit"] for check in result["checks"][:6]], [0, 0, 0, 0, 1, 1])
        self.assertEqual(result["devices"]["result"]["devices"][0]["architecture"], "gfx1201")

        # A fault that does not show is a failure of the check.
        result = self.amd_check(HIP_MOCK, code=1, twins=WITHOUT_FAULTS)
        self.assertEqual(
            [check["outcome"] for check in result["checks"][2:]], ["pass", "pass", "fail", "fail"]
        )


if __name__ == "__main__":
    if sys.argv[1] == "MockTest" and not (HIP / "libhiprtc.so").exists():
        print("skipped: no hiprtc; `ci/setup test` installs it")
        sys.exit(77)
    if reason := sys.argv[1] in ("PtxTest", "MockTest") and missing_compiler("cpu"):
        print(f"skipped: {reason}")
        sys.exit(77)
    unittest.main()
