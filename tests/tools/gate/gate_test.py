"""gate, its baseline, and merge."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from harness import BUILD, CORPORA, CPU, SOURCE
from suites import FAULTY, SURFACES, SuiteTest, without_costs

try:
    import jsonschema
except ImportError:
    jsonschema = None


def outcomes(result):
    return {run["name"]: run["outcome"] for run in result["runs"]}


class Gate(SuiteTest):
    def gate(self, *runs, code=0):
        return self.json("gate", self.suite(*runs), code=code)

    def test_lists_multiply_and_one_mismatch_fails_all(self):
        junit, markdown, report = (self.folder / name for name in ("junit.xml", "summary.md", "report"))
        suite = self.suite(SURFACES | {"mode": ["isolated", "chained"]}, FAULTY)
        result = self.json(
            "gate", suite, "--junit", junit, "--markdown", markdown, "--report", report, code=1
        )
        self.assertEqual(
            outcomes(result),
            {"surfaces/cpu/isolated": "passed", "surfaces/cpu/chained": "passed", "faulty/cpu": "failed"},
        )
        self.assertEqual(result["runs"][2]["result"]["first_mismatch"]["step"], 9)
        if jsonschema:
            jsonschema.validate(result, json.loads((SOURCE / "schemas/gate.schema.json").read_text()))
        failures = [int(suite.get("failures")) for suite in ElementTree.parse(junit).getroot()]
        self.assertEqual(failures, [0, 0, 2])
        self.assertIn("1 failed, 2 passed", markdown.read_text())
        self.assertIn('href="run-3/index.html"', (report / "index.html").read_text())
        self.assertIn("dilate_motion", (report / "run-3/page/data.js").read_text())

        self.lockstep("gate", self.suite(SURFACES), "--report", report)
        self.assertFalse((report / "run-3/index.html").exists())

    def test_what_is_missing_or_unchecked_fails_the_gate_and_the_rest_still_runs(self):
        result = self.gate({"trace": "gone.lockstep", "engine": "cpu"}, SURFACES, code=2)
        self.assertEqual(outcomes(result), {"gone/cpu": "incomplete", "surfaces/cpu": "passed"})
        self.assertEqual(result["verdict"], "incomplete")
        cut = self.folder / "cut.lockstep"
        cut.write_bytes(SURFACES["trace"].read_bytes()[:-40])
        for run in (
            SURFACES | {"trace": cut},
            SURFACES | {"engine": "cuda", "library": "./no-driver.so"},
            SURFACES | {"native": FAULTY["native"]},
            SURFACES | {"steps": "1:9999"},
            FAULTY | {"known_failure": "an edge", "frames": "1:99"},
            SURFACES | {"known_failure": "no excuse", "engine": "cuda", "library": "./no-driver.so"},
        ):
            with self.subTest(run=run):
                self.assertEqual(self.gate(run, code=3)["verdict"], "incomplete")

    def test_goldens_must_be_nvidias_unless_the_suite_says_otherwise(self):
        module, trace = self.folder / "module", self.folder / "own.lockstep"
        self.lockstep("dump", SURFACES["trace"], "--module", 1, "-o", module)
        self.lockstep(
            "record", "-o", trace, "--driver", "cpu", "--", BUILD / "corpora/surfaces", "--module", module
        )
        run = {"trace": trace.name, "engine": "cpu"}
        self.assertIn("not NVIDIA's", self.gate(run, code=3)["runs"][0]["shortfalls"][0])
        self.gate(run | {"allow_other_goldens": True})

    def test_a_known_failure_passes_the_gate_and_is_reported_once_it_is_fixed(self):
        junit = self.folder / "junit.xml"
        suite = self.suite(FAULTY | {"known_failure": "an edge"}, SURFACES | {"known_failure": "rounding"})
        done = self.lockstep("gate", suite, "--junit", junit)
        self.assertIn("1 known failure, 1 fixed", done.stdout)
        self.assertIn("it passes, though the suite expects it to fail: rounding", done.stdout)
        self.assertEqual(ElementTree.parse(junit).getroot().get("failures"), "0")

    def test_the_notes_of_a_run_that_passes_reach_every_output(self):
        names = {option: self.folder / option for option in ("junit", "markdown", "report")}
        outputs = [word for option, path in names.items() for word in (f"--{option}", path)]
        suite = self.suite(FAULTY | {"frames": 1, "known_failure": "an edge"})
        done = self.lockstep("gate", suite, *outputs, "--baseline", self.folder / "b", "--update-baseline")
        names["report"] /= "index.html"
        for text in (done.stdout, *(path.read_text() for path in names.values())):
            self.assertIn("chosen by name alone", text)
            self.assertIn("now accepts the figures", text)

    def test_a_bad_suite_is_refused_with_its_line_and_withdraws_the_last_verdict(self):
        result = self.folder / "result.json"
        for runs, saying in (
            ([], "no [[run]]"),
            ([{"trace": "t"}], "suite.toml:1: 'run' must have 'engine'"),
            ([SURFACES | {"polcy": "p"}], "suite.toml:4: unknown key 'polcy'; did you mean 'policy'?"),
            ([SURFACES | {"engine": "rocm"}], "'engine' must be"),
            ([SURFACES | {"trace": []}], "not be an empty list"),
            ([SURFACES, SURFACES], "two runs are called 'surfaces/cpu'"),
        ):
            with self.subTest(saying=saying):
                self.lockstep("gate", self.suite(SURFACES), "--json", result)
                self.refused("gate", self.suite(*runs), "--json", result, code=2, saying=saying)
                self.assertEqual(result.read_text(), "")

    def test_paths_mean_what_they_do_in_the_suites_folder(self):
        (self.folder / "driver.so").symlink_to(BUILD / "lib/lockstep/cpu/libcuda.so.1")
        (self.folder / "link").symlink_to(CORPORA / "surfaces")
        suite = self.suite({"trace": "link/../surfaces.lockstep", "engine": "cuda", "library": "./driver.so"})
        with contextlib.chdir(self.folder):
            self.lockstep("gate", suite.name)


class Baseline(SuiteTest):
    """A port that is wrong at one edge, under a policy that lets it be."""

    def setUp(self):
        super().setUp()
        self.baseline = self.folder / "baseline.json"
        native = shutil.copytree(FAULTY["native"], self.folder / "native")
        self.lockstep("dump", FAULTY["trace"], "--module", 1, "--ptx", "-o", native / "accumulate.ptx")
        (self.folder / "policy.toml").write_text('[[rule]]\nkernel = "dilate_motion"\nmax_abs = 100\n')
        self.run_ = FAULTY | {"frames": 1, "native": native, "policy": "policy.toml", "time_floor": 1000}
        self.gate("--update-baseline")
        self.accepted = self.baseline.read_text()

    def gate(self, *options, code=0, **keys):
        suite = self.suite(self.run_ | keys)
        return self.json("gate", suite, "--baseline", self.baseline, *options, code=code)["runs"][0]

    def scale(self, figure, factor):
        document = json.loads(self.accepted)
        (runs,) = document["devices"].values()
        for figures in runs["faulty/cpu"].values():
            if figure in figures:
                figures[figure] *= factor
        self.baseline.write_text(json.dumps(document))

    def test_a_larger_error_fails_until_it_is_accepted(self):
        self.assertEqual(self.gate()["better"], [])
        self.scale("max_abs", 0.5)
        run = self.gate(code=1)
        self.assertEqual((run["outcome"], run["worse"][0]["figure"]), ("worse", "max_abs"))
        self.gate(error_margin=1)
        self.gate("--update-baseline")
        self.gate()

    def test_a_smaller_error_is_reported(self):
        self.scale("psnr", 0.9)
        self.assertEqual(self.gate()["better"][0]["figure"], "psnr")
        self.scale("psnr", 1.1)
        self.gate(code=1)

    def test_times_are_held_against_it(self):
        self.scale("seconds", 1e-9)
        self.assertEqual(self.gate(code=1, time_floor=0)["worse"][0]["figure"], "seconds")
        self.scale("seconds", 1e9)
        self.assertEqual(self.gate(time_floor=0)["better"][0]["figure"], "seconds")

    def test_a_known_failure_that_starts_to_fault_is_worse(self):
        (self.folder / "policy.toml").write_text("")
        self.run_["known_failure"] = "an edge"
        self.gate("--update-baseline")
        port = self.folder / "native/dilate_motion.ptx"
        port.write_text(port.read_text().replace("ret;", "trap;"))
        self.assertEqual([change["figure"] for change in self.gate(code=1)["worse"]], ["faulted"])

    def test_losing_a_native_kernel_is_worse(self):
        (self.folder / "native/accumulate.ptx").unlink()
        self.assertIn("native", [change["figure"] for change in self.gate(code=1)["worse"]])

    def test_what_it_does_not_cover_cannot_pass(self):
        self.assertIn("--update-baseline", self.gate(code=3, name="new")["shortfalls"][0])
        self.assertIn("did not run", self.gate(code=3, kernel="accumulate")["shortfalls"][0])
        self.baseline.write_text(self.accepted.replace("cpu on ", "hip on "))
        self.gate(code=3)

    def test_updating_never_accepts_a_mismatch_and_keeps_other_runs(self):
        self.json("gate", self.suite(FAULTY), "--baseline", self.baseline, "--update-baseline", code=1)
        self.assertEqual(self.baseline.read_text(), self.accepted)

    def test_a_bad_baseline_is_refused_and_kept(self):
        suite = self.suite(SURFACES)
        for text in ("{", "{}", self.accepted.replace("max_abs", "maxabs"), '{"baseline": 2}'):
            self.baseline.write_text(text)
            self.refused(
                "gate",
                suite,
                "--baseline",
                self.baseline,
                "--update-baseline",
                code=2,
                saying="baseline.json",
            )
            self.assertEqual(self.baseline.read_text(), text)
        self.refused("gate", suite, "--baseline", self.folder / "typo.json", code=2, saying="typo.json")

    def test_a_shard_that_is_redacted_takes_no_baseline(self):
        options = ("--baseline", self.baseline, "--shard", "1/2", "--redact")
        self.refused("gate", self.suite(self.run_), *options, code=2, saying="redacted shards")

    def test_merge_applies_the_baseline_that_the_shards_had(self):
        self.scale("max_abs", 0.5)
        files = [self.folder / f"{index}.json" for index in (1, 2)]
        for index, file in enumerate(files, 1):
            self.lockstep(
                "gate",
                self.suite(self.run_),
                "--baseline",
                self.baseline,
                "--shard",
                f"{index}/2",
                "--json",
                file,
            )
        self.assertEqual(outcomes(self.json("merge", *files, code=1)), {"faulty/cpu": "worse"})
        self.lockstep("merge", *files, "--baseline", self.baseline, "--update-baseline")
        self.gate()


class RunsOfABaseline(SuiteTest):
    ONE, TWO = SURFACES | {"name": "one", "steps": "1:2"}, SURFACES | {"name": "two", "steps": "1:2"}

    def setUp(self):
        super().setUp()
        self.baseline = self.folder / "baseline.json"

    def gate(self, name, runs, *options, code=0):
        suite = self.suite(*runs).rename(self.folder / name)
        return self.json("gate", suite, "--baseline", self.baseline, *options, code=code)

    def accepted(self):
        (runs,) = json.loads(self.baseline.read_text())["devices"].values()
        return runs

    def test_a_run_that_left_the_suite_is_incomplete_until_that_is_accepted(self):
        junit = self.folder / "junit.xml"
        self.gate("a.toml", [self.ONE, self.TWO], "--update-baseline")
        for name in ("a.toml", "renamed.toml"):
            result = self.gate(name, [self.ONE], "--junit", junit, code=3)
            self.assertIn("two/cpu", result["shortfalls"][0])
            self.assertEqual(ElementTree.parse(junit).getroot().get("errors"), "1")
        shards = [self.folder / f"{index}.json" for index in (1, 2)]
        for index, shard in enumerate(shards, 1):
            options = ("--baseline", self.baseline, "--shard", f"{index}/2", "--json", shard)
            self.lockstep("gate", self.folder / "a.toml", *options)
        self.lockstep("merge", *shards, code=3)
        self.gate("a.toml", [self.ONE], "--update-baseline")
        self.assertEqual(list(self.accepted()), ["one/cpu"])
        self.gate("a.toml", [self.ONE])

    def test_suites_can_share_a_baseline(self):
        self.gate("all.toml", [self.ONE, self.TWO], "--update-baseline")
        self.gate("some.toml", [self.ONE, self.TWO], "--update-baseline")
        self.gate("some.toml", [self.ONE], "--update-baseline")
        self.gate("some.toml", [self.ONE])
        self.gate("all.toml", [self.ONE, self.TWO])
        self.gate("all.toml", [self.ONE], code=3)

    def test_updates_at_the_same_time_all_land(self):
        names = [f"job{nth}" for nth in range(6)]
        suites = [self.suite(self.ONE | {"name": name}).rename(self.folder / name) for name in names]
        command = [BUILD / "bin/lockstep", "gate", "--baseline", self.baseline, "--update-baseline"]
        jobs = [subprocess.Popen([*command, suite], stdout=subprocess.DEVNULL) for suite in suites]
        self.assertEqual([job.wait() for job in jobs], [0] * len(jobs))
        self.assertEqual(list(self.accepted()), [f"{name}/cpu" for name in names])

    def test_the_released_suite_and_baseline_open_whole(self):
        """Never write these two files again."""
        here = Path(__file__).parent
        suite = shutil.copy(here / "released-suite.toml", self.folder)
        shutil.copy(here / "released-baseline.json", self.baseline)
        before = self.accepted()
        unread = self.json("gate", suite, "--baseline", self.baseline, code=2)
        self.assertEqual((sorted(outcomes(unread)), unread["shortfalls"]), (list(before), []))

        planted = FAULTY | {"name": "planted fault", "frames": "1:4", "known_failure": "an edge"}
        result = self.gate("a.toml", [planted], code=3)
        (run,) = result["runs"]
        self.assertEqual((run["outcome"], run["better"]), ("known_failure", []))
        self.assertIn("too old", run["result"]["notes"][-1])
        self.assertIn("denoiser/cpu", result["shortfalls"][0])
        self.gate("a.toml", [self.ONE], "--update-baseline")
        self.assertEqual({name: self.accepted()[name] for name in before}, before)


class Shards(SuiteTest):
    def shards(self, suite, count, prefix="shard"):
        files = [self.folder / f"{prefix}-{index}.json" for index in range(1, count + 1)]
        for index, file in enumerate(files, 1):
            self.lockstep("gate", suite, "--shard", f"{index}/{count}", "--json", file, code=None)
        return files

    def test_merged_shards_are_one_run(self):
        suite = self.suite(
            SURFACES | {"mode": "chained"}, FAULTY, SURFACES | {"trace": CORPORA / "pointers.lockstep"}
        )
        whole = without_costs(self.json("gate", suite, code=1))
        for count in (1, 2, 7):
            with self.subTest(count=count):
                files = self.shards(suite, count)
                self.assertEqual(without_costs(self.json("merge", *reversed(files), code=1)), whole)
        parts = [run["parts"] for file in files for run in json.loads(file.read_text())["runs"]]
        self.assertGreater(max(parts), 3)

    def test_a_part_without_a_native_launch_is_left_to_the_whole(self):
        native = self.folder / "native"
        native.mkdir()
        (native / "elsewhere.ptx").touch()
        (native / "d4r-kernels.txt").write_text("elsewhere 0000000000000000\n")
        suite = self.suite(SURFACES | {"native": native})
        files = self.shards(suite, 2)
        self.assertEqual([json.loads(file.read_text())["verdict"] for file in files], ["pass", "pass"])
        self.lockstep("merge", *files, code=3)

    def test_a_shard_with_no_work_does_not_pass_but_merges(self):
        files = self.shards(self.suite(SURFACES | {"mode": "chained"}), 2)
        self.assertEqual(json.loads(files[1].read_text())["verdict"], "incomplete")
        self.lockstep("merge", *files)

    def test_merge_refuses_shards_of_two_builds_of_a_shim(self):
        suite = self.suite(SURFACES | {"engine": "shim", "library": "./shim.so"})
        files = []
        for build in ("old", "new"):
            (self.folder / "shim.so").write_text(build)
            files.append(self.shards(suite, 2, build)[len(files)])
        self.refused("merge", *files, code=2, saying="shims")

    def test_merge_refuses_shards_that_do_not_make_one_run(self):
        first, second, third = self.shards(self.suite(SURFACES), 3)
        self.refused("merge", first, third, code=2, saying="shard 2/3 is missing")
        self.refused("merge", first, second, third, second, code=2, saying="shard 2/3 is there twice")
        halves = self.shards(self.suite(SURFACES), 2, "half")
        self.refused("merge", first, halves[1], third, code=2, saying="shards")
        others = self.shards(self.suite(SURFACES | {"relocate": True}), 2, "other")
        self.refused("merge", halves[0], others[1], code=2, saying="other suites")

        document = json.loads(third.read_text())
        state = document["state"]
        for text, saying in (
            ("", "did not finish"),
            (json.dumps(document | {"state": state | {"checksum": "0"}}), "it was changed"),
            (json.dumps(document | {"state": state | {"share": state["share"][:-1]}}), "malformed"),
            (json.dumps(document | {"state": "0123456789abcdef28b52ffd"}), "another version"),
            (self.lockstep("replay", SURFACES["trace"], *CPU, "--json", "-").stdout, "is not the JSON"),
        ):
            third.write_text(text)
            self.refused("merge", first, second, third, code=2, saying=saying)
        for shard in ("0/2", "3/2", "1", "1/2x", ""):
            self.refused("gate", self.suite(SURFACES), "--shard", shard, code=2, saying="--shard")

    def test_merge_sees_a_change_behind_a_link_or_an_include(self):
        native, built = self.folder / "native", self.folder / "built"
        shutil.copytree(FAULTY["native"], built)
        native.mkdir()
        (native / "sm_89").symlink_to(built)
        (built / "loop").symlink_to(native)
        (native / "dilate_motion.hip").write_text('#include "../common.h"\n')
        suite = self.suite(FAULTY | {"native": native, "frames": 1})
        old = self.shards(suite, 2)
        for changed in (built / "dilate_motion.ptx", self.folder / "common.h"):
            with changed.open("a") as file:
                file.write("\n")
            new = self.shards(suite, 2, changed.name)
            self.refused("merge", old[0], new[1], code=2, saying="native kernels")
            old = new

    def test_merge_sees_a_change_at_the_start_of_a_large_native_file(self):
        native = self.folder / "native"
        native.mkdir()
        suite = self.suite(SURFACES | {"native": native, "require_native": False})
        shards = [self.folder / f"{index}.json" for index in (1, 2)]
        for index, shard in enumerate(shards, 1):
            with (native / "weights.h").open("wb") as file:
                file.write(bytes([index]))
                file.truncate(17 << 20)
            self.lockstep("gate", suite, "--shard", f"{index}/2", "--json", shard)
        self.refused("merge", *shards, code=2, saying="other suites")
