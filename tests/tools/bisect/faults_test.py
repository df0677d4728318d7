"""Seven faults that a real port has met, planted in the denoiser and held against NVIDIA's goldens."""

import subprocess

from harness import CORPORA, CPU, LockstepTest

DENOISER = CORPORA / "denoiser.lockstep"
POLICY = ("--policy", CORPORA / "denoiser/policy.toml")


class Faults(LockstepTest):
    def run_with(self, faults, command, *options, code=1):
        native = self.folder / "native"
        subprocess.run([CORPORA / "denoiser/plant", native, *faults], check=True)
        return self.json(command, DENOISER, *CPU, "--native", native, *options, code=code)

    def blame(self, fault, kernel, *options, launch, frame):
        """Bisects, runs the command that it gives, and returns how the first bad launch differs."""
        result = self.run_with([fault], "bisect", *POLICY, *options)
        self.assertEqual(result["culprits"], [kernel])
        (blame,) = result["blame"]
        bad = blame["first_bad"]
        self.assertEqual((bad["kernel"], bad["launch"], bad["frame"]), (kernel, launch, frame))
        again = subprocess.run(["bash", "-c", blame["command"]], capture_output=True, text=True, check=False)
        self.assertEqual(again.returncode, 1, again.stdout + again.stderr)
        (difference,) = bad["differences"]
        self.assertEqual(difference["parameter_offsets"], [16])
        return difference["metrics"]

    def test_without_a_fault_the_ports_give_nvidias_bits(self):
        result = self.run_with([], "replay", "--mode", "chained", "--repeat", 4, code=0)
        self.assertEqual(result["launches"], {"total": 80, "native": 64})
        self.assertEqual(self.run_with([], "bisect", *POLICY, code=0)["culprits"], [])

    def test_prepared_weights_go_stale_when_an_address_is_reused(self):
        self.blame("stale-weights", "convolve", launch=5, frame=5)

    def test_a_missing_fence_gives_nans_on_some_runs_only(self):
        self.run_with(["missing-fence"], "replay", *POLICY, "--no-perturb", code=0)
        result = self.run_with(["missing-fence"], "replay", *POLICY, "--no-perturb", "--repeat", 4)
        self.assertEqual({step["kernel"] for step in result["mismatches"]}, {"normalise"})
        metrics = self.blame("missing-fence", "normalise", launch=1, frame=1)
        self.assertGreater(metrics["non_finite"]["introduced"], 0)

    def test_flushed_denormals_make_nans_that_the_last_kernel_hides(self):
        result = self.run_with(["flushed-denormals"], "replay", *POLICY, "--mode", "chained")
        self.assertEqual({step["kernel"] for step in result["mismatches"]}, {"shade"})
        metrics = result["first_mismatch"]["differences"][0]["metrics"]
        self.assertEqual(metrics["non_finite"]["introduced"], 128)
        outputs = self.run_with(["flushed-denormals"], "replay", *POLICY, "--outputs-only", code=0)
        self.assertIn("(shade) breaks the policy, though no output shows it", " ".join(outputs["notes"]))
        self.blame("flushed-denormals", "shade", launch=result["first_mismatch"]["launch"], frame=1)
        named = self.run_with(["flushed-denormals"], "bisect", *POLICY, "--kernel", "shade")
        self.assertEqual(named["culprits"], ["shade"])

    def test_satfinite_turns_infinity_into_nan(self):
        metrics = self.blame("satfinite", "quantise", launch=1, frame=1)
        self.assertEqual(
            (metrics["worst_pixels"][0]["golden"], metrics["worst_pixels"][0]["actual"]), (448, "NaN")
        )

    def test_one_block_of_a_second_launch_is_21_steps_off(self):
        metrics = self.blame("one-block", "fp8_layer", launch=2, frame=1)
        self.assertEqual((metrics["max_steps"], metrics["differing_pixels"]), (21, 128))
        self.assertEqual((metrics["box"]["first"]["y"], metrics["box"]["last"]["y"]), (34, 35))

    def test_one_ulp_at_frame_6_becomes_thousands_of_pixels_by_frame_8(self):
        self.run_with(["one-ulp"], "replay", *POLICY, code=0)
        chain = self.run_with(["one-ulp"], "replay", *POLICY, "--outputs-only")["first_mismatch"]
        self.assertEqual((chain["kernel"], chain["frame"]), ("present", 8))
        self.assertGreater(chain["differences"][0]["differing_pixels"], 1500)
        metrics = self.blame("one-ulp", "accumulate", "--report", self.folder / "page", launch=6, frame=6)
        self.assertTrue((self.folder / "page/step-76-1-actual.exr").exists())
        self.assertEqual((metrics["max_steps"], metrics["differing_pixels"]), (1, 1))
        self.assertEqual(metrics["worst_pixels"][0]["at"], {"x": 20, "y": 30, "z": 0})

    def test_a_later_phase_is_never_launched(self):
        metrics = self.blame("lost-phase", "present", launch=1, frame=1)
        self.assertEqual((metrics["box"]["first"]["y"], metrics["differing_pixels"]), (24, 64 * 24))
        self.assertEqual(metrics["writes"]["missed"], metrics["differing_values"])

    def test_several_at_once_come_in_order_of_first_launch(self):
        result = self.run_with(["lost-phase", "one-ulp", "stale-weights", "one-block"], "bisect", *POLICY)
        self.assertEqual(result["culprits"], ["convolve", "fp8_layer", "accumulate", "present"])
