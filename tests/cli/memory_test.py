"""What the commands make of exposed memory, aliases and mipmaps."""

from harness import BUILD, CPU, SOURCE, LockstepTest

FAULTY = ("--native", SOURCE / "tests/end_to_end/programs/support/faulty")


class Memory(LockstepTest):
    def record(self, program, *options):
        trace = self.folder / program
        command = BUILD / "tests/end_to_end/programs/bin" / program
        self.lockstep("record", "-o", trace, "--driver", "cpu", *options, "--", command)
        return trace

    def test_committed_traces_of_format_2_replay_and_name_their_reader(self):
        for name in ("aliases", "mipmaps"):
            trace = SOURCE / f"tests/trace/format-2-{name}.lockstep"
            self.assertEqual(trace.read_bytes()[8:16], bytes([2, 0, 0, 0, 2, 0, 0, 0]))
            self.assertEqual(self.json("info", trace)["device"]["origin"], "nvidia")
            self.lockstep("check", trace)
            self.lockstep("replay", trace, *CPU)

    def test_what_a_trace_cannot_express_is_named_and_never_passes(self):
        trace = self.folder / "trace"
        done = self.lockstep(
            "record", "-o", trace, "--driver", "cpu", "--", BUILD / "tests/blind_spots", code=3
        )
        self.assertIn("cuTexObjectCreate: a texture reaches outside its allocation", done.stderr)
        self.assertIn("it maps external memory that is mapped already", done.stderr)
        self.lockstep("replay", trace, *CPU, code=3)

    def test_bisect_takes_writes_to_exposed_memory_for_outputs(self):
        trace = self.record("mapped_memory")
        self.assertEqual(self.json("bisect", trace, *CPU, *FAULTY, code=1)["culprits"], ["add"])

    def test_diff_blames_no_call_for_the_readbacks_that_the_recorder_adds(self):
        steps = self.record("mapped_memory").rename(self.folder / "steps")
        readbacks = self.record("mapped_memory", "--goldens", "readbacks")
        self.assertIn("record both alike", self.lockstep("diff", steps, readbacks, code=3).stdout)
        self.lockstep("diff", readbacks, readbacks)

    def test_the_host_does_not_wipe_the_drift_beside_what_it_writes(self):
        """The faulty add is off by one more in each of six rounds."""
        policy = self.folder / "policy.toml"
        for goldens, match in (
            ("steps", 'kernel = "add"\nparameter = 0'),
            ("readbacks", 'operation = "readback"\nwhole = true'),
        ):
            trace = self.record("shared_page", "--goldens", goldens)
            for limit, code in ((5, 1), (6, 0)):
                policy.write_text(f'[[rule]]\n{match}\ntype = "u32"\nmax_abs = {limit}\n')
                options = ("--mode", "chained", "--relocate", "--policy", policy)
                self.lockstep("replay", trace, *CPU, *FAULTY, *options, code=code)

    def test_a_pointer_in_a_large_upload_exposes_pinned_memory(self):
        trace = self.folder / "trace"
        self.lockstep("record", "-o", trace, "--driver", "cpu", "--", BUILD / "tests/pointer_table")
        self.lockstep("replay", trace, *CPU, "--relocate")

    def test_verify_poison_and_repeat(self):
        for program in ("mapped_memory", "ring_buffer", "remapping"):
            trace = self.record(program, "--verify")
            self.lockstep("replay", trace, *CPU, "--poison")
            self.lockstep("replay", trace, *CPU, "--repeat", 2)

    def test_an_extract_keeps_aliases_and_levels(self):
        for program, steps in (("ring_buffer", "3:4"), ("remapping", "4:5"), ("mipmapped_texture", "5:7")):
            small = self.folder / "small"
            self.lockstep("extract", self.record(program), "--steps", steps, "-o", small)
            self.lockstep("check", small)
            self.lockstep("replay", small, *CPU)

    def test_a_tensor_map_is_marked_and_relocated(self):
        trace = self.record("tensor_map")
        self.assertIn("tensor maps at 64", self.lockstep("dump", trace).stdout)
