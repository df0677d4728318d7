"""What graphs and NVTX ranges leave in a trace. Usage: traces_test.py LOCKSTEP SCENARIOS [cpu]"""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

LOCKSTEP, SCENARIOS = map(Path, sys.argv[1:3])
ON_CPU = sys.argv[3:] == ["cpu"]
FAULTY = Path(__file__).parents[1] / "programs/support/faulty"
LABEL = "répét€ / frame {} / inner"


class Traces(unittest.TestCase):
    def setUp(self):
        self.trace = Path(self.enterContext(tempfile.TemporaryDirectory()), "trace")

    def lockstep(self, *arguments, code=0, **environment):
        done = subprocess.run(
            [LOCKSTEP, *arguments], env=os.environ | environment, capture_output=True, text=True, timeout=60
        )
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done

    def record(self, scenario, *options, code=0):
        driver = ["--driver", "cpu"] if ON_CPU else []
        arguments = ["record", "-o", self.trace, *driver, *options, "--", SCENARIOS]
        self.trace.unlink(missing_ok=True)  # A run that does not exit 0 would leave the last one there.
        return self.lockstep(*arguments, code=code, SCENARIO=scenario).stderr

    def replay(self, *options, code=0):
        return self.lockstep("replay", self.trace, "--engine", "cpu", *options, code=code).stdout

    def steps(self):
        """Each as its number, frame, label and operation."""
        dump = self.lockstep("dump", self.trace).stdout
        found = re.findall(r'^step (\d+) frame (\d+)(?:, in "(.*)")?: (\w+)', dump, re.M)
        return [(int(number), int(frame), label, operation) for number, frame, label, operation in found]

    def test_each_kernel_node_is_a_step_with_the_open_ranges_as_its_label(self):
        self.record("ranges")
        launches = [(number, 1, LABEL.format(number // 2), "launch") for number in range(2, 8)]
        self.assertEqual(self.steps(), [(1, 1, "", "upload"), *launches, (8, 1, "", "readback")])
        self.replay("--steps", "3")

    def test_a_mismatch_shows_its_label(self):
        self.record("ranges")
        faulty = ["--native", FAULTY, "--steps", "5"]
        self.assertIn(f'step 5 (frame 1, in "{LABEL.format(2)}")', self.replay(*faulty, code=1))
        for options, label in (([], LABEL.format(2)), (["--redact"], None)):
            result = json.loads(self.replay(*faulty, "--json", "-", *options, code=1))
            self.assertEqual(result["first_mismatch"]["label"], label)

    def test_ranges_and_marks_end_frames_but_make_no_empty_ones(self):
        for pattern in ("frame ?", "frame mark", "frame*"):
            self.record("ranges", "--frame-end", f"nvtx={pattern}")
            self.assertEqual([step[1] for step in self.steps()], [1, 1, 1, 2, 2, 3, 3, 3])
        self.assertIn("no NVTX range or mark matched", self.record("ranges", "--frame-end", "nvtx=add"))

    def test_a_graph_runs_whole_when_the_recording_ends_inside_it(self):
        self.record("ranges", "--frame-end", "add", "--frames", "3")
        self.assertEqual(self.steps(), [(4, 3, LABEL.format(2), "launch")])
        self.replay()
        self.record("ranges", "--frame-end", "nvtx=frame ?", "--frames", "2")
        self.assertEqual([step[0] for step in self.steps()], [4, 5])
        self.replay()

    def test_graphs_that_cannot_be_taken_apart_never_pass(self):
        for scenario, reason in (
            ("conditional", "a conditional node"),
            ("device_launch", "may launch the graph"),
        ):
            for level in ("steps", "readbacks"):
                self.assertIn(reason, self.record(scenario, "--goldens", level, code=3))
                self.assertEqual(json.loads(self.replay("--json", "-", code=3))["verdict"], "incomplete")

    @unittest.skipIf(ON_CPU, "the CPU driver finishes each call before it returns")
    def test_a_launch_does_not_wait_at_readbacks(self):
        self.record("held_back", "--goldens", "readbacks")
        self.replay()

    @unittest.skipIf(ON_CPU, "the CPU driver has no user objects")
    def test_a_user_object_outlives_the_launch_that_needs_it(self):
        self.record("user_object")

    @unittest.skipUnless(ON_CPU, "it gives a count without names, which only the CPU driver accepts")
    def test_symbols_bound_to_addresses_never_pass(self):
        self.assertIn("resolves symbols", self.record("bound_symbols", code=3))
        self.replay(code=3)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
