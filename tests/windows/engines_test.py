"""The engines that load a vendor's DLL. All of them are mocks here, apart from NVRTC."""

import json
import shutil

from harness import CORPORA, CPU, UPSCALER
from hip_mock import BLOCK_BYTES, code_object
from wine import CPU_DRIVER, CUDA_TOOLKIT, ROCM_6, ROCM_7, SHIM, WineTest, on_drive, variables

BUFFERS = CORPORA / "buffers.lockstep"
FRAME_ONE = (UPSCALER, "--frames", "1")


class Cuda(WineTest):
    def test_the_driver_is_found_by_its_name(self):
        self.assertIn("nvcuda.dll", self.lockstep("replay", BUFFERS, "--engine", "cuda", code=3).stderr)
        with variables(WINEPATH=CPU_DRIVER.parent):
            for mode in ("isolated", "chained"):
                self.assertEqual(self.json("replay", *FRAME_ONE, "--mode", mode)["engine"], "cuda")
            self.lockstep("replay", *FRAME_ONE, "--native", CORPORA / "upscaler/faulty", code=1)

    def test_a_dll_in_the_working_folder_is_loaded_only_when_it_is_named(self):
        shutil.copy(CPU_DRIVER, self.folder)
        self.lockstep("replay", BUFFERS, "--engine", "cuda", code=3)
        self.lockstep("replay", BUFFERS, "--engine", "cuda", "--library", r".\nvcuda.dll")

    def test_a_file_that_is_no_dll(self):
        (self.folder / "text.dll").write_text("no")
        done = self.lockstep(
            "replay", BUFFERS, "--engine", "cuda", "--library", self.folder / "text.dll", code=3
        )
        self.assertIn("not a DLL for 64-bit Windows", done.stderr)


class Hip(WineTest):
    def runtime(self, *options, code=0):
        [entry] = self.json("devices", "--engine", "hip", *options, code=code)["engines"]
        return entry

    def test_the_inventory_names_each_device_and_runs_nothing(self):
        for library, version in ((ROCM_6, "HIP 6.3.42134"), (ROCM_7, "HIP 7.1.25424")):
            with variables(HIP_MOCK_TARGET="gfx1200:xnack-", HIP_MOCK_TRAFFIC=self.folder / "traffic"):
                [device] = self.json("devices", "--engine", "hip", "--library", library)["devices"]
            fields = ("name", "architecture", "wave_size", "memory", "runtime", "eligible")
            self.assertEqual(
                [device[field] for field in fields], ["HIP mock", "gfx1200", 32, 16 << 30, version, True]
            )
        self.assertFalse((self.folder / "traffic").exists())

    def test_the_inventory_refuses_an_override_and_no_device(self):
        with variables(HSA_OVERRIDE_GFX_VERSION="12.0.1"):
            done = self.lockstep("devices", "--engine", "hip", "--library", ROCM_7, code=2)
        self.assertIn("HSA_OVERRIDE_GFX_VERSION", done.stdout)
        with variables(HIP_MOCK_DEFECT="no-device"):
            self.assertIn("hipErrorNoDevice", self.runtime("--library", ROCM_7, code=3)["reason"])

    def test_the_runtime_is_found_with_the_dll_that_it_needs(self):
        self.assertIn("HIP_PATH", self.runtime(code=3)["reason"])
        for nth, (variable, below) in enumerate(
            (
                ("HIP_PATH", "bin"),
                ("ROCM_PATH", "bin"),
                ("HIP_PATH", "_rocm_sdk_core/bin"),
                ("VIRTUAL_ENV", "Lib/site-packages/_rocm_sdk_core/bin"),
            )
        ):
            root = self.folder / f"ROCm {nth}"
            shutil.copytree(ROCM_7.parent, root / below)
            with self.subTest(variable), variables(**{variable: on_drive(root) + "\\"}):
                self.assertTrue(self.runtime()["available"])
                (root / below / "hip_companion.dll").unlink()
                self.assertIn("a DLL that it needs", self.runtime(code=3)["reason"])
                shutil.copy(ROCM_6, root / below)
                self.assertTrue(self.runtime()["available"])

    def test_code_objects_run_and_a_planted_fault_is_found(self):
        native, twins = self.folder / "native", self.folder / "twins"
        native.mkdir()
        twins.mkdir()
        for kernel, size in BLOCK_BYTES.items():
            (native / f"{kernel}.hsaco").write_bytes(code_object(kernel, [size]))
            self.linux("dump", UPSCALER, "--module", 1, "--ptx", "-o", twins / f"{kernel}.ptx")
        replay = ("replay", *FRAME_ONE, "--engine", "hip", "--native", native, "--mode", "chained")
        with variables(HIP_MOCK_TWINS=twins):
            for library in (ROCM_6, ROCM_7):
                self.assertEqual(self.json(*replay, "--library", library)["launches"]["native"], 11)
            shutil.copy(CORPORA / "upscaler/faulty/dilate_motion.ptx", twins)
            result = self.json(*replay, "--library", ROCM_7, code=1)
        self.assertEqual(result["first_mismatch"]["kernel"], "dilate_motion")

    def test_hiprtc_is_looked_for_beside_the_runtime_and_under_hip_path(self):
        """There is no real one here, so a DLL that is no compiler shows which was taken."""
        sdk = self.folder / "sdk/bin"
        shutil.copytree(ROCM_7.parent, sdk)
        check = ("check", UPSCALER, "--native", CORPORA / "upscaler/hip-faulty", "--native-target", "gfx1201")
        self.assertIn("no hiprtc", self.lockstep(*check, code=3).stdout)
        for name in ("hiprtc0604.dll", "hiprtc0702.dll"):
            shutil.copy(sdk / "hip_companion.dll", sdk / name)
        self.assertIn(
            "hiprtc0702.dll is not hiprtc",
            self.lockstep(*check, "--library", sdk / ROCM_7.name, code=3).stdout,
        )
        with variables(HIP_PATH=sdk.parent):
            self.assertIn("hiprtc0702.dll is not hiprtc", self.lockstep(*check, code=3).stdout)

    def test_the_check_for_radeon_owners_runs_from_the_zip(self):
        with variables(USERPROFILE=self.folder):
            self.lockstep("amd-check", "--zluda", SHIM[-1], code=3)
        text = (self.folder / "amd-check.json").read_text()
        result = json.loads(text)
        self.assertIn("Wine", result["system"])
        outcomes = [check["outcome"] for check in result["checks"]]
        self.assertEqual(outcomes[:8], ["incomplete"] * 6 + ["pass"] * 2)
        self.assertNotIn("fail", outcomes)
        self.assertNotIn("unzipped", text)


class Shim(WineTest):
    def test_a_wrong_identity_falls_back_and_a_right_one_runs_32_launches_of_32(self):
        trace = self.folder / "pattern.lockstep"
        self.record_pattern(trace)
        native = self.folder / "native"
        native.mkdir()
        (native / "pattern.hsaco").write_bytes(code_object("pattern", [8, 8]))
        replay = ("replay", trace, *SHIM, "--native", native)
        (native / "d4r-kernels.txt").write_bytes(b"pattern 0000000000000000\r\n")
        with variables(LOCKSTEP_TEST_SHIM="d4r-windows"):
            wrong = self.json(*replay, code=3)
        self.assertEqual((wrong["launches"], wrong["steps"]["mismatched"]), ({"total": 32, "native": 0}, 0))
        self.assertIn("ptx_identity", wrong["fallbacks"][0]["reason"])
        self.lockstep("manifest", trace, native)
        for words in ("d4r-windows", "d4r-windows only-launch-log"):
            with self.subTest(words), variables(LOCKSTEP_TEST_SHIM=words):
                self.assertEqual(self.json(*replay)["launches"], {"total": 32, "native": 32})

    def test_explain_names_a_miscompiled_instruction(self):
        trace = self.folder / "pattern.lockstep"
        self.record_pattern(trace)
        with variables(LOCKSTEP_TEST_SHIM="miscompile:mul.lo.u32>mul.hi.u32"):
            result = self.json("explain", trace, *SHIM, "-o", "reproducer", code=1)
        self.assertIn("mul.lo.u32", result["divergence"]["instruction"])
        self.assertTrue(list((self.folder / "reproducer").glob("*.lockstep")))


class Compiler(WineTest):
    def setUp(self):
        super().setUp()
        self.enterContext(variables(WINEPATH=CUDA_TOOLKIT / "bin/x86_64"))

    def test_hip_ports_run_on_cpu(self):
        ports = CORPORA / "surfaces/hip"
        options = ("--native", ports, "--policy", ports / "policy.toml")
        self.assertEqual(
            self.on_both("replay", CORPORA / "surfaces.lockstep", *CPU, *options)["launches"]["native"], 17
        )

    def test_the_skeleton_of_a_kernel_that_takes_longs_fits(self):
        for types in ("m", "lll", "6ulong2"):
            with self.subTest(types):
                trace = self.folder / f"{types}.lockstep"
                self.record_pattern(trace, f"_Z7patternI{types}EvPT_m")
                self.lockstep("port", trace, "-o", types)
                result = self.json("replay", trace, *CPU, "--native", types, "--steps", "1", code=1)
                self.assertEqual(
                    (result["launches"]["native"], result["first_mismatch"]["status"]), (1, "differed")
                )
