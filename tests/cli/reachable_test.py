"""Under `record --sweep reachable`, a step that may have strayed neither passes nor is blamed."""

import os
import re
from unittest import mock

from harness import BUILD, CPU, LockstepTest

# The steps of tests/end_to_end/programs/swept/strays.cpp: an upload, add, present; add, flip, and so on.
FIRST_FRAME = 3


class Reachable(LockstepTest):
    def record(self, fate, *options, sweep="reachable", code=0):
        self.trace = self.folder / "trace"
        self.trace.unlink(missing_ok=True)
        options = ("--driver", "cpu", "--frame-end", "present", "--sweep", sweep, *options)
        with mock.patch.dict(os.environ, STRAY=fate):
            return self.lockstep(
                "record", "-o", self.trace, *options, "--", BUILD / "tests/strays", code=code
            )

    def assert_checks_only(self, count, saying):
        result = self.json("replay", self.trace, *CPU, code=3)
        self.assertEqual((result["steps"]["checked"], result["steps"]["mismatched"]), (count, 0))
        self.assertIn(saying, str(result))

    def test_a_sound_program_passes_and_the_trace_says_how_it_was_swept(self):
        for sweep in ("all", "reachable"):
            self.record("never", "--goldens", "hashes", sweep=sweep)
            self.assertEqual(self.json("info", self.trace)["sweep"], sweep)
            self.assertEqual("could reach" in self.lockstep("info", self.trace).stdout, sweep == "reachable")
            self.assertEqual(
                "--sweep" in self.lockstep("replay", self.trace, *CPU).stdout, sweep == "reachable"
            )

    def test_a_stray_write_is_found_whatever_becomes_of_the_memory(self):
        for fate in ("kept", "reached", "overwritten", "freed", "unmapped", "unloaded", "reset", "exit"):
            for goldens in ("steps", "hashes"):
                with self.subTest(fate=fate, goldens=goldens):
                    done = self.record(fate, "--goldens", goldens, code=3)
                    self.assertRegex(
                        done.stderr, r"a write out of reach: one of steps 4:[5-7] changed resource"
                    )
                    self.assert_checks_only(FIRST_FRAME, "record with --sweep all")

    def test_the_remedy_works(self):
        self.assertIn("in the page at byte 65536", self.record("kept", code=3).stderr)
        self.record("kept", sweep="all")
        self.lockstep("replay", self.trace, *CPU)

    def test_no_selection_or_extract_lets_such_a_step_pass(self):
        self.record("kept", code=3)
        self.lockstep("replay", self.trace, *CPU, "--steps", "4:4", code=3)
        small = self.folder / "small"
        self.lockstep("extract", self.trace, "--steps", "5:5", "-o", small, code=None)
        self.lockstep("replay", small, *CPU, code=3)

    def test_steps_that_a_filter_leaves_out_do_not_hide_it(self):
        self.assertIn("one of steps 5:5", self.record("kept", "--kernel", "flip", code=3).stderr)
        self.assertIn("one of steps 4:7", self.record("kept", "--frames", "2:2", code=3).stderr)
        self.record("kept", "--kernel", "add")
        self.lockstep("replay", self.trace, *CPU)

    def test_a_killed_program_leaves_unchecked_the_steps_since_the_last_full_sweep(self):
        for fate, checked, steps in (("never, and killed", 0, 1), ("never, and killed late", 1024, 1031)):
            self.record(fate, code=137)
            self.assertEqual(self.json("info", self.trace)["steps"], FIRST_FRAME + steps)
            self.assert_checks_only(FIRST_FRAME + checked, "memory left unswept")

    def test_verify_finds_stray_writes_that_undo_each_other(self):
        self.assertIn("does not reproduce", self.record("undone", "--verify", code=1).stderr)

    def test_replay_finds_a_write_to_memory_that_the_recorded_step_could_not_reach(self):
        self.record("never", "--goldens", "hashes")
        victim = re.search(r"\(160000 bytes\) at (\w+)", self.lockstep("dump", self.trace).stdout)[1]
        (self.folder / "present.ptx").write_text(
            ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry present() {"
            f".reg .u64 p; mov.u64 p, {victim}; st.global.u32 [p], 1; ret; }}"
        )
        result = self.json("replay", self.trace, *CPU, "--native", self.folder, code=1)
        self.assertEqual(result["first_mismatch"]["step"], FIRST_FRAME)

    def test_it_needs_a_level_that_sweeps(self):
        done = self.record("never", "--goldens", "readbacks", code=2)
        self.assertIn("--sweep reachable needs --goldens steps or hashes", done.stderr)
