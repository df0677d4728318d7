"""The traces from NVIDIA's hardware on the hip engine, over the mock."""

import os
import shutil
import unittest

from harness import BUILD, CORPORA, CUDA_ON_CPU_DRIVER, UPSCALER
from hip_mock import (
    BLOCK_BYTES,
    GFX11_GENERIC,
    GFX12_GENERIC,
    GFX1100,
    GFX1154,
    ROCM_6,
    ROCM_7,
    SURFACES,
    MockTest,
    code_object,
)

DILATE = ("--kernel", "dilate_motion")
CHAINED = ("--mode", "chained")


class ReplayTest(MockTest):
    def port(self, trace, kernel, sizes, **properties):
        (self.native / f"{kernel}.hsaco").write_bytes(code_object(kernel, sizes, **properties))
        self.recorded_twin(trace, kernel)

    def port_upscaler(self):
        for kernel, size in BLOCK_BYTES.items():
            self.port(UPSCALER, kernel, [size])

    def refusal(self, *options, library=ROCM_7):
        """Why dilate_motion does not run."""
        result = self.replay(UPSCALER, *DILATE, *options, code=3, library=library)
        self.assertEqual((result["steps"]["checked"], result["launches"]["native"]), (0, 0))
        return result["unchecked"][0]["reason"]

    def test_a_launch_without_a_native_kernel_is_unchecked_in_isolated_replay(self):
        self.port_upscaler()
        for library in (ROCM_6, ROCM_7):
            result = self.replay(UPSCALER, "--frames", "1:2", code=3, library=library)
            self.assertEqual([step["kernel"] for step in result["unchecked"]], ["present"] * 2)
            self.assertIn("native", result["unchecked"][0]["reason"])
            self.assertEqual((result["steps"]["mismatched"], result["launches"]["native"]), (0, 22))

    def test_it_runs_on_cpu_in_chained_replay(self):
        self.port_upscaler()
        result = self.replay(UPSCALER, *CHAINED)
        self.assertEqual((result["steps"]["checked"], result["launches"]["native"]), (60, 44))
        self.assertEqual(
            [(entry["kernel"], entry["launches"]) for entry in result["on_cpu"]], [("present", 4)]
        )

    def test_one_port_passes_by_itself_and_is_timed(self):
        self.port(UPSCALER, "dilate_motion", [32])
        result = self.replay(UPSCALER, *DILATE, "--require-native")
        self.assertEqual(
            (result["engine"], result["steps"]["checked"], result["launches"]["native"]), ("hip", 4, 4)
        )
        self.assertEqual((result["device"]["architecture"], result["library"]), ("gfx1201", str(ROCM_7)))
        self.assertGreater(result["kernels"][0]["seconds"], 0)

    def test_a_planted_fault_fails_in_both_modes(self):
        self.port(UPSCALER, "dilate_motion", [32])
        shutil.copy(CORPORA / "upscaler/faulty/dilate_motion.ptx", self.twins)
        for options in (DILATE, (*CHAINED, "--frames", "1")):
            first = self.replay(UPSCALER, *options, code=1)["first_mismatch"]
            self.assertEqual((first["kernel"], first["differences"][0]["pixel"]["x"]), ("dilate_motion", 127))

    def test_a_kernel_that_faults_is_a_mismatch_and_the_run_goes_on(self):
        self.port(UPSCALER, "dilate_motion", [32])
        (self.twins / "dilate_motion.ptx").write_text(
            ".version 8.0\n.target sm_89\n.address_size 64\n"
            ".visible .entry dilate_motion(.param .align 8 .b8 p[32]) { st.global.u32 [64], 0; ret; }"
        )
        result = self.replay(UPSCALER, *DILATE, code=1)
        self.assertEqual(result["steps"]["mismatched"], 4)
        self.assertIn("hipErrorIllegalAddress", result["first_mismatch"]["reason"])

    def test_the_target_is_read_from_the_header(self):
        self.port(UPSCALER, "dilate_motion", [32], target=GFX1100)
        self.assertIn("is for gfx1100, but the device is gfx1201", self.refusal())
        self.assertIn("gfx1100", self.refusal(*CHAINED))
        os.environ["HIP_MOCK_TARGET"] = "gfx1100:xnack-"
        self.replay(UPSCALER, *DILATE)
        self.port(UPSCALER, "dilate_motion", [32], target=GFX12_GENERIC)
        self.assertIn("gfx12-generic", self.refusal())
        os.environ["HIP_MOCK_TARGET"] = "gfx1200"
        self.replay(UPSCALER, *DILATE)

    def test_a_gpu_that_the_table_lacks_runs_its_own_code_and_its_familys(self):
        os.environ["HIP_MOCK_TARGET"] = "gfx1154"
        for target in (GFX1154, GFX11_GENERIC):
            self.port(UPSCALER, "dilate_motion", [32], target=target)
            self.assertEqual(self.replay(UPSCALER, *DILATE)["launches"]["native"], 4)
        os.environ["HIP_MOCK_DEFECT"] = "no-generic"
        self.assertIn("not run code for gfx11-generic on this device; compile it for gfx1154", self.refusal())
        self.port(UPSCALER, "dilate_motion", [32], target=GFX1100)
        self.assertIn("is for gfx1100, but the device is gfx1154", self.refusal())

        (self.native / "gfx1154").mkdir()
        (self.native / "gfx1154/dilate_motion.hsaco").write_bytes(code_object("dilate_motion", [32], GFX1154))
        self.assertEqual(self.replay(UPSCALER, *DILATE)["launches"]["native"], 4)
        os.environ["HIP_MOCK_TARGET"] = "gfx1201"
        self.port(UPSCALER, "dilate_motion", [32], target=GFX1154)
        self.assertIn("is for gfx1154, but the device is gfx1201", self.refusal())

    def test_shared_memory_that_the_device_lacks_is_no_fault_of_the_port(self):
        self.port(UPSCALER, "dilate_motion", [32], shared_bytes=65536)
        self.replay(UPSCALER, *DILATE)
        self.port(UPSCALER, "dilate_motion", [32], shared_bytes=65540)
        self.assertRegex(self.refusal(), "65540 bytes of static .* has 65536 .*lockstep_shared_bytes")

    def test_the_layout_and_the_launch_bounds_must_fit(self):
        self.port(UPSCALER, "dilate_motion", [40])
        self.assertIn("has 40 bytes at offset 0, but was recorded with 32", self.refusal())
        self.port(UPSCALER, "dilate_motion", [8, 8, 8, 8])
        self.assertIn("takes 4 parameters", self.refusal())
        self.port(UPSCALER, "dilate_motion", [32], most_threads=128)
        self.assertIn("at most 128 threads", self.refusal())

    def test_what_does_not_fit_is_named_before_the_first_step(self):
        self.port(UPSCALER, "draw_scene", [48])
        self.port(UPSCALER, "dilate_motion", [32], target=GFX1100)
        self.port(UPSCALER, "blur_bloom", [48])
        arguments = ("replay", UPSCALER, "--engine", "hip", "--library", ROCM_7, "--native", self.native)
        # The chain never comes to the second.
        done = self.lockstep(*arguments, *CHAINED, "--repeat", 2, code=3)
        target, layout = done.stderr.splitlines()
        self.assertIn("dilate_motion.hsaco does not load: the code object is for gfx1100", target)
        self.assertRegex(layout, "blur_bloom.hsaco does not load: .* has 48 bytes")
        self.assertIn("blur_bloom.hsaco does not load", done.stdout)
        self.assertNotIn("48 bytes", self.lockstep(*arguments, "--frames", 1, "--redact", code=3).stderr)
        self.assertEqual(self.lockstep(*arguments, "--kernel", "draw_scene").stderr, "")

    def test_a_file_that_crashes_the_runtime_costs_only_its_own_launches(self):
        self.port_upscaler()
        os.environ["HIP_MOCK_DEFECT"] = "crash:dilate_motion"
        result = self.replay(UPSCALER, "--frames", "1", code=3)
        self.assertEqual([step["kernel"] for step in result["unchecked"]], ["dilate_motion", "present"])
        self.assertRegex(result["unchecked"][0]["reason"], "dilate_motion.hsaco does not load: .*signal")

    def test_a_chain_that_ran_only_on_cpu_does_not_pass(self):
        self.port(UPSCALER, "blur_bloom", [40])
        for options in ((), ("--native-kernels", "blur_bloom")):
            result = self.replay(UPSCALER, *CHAINED, "--steps", "1:10", *options, code=3)
            self.assertIn("no selected launch ran on the hip engine", result["shortfalls"])

    def test_only_files_that_nothing_would_use_are_named(self):
        self.port(UPSCALER, "dilate_motion", [32])
        self.port(UPSCALER, "blur_bloom", [40])
        (self.native / "parts").mkdir()
        files = {
            "present.hip": '#include "common.hip"\n',
            "common.hip": '#include "parts/store.inc"\n',
            "parts/store.inc": "",
            "rules.txt": "",
            "blur_bloom.hip": "",
            "presemt.hsaco": "",
        }
        for name, text in files.items():
            (self.native / name).write_text(text)
        result = self.replay(UPSCALER, *DILATE, "--policy", self.native / "rules.txt", code=3)
        unused = [note for note in result["notes"] if "not used" in note]
        self.assertEqual(unused, [f"not used: {self.native / 'blur_bloom.hip'}"])
        self.assertEqual(
            [line.split(":")[0] for line in result["shortfalls"]],
            [f"{self.native / 'presemt.hsaco'} replaces nothing"],
        )

    def test_under_a_shim_the_target_is_the_devices_whatever_folder_is_named(self):
        self.port(UPSCALER, "dilate_motion", [32], target=GFX1100)
        os.environ |= {"LD_LIBRARY_PATH": str(ROCM_7.parent), "LOCKSTEP_TEST_SHIM": "d4r"}
        shim = ("--engine", "shim", "--library", BUILD / "tests/replay/native/libtest_shim.so")
        native = ("--native", self.native, "--native-target", "gfx1100")
        done = self.lockstep("replay", UPSCALER, *DILATE, *shim, *native, code=3)
        self.assertIn("is for gfx1100, but the device is gfx1201", done.stderr)

    def test_junk_is_not_loaded(self):
        for junk in (b".version 8.0", code_object("dilate_motion", [32])[:100]):
            (self.native / "dilate_motion.hsaco").write_bytes(junk)
            self.assertIn("dilate_motion.hsaco does not load", self.refusal())

    def test_spirv_is_linked_where_the_runtime_can(self):
        self.port(UPSCALER, "dilate_motion", [32])
        shutil.move(self.native / "dilate_motion.hsaco", self.twins)
        (self.native / "dilate_motion.spv").write_bytes(b"\x03\x02\x23\x07" + bytes(16))
        self.assertEqual(self.replay(UPSCALER, *DILATE)["launches"]["native"], 4)
        self.assertIn("ROCm 6.4", self.refusal(library=ROCM_6))
        (self.native / "dilate_motion.spv").write_bytes(b"junk")
        self.assertIn("hipLinkAddData", self.refusal())

    def test_source_needs_a_compiler(self):
        (self.native / "dilate_motion.hip").write_text("// empty\n")
        os.environ["LOCKSTEP_HIPRTC"] = str(self.folder / "missing.so")
        self.assertIn("no hiprtc", self.refusal())

    def test_without_a_compiler_memory_is_read_back_and_the_report_says_so(self):
        self.port(UPSCALER, "dilate_motion", [32])
        os.environ["LOCKSTEP_HIPRTC"] = str(self.folder / "missing.so")
        [workaround] = self.replay(UPSCALER, *DILATE)["workarounds"]
        self.assertRegex(workaround, "no hiprtc.*so memory is read back")

    def test_every_copy_of_the_surfaces_matches_through_the_backings(self):
        self.port(SURFACES, "store_one", [8, 4, 4, 4])
        for library in (ROCM_6, ROCM_7):
            result = self.replay(SURFACES, code=3, library=library)
            self.assertEqual({step["kernel"] for step in result["unchecked"]}, {"store_four", "store_ramp"})
            self.assertEqual((result["steps"]["mismatched"], result["launches"]["native"]), (0, 4))
            self.assertEqual(self.replay(SURFACES, *CHAINED, library=library)["steps"]["unchecked"], 0)

    def test_recorded_variables_are_resources(self):
        # Step 38 uploads to a variable, and step 41 reads one back that holds its initial value.
        result = self.replay(CORPORA / "pointers.lockstep", code=3)
        self.assertEqual({step["operation"] for step in result["unchecked"]}, {"launch"})
        self.assertEqual((result["steps"]["checked"], result["steps"]["mismatched"]), (38, 0))

    def test_pointers_survive_the_way_to_cpu_and_back(self):
        # Step 29 follows one that lies across the edge of a page.
        result = self.replay(CORPORA / "pointers.lockstep", *CHAINED, "--steps", "1:30", code=3)
        self.assertEqual((result["steps"]["checked"], result["steps"]["mismatched"]), (30, 0))

    def test_a_backing_value_that_is_no_code_fails_under_any_policy(self):
        # Step 33 stores to 10:10:10:2, and this twin leaves the floats as they are.
        self.port(SURFACES, "store_four", [8, 4, 4, 16])
        policy = self.folder / "policy.toml"
        policy.write_text("[[rule]]\nmax_abs = 0.99\n")
        for options in ((), ("--policy", policy), CHAINED):
            result = self.replay(SURFACES, "--steps", "33:34", *options, code=1)
            # In a chain the readback sees the nearest code, which is not NVIDIA's.
            blamed = [33, 34] if options == CHAINED else [33]
            self.assertEqual([step["step"] for step in result["mismatches"]], blamed)
            difference, rounded = result["first_mismatch"]["differences"]
            self.assertEqual(rounded["tolerated"], policy in options)
            self.assertEqual(
                (difference["pixel"], difference["differing_pixels"]), ({"x": 1, "y": 2, "z": 0}, 1)
            )
            self.assertEqual(difference["violations"][0]["limit"], "backing")
            self.assertIn("red is no code of rgb10a2unorm", difference["violations"][0]["text"])

    def test_broken_arrays_leave_only_their_steps_unchecked(self):
        os.environ["HIP_MOCK_DEFECT"] = "arrays"
        self.port(UPSCALER, "dilate_motion", [32])
        self.port(UPSCALER, "dense_layer", [40])
        self.assertIn("an array does not keep what is copied", self.refusal())
        result = self.replay(UPSCALER, "--kernel", "dense_layer", "--frames", "1")
        self.assertIn("an array does not keep", result["workarounds"][0])
        self.port(UPSCALER, "blur_bloom", [40])
        pitched_texture = self.replay(UPSCALER, "--steps", "16", code=3)
        self.assertIn("images are broken", pitched_texture["unchecked"][0]["reason"])

    def test_a_runtime_that_is_broken_says_how(self):
        for defect, saying in (
            ("memory", "a buffer does not keep"),
            ("no-device", "finds none"),
            ("crash", "signal"),
        ):
            os.environ["HIP_MOCK_DEFECT"] = defect
            self.assertIn(saying, self.refusal())

    def test_an_overridden_architecture_is_an_error_unless_allowed(self):
        self.port(UPSCALER, "dilate_motion", [32])
        os.environ["HSA_OVERRIDE_GFX_VERSION"] = "12.0.1"
        for engine in ("hip", "shim"):
            arguments = ("replay", UPSCALER, "--engine", engine, "--library", ROCM_7)
            self.refused(*arguments, code=2, saying="HSA_OVERRIDE_GFX_VERSION=12.0.1")
        result = self.replay(UPSCALER, *DILATE, "--allow-gfx-override")
        self.assertIn("HSA_OVERRIDE_GFX_VERSION=12.0.1", result["switches"])
        self.lockstep("replay", SURFACES, "--engine", "cpu")

    def test_the_default_is_cuda_or_else_hip_and_never_cpu(self):
        self.port(UPSCALER, "dilate_motion", [32])
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        os.environ["LD_LIBRARY_PATH"] = str(ROCM_7.parent)
        arguments = ("replay", UPSCALER, *DILATE, "--native", self.native)
        self.assertEqual(self.json(*arguments)["engine"], "hip")
        self.assertRegex(self.lockstep(*arguments).stdout, r"hip.*HIP mock")
        os.environ["HIP_MOCK_DEFECT"] = "no-device"
        self.refused(*arguments, code=3, saying="hip engine is not available")
        del os.environ["CUDA_VISIBLE_DEVICES"], os.environ["HIP_MOCK_DEFECT"]
        os.environ["LD_LIBRARY_PATH"] += f":{CUDA_ON_CPU_DRIVER[-1].parent}"
        self.assertEqual(self.json("replay", SURFACES)["engine"], "cuda")


if __name__ == "__main__":
    unittest.main()
