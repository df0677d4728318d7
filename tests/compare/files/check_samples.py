"""`lockstep compare` on the OpenEXR project's sample images, in the folder LOCKSTEP_TEST_IMAGES."""

import os
import unittest
from pathlib import Path

from support import Case, skip

IMAGES = Path(os.environ.get("LOCKSTEP_TEST_IMAGES", "")).resolve()
if not os.environ.get("LOCKSTEP_TEST_IMAGES"):
    skip("LOCKSTEP_TEST_IMAGES does not name a folder of sample images")


class Samples(Case):
    def test_each_is_identical_to_itself(self) -> None:
        sizes = {
            "AllHalfValues": 256 * 256,
            "GrayRampsHorizontal": 800 * 800,
            "WideFloatRange": 500 * 500,
            "Garden": 874 * 493,
            "ColorCodedLevels": sum(4**level for level in range(10)),
            "Rec709_YC": 610 * 406 + 2 * 305 * 203,
        }
        for name, pixels in sizes.items():
            with self.subTest(name):
                metrics = self.compare("pass", IMAGES / f"{name}.exr", IMAGES / f"{name}.exr")["metrics"]
                self.assertEqual(
                    (metrics["pixels"], metrics["differing_pixels"], metrics["max_abs"]), (pixels, 0, 0)
                )

    def test_no_tolerance_passes_new_nans(self) -> None:
        pair = IMAGES / "BrightRings.exr", IMAGES / "BrightRingsNanInf.exr"
        for options in [], [self.policy("max_abs = 1e30")]:
            self.assertEqual(self.compare("mismatch", *pair, *options)["metrics"]["differing_pixels"], 12)
            self.assertEqual(
                self.compare("mismatch", *pair[::-1], *options)["metrics"]["differing_pixels"], 12
            )

    def test_display_windows_are_mentioned(self) -> None:
        for other in "t02.exr", "t07.exr":
            self.assertIn(
                "display windows differ",
                self.lockstep(0, "compare", IMAGES / "t01.exr", IMAGES / other).stdout,
            )

    def test_levels_are_named(self) -> None:
        path = IMAGES / "ColorCodedLevels.exr"
        self.assertRegex(
            self.lockstep(0, "compare", path, path).stdout, r"level 0 \(512x512\).*level 9 \(1x1\)"
        )

    def test_flip_agrees_with_nvidias_tool(self) -> None:
        for pattern, mean, largest in (
            ("flip-ldr-%s.png", 0.132236, 0.504399),
            ("flip-hdr-%s.exr", 0.068549, 0.427324),
        ):
            result = self.compare(
                "mismatch", IMAGES / (pattern % "golden"), IMAGES / (pattern % "actual"), "--flip"
            )
            self.assertAlmostEqual(result["metrics"]["flip_mean"], mean, delta=1e-4)
            self.assertAlmostEqual(result["metrics"]["flip_max"], largest, delta=1e-3)


unittest.main()
