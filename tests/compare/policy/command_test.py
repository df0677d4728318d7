"""The policy commands on the upscaler's trace, and the schema against what the program accepts."""

import json
import re
import subprocess
import sys
import tempfile
import tomllib
import unittest
from pathlib import Path

import jsonschema

LOCKSTEP = sys.argv.pop(1)
ROOT = Path(__file__).resolve().parents[3]
TRACE = ROOT / "corpora/upscaler.lockstep"
POLICY = ROOT / "corpora/upscaler/policy.toml"
SCHEMA = json.loads((ROOT / "schemas/policy.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)


def lockstep(*arguments: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([LOCKSTEP, *map(str, arguments)], capture_output=True, text=True, check=False)


def on_frame_one(*command: object) -> subprocess.CompletedProcess[str]:
    return lockstep(*command, TRACE, "--engine", "cpu", "--steps", "1:18")


class Commands(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.policy = self.folder / "policy.toml"

    def layer_off_by(self, bits: int) -> Path:
        """A native folder whose dense_layer flips these low bits in some of its halves."""
        folder = self.folder / f"native-{bits}"
        folder.mkdir()
        kernel = folder / "dense_layer.ptx"
        lockstep("dump", TRACE, "--module", 1, "--ptx", "-o", kernel)
        before, layer = kernel.read_text().split(".entry dense_layer")
        layer = re.sub(r"st\.global\.u32 \[\S+\], (\S+);", rf"xor.b32 \1, \1, {bits}; \g<0>", layer, count=1)
        kernel.write_text(f"{before}.entry dense_layer{layer}")
        return folder

    def test_the_corpus_policy(self) -> None:
        slight = self.layer_off_by(1)
        for native, code in [(slight, 0), (self.layer_off_by(64), 1), (POLICY.parent / "faulty", 1)]:
            run = on_frame_one("replay", "--native", native, "--policy", POLICY)
            self.assertEqual(run.returncode, code, run.stdout + run.stderr)
        self.assertEqual(on_frame_one("replay", "--native", slight).returncode, 1)

    def test_a_suggestion_passes_its_run_and_fails_a_worse_one(self) -> None:
        slight, worse = self.layer_off_by(1), self.layer_off_by(2)
        for mode in ["isolated", "chained"]:
            run = on_frame_one(
                "policy", "suggest", "--native", slight, "--mode", mode, "-o", self.policy, "--force"
            )
            self.assertEqual(run.returncode, 0, run.stdout + run.stderr)
            VALIDATOR.validate(tomllib.loads(self.policy.read_text()))
            self.assertIn('parameter_offset = 24\ntype = "f16"', self.policy.read_text())
            self.assertNotIn("CHECK the kernel", self.policy.read_text())
            for native, code in [(slight, 0), (worse, 1)]:
                run = on_frame_one("replay", "--native", native, "--mode", mode, "--policy", self.policy)
                self.assertEqual(run.returncode, code, run.stdout + run.stderr)

    def test_only_force_accepts_a_few_wrong_values(self) -> None:
        suggest = ("policy", "suggest", "--native", POLICY.parent / "faulty", "-o", self.policy)
        run = on_frame_one(*suggest)
        self.assertEqual(run.returncode, 1, run.stdout + run.stderr)
        self.assertIn("rounding cannot explain", run.stdout)
        self.assertNotIn("[[rule]]", self.policy.read_text())
        run = on_frame_one(*suggest, "--force")
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)
        self.assertIn("Accepted by --force", run.stdout)
        self.assertIn("CHECK the kernel", self.policy.read_text())

    def test_suggest_keeps_a_file_that_exists(self) -> None:
        self.policy.write_text("# mine\n")
        run = on_frame_one("policy", "suggest", "-o", self.policy)
        self.assertEqual(run.returncode, 2)
        self.assertIn("--force", run.stderr)
        self.assertEqual(self.policy.read_text(), "# mine\n")

    def test_the_schema_and_the_manual_know_the_keys_that_the_program_does(self) -> None:
        self.policy.write_text("[[rule]]\nzzzzzzzz = 1\n")
        run = on_frame_one("replay", "--policy", self.policy)
        self.assertEqual(run.returncode, 2)
        self.assertIn("policy.toml:2: unknown key", run.stderr)
        keys = run.stderr.split("the keys here are ")[1].strip().split(", ")
        self.assertCountEqual(keys, SCHEMA["$defs"]["rule"]["properties"])
        manual = (ROOT / "docs/policy.md").read_text()
        self.assertEqual([key for key in keys if f"`{key}" not in manual], [])
        for text in [POLICY.read_text(), *re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)]:
            VALIDATOR.validate(tomllib.loads(text))

    def test_the_schema_refuses_what_the_program_does(self) -> None:
        for rule in [
            "min_psrn = 1",
            "max_steps = 1.5",
            "max_flip = 1",
            "height = 2",
            "whole = true\nwidth = 1",
        ]:
            self.policy.write_text(f"[[rule]]\n{rule}\n")
            self.assertFalse(VALIDATOR.is_valid(tomllib.loads(self.policy.read_text())), rule)
            self.assertEqual(on_frame_one("replay", "--policy", self.policy).returncode, 2, rule)


if __name__ == "__main__":
    unittest.main()
