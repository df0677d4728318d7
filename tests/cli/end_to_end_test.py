"""Records the corpus programs on the CPU driver, and replays what was recorded."""

import os
import re

from harness import BUILD, CORPORA, CPU, CUDA_ON_CPU_DRIVER, LockstepTest


class Record(LockstepTest):
    def setUp(self):
        super().setUp()
        self.trace = self.folder / "run.lockstep"

    def record(self, *arguments, code=0):
        return self.lockstep("record", "-o", self.trace, "--driver", "cpu", *arguments, code=code)

    def program(self, name, *arguments):
        """Its module comes out of the committed trace, so no CUDA compiler is needed."""
        module = self.folder / f"{name}.module"
        self.lockstep("dump", CORPORA / f"{name}.lockstep", "--module", 1, "-o", module)
        return ("--", BUILD / "corpora" / name, "--module", module, *arguments)

    def small_upscaler(self):
        return self.program("upscaler", "--size", "64x32", "--frames", 3)

    def test_programs_print_what_they_printed_on_nvidia(self):
        for name in ("buffers", "denoiser", "pointers", "surfaces", "upscaler"):
            with self.subTest(name=name):
                done = self.record("--verify", *self.program(name))
                self.assertEqual(done.stdout, (CORPORA / name / "expected.txt").read_text())
                self.assertIn("the trace reproduces", done.stderr)
                self.assertIn("every kernel has PTX", done.stderr)
                self.lockstep("check", self.trace)
                self.lockstep("replay", self.trace, *CUDA_ON_CPU_DRIVER, "--relocate")

    def test_a_runtime_program_is_told_that_it_needs_a_gpu(self):
        advice = "with no GPU, only driver-API programs can be recorded"
        self.assertNotIn(advice, self.record(*self.program("surfaces")).stderr)
        if not (BUILD / "corpora/runtime").exists():
            self.skipTest("the program needs nvcc")
        if os.environ.get("LOCKSTEP_SANITIZER"):
            self.skipTest("nvcc's program has no sanitizer's runtime, and cannot load a sanitized driver")
        said = self.record("--", BUILD / "corpora/runtime", code=2).stderr
        self.assertIn(f"the CUDA runtime API, which cannot start on the CPU driver: {advice}", said)
        self.assertNotIn("no device", said)

    def test_goldens_from_the_cpu_driver_are_named_as_such(self):
        self.record(*self.program("surfaces"))
        result = self.json("replay", self.trace, *CPU)
        self.assertEqual(result["goldens"]["device"]["origin"], "cpu")
        self.assertIn("the goldens are not NVIDIA's", result["notes"])

    def test_each_level_passes_relocated(self):
        for level in ("hashes", "readbacks"):
            with self.subTest(level=level):
                self.record("--goldens", level, *self.program("pointers"))
                self.assertEqual(self.json("replay", self.trace, *CPU, "--relocate")["mode"], "chained")
                self.refused("replay", self.trace, *CPU, "--mode", "isolated", code=2, saying="only chained")

    def test_each_level_catches_the_planted_fault(self):
        for level, kernel in (("steps", "dilate_motion"), ("hashes", "dilate_motion"), ("readbacks", None)):
            with self.subTest(level=level):
                self.record("--goldens", level, *self.small_upscaler())
                result = self.json(
                    "replay", self.trace, *CPU, "--native", CORPORA / "upscaler/faulty", code=1
                )
                self.assertEqual(result["first_mismatch"]["kernel"], kernel)

    def test_a_chain_that_matches_reads_no_page_but_its_inputs(self):
        self.record(*self.small_upscaler())
        events = self.lockstep("dump", self.trace).stdout
        sizes = re.findall(r"(?:upload |load module \d+ \()(\d+) bytes", events)
        chained = ("replay", self.trace, *CUDA_ON_CPU_DRIVER, "--mode", "chained", "--no-poison")
        pages = self.json(*chained)["pages_read"]
        self.assertEqual((pages["engine"], pages["goldens"]), (0, 0))
        # A module is read for the engine, and again for its PTX.
        self.assertIn(pages["inputs"], range(1, 2 * sum(-(-int(size) // 65536) for size in sizes) + 1))
        pages = self.json(*chained, "--native", CORPORA / "upscaler/faulty", code=1)["pages_read"]
        self.assertGreater(min(pages["engine"], pages["goldens"]), 0)

    def test_filters_keep_what_was_asked_for_and_it_replays(self):
        for level in ("steps", "hashes"):
            for arguments, launches in ((("--frames", "2:2"), 12), (("--kernel", "dense_*"), 6)):
                with self.subTest(level=level, arguments=arguments):
                    self.record(
                        "--goldens", level, "--frame-end", "present", *arguments, *self.small_upscaler()
                    )
                    self.assertEqual(self.json("replay", self.trace, *CPU)["launches"]["total"], launches)

    def test_untagged_handles_are_relocated_by_their_use(self):
        self.record("--no-handle-tags", *self.small_upscaler())
        self.assertGreater(self.json("replay", self.trace, *CPU, "--relocate")["relocations"], 10)

    def test_a_program_without_cuda_leaves_an_earlier_trace_alone(self):
        self.trace.write_text("LOCKSTEP, earlier")
        arguments = ("record", "-o", self.trace, "--driver", "cpu", "--")
        self.refused(*arguments, "true", code=3, saying="made no CUDA call")
        self.refused(*arguments, "sh", "-c", "exit 7", code=7, saying="made no CUDA call")
        self.refused(*arguments, self.folder / "none", code=2, saying="No such file")
        self.assertEqual(self.trace.read_text(), "LOCKSTEP, earlier")
        self.assertEqual(list(self.folder.iterdir()), [self.trace])

    def test_a_verified_trace_replays_over_poison(self):
        self.record("--no-verify", *self.small_upscaler())
        self.assertFalse(self.json("replay", self.trace, *CPU)["poison"])
        self.assertFalse(self.json("replay", self.trace, *CPU, "--poison", code=3)["poison"])
        for program in (self.small_upscaler(), self.program("surfaces"), self.program("pointers")):
            self.record(*program)
            for mode in ("isolated", "chained"):
                result = self.json("replay", self.trace, *CPU, "--relocate", "--mode", mode)
                self.assertTrue(result["poison"])
        self.assertFalse(self.json("replay", self.trace, *CPU, "--poison", "--no-poison")["poison"])

    def test_diff_holds_a_new_recording_against_the_one_from_nvidia(self):
        self.record(*self.program("surfaces"))
        result = self.json("diff", CORPORA / "surfaces.lockstep", self.trace)
        self.assertEqual(result["other_trace"], str(self.trace))
        self.assertIn(
            "the calls differ",
            self.lockstep("diff", CORPORA / "upscaler.lockstep", self.trace, code=1).stdout,
        )

    def test_diff_finds_the_fault_in_a_saved_replay(self):
        source = CORPORA / "upscaler.lockstep"
        self.lockstep(
            "replay", source, *CPU, "--native", CORPORA / "upscaler/faulty", "--save", self.trace, code=1
        )
        first = self.json("diff", source, self.trace, "--report", self.folder / "report", code=1)[
            "first_mismatch"
        ]
        self.assertEqual((first["step"], first["kernel"]), (9, "dilate_motion"))
        self.refused("replay", self.trace, *CPU, "--save", self.trace, code=2, saying="run.lockstep")
