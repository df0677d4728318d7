"""`lockstep export` on the upscaler's trace, and on traces recorded here on the CPU driver."""

import json
import unittest
from pathlib import Path

from support import BUILD, SOURCE, Case, Json, skip

try:
    import numpy as np
except ImportError:
    skip("NumPy is not installed")

TRACE = SOURCE / "corpora/upscaler.lockstep"
POLICY = SOURCE / "corpora/upscaler/policy.toml"
UPLOAD, DRAW, FEATURES, BLUR, PRESENT, READBACK = 3, 5, 11, 16, 17, 18


class Export(Case):
    def export(self, step: int, *options: str | Path, trace: str | Path = TRACE, code: int = 0) -> Json:
        self.lockstep(code, "export", trace, "--step", str(step), "-o", "out", *options)
        return json.loads(self.read(step, "manifest.json"))

    def read(self, step: int, name: str) -> bytes:
        return (self.folder / f"out/step-{step}-{name}").read_bytes()

    def test_a_launch(self) -> None:
        manifest = self.export(DRAW)
        self.assertEqual(manifest["launch"]["kernel"], "draw_scene")
        names = [f"{role}-array-{number}.exr" for role in ("input", "golden") for number in (2, 3, 4)]
        expected = [f"step-5-{name}" for name in ["input-parameters.bin", *names]]
        self.assertEqual([file["file"] for file in manifest["files"]], expected)
        self.assertEqual({file["loss"] for file in manifest["files"]}, {None})
        dumped = self.lockstep(0, "dump", TRACE, "--steps=5", "--json=-").stdout
        self.assertIn(self.read(DRAW, "input-parameters.bin").hex(), dumped)
        self.export(DRAW, "--format=raw")
        self.assertEqual(self.read(DRAW, "input-array-2.rgba16f"), bytes(128 * 72 * 8))
        self.compare(
            "pass", "out/step-5-golden-array-2.exr", "out/step-5-golden-array-2.rgba16f", "--size=128x72"
        )
        self.compare("mismatch", "out/step-5-golden-array-2.exr", "out/step-5-input-array-2.exr")

    def test_a_golden_is_what_the_program_read_back(self) -> None:
        self.export(PRESENT)
        self.export(READBACK, "--format=npy")
        self.assertEqual(np.load(self.folder / "out/step-18-golden-readback.npy").shape, (144, 256, 4))
        self.compare("pass", "out/step-17-golden-array-10.png", "out/step-18-golden-readback.npy")

    def test_an_upload(self) -> None:
        self.export(UPLOAD)
        data = self.read(UPLOAD, "input-upload.bin")
        self.assertTrue(len(data) == 800 and any(data))
        self.assertEqual(self.read(UPLOAD, "golden-buffer-1.bin")[737280:738080], data)
        self.assertEqual(self.read(UPLOAD, "input-buffer-1.bin")[737280:738080], bytes(800))

    def test_a_rule_gives_a_buffer_its_shape(self) -> None:
        self.assertIn("cannot hold", self.export(FEATURES, "--policy", POLICY, "--format=exr")["notes"][-1])
        tensor = np.load(self.folder / "out/step-11-golden-buffer-1-at-0.npy")
        self.assertEqual((tensor.shape, tensor.dtype, tensor.any()), ((72, 128, 16), np.float16, True))
        self.assertTrue(self.read(FEATURES, "golden-buffer-1.bin").startswith(tensor.tobytes()))

    def test_a_texture_gives_a_buffer_its_shape(self) -> None:
        self.assertIn("step-16-input-buffer-8.exr", [file["file"] for file in self.export(BLUR)["files"]])

    def test_loss_is_said(self) -> None:
        self.assertIn(
            "not lossless", self.lockstep(0, "export", TRACE, "--step=5", "-o", "out", "--format=png").stdout
        )

    def test_a_link_in_the_folder_is_not_followed(self) -> None:
        outside = self.folder / self.write("outside", b"mine")
        (self.folder / "out").mkdir()
        (self.folder / "out/step-5-golden-array-2.exr").symlink_to(outside)
        self.export(DRAW)
        self.assertEqual(outside.read_bytes(), b"mine")

    def test_no_such_step(self) -> None:
        self.refused("has no step 99999", "export", TRACE, "--step=99999", "-o", "out")
        self.refused("one step", "export", TRACE, "--step=1:2", "-o", "out")
        self.assertFalse((self.folder / "out").exists())

    def test_a_trace_without_golden_data(self) -> None:
        self.lockstep(0, "dump", TRACE, "--module=1", "-o", "upscaler.fatbin")
        for level in "hashes", "readbacks":
            program = (
                BUILD / "corpora/upscaler",
                "--module",
                "upscaler.fatbin",
                "--size",
                "64x32",
                "--frames",
                "2",
            )
            self.lockstep(
                0, "record", "-o", "t.lockstep", "--driver=cpu", f"--goldens={level}", "--", *program
            )
            manifest = self.export(DRAW, trace="t.lockstep", code=3)
            self.assertIn("no golden data", manifest["missing"][0])
            self.assertNotIn("golden", [file["role"] for file in manifest["files"]])
        self.export(READBACK, trace="t.lockstep")
        self.assertTrue(any(self.read(READBACK, "golden-readback.png")))


unittest.main()
