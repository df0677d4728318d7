"""Native engines, as a user meets them."""

import json
import os
import shutil
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

from harness import (
    BUILD,
    CORPORA,
    CPU,
    CUDA_ON_CPU_DRIVER,
    SOURCE,
    UPSCALER,
    LockstepTest,
    make_twins,
    missing_compiler,
)

ENGINES = BUILD / "corpora/engines"
HIPRTC = BUILD / "tools/hip/lib/libhiprtc.so"
HIP_MOCK = ("--engine", "hip", "--library", BUILD / "tests/engine/hip/rocm6/libamdhip64.so.6")
ISOLATED, CHAINED = MODES = (("--mode", "isolated"), ("--mode", "chained"))
STRAY = """.version 7.0\n.target sm_80\n.address_size 64
.visible .entry NAME(PARAMETERS) { .reg .u64 %rd; ld.param.u64 %rd, [a]; st.global.u32 [%rd+8], 1; ret; }"""
LOOSE = """schema = 1
[[rule]]
kernel = ["finish", "show"]
parameter = 2
type = "f32"
width = 64
max_abs = 0.01
"""


def everything(result):
    return json.dumps(result)


def first(result):
    return result["first_mismatch"]["step"], result["first_mismatch"]["kernel"]


class ContractTest(LockstepTest):
    """test_engine.c on program.py, whose frames have nine steps and whose runs end at 7, 16 and 25."""

    needs = ()

    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ))
        self.native = self.folder / "native"
        self.native.mkdir()
        shutil.copy(BUILD / "tests/replay/native_engines/libtest_engine.so", self.native / "filter.engine.so")
        self.record("plain")

    def record(self, variant, *options):
        self.trace = self.folder / "run.lockstep"
        self.trace.unlink(missing_ok=True)
        program = (sys.executable, Path(__file__).with_name("program.py"), variant)
        self.lockstep(
            "record", "-o", self.trace, "--driver", "cpu", "--frame-end", "show", *options, "--", *program
        )

    def replay(self, *options, deed="", start=1, code=0, command="replay", engine=CPU):
        os.environ |= {"DEED": deed, "FROM": str(start)}
        return self.json(command, self.trace, *engine, "--native", self.native, *options, code=code)

    def policy(self, text=LOOSE):
        (self.folder / "policy.toml").write_text(text)
        return "--policy", self.folder / "policy.toml"

    def build(self, text):
        (self.folder / "other.c").write_text("#include <lockstep/native_engine.h>\n" + text)
        output = self.native / "filter.engine.so"
        subprocess.run(
            ["cc", "-shared", "-fPIC", f"-I{SOURCE}/include", self.folder / "other.c", "-o", output],
            check=True,
        )

    def test_a_run_is_one_unit_and_counts_what_it_covers(self):
        for options in (ISOLATED, CHAINED, (*CHAINED, "--relocate"), ("--repeat", 2), ("--outputs-only",)):
            for engine in (CPU, CUDA_ON_CPU_DRIVER):
                result = self.replay(*options, "--require-native", engine=engine)
                self.assertEqual((result["steps"]["checked"], result["steps"]["skipped"]), (27, 0))
                self.assertEqual(result["launches"], {"total": 12, "native": 9})
                self.assertEqual([kernel["name"] for kernel in result["kernels"]], ["filter", "show"])
                self.assertNotIn("not used", everything(result))

    def test_it_can_be_switched_off(self):
        self.lockstep("dump", self.trace, "--module", 1, "--ptx", "-o", self.native / "show.ptx")
        self.assertEqual(self.replay("--native-kernels", "show", deed="crash")["launches"]["native"], 3)
        self.assertEqual(self.replay("--native-kernels", "filter")["launches"]["native"], 9)

    def test_outputs_are_held_to_the_rules_of_the_launches_that_wrote_them(self):
        for mode in MODES:
            self.assertEqual(first(self.replay(*mode, deed="round", code=1)), (7, "filter"))
            self.assertNotEqual(self.replay(*mode, *self.policy(), deed="round")["steps"]["tolerated"], 0)
            self.replay(*mode, *self.policy(LOOSE.replace("0.01", "0.0001")), deed="round", code=1)

    def test_what_it_does_wrong_is_a_mismatch_under_any_tolerance(self):
        (self.native / "filter.engine.ptx").write_text(
            STRAY.replace("NAME", "stray").replace("PARAMETERS", ".param .u64 a")
        )
        for deed, saying in {
            "write nothing": "did not write its output",
            "leave one": "non-finite",
            "overrun": "wrote past the end of its output",
            "underrun": "wrote before the start of its output",
            "write input": "wrote to its input",
            "claim input": "differing byte",
            "launch astray": "not through an output",
            "crash": "died of",
            "exit": "exited",
        }.items():
            for mode in MODES:
                with self.subTest(deed=deed, mode=mode):
                    result = self.replay(
                        *mode, *self.policy(LOOSE.replace("0.01", "1e9")), deed=deed, start=2, code=1
                    )
                    self.assertEqual(first(result), (16, "filter"))
                    self.assertIn(saying, everything(result))

    def test_its_kernels_meet_junk(self):
        (self.native / "filter.engine.ptx").write_text(
            STRAY.replace("NAME", "stray")
            .replace("PARAMETERS", ".param .u64 a")
            .replace("st.global.u32 [%rd+8], 1;", ".reg .pred %unset; @%unset trap;")
        )
        self.replay("--no-perturb", deed="launch astray")
        self.assertIn("junk in unset registers", everything(self.replay(deed="launch astray", code=1)))

    def test_a_hang_is_a_finding_and_the_replay_goes_on(self):
        result = self.replay("--time-limit", 1, deed="hang", start=3, code=1)
        self.assertEqual((first(result), result["steps"]["checked"]), ((25, "filter"), 27))
        self.assertIn("ran for over", everything(result))

    def test_what_is_not_compared_does_not_pass(self):
        for deed, saying in {
            "decline": "it declines: not today",
            "declare nothing": "it declares no output",
            "declare half": "which is a result of step 7",
            "map nothing": "no recorded address",
            "map too much": "it maps 18446744073709551615 bytes",
            "map twice": "overlaps another",
            "map with no flags": "make no sense",
            "ask for no variable": "the variable absent",
            "launch": "no device code",
        }.items():
            for mode in MODES:
                with self.subTest(deed=deed, mode=mode):
                    result = self.replay(*mode, deed=deed, code=3)
                    self.assertIn(saying, everything(result))
                    self.assertEqual(result["launches"]["native"], 0)

    def test_no_golden_stands_in_for_an_intermediate(self):
        # In `still`, the intermediates of later frames are in golden state before their runs start.
        for variant, reader in (("peek", 8), ("still", 8), ("fetch", 9)):
            self.record(variant)
            for mode in MODES:
                with self.subTest(variant=variant, mode=mode):
                    result = self.replay(*mode, code=1)
                    self.assertEqual(first(result)[0], reader)
                    self.assertIn("for which filter declares no output", everything(result))
                    self.replay(*mode, "--steps", "20:27", code=1)
                    self.replay(*mode, "--steps", "26:27", code=1)
                    unjudged = self.replay(*mode, "--kernel", "filter", "--frames", "1", code=3)["shortfalls"]
                    self.assertRegex(unjudged[0], "for which filter declares no output; select that step too")
                    self.replay(*mode, "--kernel", "filter", deed="declare more")
                    self.replay(*mode, deed="declare more")
            self.assertEqual(self.replay(command="bisect", code=1)["culprits"], ["filter"])

    def test_later_steps_may_reuse_an_intermediate_s_memory_but_not_stray_into_it(self):
        self.record("reuse")
        for mode in MODES:
            self.replay(*mode)
            self.replay(*mode, "--kernel", "filter")
            self.replay(*mode, "--steps", "27", "--no-require-native")
        self.record("plain")
        self.lockstep("dump", self.trace, "--module", 1, "--ptx", "-o", self.native / "show.ptx")
        text = (self.native / "show.ptx").read_text()
        self.replay()
        (self.native / "show.ptx").write_text(
            text.replace("%f0; ret;", "%f0; st.global.f32 [%rd1+-256], %f0; ret;")
        )
        for mode in MODES:
            self.assertEqual(first(self.replay(*mode, code=1)), (8, "show"))
        self.assertEqual(self.replay(command="bisect", code=1)["culprits"], ["show"])

    def test_selections_take_whole_runs_and_keep_the_history(self):
        for selection, steps in (
            (("--steps", 22), 6),
            (("--frames", 3), 9),
            (("--kernel", "scale"), 18),
            (("--kernel", "filter"), 18),
        ):
            for mode in MODES:
                with self.subTest(selection=selection, mode=mode):
                    counts = self.replay(*mode, *selection)["steps"]
                    self.assertEqual((counts["checked"], counts["skipped"]), (steps, 27 - steps))
                    self.replay(*mode, *selection, deed="forget", code=1)
        self.assertIn("widened", everything(self.replay("--steps", 22)))

    def test_a_failure_in_a_skipped_run_does_not_pass(self):
        for deed in ("crash", "decline"):
            result = self.replay("--steps", "26:27", deed=deed, start=2, code=3)
            self.assertIn("failed in the skipped steps 11:16", everything(result))

    def test_extracts(self):
        whole = self.trace
        for steps, code, saying in (
            ("1:9", 0, ""),
            ("4:9", 3, "matches no run"),
            ("19:27", 3, "keeps a history"),
        ):
            self.trace = self.folder / f"from {steps[0:2]}.lockstep"
            self.lockstep("extract", whole, "--steps", steps, "-o", self.trace)
            self.assertIn(saying, everything(self.replay(code=code)))

    def test_shards_do_not_cut_a_run(self):
        suite = self.folder / "suite.toml"
        suite.write_text(
            '[[run]]\ntrace = "run.lockstep"\nengine = "cpu"\nnative = "native"\nallow_other_goldens = true\n'
        )
        for deed, code in (("", 0), ("forget", 1)):
            os.environ["DEED"] = deed
            parts = [self.folder / f"{shard}.json" for shard in (1, 2, 3)]
            for part in parts:
                self.lockstep("gate", suite, "--shard", f"{part.stem}/3", "--json", part, code=None)
            self.assertIn('"checked": 27', everything(self.json("merge", *parts, code=code)))

    def test_a_readback_among_the_launches_is_a_fallback(self):
        self.record("pause")
        obstacle = "where memory is read back before step 17"
        self.assertIn(obstacle, everything(self.replay("--no-require-native", code=1)["notes"]))
        self.assertIn(obstacle, everything(self.replay(code=1)["shortfalls"]))

    def test_other_goldens_and_poison(self):
        self.record("plain", "--goldens", "readbacks")
        self.assertEqual(self.replay()["steps"]["checked"], 27)
        self.assertEqual(self.replay(deed="forget", command="bisect", code=1)["culprits"], ["filter"])
        self.record("plain", "--goldens", "hashes")
        self.assertIn("a hash of a whole page", everything(self.replay(code=3)))
        self.record("plain", "--verify")
        for mode in MODES:
            self.replay(*mode, "--poison")
        self.refused(
            "replay",
            self.trace,
            *CPU,
            "--native",
            self.native,
            "--save",
            self.folder / "saved",
            code=2,
            saying="no trace can be saved",
        )

    def test_a_library_may_call_the_runtime_itself(self):
        result = self.replay(*CHAINED, deed="use hip", engine=HIP_MOCK)
        self.assertEqual(result["launches"]["native"], 9)

    def test_libraries_that_cannot_be_used(self):
        define = (
            'const char* run(lockstep_run* r) { return 0; }\nconst char* const names[] = {"absent", 0};\n'
        )
        for text, saying in {
            "int other;": "does not export lockstep_engine",
            "const lockstep_native_engine lockstep_engine = {2};": "version 2 of the interface",
            define
            + "const lockstep_native_engine lockstep_engine = {1, names + 1, run};": "names no launches",
            define + "const lockstep_native_engine lockstep_engine = {1, names};": "no function to run",
            "__attribute__((constructor)) void load(void) { __builtin_trap(); }": "died of",
        }.items():
            self.build(text)
            self.refused("replay", self.trace, *CPU, "--native", self.native, code=2, saying=saying)
        self.build(define + "const lockstep_native_engine lockstep_engine = {1, names, run};")
        self.assertIn("filter matches no run", everything(self.replay(code=3)))
        (self.native / "filter.engine.so").rename(self.native / "show.engine.so")
        self.refused(
            "replay", self.trace, *CPU, "--native", self.native, code=2, saying="name of a recorded kernel"
        )
        (self.native / "show.engine.so").write_text("no library")
        self.refused("replay", self.trace, *CPU, "--native", self.native, code=2, saying="does not load")


class ExampleTest(LockstepTest):
    """The C++ example, against the trace from NVIDIA."""

    needs = ()

    def test_it_gives_identical_bits(self):
        for mode in MODES:
            result = self.json(
                "replay", UPSCALER, *CPU, "--native", ENGINES / "cpp", *mode, "--require-native"
            )
            self.assertEqual(
                (result["steps"]["checked"], result["launches"]), (60, {"total": 48, "native": 8})
            )

    def test_two_engines_in_a_target_s_subfolder_one_with_arrays(self):
        native = shutil.copytree(ENGINES / "cpp", self.folder / "sm_89")
        shutil.copy(BUILD / "tests/replay/native_engines/libmotion_engine.so", native / "motion.engine.so")
        for engine in (CPU, CUDA_ON_CPU_DRIVER):
            options = ("--native", self.folder, "--frames", 2, *CHAINED, "--relocate")
            self.assertEqual(self.json("replay", UPSCALER, *engine, *options)["launches"]["native"], 3)

    def test_bisect_names_the_planted_fault_among_sound_kernels(self):
        native = shutil.copytree(ENGINES / "faulty", self.folder / "native")
        for kernel in ("gather_features", "dense_layer", "accumulate"):
            self.lockstep("dump", UPSCALER, "--module", 1, "--ptx", "-o", native / f"{kernel}.ptx")
        options = (
            UPSCALER,
            *CPU,
            "--native",
            native,
            "--policy",
            CORPORA / "upscaler/policy.toml",
            "--frames",
            "1:2",
        )
        self.assertEqual(first(self.json("replay", *options, code=1)), (13, "fused_layers"))
        result = self.json("bisect", *options, code=1)
        self.assertEqual(result["culprits"], ["fused_layers"])
        command = result["blame"][0]["command"]
        path = {"PATH": f"{BUILD}/bin:{os.environ['PATH']}"}
        self.assertEqual(
            subprocess.run(
                ["sh", "-c", command], env=os.environ | path, capture_output=True, check=False
            ).returncode,
            1,
        )


class PtxTest(LockstepTest):
    """The HIP example on device memory, as PTX."""

    needs = ()
    engines = (CPU, CUDA_ON_CPU_DRIVER)

    def test_it_passes_within_the_policy_alone(self):
        for engine in self.engines:
            options = ("replay", UPSCALER, *engine, "--native", ENGINES / "hip")
            strict = ("--policy", CORPORA / "upscaler/hip/policy.toml")
            result = self.json(*options, *strict, "--kernel", "fused_layers")
            self.assertEqual(result["launches"], {"total": 8, "native": 8})
            self.json(*options, "--steps", 13, code=1)
            self.json(*options, *CHAINED, "--frames", "1:2", "--policy", CORPORA / "upscaler/policy.toml")


class HipTest(PtxTest):
    """hiprtc compiles it for gfx1201, and the mock runs its twin."""

    needs = ((HIPRTC, "no hiprtc; `ci/setup test` installs it"),)
    engines = (HIP_MOCK,)

    def setUp(self):
        super().setUp()
        twins = self.folder / "twins"
        make_twins(CORPORA / "upscaler/hip-engine", twins)
        variables = {"LOCKSTEP_HIPRTC": HIPRTC, "LOCKSTEP_CACHE": self.folder, "HIP_MOCK_TWINS": twins}
        self.enterContext(
            mock.patch.dict(os.environ, {name: str(value) for name, value in variables.items()})
        )


if __name__ == "__main__":
    suite = globals()[sys.argv[1].split(".")[0]]
    if reason := issubclass(suite, PtxTest) and missing_compiler("cpu"):
        print(f"skipped: {reason}")
        sys.exit(77)
    for path, reason in suite.needs:
        if not path.exists():
            print(f"skipped: {reason}")
            sys.exit(77)
    unittest.main()
