"""The commands on traces recorded on NVIDIA hardware, and on bad input."""

from harness import CORPORA, CPU, CUDA_ON_CPU_DRIVER, SOURCE, UPSCALER, LockstepTest

FORMAT_1 = SOURCE / "tests/trace/format-1.lockstep"


class Replay(LockstepTest):
    def test_the_corpus_replays_on_cpu(self):
        for name in ("buffers", "denoiser", "pointers", "runtime", "surfaces", "upscaler"):
            trace = CORPORA / f"{name}.lockstep"
            info = self.json("info", trace)
            self.assertEqual(info["device"]["origin"], "nvidia")
            for mode in ("isolated", "chained"):
                for relocate in ((), ("--relocate",)):
                    with self.subTest(name=name, mode=mode, relocate=relocate):
                        result = self.json("replay", trace, *CPU, "--mode", mode, *relocate)
                        self.assertEqual(result["verdict"], "pass")
                        self.assertEqual(result["steps"]["checked"], info["steps"])
                        self.assertEqual(result["launches"], {"total": info["launches"], "native": 0})
                        self.assertIsNone(result["first_mismatch"])

    def test_the_corpus_replays_through_the_driver_engine(self):
        for name in ("runtime", "surfaces", "upscaler"):
            for relocate in ((), ("--relocate",)):
                with self.subTest(name=name, relocate=relocate):
                    self.lockstep("replay", CORPORA / f"{name}.lockstep", *CUDA_ON_CPU_DRIVER, *relocate)

    def test_a_driver_with_other_function_pointers_is_not_blamed(self):
        result = self.json("replay", CORPORA / "pointers.lockstep", *CUDA_ON_CPU_DRIVER, code=3)
        self.assertEqual(
            {step["kernel"] for step in result["unchecked"]}, {"call_parameter", "call_variable"}
        )

    def test_a_planted_fault_is_pinned_to_its_launch_and_pixel(self):
        arguments = ("replay", UPSCALER, *CPU, "--native", CORPORA / "upscaler/faulty")
        result = self.json(*arguments, code=1)
        first = result["first_mismatch"]
        self.assertEqual((first["step"], first["kernel"], first["frame"]), (9, "dilate_motion", 1))
        (difference,) = first["differences"]
        self.assertEqual(difference["pixel"], {"x": 127, "y": 0, "z": 0})
        self.assertEqual((difference["differing_pixels"], difference["parameter_offsets"]), (72, [16]))
        self.assertEqual([row["name"] for row in result["kernels"] if row["mismatched"]], ["dilate_motion"])
        text = self.lockstep(*arguments, code=1).stdout
        self.assertTrue(text.startswith("MISMATCH at step 9 (frame 1), launch 1 of dilate_motion"), text)
        self.assertIn("(127, 0)", text)
        self.assertNotIn("\x1b", text)

    def test_a_chain_runs_the_native_kernels_of_skipped_steps(self):
        arguments = ("replay", UPSCALER, *CPU, "--native", CORPORA / "upscaler/faulty", "--kernel", "present")
        self.assertEqual(
            self.json(*arguments, "--mode", "chained", code=1)["first_mismatch"]["kernel"], "present"
        )

    def test_format_1_opens_and_replays(self):
        """The file is never recorded again: every release has to read it."""
        info = self.json("info", FORMAT_1)
        self.assertEqual((info["format"], info["complete"], info["steps"]), (1, True, 62))
        self.lockstep("check", FORMAT_1)
        self.assertEqual(self.json("replay", FORMAT_1, *CPU)["steps"]["checked"], 62)
        self.assertEqual(len(self.lockstep("dump", FORMAT_1, "--calls").stdout.splitlines()), info["calls"])


class Dump(LockstepTest):
    def test_steps(self):
        lines = self.lockstep("dump", UPSCALER, "--steps", "9:9").stdout.splitlines()
        self.assertTrue(lines[-1].startswith("step 9 frame 1: launch dilate_motion"), lines)
        self.assertEqual(sum(line.startswith("step") for line in lines), 1)

    def test_ptx(self):
        self.lockstep("dump", UPSCALER, "--module", 1, "--ptx", "-o", self.folder / "k.ptx")
        self.assertIn(".entry dilate_motion", (self.folder / "k.ptx").read_text())
        self.refused("dump", UPSCALER, "--module", 9, "-o", self.folder / "x", code=2, saying="no module 9")


class BadInput(LockstepTest):
    def write(self, contents):
        path = self.folder / "bad.lockstep"
        path.write_bytes(contents)
        return path

    def test_files_that_are_no_traces(self):
        for command in ("replay", "info", "check", "dump"):
            self.refused(command, self.folder / "none", code=2, saying="No such file")
            self.refused(command, self.folder, code=2, saying="Is a directory")
            self.refused(command, self.write(b""), code=2, saying="is not a Lockstep trace")
            self.refused(command, SOURCE / "CMakeLists.txt", code=2, saying="is not a Lockstep trace")

    def test_a_git_lfs_pointer_is_named(self):
        pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 12345\n".encode()
        cause = "is a Git LFS pointer, not the file itself: fetch that with `git lfs pull`"
        for command in ("replay", "info", "check", "dump"):
            self.refused(command, self.write(pointer), code=2, saying=f"bad.lockstep {cause}")
        frame, kernel = self.folder / "frame.exr", self.folder / "present.ptx"
        frame.write_bytes(pointer)
        kernel.write_bytes(pointer)
        self.refused("compare", frame, frame, code=2, saying=f"frame.exr: it {cause}")
        self.refused("replay", UPSCALER, *CPU, "--native", self.folder, code=2, saying=f"present.ptx {cause}")

    def test_a_trace_that_lost_its_device_does_not_deny_its_origin(self):
        contents = UPSCALER.read_bytes()
        trace = self.write(contents[: contents.index(b"DEVC") + 30])
        notes = self.json("replay", trace, *CPU, code=3)["notes"]
        self.assertEqual(notes, ["the device that computed the goldens is unknown"])

    def test_a_trace_that_was_cut_off(self):
        trace = self.write(UPSCALER.read_bytes()[:-1])
        self.assertFalse(self.json("info", trace)["complete"])
        self.refused("check", trace, code=3, saying="cut off")
        result = self.json("replay", trace, *CPU, "--steps", "1:9", code=3)
        self.assertEqual((result["verdict"], result["steps"]["checked"]), ("incomplete", 9))

    def test_a_damaged_trace(self):
        contents = bytearray(UPSCALER.read_bytes())
        contents[len(contents) // 2] ^= 1
        trace = self.write(contents)
        self.lockstep("info", trace)
        self.refused("check", trace, code=2, saying="is damaged at byte")
        self.refused("replay", trace, *CPU, code=2, saying="is damaged at byte")

    def test_no_driver(self):
        missing = self.folder / "libcuda.so.1"
        self.refused("replay", UPSCALER, "--library", missing, code=3, saying="cuda engine is not available")
        self.assertEqual(self.json("replay", UPSCALER, "--library", missing, code=3)["verdict"], "incomplete")
        self.refused(
            "record", "-o", self.folder / "t", "--driver", missing, "--", "true", code=3, saying="libcuda"
        )

    def test_bad_usage(self):
        self.refused(code=2, saying="name a command")
        self.refused("replay", UPSCALER, "--engine", "gpu", code=2, saying="gpu")
        self.refused("replay", UPSCALER, "--steps", "0:1", code=2, saying="count from 1")
        self.refused("replay", UPSCALER, *CPU, "--steps", "999:", code=2, saying="selection is empty")
        self.refused("replay", UPSCALER, *CPU, "--native", "", code=2, saying="--native is empty")
        self.refused(
            "replay", UPSCALER, *CPU, "--native", self.folder / "none", code=2, saying="No such file"
        )

    def test_help_lists_the_choices_that_a_command_takes(self):
        self.assertIn("--mode isolated|chained", self.lockstep("replay", "--help").stdout)
        self.assertIn("Only chained", self.lockstep("bisect", "--help").stdout)
        self.refused("bisect", UPSCALER, *CPU, "--mode", "isolated", code=2, saying="cannot be isolated")

    def test_output_never_destroys_the_trace(self):
        trace = self.write(FORMAT_1.read_bytes())
        self.refused("info", trace, "--json", trace, code=2, saying="destroy")
        self.refused("dump", trace, "--module", 1, "-o", trace, code=2, saying="destroy")
        self.assertEqual(trace.read_bytes(), FORMAT_1.read_bytes())

    def test_a_failed_run_leaves_no_earlier_verdict(self):
        report = self.folder / "result.json"
        self.lockstep("replay", FORMAT_1, *CPU, "--json", report)
        self.assertIn('"pass"', report.read_text())
        self.lockstep("replay", self.folder / "none", *CPU, "--json", report, code=2)
        self.assertNotIn('"pass"', report.read_text())
