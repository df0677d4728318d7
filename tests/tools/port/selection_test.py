"""--kernel and --skip-kernel, and where frames end."""

import json

from harness import CORPORA, CPU
from program import NAMES
from recorded import PROGRAM, RECORD, RecordedTest

STEPS_IN_FRAME = len(NAMES) + 2


class Replay(RecordedTest):
    def replay(self, *options: object, code: int = 0) -> dict:
        return self.json("replay", self.trace, *CPU, *options, code=code)

    def test_patterns_add_up_and_each_must_match(self) -> None:
        result = self.replay("--kernel", "twin", "--kernel", "fill<float, 4>")
        self.assertEqual((len(result["kernels"]), result["steps"]["checked"]), (2, 4))
        for more in ((), ("--outputs-only",)):
            result = self.replay("--kernel", "twin", "--kernel", "twim", *more, code=3)
            self.assertIn("'twim'", result["shortfalls"][0])

    def test_a_skipped_kernel_is_not_judged_and_the_verdict_says_so(self) -> None:
        native = ("--native", self.faulty("twin"), "--no-require-native")
        for mode in ("isolated", "chained"):
            self.replay(*native, "--mode", mode, code=1)
            result = self.replay(*native, "--mode", mode, "--skip-kernel", "tw*", "--redact")
            self.assertEqual(result["skipped_kernels"], [{"kernel": "twin", "launches": 2}])
            self.assertEqual(result["steps"]["skipped"], 2)
        text = self.lockstep(
            "replay", self.trace, *CPU, "--skip-kernel", "twin", "--skip-kernel", "Twin"
        ).stdout
        self.assertRegex(text, r"^PASS .*; 4 launches skipped\n(.*\n)*.*left out 4 launches of Twin, twin")

    def test_skipping_a_kernel_hides_no_other_kernels_fault_from_the_outputs(self) -> None:
        options = ("--native", self.faulty("twin"), "--skip-kernel", "class")
        self.replay(*options, "--outputs-only", code=1)
        self.assertEqual(self.json("bisect", self.trace, *CPU, *options, code=1)["culprits"], ["twin"])

    def test_a_chain_goes_past_a_kernel_that_the_engine_cannot_run(self) -> None:
        native = self.folder / "native"
        native.mkdir()
        (native / "class.ptx").write_text(".version 7.0\n.target sm_80\n.address_size 64\n")
        chain = ("--native", native, "--no-require-native", "--mode", "chained")
        self.replay(*chain, code=3)
        self.replay(*chain, "--skip-kernel", "class")

    def test_a_selection_with_no_launch_does_not_pass(self) -> None:
        self.assertIn("no launch is left", self.replay("--skip-kernel", "*", code=3)["shortfalls"][0])
        both = ("--kernel", "twin", "--skip-kernel", "t*")
        self.refused("replay", self.trace, *CPU, *both, code=2, saying="matches 'twin except t*'")
        self.refused("replay", self.trace, *CPU, "--skip-kernel", "", code=2, saying="is empty")

    def test_a_suite_takes_lists_in_shards_too(self) -> None:
        suite, shards = self.folder / "suite.toml", [self.folder / f"{nth}.json" for nth in (1, 2)]
        trace = json.dumps(str(CORPORA / "denoiser.lockstep"))
        for keys, code, launches in (
            ('kernel = ["shade", "quantise"]\nskip_kernel = "shade"\nframes = "1:2"', 0, 2),
            ('skip_kernel = ["*"]', 3, 0),
        ):
            suite.write_text(f'[[run]]\ntrace = {trace}\nengine = "cpu"\n{keys}\n')
            for nth, shard in enumerate(shards, 1):
                self.lockstep("gate", suite, "--shard", f"{nth}/2", "--json", shard, code=None)
            for command in (("gate", suite), ("merge", *shards)):
                [run] = self.json(*command, code=code)["runs"]
                self.assertEqual(run["result"]["launches"]["total"], launches)


class Record(RecordedTest):
    def record(self, *options: str, code: int = 0) -> str:
        self.trace = self.folder / f"{len(list(self.folder.iterdir()))}.lockstep"
        return self.lockstep(*RECORD, "-o", self.trace, *options, *PROGRAM, code=code).stderr

    def steps(self) -> list[tuple[int, str]]:
        return [(step["frame"], step["operation"]) for step in self.json("dump", self.trace)["steps"]]

    def test_a_frame_has_the_readbacks_after_its_last_launch(self) -> None:
        self.assertEqual(self.json("info", self.trace)["frames"], 2)
        for frame, fills in ((1, 2), (2, 0)):
            self.record("--frames", str(frame))
            operations = ["fill"] * fills + ["launch"] * len(NAMES) + ["readback"] * 2
            self.assertEqual(self.steps(), [(frame, operation) for operation in operations])

    def test_several_kernels_and_one_that_is_misspelt(self) -> None:
        messages = self.record("--kernel", "twin", "--kernel", "present", "--kernel", "twim")
        self.assertIn("no recorded launch matched --kernel 'twim'", messages)
        self.assertEqual([frame for frame, _ in self.steps()], [1, 1, 2, 2])

    def test_skipped_launches_leave_the_other_steps_and_a_note(self) -> None:
        self.record("--skip-kernel", "twin")
        result = self.json("replay", self.trace, *CPU, "--mode", "chained")
        self.assertEqual(result["steps"]["checked"], 2 + 2 * (STEPS_IN_FRAME - 1))
        self.assertIn("only launches of '* except twin' were recorded", result["notes"])
        self.assertIn("no launch was recorded", self.record("--skip-kernel", "*", code=3))
        self.lockstep("replay", self.trace, *CPU, code=3)
