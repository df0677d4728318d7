"""The manifest command, and the corpora on the test shim, through the command line."""

import os
import shutil
from unittest import mock

from harness import BUILD, CORPORA, CPU, UPSCALER, LockstepTest

LIBRARY = BUILD / "tests/replay/native/libtest_shim.so"
SHIM = ("--engine", "shim", "--library", LIBRARY)
BUFFERS = CORPORA / "buffers.lockstep"
FRAME_ONE = (UPSCALER, "--frames", "1:1")


def shim(words, **variables):
    return mock.patch.dict(os.environ, LOCKSTEP_TEST_SHIM=words, **variables)


def fnv1a(data):
    value = 0xCBF29CE484222325
    for byte in data.rstrip(b"\0"):
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


class Manifest(LockstepTest):
    def setUp(self):
        super().setUp()
        self.kernel = self.folder / "present.ptx"
        self.manifest = self.folder / "d4r-kernels.txt"
        self.lockstep("dump", UPSCALER, "--module", 1, "--ptx", "-o", self.kernel)
        self.line = f"present {fnv1a(self.kernel.read_bytes()):016x}\n"
        self.replay = ("replay", *FRAME_ONE, *CPU, "--kernel", "present", "--native", self.folder)

    def test_it_is_written_in_each_folder_and_keeps_other_lines(self):
        target = self.folder / "accuracy/gfx1201"
        target.mkdir(parents=True)
        (target / "present.hsaco").touch()
        (target / "typo.hsaco").touch()
        self.manifest.write_text("# mine\r\npresent 00000000000000AB", encoding="utf-16")
        self.assertIn("no PTX for typo", self.lockstep("manifest", UPSCALER, self.folder).stdout)
        self.assertIn("up to date", self.lockstep("manifest", UPSCALER, self.folder).stdout)
        self.assertEqual(self.manifest.read_text(), "# mine\npresent 00000000000000AB\n" + self.line)
        self.assertEqual((target / "d4r-kernels.txt").read_text(), self.line)
        self.assertEqual(self.json(*self.replay, "--require-native")["launches"], {"total": 1, "native": 1})

    def test_bad_input_writes_nothing(self):
        self.manifest.write_text("present oops")
        self.refused("manifest", UPSCALER, self.folder, code=2, saying="d4r-kernels.txt:1")
        self.refused(*self.replay, code=2, saying="d4r-kernels.txt:1")
        self.kernel.unlink()
        self.refused("manifest", UPSCALER, self.folder / "none", code=2, saying="No such file")
        self.assertEqual(self.manifest.read_text(), "present oops")
        self.manifest.unlink()
        self.refused("manifest", UPSCALER, self.folder, code=2, saying="no file in")
        self.assertFalse(self.manifest.exists())

    def test_as_windows_saves_it(self):
        name, identity = self.line.split()
        for encoding in ("utf-8-sig", "utf-16"):
            self.manifest.write_text(f"{name}\t{identity.upper()}\r\n", encoding=encoding)
            self.lockstep(*self.replay, "--require-native")

    def test_a_fallback_shows_in_every_output(self):
        self.manifest.write_text("present 0000000000000000\n")
        out = self.folder / "out"
        out.mkdir()
        outputs = ("--junit", out / "junit", "--markdown", out / "markdown", "--report", out / "page")
        text = self.lockstep(*self.replay, *outputs, "--no-require-native").stdout
        self.assertIn("1 launch fell back", text.splitlines()[0])
        page = "".join(file.read_text() for file in (out / "page").rglob("*.js"))
        for output in (text, (out / "junit").read_text(), (out / "markdown").read_text(), page):
            self.assertIn("fell back from the native kernel: ptx_identity", output)
        result = self.json(*self.replay, code=3)
        self.assertEqual(
            [(each["kernel"], each["launches"]) for each in result["fallbacks"]], [("present", 1)]
        )
        self.assertGreater(result["kernels"][0]["seconds"], 0)


class Shim(LockstepTest):
    def test_it_needs_a_library(self):
        self.refused("replay", UPSCALER, "--engine", "shim", code=2, saying="--library")
        self.lockstep("replay", UPSCALER, "--engine", "shim", "--library", self.folder / "none.so", code=3)

    def test_the_corpora_replay_on_d4r(self):
        for name in ("runtime", "surfaces"):
            with self.subTest(name=name), shim("d4r", D4R_ZLUDA_WMMA="1"):
                done = self.lockstep("replay", CORPORA / f"{name}.lockstep", *SHIM)
                self.assertEqual(done.stderr, "")
                self.assertIn(f"{LIBRARY} (XXH128 ", done.stdout)
                self.assertIn("D4R_ZLUDA_WMMA=1", done.stdout)
                self.assertNotIn("hashed on the host", done.stdout)
                self.assertRegex(done.stdout, r"native +ms each .*\n.* \d+\.\d{3}  -")

    def test_a_chain_takes_to_cpu_what_d4r_drops(self):
        with shim("d4r"):
            isolated = self.json("replay", *FRAME_ONE, *SHIM, code=3)
            chained = self.json("replay", *FRAME_ONE, *SHIM, "--mode", "chained", code=3)
        self.assertEqual([step["kernel"] for step in isolated["unchecked"]], ["draw_scene"])
        self.assertIn("dropped kernel draw_scene", isolated["unchecked"][0]["reason"])
        self.assertEqual([each["kernel"] for each in chained["on_cpu"]], ["draw_scene"])

    def test_upstream_has_no_surfaces_so_a_chain_takes_them_to_cpu(self):
        frame = (CORPORA / "denoiser.lockstep", "--frames", "1")
        with shim(""):
            isolated = self.json("replay", *frame, *SHIM, code=3)
            chained = self.json("replay", *frame, *SHIM, "--mode", "chained", code=3)
        self.assertEqual([step["kernel"] for step in isolated["unchecked"]], ["present"])
        self.assertIn("cuSurfObjectCreate", isolated["unchecked"][0]["reason"])
        self.assertEqual([each["kernel"] for each in chained["on_cpu"]], ["present"])

    def test_the_table_shows_each_launch_that_ran_on_cpu(self):
        dropped = "convolve normalise quantise fp8_layer accumulate shade"
        with shim(" ".join(f"drop:{name}" for name in dropped.split())):
            chained = ("replay", CORPORA / "denoiser.lockstep", *SHIM, "--mode", "chained")
            text = self.lockstep(*chained, code=3).stdout
        self.assertRegex(text, r"native +on cpu +ms each")
        self.assertRegex(text, r"fp8_layer +16 +- +16 +- +16 ")
        self.assertIn("others ran on cpu, for 2 more reasons", text)

    def test_zludas_2d_fill_is_found_wrong(self):
        with shim(""):
            result = self.json("replay", BUFFERS, *SHIM, code=1)
        self.assertEqual([(step["step"], step["operation"]) for step in result["mismatches"]], [(22, "fill")])
        with shim("right-fills"):
            self.lockstep("replay", BUFFERS, *SHIM)

    def test_arrays_go_by_2d_calls_and_are_hashed_on_the_host(self):
        faulty = ("--native", CORPORA / "upscaler/faulty")
        with shim("d4r wrong-hashes -cuMemcpy3D_v2 -cuArray3DCreate_v2 -cuMemcpyDtoD_v2"):
            result = self.json("replay", *FRAME_ONE, *SHIM, *faulty, code=1)
        self.assertEqual([step["kernel"] for step in result["mismatches"]], ["dilate_motion"])
        self.assertEqual([step["kernel"] for step in result["unchecked"]], ["draw_scene"])

    def test_the_log_is_passed_on_when_asked_for_or_on_a_crash(self):
        one = ("replay", *FRAME_ONE, *SHIM, "--kernel", "present")
        with shim("d4r-windows", D4R_ZLUDA_VERBOSE="1"):
            self.assertIn('kernel="present" backend=translated', self.lockstep(*one).stderr)
        with shim("d4r crash:present"):
            self.assertIn("Memory access fault", self.lockstep(*one, code=1).stderr)
        with shim("d4r panic:present"):
            self.assertIn("panicked at", self.lockstep(*one, code=3).stderr)

    def test_the_target_folder_follows_d4r_gpu_arch(self):
        shutil.copytree(CORPORA / "upscaler/faulty", self.folder / "gfx1201")
        one = ("replay", *FRAME_ONE, *SHIM, "--kernel", "dilate_motion", "--native", self.folder)
        with shim("d4r", D4R_GPU_ARCH="gfx1201"):
            self.lockstep(*one, code=1)
            self.lockstep(*one, "--native-target", "gfx1100", code=3)

    def record(self, name, level, *arguments, code=0):
        trace = self.folder / f"{name}-{level}.lockstep"
        options = ("--goldens", level, "--driver", LIBRARY)
        self.lockstep("record", "-o", trace, *options, "--", BUILD / "corpora" / name, *arguments, code=code)
        return trace

    def test_a_run_on_a_shim_is_recorded(self):
        for level in ("steps", "readbacks"):
            with self.subTest(level=level), shim("d4r"):
                result = self.json("replay", self.record("surfaces", level), *CPU)
                self.assertEqual(result["goldens"]["device"]["origin"], "other")
                self.assertEqual(result["launches"]["total"], 17)

    def test_diff_holds_a_shims_recording_against_nvidias(self):
        module = self.folder / "module"
        self.lockstep("dump", BUFFERS, "--module", 1, "-o", module)
        with shim("right-fills"):
            self.lockstep("diff", BUFFERS, self.record("buffers", "steps", "--module", module))
        with shim(""):
            trace = self.record("buffers", "hashes", "--module", module, code=None)
        self.assertEqual(self.json("diff", BUFFERS, trace, code=1)["first_mismatch"]["step"], 22)
