"""`bisect` and `extract` as a user runs them, on traces from NVIDIA."""

import json
import subprocess
from xml.etree import ElementTree

from harness import BUILD, CORPORA, CPU, UPSCALER, LockstepTest

FAULTY = ("--native", CORPORA / "upscaler/faulty")
POLICY = ("--policy", CORPORA / "upscaler/policy.toml")


class Bisect(LockstepTest):
    def test_every_output_names_the_culprit(self):
        names = {option: self.folder / option for option in ("json", "junit", "markdown", "report")}
        outputs = [word for option, path in names.items() for word in (f"--{option}", path)]
        text = self.lockstep("bisect", UPSCALER, *CPU, *FAULTY, *POLICY, *outputs, code=1).stdout
        self.assertTrue(text.startswith("MISMATCH caused by dilate_motion\n"), text)
        for words in ("step 9 (frame 1), launch 1 of dilate_motion", "parameter 0 (byte 16", "72 pixels"):
            self.assertIn(words, text)
            self.assertIn(words, names["markdown"].read_text())
        case = ElementTree.parse(names["junit"]).find(".//testcase[@classname='lockstep.culprits']")
        self.assertEqual((case.get("name"), case[0].tag), ("dilate_motion", "failure"))
        page = json.loads((names["report"] / "page/data.js").read_text().split("=", 1)[1].rstrip(";\n"))
        self.assertEqual(page["findings"][0]["name"], "dilate_motion")
        self.assertIsNotNone(page["findings"][0]["differences"][0]["view"])

        written = names["json"].read_text()
        result = json.loads(written)
        self.assertEqual((result["verdict"], result["culprits"]), ("mismatch", ["dilate_motion"]))
        command = result["blame"][0]["command"]
        self.assertIn(command, text)
        self.assertEqual(
            subprocess.run(["bash", "-c", command], capture_output=True, check=False).returncode, 1
        )
        self.assertEqual(names["json"].read_text(), written)

    def test_redaction_reaches_the_culprit(self):
        result = self.json("bisect", UPSCALER, *CPU, *FAULTY, "--frames", "1:2", "--redact", code=1)
        self.assertIsNone(result["blame"][0]["first_bad"]["differences"][0]["golden"])

    def test_exit_codes(self):
        result = self.json("bisect", CORPORA / "pointers.lockstep", *CPU)
        self.assertEqual((result["verdict"], result["culprits"]), ("pass", []))
        self.assertEqual(self.json("bisect", UPSCALER, *CPU, "--steps", "8:9", code=3)["culprits"], [])
        unseen = self.json("bisect", UPSCALER, *CPU, *FAULTY, "--steps", "8:9", code=1)
        self.assertEqual(unseen["culprits"], ["dilate_motion"])
        self.json(
            "bisect", UPSCALER, "--engine", "cuda", "--library", self.folder / "none.so", *FAULTY, code=3
        )
        self.refused("bisect", UPSCALER, *CPU, "--mode", "isolated", code=2, saying="cannot be isolated")
        self.refused(
            "bisect", UPSCALER, *CPU, "--native", self.folder / "none", code=2, saying="native folder"
        )
        self.refused("bisect", UPSCALER, *CPU, *FAULTY, "--native-kernels", "dilate", code=2, saying="dilate")


class Extract(LockstepTest):
    def extract(self, trace, *selection):
        small = self.folder / "small.lockstep"
        self.lockstep("extract", trace, *selection, "-o", small)
        return small

    def test_one_launch_is_small_and_fails_as_it_did(self):
        small = self.extract(UPSCALER, "--steps", 23)
        self.lockstep("check", small)
        self.assertLess(small.stat().st_size, UPSCALER.stat().st_size / 20)
        self.lockstep("replay", small, *CPU, *POLICY)
        whole = self.json("replay", UPSCALER, *CPU, *FAULTY, *POLICY, "--steps", 23, code=1)
        part = self.json("replay", small, *CPU, *FAULTY, *POLICY, code=1)
        self.assertEqual(part["first_mismatch"]["launch"], 2)
        self.assertIn("launches before the extract", " ".join(part["notes"]))
        for field in ("step", "frame", "kernel", "launch", "differences"):
            self.assertEqual(part["first_mismatch"][field], whole["first_mismatch"][field])

    def test_a_frame_can_be_bisected(self):
        small = self.extract(UPSCALER, "--frames", 3)
        result = self.json("bisect", small, *CPU, *FAULTY, code=1)
        self.assertEqual(result["blame"][0]["first_bad"]["launch"], 3)

    def test_every_step_of_the_corpus_stands_alone(self):
        for name, most in (("pointers", 1000), ("runtime", 1000), ("surfaces", 12), ("upscaler", 19)):
            trace = CORPORA / f"{name}.lockstep"
            for step in range(1, min(self.json("info", trace)["steps"], most) + 1):
                with self.subTest(trace=name, step=step):
                    self.lockstep("replay", self.extract(trace, "--steps", step), *CPU, "--relocate")

    def test_poison_finds_in_an_extract_what_it_finds_in_the_whole(self):
        trace, module = self.folder / "verified.lockstep", self.folder / "upscaler.fatbin"
        self.lockstep("dump", UPSCALER, "--module", 1, "-o", module)
        program = (BUILD / "corpora/upscaler", "--module", module, "--size", "64x32", "--frames", 1)
        self.lockstep("record", "-o", trace, "--driver", "cpu", "--verify", "--", *program)
        small = self.extract(trace, "--steps", 9)
        self.lockstep("replay", small, *CPU, "--poison")
        whole = self.json("replay", trace, *CPU, *FAULTY, "--poison", "--steps", 9, code=1)["first_mismatch"]
        part = self.json("replay", small, *CPU, *FAULTY, "--poison", code=1)["first_mismatch"]
        self.assertEqual(part["differences"], whole["differences"])
        self.assertEqual(part["differences"][0]["actual"], "ffffffff")

    def test_bad_input_loses_nothing(self):
        small = self.extract(UPSCALER, "--steps", 9)
        before = small.read_bytes()
        self.refused("extract", small, "--steps", 9, "-o", small, code=2, saying="destroy")
        self.refused("extract", UPSCALER, "--steps", 900, "-o", small, code=2, saying="selection is empty")
        self.refused("extract", UPSCALER, "--frames", "4:9", "-o", small, code=2, saying="the trace holds")
        damaged = bytearray(UPSCALER.read_bytes())
        damaged[len(damaged) // 2] ^= 1
        (self.folder / "damaged").write_bytes(damaged)
        self.refused("extract", self.folder / "damaged", "-o", small, code=2, saying="damaged")
        self.assertEqual(small.read_bytes(), before)
        self.assertEqual(sorted(path.name for path in self.folder.iterdir()), ["damaged", "small.lockstep"])
