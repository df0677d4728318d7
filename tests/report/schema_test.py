"""Real outputs and policies against the schemas."""

import copy
import json
import math
import re
import struct
import unittest

from harness import CORPORA, CPU, SOURCE, UPSCALER
from samples import FAULTY, ReportTest, skip_all

try:
    import tomllib

    from jsonschema import Draft202012Validator
except ImportError as missing:
    skip_all(f"Python has no {missing.name}")


def closed(schema: object) -> object:
    """The schema leaves room for later fields. This one does not, so that none goes undescribed."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    extra = {"additionalProperties": False} if schema.get("type") == "object" else {}
    return {key: closed(value) for key, value in schema.items()} | extra


SCHEMA = json.loads((SOURCE / "schemas/report.schema.json").read_text())


class SchemaTest(ReportTest):
    def valid(self, *arguments: object, code: int) -> dict:
        text = self.lockstep(*arguments, "--json", "-", code=code).stdout
        result = json.loads(text, parse_constant=lambda word: self.fail(f"{word} is not JSON"))
        Draft202012Validator(SCHEMA).validate(result)
        exact = closed({key: value for key, value in SCHEMA.items() if key != "oneOf"})
        kind = "compare" if arguments[0] == "compare" else "replay"
        exact["properties"] |= exact["$defs"][kind]["properties"]
        Draft202012Validator(exact).validate(result)
        return result

    def test_replays(self) -> None:
        Draft202012Validator.check_schema(SCHEMA)
        self.valid("replay", UPSCALER, *CPU, "--frames", "1", code=0)
        self.valid("replay", UPSCALER, "--library", self.folder / "absent.so", code=3)
        self.valid(*FAULTY, "--frames", "1", "--mode", "chained", code=1)
        self.valid("bisect", *FAULTY[1:], "--frames", "1:2", code=1)
        self.valid("explain", *FAULTY[1:], "--step", "9", code=1)
        self.valid("explain", *FAULTY[1:], "--step", "9", "--redact", code=1)
        self.valid(*self.replay_of("names"), code=3)
        self.valid(*self.replay_of("killed"), code=3)
        self.valid(*self.replay_of("secret"), "--redact", code=1)
        nan = self.valid(*self.replay_of("secret"), code=1)["mismatches"][1]["differences"][0]
        self.assertEqual(nan["metrics"]["worst_pixels"][0]["actual"], "NaN")

    def test_comparisons(self) -> None:
        golden = struct.pack("<48f", *[0.5] * 48)
        same = self.valid(*self.comparison_of(golden, golden, "rgb32f", "4x4"), "--flip", code=0)["metrics"]
        self.assertEqual((same["differing_pixels"], same["max_abs"], same["flip_mean"]), (0, 0, 0))
        self.assertEqual(float(same["psnr"]), math.inf)

        differing = self.comparison_of(golden, struct.pack("<f", 0.75) + golden[4:], "rgb32f", "4x4")
        metrics = self.valid(*differing, code=1)["metrics"]
        self.assertEqual((metrics["differing_pixels"], metrics["max_abs"]), (1, 0.25))
        self.assertAlmostEqual(metrics["psnr"], 10 * math.log10(48 / 0.25**2))
        tolerated = self.valid(*differing, *self.policy("[[rule]]\nmax_abs = 0.3\n"), code=0)
        self.assertEqual(len(tolerated["tolerated"]), 1)

    def test_the_schema_refuses_what_is_wrong(self) -> None:
        result = self.valid(*FAULTY, "--steps", "9", code=1)
        for spoil in (
            lambda it: it.update(verdict="pass"),
            lambda it: it.pop("engine"),
            lambda it: it["first_mismatch"]["differences"][0]["metrics"].update(psnr="high"),
        ):
            spoilt = copy.deepcopy(result)
            spoil(spoilt)
            self.assertFalse(Draft202012Validator(SCHEMA).is_valid(spoilt))

    def test_policies(self) -> None:
        validator = Draft202012Validator(json.loads((SOURCE / "schemas/policy.schema.json").read_text()))
        examples = [path.read_text() for path in CORPORA.glob("*/policy.toml")]
        examples += re.findall(r"```toml\n(.*?)```", (SOURCE / "docs/policy.md").read_text(), re.DOTALL)
        self.assertGreater(len(examples), 1)
        for example in examples:
            validator.validate(tomllib.loads(example))
        self.assertFalse(validator.is_valid({"rule": [{"min_psrn": 60}]}))


if __name__ == "__main__":
    unittest.main()
