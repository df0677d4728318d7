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

# What amd-check reads of the corpus.
CORPUS = (
    "*.lockstep",
    "*/policy.toml",
    "buffers/faulty/*",
    "common/device_types.h",
    "common/hip/*",
    "surfaces/hip/*",
    "upscaler/*.cuh",
    "upscaler/parameters.h",
    "upscaler/hip/*",
    "upscaler/hip-faulty/*",
)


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
    def setUp(self):
        super().setUp()
        self.absent = self.folder / "absent.so"
        self.result = self.folder / "amd-check.json"
        self.command = [SOURCE / "ci/amd-check"]
        self.variables = {"LOCKSTEP_HIPRTC": HIP / "libhiprtc.so", "LOCKSTEP_CACHE": self.folder / "cache"}

    def install(self, corpus=CORPUS):
        """Lays the program and the corpus out as the bundle does, and uses that copy from then on."""
        top = self.folder / "installed"
        (top / "bin").mkdir(parents=True)
        (top / "lib").symlink_to(BUILD / "lib")
        self.command = [shutil.copy(BUILD / "bin/lockstep", top / "bin"), "amd-check"]
        for file in (file for pattern in corpus for file in CORPORA.glob(pattern)):
            copy = top / "corpora" / file.relative_to(CORPORA)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
        return top

    def environment(self):
        return os.environ | {name: str(value) for name, value in self.variables.items()}

    def run_command(self, library, *options, code):
        done = subprocess.run(
            [*self.command, "--library", library, *options],
            cwd=self.folder,
            env=self.environment(),
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done

    def amd_check(self, library, *options, code):
        self.printed = self.run_command(library, *options, code=code).stdout
        text = self.result.read_text()
        self.assertNotIn(f"{CORPORA}/", text)
        self.assertNotIn("installed/", text)
        return json.loads(text)


class NoDeviceTest(AmdCheckTest):
    def test_it_is_incomplete_and_says_why(self):
        result = self.amd_check(self.absent, "--zluda", self.absent, code=3)
        self.assertEqual(result["verdict"], "incomplete")
        self.assertEqual([check["outcome"] for check in result["checks"]], ["incomplete"] * 16)
        self.assertIn("no HIP runtime", result["devices"]["output"])
        self.assertIn("\nincomplete   surfaces ports, isolated\n             lockstep: ", self.printed)
        self.assertTrue(self.printed.endswith("\n\nincomplete: please send back amd-check.json\n"))
        fields = {"schema", "verdict", "version", "system", "environment", "devices", "checks"}
        self.assertEqual(set(result), fields)
        self.assertEqual(set(result["devices"]), {"command", "exit", "result", "output", "seconds"})
        self.assertEqual(set(result["checks"][0]), {"title", "outcome", *result["devices"]})

    def test_the_file_has_no_private_folder_and_no_secret(self):
        top, home = self.install(), self.folder / "home"
        backwards = str(home).replace("/", "\\")
        expected = {
            "HIP_A": (f"{home}/a:{top}/b:{top}/corpora/c", "~/a:./b:corpora/c"),
            "HIP_B": (f"{backwards}\\b", "~\\b"),
            "HIP_C": (backwards.replace("\\", "\\\\").replace("home", "HOME"), "~"),
            "HIP_D": (f"{home}work/d", f"{home}work/d"),
            "AMD_API_TOKEN": ("0123456789", "<hidden>"),
        }
        self.variables |= {"HOME": home, "OTHER": "1"} | {name: pair[0] for name, pair in expected.items()}
        result = self.amd_check(home / "absent.so", code=3)
        for name, (_, value) in expected.items():
            self.assertEqual(result["environment"][name], value)
        self.assertNotIn("OTHER", result["environment"])
        self.assertIn("~/absent.so", result["devices"]["output"])
        self.assertEqual(result["checks"][0]["result"]["trace"], "corpora/surfaces.lockstep")

    def test_it_replaces_only_its_own_results(self):
        released = json.dumps({"schema": 1, "verdict": "fail", "version": "lockstep 0.1"}, indent=1)
        for earlier in ('{"schema": 1, "verdict": "incomplete"}\n', released):
            self.result.write_text(earlier)
            self.amd_check(self.absent, code=3)
        self.amd_check(self.absent, code=3)
        report = json.dumps({"schema": 1, "verdict": "pass", "steps": {}}, indent=2)
        self.result.write_text(report)
        self.assertIn("not a result of amd-check", self.run_command(self.absent, code=2).stderr)
        self.assertEqual(self.result.read_text(), report)
        self.amd_check(self.absent, "--force", code=3)
        self.assertEqual(
            len(json.loads(self.run_command(self.absent, "-o", "-", code=3).stdout)["checks"]), 6
        )

    def test_a_missing_corpus_is_bad_input_and_leaves_no_verdict(self):
        top = self.install(corpus=())
        self.result.write_text(json.dumps({"schema": 1, "verdict": "pass", "version": ""}, indent=2))
        self.assertIn("there is no corpus", self.run_command(self.absent, code=2).stderr)
        self.assertEqual(json.loads(self.result.read_text())["verdict"], "incomplete")
        (top / "corpora").mkdir()
        self.assertIn("surfaces.lockstep; give --corpus", self.run_command(self.absent, code=2).stderr)
        self.amd_check(self.absent, "--corpus", f"{os.path.relpath(CORPORA, self.folder)}/", code=3)


class ZludaTest(AmdCheckTest):
    """With no HIP runtime, so that only ZLUDA's checks run."""

    def outcomes(self, words, code=3):
        with mock.patch.dict(os.environ, LOCKSTEP_TEST_SHIM=words):
            checks = self.amd_check(self.absent, "--zluda", SHIM, code=code)["checks"]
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
        twins = self.variables["HIP_MOCK_TWINS"] = self.folder / "twins"
        for ports in ("surfaces/hip", "upscaler/hip"):
            make_twins(CORPORA / ports, twins)
        # The mock runs the twin of a code object's first kernel that has one. A faulty port has the name of
        # the sound one, so it gets an empty kernel in front, after which its twin is named.
        make_twins(CORPORA / "upscaler/hip-faulty", self.folder / "faulty")
        for port in (self.install() / "corpora/upscaler/hip-faulty").glob("*.hip"):
            port.write_text(f'extern "C" __global__ void a_faulty_{port.stem}() {{}}\n{port.read_text()}')
            shutil.copy(self.folder / f"faulty/{port.stem}.ptx", twins / f"a_faulty_{port.stem}.ptx")
        result = self.amd_check(HIP_MOCK, "--zluda", SHIM, code=0)
        self.assertEqual([check["exit"] for check in result["checks"][:6]], [0, 0, 0, 0, 1, 1])
        self.assertEqual(result["devices"]["result"]["devices"][0]["architecture"], "gfx1201")

        # The command that the file gives for a check does the same when it is typed.
        check = result["checks"][5]
        typed = subprocess.run(
            [self.command[0], *(os.path.expanduser(word) for word in check["command"][1:]), "--json", "-"],
            cwd=self.folder / "installed",
            env=self.environment(),
            capture_output=True,
            check=False,
        )
        self.assertEqual(json.loads(typed.stdout)["steps"], check["result"]["steps"])

        # A fault that does not show is a failure of the check.
        for twin in twins.glob("a_faulty_*"):
            twin.unlink()
        result = self.amd_check(HIP_MOCK, code=1)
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
