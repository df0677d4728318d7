"""The options and outputs of `explain`, on traces from NVIDIA."""

import json
import re
import subprocess

from harness import CORPORA, CPU, UPSCALER
from kernels import SCALE, ExplainTest

FAULTY = (*CPU, "--native", CORPORA / "upscaler/faulty")


class Command(ExplainTest):
    trace = UPSCALER

    def test_a_value_that_is_right(self) -> None:
        result = self.explain(*CPU, "--step", 9, "--at", "100,46", code=0)
        self.assertEqual(result["explained"]["golden"], result["explained"]["actual"])
        self.assertIsNone(result["divergence"])
        self.assertTrue(result["writer"]["instruction"].startswith("sust."))
        origins = [feeder["origin"] for feeder in result["feeders"] if feeder["origin"]]
        self.assertTrue(
            any(origin["resource"] == 3 and 0 < origin["step"] < 9 for origin in origins), origins
        )

    def test_nothing_to_explain(self) -> None:
        for options, note in (
            (("--frames", 1), "there is no mismatch to explain"),
            (("--step", 9), "no value of step 9 differs"),
            (("--step", 1), "step 1 is no launch"),
        ):
            result = self.explain(*CPU, *options, code=0)
            self.assertEqual((result["writer"], result["divergence"]), (None, None))
            self.assertIn(note, " ".join(result["notes"]))
        self.assertIsNone(self.explain("--library", self.folder / "absent.so", code=3)["explained"])

    def test_bad_places(self) -> None:
        for options, saying in (
            (("--at", "128,0"), "has no pixel (128, 0, 0)"),
            (("--at", "3"), "--at takes X,Y"),
            (("--byte", "1000000"), "has no byte 1000000"),
            (("--byte", "0", "--resource", "999"), "no resource 999"),
            (("--byte", "0", "--at", "0,0"), "--byte"),
        ):
            self.refused("explain", UPSCALER, *CPU, "--step", 9, *options, code=2, saying=saying)

    def test_a_mismatch_leads_to_it_and_the_page_shows_it(self) -> None:
        text = self.lockstep("replay", UPSCALER, *FAULTY, "--steps", "8:9", code=1).stdout
        command = re.fullmatch(r"  next +(.* explain .*)", text.splitlines()[-1])[1]
        done = subprocess.run(
            ["bash", "-c", command], cwd=self.folder, capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertIn("never written", done.stdout)
        data = (self.folder / "lockstep-report/page/data.js").read_text()
        account = json.loads(data.split("=", 1)[1].rstrip(";\n"))["account"]
        self.assertEqual(account["step"], 9)
        self.assertIn("pixel (127, 46)", account["lines"][0])

    def test_redaction_leaves_only_positions(self) -> None:
        self.record(SCALE)
        for engine in (self.port("0f40400000", "0f40800000"), self.shim("0f40400000", "0f40800000")):
            plain = self.explain(*engine)["divergence"]
            outputs = self.folder / "outputs"
            outputs.mkdir(exist_ok=True)
            options = [
                word
                for name in ("json", "junit", "markdown", "report")
                for word in (f"--{name}", outputs / name)
            ]
            text = self.lockstep("explain", self.trace, *engine, "--redact", *options, code=1).stdout
            self.assertEqual(
                json.loads((outputs / "json").read_text())["divergence"]["ptx_line"], plain["ptx_line"]
            )
            for name in ("json", "junit", "markdown", "report/page/data.js"):
                text += (outputs / name).read_text()
            for secret in (
                "mul.rn",
                "st.global",
                "%x",
                "k.cu",
                plain["expected"],
                plain["actual"],
                *plain["inputs"],
            ):
                self.assertNotIn(secret, text)
