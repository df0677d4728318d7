"""Seeing a launch: its parameters, its PTX, its name, and the shapes of its memory."""

import json
import re

from harness import CORPORA, CPU, SOURCE, UPSCALER
from program import BLUR, FILL, HUGE, LONG, NAMES, PACKED
from recorded import RecordedTest

IMAGE = {"offset": 256, "row_bytes": 96, "rows": 4, "pitch": 128}
IMAGE_ROWS = "4 rows of 96 bytes, pitch 128, from byte 256"


class Parameters(RecordedTest):
    def fields(self, kernel: str) -> list[str]:
        text = self.lockstep("dump", self.trace, "--kernel", kernel, "--steps", ":16").stdout
        return re.findall(r"^  .{13} (\+.*)", text, re.M)

    def test_types_come_from_the_name(self) -> None:
        pointers = [
            "+0 → buffer 1 + 256 (4 rows of 96 bytes, pitch 128)",
            "+8 → buffer 2 (4 rows of 96 bytes, pitch 512)",
        ]
        self.assertEqual(self.fields(BLUR), [*pointers, "+16 = -1", "+20 = 0.5", "+24 = 1"])
        self.assertEqual(self.fields(FILL)[1], "+8 = 3.0")

    def test_a_struct_is_split_by_its_loads_and_then_by_its_values(self) -> None:
        rest = ["+8 = 96", "+12 = 1.0", "+16 = 0.25 (0x3e800000)", "+20 = 28 zero bytes"]
        self.assertEqual(self.fields(PACKED)[1:], rest)

    def test_each_event_still_has_one_line(self) -> None:
        lines = self.lockstep("dump", UPSCALER, "--steps", 9).stdout.splitlines()
        self.assertRegex(lines[-1], r"^step 9 .*\{\+0 → texture of array \d+ \(.*\+16 → surface of array")

    def test_json_follows_its_schema_and_fields_cover_their_parameters(self) -> None:
        try:
            from jsonschema import Draft202012Validator
        except ImportError:
            self.skipTest("Python has no jsonschema")
        schema = json.loads((SOURCE / "schemas/dump.schema.json").read_text())
        for trace in (self.trace, CORPORA / "pointers.lockstep", CORPORA / "runtime.lockstep"):
            result = self.json("dump", trace)
            Draft202012Validator(schema).validate(result)
            self.assertEqual(len(result["steps"]), self.json("info", trace)["steps"])
            for launch in filter(None, (step["launch"] for step in result["steps"])):
                for parameter in launch["parameters"]:
                    self.assertEqual(sum(field["size"] for field in parameter["fields"]), parameter["size"])
        launch = self.json("dump", self.trace, "--kernel", "fx::blur")["steps"][1]["launch"]
        out, _, count, *_ = (parameter["fields"][0] for parameter in launch["parameters"])
        self.assertEqual((out["resource"], out["resource_offset"], out["plane"]), (1, 256, IMAGE))
        self.assertEqual((count["type"], count["value"], count["guessed"]), ("i32", -2, False))


class Ptx(RecordedTest):
    def test_a_kernel_comes_with_what_it_needs_and_runs(self) -> None:
        port = self.folder / f"{BLUR}.ptx"
        self.lockstep("dump", self.trace, "--kernel", "fx::blur", "--ptx", "-o", port)
        text = port.read_text()
        self.assertEqual(re.findall(r"\.(?:entry|globl) (\w+)", text), [BLUR])
        self.assertEqual([name in text for name in ("weights", "unrelated", "\n\n\n")], [True, False, False])
        self.assertEqual(
            self.json("replay", self.trace, *CPU, "--native", self.folder)["launches"]["native"], 2
        )

    def test_what_cannot_be_done_is_refused(self) -> None:
        for options, saying in (
            (("--kernel", "present", "--kernel", "absent", "--ptx"), "matches 'absent'"),
            (("--kernel", "absent"), "matches 'absent'"),
            (("--kernel", "present", "--module", 2, "--ptx"), "module 2 has no such kernel"),
            (("--kernel", "present", "--module", 1, "-o", self.folder / "image"), "add --ptx"),
            (("--ptx",), "requires --module or --kernel"),
        ):
            self.refused("dump", self.trace, *options, code=2, saying=saying)


class Names(RecordedTest):
    def test_info_has_short_names_that_differ_and_whole_mangled_ones(self) -> None:
        rows = self.lockstep("info", self.trace).stdout.partition("mangled name\n")[2].splitlines()
        names = [re.split(r"  +", row) for row in rows]
        shown = {row[4] if len(row) == 5 else row[0]: row[0] for row in names}
        self.assertEqual(list(shown), NAMES)
        self.assertEqual(len(set(shown.values())), len(NAMES))
        self.assertLessEqual(max(map(len, shown.values())), 60)
        self.assertRegex(shown[LONG[0]], r"^elementwise_kernel<\.\.\.AddFunctor")
        self.assertRegex(shown[HUGE], "huge")

    def test_every_report_for_people_has_the_short_name(self) -> None:
        native = self.faulty(LONG[1])
        page, markdown = self.folder / "page", self.folder / "report.md"
        for command in ("replay", "bisect"):
            options = (*CPU, "--native", native, "--report", page, "--markdown", markdown)
            text = self.lockstep(command, self.trace, *options, code=1).stdout
            self.assertIn("elementwise_kernel<...MulFunctor", text.splitlines()[0])
            for report in (text, markdown.read_text(), *(file.read_text() for file in page.rglob("*.js"))):
                self.assertNotIn("ConfigurationOfTheTile, ", report)


class Shapes(RecordedTest):
    def test_a_later_2d_copy_gives_a_mismatch_its_rows(self) -> None:
        options = (*CPU, "--native", self.faulty("twin"))
        text = self.lockstep("replay", self.trace, *options, code=1).stdout
        self.assertIn(f"buffer 1 (768 bytes): {IMAGE_ROWS}\n", text)
        self.assertRegex(text, r"first at byte 258 \(row 0, byte 2\)")
        self.assertRegex(text, r"worst at element \d+ \(row \d, column \d+\)")

        chain = self.json("replay", self.trace, *options, "--mode", "chained", code=1)["mismatches"]
        readback = next(step for step in chain if step["operation"] == "readback")
        self.assertEqual(readback["differences"][0]["plane"], IMAGE | {"offset": 0, "pitch": 96})

        extract = self.folder / "extract.lockstep"
        self.lockstep("extract", self.trace, "--steps", chain[0]["step"], "-o", extract)
        [difference] = self.json("replay", extract, *options, code=1)["first_mismatch"]["differences"]
        self.assertEqual((difference["plane"], difference["label"]), (IMAGE, "buffer 1 (768 bytes)"))

    def test_an_old_trace_tells_the_pitch(self) -> None:
        text = self.lockstep("dump", CORPORA / "surfaces.lockstep").stdout
        self.assertRegex(text, r"create buffer .*, \d+ rows, pitch 512\n")
