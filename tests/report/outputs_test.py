"""The terminal, JUnit and Markdown, the report's folder, and redaction."""

import contextlib
import html
import json
import math
import os
import pty
import re
import shutil
import signal
import struct
import subprocess
import time
import unittest
from xml.etree import ElementTree

from harness import BUILD, CORPORA, CPU, UPSCALER
from samples import FAULTY, MARKUP, ReportTest

SHOWN_NAME = r"""</script><img src=x id=injected>]]>&"'|`[a](b)\x1b[31m\x0a# \x01\xff\xc2\x9b\xef\xbf\xbfé"""


def outcomes(junit: str | bytes) -> dict[str, str]:
    """For each test case, "pass", "failure" or "error"."""
    root = ElementTree.fromstring(junit)
    found = {case.get("name"): case[0].tag if len(case) else "pass" for case in root.iter("testcase")}
    for kind in ("failure", "error"):
        assert int(root.get(kind + "s")) == list(found.values()).count(kind)
    return found


class OutputsTest(ReportTest):
    def everything(self) -> list:
        """Options that ask for every output, all of which go under out/."""
        self.out = self.folder / "out"
        self.out.mkdir(exist_ok=True)
        return [
            word
            for name in ("json", "junit", "markdown", "report")
            for word in (f"--{name}", self.out / name)
        ]

    def written(self) -> dict:
        return {path: path.read_bytes() for path in self.out.rglob("*") if path.is_file()}

    def run_next(self, text: str) -> subprocess.CompletedProcess:
        command = re.fullmatch(r"  next +(.*)", text.splitlines()[-1])[1]
        return subprocess.run(
            ["bash", "-c", command], cwd=self.folder, capture_output=True, text=True, check=False
        )

    def test_the_terminal_leads_with_the_verdict_the_values_and_the_limit(self) -> None:
        policy = self.policy('[[rule]]\nname = "blurs"\nkernel = "blur*"\ntype = "f32"\nmax_abs = 0.5\n')
        text = self.lockstep(*self.replay_of("secret"), *policy, code=1).stdout
        self.assertEqual(
            text.splitlines()[0], "MISMATCH at step 1 (frame 1), launch 1 of void blur<3>(float*, float)"
        )
        self.assertIn("golden 7351.25 (0x45e5ba00), actual 0 (0x00000000)", text)
        self.assertRegex(text, r"fails rule 'blurs' \(line 1\): .*0\.5")
        self.assertRegex(text, r"blur<3>\(float\*, float\) +2 +2 +- +- +1 non-finite, 7.35e\+03")
        self.assertNotIn("\x1b", text)

    def test_a_chain_tells_who_makes_an_error_and_who_inherits_it(self) -> None:
        chained = (*FAULTY, "--mode", "chained", "--frames", "1:2")
        text = self.lockstep(*chained, *self.everything(), code=1).stdout
        self.assertIn("it makes this error", text)
        self.assertRegex(
            text, r"errors +made by 2 steps \(dilate_motion\); \d+ steps may only inherit one; 3 steps only"
        )
        self.assertRegex(text, r"measure_luma +2 +1 +1 ")
        result = json.loads((self.out / "json").read_text())
        sources = {
            (step["kernel"] or step["operation"], step["error_source"]) for step in result["mismatches"]
        }
        self.assertEqual({name for name, source in sources if source == "own"}, {"dilate_motion"})
        self.assertEqual(
            {name for name, source in sources if source == "earlier"},
            {"fill", "measure_luma", "adapt_exposure"},
        )
        self.assertEqual(sum(result["error_sources"].values()), result["steps"]["mismatched"])
        self.assertIsNone(self.json(*FAULTY, "--steps", "9", code=1)["first_mismatch"]["error_source"])

        # The step that made the error is not selected, and the run fails all the same.
        alone = self.json(*chained, "--kernel", "measure_luma", "--no-require-native", code=1)
        self.assertEqual(alone["error_sources"], {"own": 0, "inputs": 0, "earlier": 1})

    def test_the_next_command_runs(self) -> None:
        trace = self.folder / "it's $HOME `x`\n\x1b.lockstep"
        shutil.copy(self.replay_of("secret")[1], trace)
        first = self.run_next(self.lockstep("replay", trace, *CPU, f"--json={self.folder}/j", code=1).stdout)
        self.assertEqual(first.returncode, 1, first.stderr)
        self.assertTrue((self.folder / "lockstep-report/index.html").exists())
        self.assertIn("1 checked, 1 mismatched, 0 unchecked, 2 skipped", self.run_next(first.stdout).stdout)
        for name in ("names", "killed"):
            self.assertEqual(self.run_next(self.lockstep(*self.replay_of(name), code=3).stdout).returncode, 0)

    def test_a_terminal_gets_colour_and_progress(self) -> None:
        def on_terminal(**environment: str) -> str:
            ours, its = pty.openpty()
            command = [BUILD / "bin/lockstep", *FAULTY]
            plain = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
            with subprocess.Popen(command, stdout=its, stderr=its, env=plain | environment) as process:
                os.close(its)
                # Held up once its worker exists, the run is long on any machine.
                children = f"/proc/{process.pid}/task/{process.pid}/children"
                with open(children) as listing:
                    while not listing.read() and process.poll() is None:
                        listing.seek(0)
                process.send_signal(signal.SIGSTOP)
                time.sleep(0.6)
                process.send_signal(signal.SIGCONT)
                output = b""
                with contextlib.suppress(OSError):
                    while chunk := os.read(ours, 4096):
                        output += chunk
            os.close(ours)
            return output.decode()

        text = on_terminal(TERM="xterm")
        self.assertRegex(text, r"step \d+ of 60 \(\d+%\)")
        self.assertIn("\r\x1b[K\x1b[1;31mMISMATCH", text)
        self.assertNotIn("\x1b", on_terminal(TERM="dumb"))
        self.assertEqual(self.lockstep(*FAULTY, "--steps", "9", code=1).stderr, "")

    def test_junit_is_green_only_for_a_pass(self) -> None:
        def junit(*arguments: object, code: int) -> dict[str, str]:
            return outcomes(self.lockstep(*arguments, "--junit", "-", code=code).stdout)

        self.assertEqual(set(junit("replay", UPSCALER, *CPU, "--frames", "1", code=0).values()), {"pass"})
        faulty = junit(*FAULTY, "--frames", "1", code=1)
        self.assertEqual([name for name in faulty if faulty[name] != "pass"], ["dilate_motion"])
        self.assertEqual(junit(*self.replay_of("secret"), code=1)["odd"], "error")
        self.assertEqual(
            junit(*self.replay_of("killed"), code=3), {"good": "pass", "everything was checked": "error"}
        )
        absent = junit("replay", UPSCALER, "--library", self.folder / "absent.so", code=3)
        self.assertEqual(set(absent.values()), {"error"})
        self.assertEqual(junit(*self.comparison_of(b"a", b"b", "u8", "1x1"), code=1)["actual.raw"], "failure")

    def test_names_stay_text(self) -> None:
        text = self.lockstep(*self.replay_of("names"), *self.everything(), code=3).stdout
        self.assertIn(SHOWN_NAME, text)
        self.assertNotRegex(text, "[\x00-\x09\x0b-\x1f\x7f-\x9f]")
        self.assertEqual(outcomes((self.out / "junit").read_bytes())[SHOWN_NAME], "error")
        self.assertIn("\x1b[31m\n", json.loads((self.out / "json").read_text())["kernels"][1]["name"])
        self.assertNotIn("<", (self.out / "report/page/data.js").read_text())
        markdown = (self.out / "markdown").read_text()
        self.assertEqual(set(re.findall("</?([^ >]*)", markdown)), {"pre", "code"})
        cell = re.search(r"^\| <code>(&lt;[^|`\[\]\\]*)</code> \| 1 \|", markdown, re.MULTILINE)[1]
        self.assertEqual(html.unescape(cell), SHOWN_NAME)

        text = self.lockstep(
            *self.comparison_of(b"a", b"b", "u8", "1x1", MARKUP), *self.everything(), code=1
        ).stdout
        self.assertNotIn("\x1b", text)
        self.assertIn("failure", outcomes((self.out / "junit").read_bytes()).values())
        self.assertNotIn("<img", (self.out / "markdown").read_text())

    def test_redaction_leaves_no_value_and_no_code(self) -> None:
        # The values in decimal, rounded, as bits and as bytes; the distance of one from 0 in ulps; the code.
        secrets = [b"7351", b"6842", b"7.35e", b"45e5ba00", b"00bae545", b"1172683264", b"secretop"]
        limit = self.policy('[[rule]]\ntype = "f32"\nmax_abs = 0.5\nmax_steps = 1\n')
        files = self.comparison_of(struct.pack("<f", 7351.25), bytes(4), "f32", "1x1")

        def leaks(*arguments: object) -> tuple[list, list]:
            done = self.lockstep(*arguments, *self.everything(), code=1)
            outputs = b"".join([done.stdout.encode(), done.stderr.encode(), *self.written().values()])
            outputs = outputs.replace(self.folder.name[-8:].encode(), b"")
            pixels = [path.name for path in self.written() if path.name.startswith("step-")]
            return [secret for secret in secrets if secret in outputs], pixels

        for arguments in (self.replay_of("secret"), (*self.replay_of("secret"), *limit), files):
            found, pixels = leaks(*arguments)
            self.assertTrue(pixels)
            self.assertGreaterEqual(len(found), 5 if arguments is files else len(secrets), found)
            self.assertEqual(leaks(*arguments, "--redact"), ([], []))

    def test_redaction_covers_baselines_and_what_a_metric_prints(self) -> None:
        (self.folder / "loud.py").write_text("def show(golden, _):\n    print(golden)\n    return 0\n")
        policy = self.policy('[[rule]]\nfile = "*"\nmetric = [{function = "loud.py:show", max = 1}]\n')
        files = (*self.comparison_of(struct.pack("<f", 7351.25), bytes(4), "f32", "1x1"), *policy)
        self.assertIn("7351", self.lockstep(*files, code=None).stderr)
        self.assertNotIn("7351", self.lockstep(*files, "--redact", code=None).stderr)

        suite, baseline = self.folder / "suite.toml", self.folder / "baseline.json"
        suite.write_text(
            f'[[run]]\ntrace = "{UPSCALER}"\nengine = "cpu"\nsteps = "9"\n'
            f'native = "{FAULTY[-1]}"\nknown_failure = "x"\n'
        )
        gate = ("gate", suite, "--baseline", baseline, "--redact")
        self.lockstep(*gate, "--update-baseline")
        errors = [float(text) for text in re.findall(r'"max_abs": ([^,\n]*)', baseline.read_text())]
        self.assertEqual({math.frexp(error)[0] for error in errors}, {0.5})
        self.assertEqual(self.json(*gate)["runs"][0]["better"], [])
        self.refused(*FAULTY, "--redact", "--save", self.folder / "saved", code=2, saying="excludes")

    def test_a_run_that_fails_leaves_no_verdict(self) -> None:
        passing = self.comparison_of(b"a", b"a", "u8", "1x1")
        for failing in (
            ("replay", self.folder / "absent.lockstep"),
            ("replay", UPSCALER, *CPU, "--steps", "x"),
            ("replay", UPSCALER, "--no-such-option"),
            ("replay", UPSCALER, *CPU, *self.policy("nonsense")),
            ("compare", self.folder / "absent.exr", self.folder / "absent.exr"),
        ):
            with self.subTest(failing):
                self.lockstep(*passing, *self.everything())
                self.lockstep(*failing, *self.everything(), code=2)
                self.assertEqual((self.out / "json").read_text() + (self.out / "markdown").read_text(), "")
                self.assertEqual(set(outcomes((self.out / "junit").read_bytes()).values()), {"error"})
                self.assertFalse((self.out / "report/index.html").exists())
                self.assertFalse((self.out / "report/page/data.js").exists())
        self.lockstep(*passing, *self.everything())
        self.lockstep(
            *passing, "--json", self.folder / "no/folder", "--markdown", self.out / "markdown", code=2
        )
        self.assertEqual((self.out / "markdown").read_text(), "")

    def test_outputs_spare_inputs_and_each_other(self) -> None:
        files = self.comparison_of(b"a", b"b", "u8", "1x1")
        self.refused(*files, "--junit", files[1], code=2, saying="would destroy")
        self.refused("compare", "--json", *files[1:], code=2, saying="required")
        self.assertEqual(files[1].read_bytes(), b"a")
        self.refused(*files, "--json", "-", "--junit", "-", code=2, saying="both write")
        self.refused(
            *files,
            "--json",
            self.folder / "x",
            "--markdown",
            f"{self.folder}/./x",
            code=2,
            saying="both write",
        )

    def test_a_report_removes_only_its_own_files(self) -> None:
        report = self.folder / "report"
        self.lockstep(*FAULTY, "--steps", "9", "--report", report, code=1)
        golden, actual = report / "step-9-1-golden.exr", report / "step-9-1-actual.exr"
        self.assertEqual(self.json("compare", golden, actual, code=1)["metrics"]["differing_pixels"], 72)
        self.refused("compare", golden, actual, "--report", report, code=2, saying="would disturb")

        mine = [
            report / "notes.txt",
            report / "step-1-mine.exr",
            report / "page/mine.js",
            self.folder / "outside.js",
        ]
        for path in mine:
            path.write_text("mine")
        with (report / "lockstep-report.txt").open("a") as listing:
            listing.write(f"../outside.js\npage/../../outside.js\n{mine[-1]}\nnotes.txt\n")
        self.lockstep("replay", CORPORA / "pointers.lockstep", *CPU, "--report", report)
        self.assertFalse(golden.exists())
        self.assertEqual({path.read_text() for path in mine}, {"mine"})

        (self.folder / "index.html").write_text("mine")
        self.refused(*FAULTY, "--report", self.folder, code=2, saying="is not from a Lockstep report")
        self.assertEqual((self.folder / "index.html").read_text(), "mine")


if __name__ == "__main__":
    unittest.main()
