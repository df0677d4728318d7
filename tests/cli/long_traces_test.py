"""What the commands make of traces with checkpoints."""

from harness import CORPORA, CPU, CUDA_ON_CPU_DRIVER, SOURCE, LockstepTest

# The pointers corpus, written again with a checkpoint after every step.
FORMAT_3 = SOURCE / "tests/trace/format-3.lockstep"
WALKED = CORPORA / "pointers.lockstep"


class LongTraces(LockstepTest):
    def test_the_committed_trace_of_format_3_opens_for_any_reader_and_replays(self):
        self.assertEqual(FORMAT_3.read_bytes()[8:16], bytes([3, 0, 0, 0, 1, 0, 0, 0]))
        self.assertEqual(FORMAT_3.read_bytes().count(b"CKPT"), 62)
        self.lockstep("check", FORMAT_3)
        self.lockstep("replay", FORMAT_3, *CPU)
        self.lockstep("replay", FORMAT_3, *CPU, "--steps", "40:50", "--mode", "chained", "--relocate")
        self.lockstep("replay", FORMAT_3, *CUDA_ON_CPU_DRIVER, "--steps", "20:30", "--relocate")

    def test_checkpoints_change_nothing_that_is_shown(self):
        self.assertEqual(self.json("info", FORMAT_3)["kernels"], self.json("info", WALKED)["kernels"])
        for steps in ("1", "2", "30:33", "62"):
            dumps = [self.lockstep("dump", trace, "--steps", steps).stdout for trace in (FORMAT_3, WALKED)]
            self.assertEqual(*dumps)
