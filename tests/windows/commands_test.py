"""Every command gives what it gives on Linux."""

import json
import shutil

from harness import BUILD, CORPORA, CPU, UPSCALER
from wine import TOP, WINDOWS, WineTest

FAULTY = ("--native", CORPORA / "upscaler/faulty")
FRAME_ONE = (UPSCALER, *CPU, "--frames", "1")
BUFFERS = CORPORA / "buffers.lockstep"


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Commands(WineTest):
    def test_record_says_where_it_works(self):
        self.refused("record", "-o", "new.lockstep", "--", "program.exe", code=3, saying="needs Linux")
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_info_and_dump(self):
        self.assertEqual(self.on_both("info", UPSCALER)["launches"], 48)
        self.on_both("dump", UPSCALER, "--kernel", "d[ie]*_?????*")

    def test_a_mismatch_in_each_mode(self):
        for mode in ("isolated", "chained"):
            result = self.on_both("replay", *FRAME_ONE, *FAULTY, "--mode", mode, code=1)
            self.assertEqual(result["first_mismatch"]["kernel"], "dilate_motion")

    def test_bisect_and_explain(self):
        self.assertEqual(len(self.on_both("bisect", *FRAME_ONE, *FAULTY, code=1)["culprits"]), 1)
        self.assertIsNotNone(self.on_both("explain", *FRAME_ONE, *FAULTY, code=1)["writer"])

    def test_reports_hold_the_same_pictures(self):
        outputs = ("--junit", "junit.xml", "--markdown", "summary.md")
        self.lockstep("replay", *FRAME_ONE, *FAULTY, *outputs, "--report", "windows", code=1)
        self.linux("replay", *FRAME_ONE, *FAULTY, "--report", "linux", code=1)
        here, there = files_in(self.folder / "windows"), files_in(self.folder / "linux")
        self.assertEqual(here.keys(), there.keys())
        pictures = [name for name in here if name.suffix in (".exr", ".png")]
        self.assertTrue(pictures)
        self.assertEqual([name for name in pictures if here[name] != there[name]], [])
        self.assertIn("<failure", (self.folder / "junit.xml").read_text())
        # A second run replaces them.
        self.lockstep("replay", *FRAME_ONE, *outputs, "--report", "windows")
        self.assertNotIn("<failure", (self.folder / "junit.xml").read_text())
        self.assertFalse((self.folder / "windows" / pictures[0]).exists())

    def test_traces_and_images_that_it_writes_are_read_on_linux(self):
        self.lockstep("extract", UPSCALER, "--frames", "1", "-o", "small.lockstep")
        self.linux("replay", "small.lockstep", *CPU)
        self.lockstep(
            "replay", "small.lockstep", *CPU, *FAULTY, "--mode", "chained", "--save", "saved.lockstep", code=1
        )
        changed = self.on_both("diff", "small.lockstep", "saved.lockstep", code=1)["mismatches"]
        step = next(each["step"] for each in changed if each["kernel"] == "dilate_motion")
        for kind in ("exr", "png"):
            for name in ("small", "saved"):
                self.lockstep(
                    "export", f"{name}.lockstep", "--step", step, "--format", kind, "-o", f"{name}-{kind}"
                )
            golden = min((self.folder / f"small-{kind}").glob(f"*-golden-*.{kind}"))
            actual = self.folder / f"saved-{kind}" / golden.name
            self.on_both("compare", golden, actual, "--flip", "--ssim", code=1)

    def test_launch_dumps(self):
        step = self.json("dump", BUFFERS, "--kernel", "sum_rows")["steps"][0]["step"]
        self.lockstep("export", BUFFERS, "--step", step, "--format", "d4r", "-o", "dumps")
        self.lockstep("dump", BUFFERS, "--module", 1, "-o", "module")
        self.lockstep("import", "dumps", "--module", "module", "-o", "imported.lockstep")
        self.linux("replay", "imported.lockstep", *CPU)

    def test_port_manifest_and_policy_suggest_write_the_same_text(self):
        for run, name in ((self.lockstep, "windows"), (self.linux, "linux")):
            run("port", UPSCALER, "-o", name)
            shutil.copy(CORPORA / "upscaler/faulty/dilate_motion.ptx", self.folder / name / "present.ptx")
            run("manifest", UPSCALER, name)
            run("policy", "suggest", BUFFERS, *CPU, "-o", f"{name}/suggested.toml")
        self.assertEqual(files_in(self.folder / "windows"), files_in(self.folder / "linux"))

    def test_the_zips_corpus_passes_its_gate(self):
        self.lockstep("gate", "corpora/suite.toml", "--baseline", "corpora/baseline.json", cwd=TOP)

    def test_shards_from_both_systems_merge_though_a_checkout_has_other_line_ends(self):
        suite = '[[run]]\ntrace = "b.lockstep"\nengine = "cpu"\nnative = "ports"\npolicy = "p.toml"\n'
        suite += '[[run]]\nname = "chain"\ntrace = "b.lockstep"\nengine = "cpu"\nmode = "chained"\n'
        for name, end in (("linux", "\n"), ("windows", "\r\n")):
            ports = self.folder / name / "ports"
            (ports / "notes").mkdir(parents=True)
            shutil.copy(BUFFERS, ports.parent / "b.lockstep")
            for file, text in (
                ("suite.toml", suite),
                ("p.toml", "schema = 1\n"),
                ("ports/notes/common.h", "// shared\n"),
                ("ports/gather.ptx", (CORPORA / "buffers/faulty/gather.ptx").read_text()),
            ):
                (ports.parent / file).write_text(text, newline=end)
        self.linux("gate", "linux/suite.toml", "--shard", "1/2", "--json", "1.json", code=None)
        self.lockstep("gate", r"windows\suite.toml", "--shard", "2/2", "--json", "2.json", code=None)
        merged = self.on_both("merge", "1.json", "2.json", code=1)
        whole = json.loads(self.linux("gate", "linux/suite.toml", "--json", "-", code=1).stdout)
        self.assertEqual(*([run["result"]["steps"] for run in each["runs"]] for each in (merged, whole)))

    def test_a_baseline_is_made_and_updated(self):
        (self.folder / "suite.toml").write_text(f"[[run]]\ntrace = 'Z:{BUFFERS}'\nengine = 'cpu'\n")
        for _ in range(2):
            self.lockstep("gate", "suite.toml", "--baseline", "baseline.json", "--update-baseline")
        self.lockstep("gate", "suite.toml", "--baseline", "baseline.json")
        self.assertEqual({path.name for path in self.folder.iterdir()}, {"suite.toml", "baseline.json"})

    def test_a_native_engine_is_a_dll(self):
        engines = WINDOWS / "corpora/engines"
        result = self.json("replay", *FRAME_ONE, "--native", engines / "cpp")
        self.assertGreater(result["launches"]["native"], 1)
        self.lockstep("replay", *FRAME_ONE, "--native", engines / "faulty", code=1)

    def test_a_folder_may_hold_the_engine_for_both_systems_but_not_only_the_others(self):
        shutil.copytree(WINDOWS / "corpora/engines/cpp", self.folder / "both")
        shutil.copytree(BUILD / "corpora/engines/cpp", self.folder / "both", dirs_exist_ok=True)
        for run in (self.lockstep, self.linux):
            run("replay", *FRAME_ONE, "--native", "both")
        for run, other, own in ((self.lockstep, "so", "dll"), (self.linux, "dll", "so")):
            (self.folder / f"both/extra.engine.{other}").write_bytes(b"")
            done = run("replay", *FRAME_ONE, "--native", "both", code=3)
            (self.folder / f"both/extra.engine.{other}").unlink()
            self.assertIn(f"must be built as extra.engine.{own}", done.stdout)

    def test_the_next_command_is_quoted_for_windows(self):
        shutil.copytree(CORPORA / "buffers/faulty", self.folder / "my $ports & more")
        done = self.lockstep("replay", BUFFERS, *CPU, "--native", "my $ports & more\\", code=1)
        self.assertIn(r'--native "my `$ports & more\\"', done.stdout)

    def test_python_says_that_it_does_not_run(self):
        (self.folder / "ports").mkdir()
        (self.folder / "ports/gather.py").write_text("def run(launch): pass\n")
        (self.folder / "metric.py").write_text("def error(golden, actual): return 0\n")
        (self.folder / "p.toml").write_text(
            'schema = 1\n[[rule]]\nkernel = "*"\nmetric = { function = "metric.py:error", max = 1 }\n'
        )
        for options in (
            ("--native", "ports"),
            ("--policy", "p.toml", "--native", CORPORA / "buffers/faulty"),
        ):
            done = self.lockstep("replay", BUFFERS, *CPU, *options, code=3)
            self.assertIn("do not run on Windows", done.stdout + done.stderr)
