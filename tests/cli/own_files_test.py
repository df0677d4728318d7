"""No command destroys a file that it did not make, and each can be run again over its own."""

import json
import os
import resource
import shutil
import subprocess

from harness import BUILD, CORPORA, CPU, LockstepTest

PROGRAM = BUILD / "bin/lockstep"


class OwnFiles(LockstepTest):
    def setUp(self):
        super().setUp()
        self.trace = self.folder / "run.lockstep"
        shutil.copy(CORPORA / "buffers.lockstep", self.trace)
        self.out = self.folder / "out"
        self.replay = ("replay", self.trace, *CPU)

    def file(self, name, text="mine\n"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def spares(self, path, *arguments, saying):
        before = path.read_bytes()
        self.refused(*arguments, code=2, saying=saying)
        self.assertEqual(path.read_bytes(), before)

    def recording(self, output, *options):
        module = self.folder / "module"
        self.lockstep("dump", CORPORA / "surfaces.lockstep", "--module", 1, "-o", module)
        program = (BUILD / "corpora/surfaces", "--module", module)
        return ("record", "--driver", "cpu", "-o", output, "--", *options, *program)

    def writers(self):
        """Each ends with the option that names its output."""
        return (
            ("info", self.trace, "--json"),
            (*self.replay, "--steps", 1, "--junit"),
            ("diff", self.trace, self.trace, "--markdown"),
            ("dump", self.trace, "--module", 1, "-o"),
            ("extract", self.trace, "--steps", 1, "-o"),
            (*self.replay, "--save"),
        )

    def test_only_force_replaces_another_kind_of_file(self):
        real = self.file("real")
        real.chmod(0o640)
        self.out.symlink_to(real)
        # Each meets the output of the one before it.
        for command in self.writers():
            with self.subTest(command):
                self.spares(real, *command, self.out, saying="--force")
                self.lockstep(*command, self.out, "--force")
                self.lockstep(*command, self.out)
                self.assertTrue(self.out.is_symlink())
                self.assertEqual(real.stat().st_mode & 0o777, 0o640)
        self.assertEqual(sorted(os.listdir(self.folder)), ["out", "real", "run.lockstep"])

    def test_a_recording_gives_way_only_to_a_recording(self):
        real = self.folder / "real"
        shutil.copy(self.trace, real)
        real.chmod(0o600)
        self.out.symlink_to(real)
        for command in self.writers():
            self.spares(real, *command, self.out, saying="--force")
        self.lockstep(*self.recording(self.out))
        self.assertIn("surfaces", self.json("info", real)["command"][0])
        self.assertEqual(real.stat().st_mode & 0o777, 0o600)
        self.spares(self.file("notes"), *self.recording(self.folder / "notes"), saying="is not a trace")

    def test_force_never_replaces_an_input(self):
        port = self.file("native/gfx1201/gather.hip")
        policy, library = self.file("policy", "# mine\n"), self.file("library")
        options = ("--native", self.folder / "native", "--policy", policy, "--library", library, "--force")
        self.out.hardlink_to(self.trace)
        linked = self.file("elsewhere")
        (port.parent / "linked.hip").symlink_to(linked)
        for path in (self.trace, self.out, port, linked, policy, library):
            self.spares(path, "replay", self.trace, *options, "--json", path, saying="destroy an input")
        self.spares(policy, *self.replay, "--policy", policy, "--force", "--save", policy, saying="destroy")
        suite = self.file("suite", '[[run]]\ntrace = "run.lockstep"\nengine = "cpu"\n')
        for path in (suite, self.trace, policy):
            gate = ("gate", suite, "--baseline", policy, "--force")
            self.spares(path, *gate, "--markdown", path, saying="destroy")
        for words in ((port,), ("true", port), ("true", f"--code={port}")):
            self.spares(port, "record", "--force", "-o", port, "--", *words, saying="destroy")

    def test_a_run_that_fails_spares_an_input_that_holds_a_verdict(self):
        self.lockstep(*self.replay, "--steps", 1, "--json", self.out)
        self.spares(self.out, "merge", self.out, "--json", self.out, saying="destroy")
        self.spares(self.out, "merge", self.out, "--json", self.out, "--nonsense", saying="nonsense")

    def test_a_module_is_replaced_until_it_is_edited(self):
        self.lockstep("dump", self.trace, "--module", 1, "-o", self.out)
        dump = ("dump", self.trace, "--module", 1, "--ptx", "-o")
        self.lockstep(*dump, self.out)
        self.assertEqual(self.lockstep(*dump, "-").stdout, self.out.read_text())
        self.out.write_text(self.out.read_text() + "// mine\n")
        self.spares(self.out, *dump, self.out, saying="--force")

    def test_an_export_replaces_only_an_earlier_one(self):
        for form, mark in (("raw", "*manifest.json"), ("d4r", "*/lockstep-export.txt")):
            folder = self.folder / form
            export = ("export", self.trace, "--step", 5, "--format", form, "-o", folder)
            self.lockstep(*export)
            data = next(folder.rglob("*.bin"))
            data.write_text("from another trace")
            self.lockstep(*export)
            data.write_text("mine")
            next(folder.glob(mark)).unlink()
            self.spares(data, *export, saying="--force")
            self.lockstep(*export, "--force")

    def test_two_outputs_cannot_share_a_file(self):
        self.refused(*self.replay, "--json", self.out, "--save", self.out, code=2, saying="both write")
        report = ("--report", self.folder / "report", "--junit", self.folder / "report/index.html")
        self.refused(*self.replay, *report, code=2, saying="both write")

    def test_streams_are_written_as_they_are(self):
        self.lockstep(*self.replay, "--steps", 1, "--json", os.devnull, "--junit", os.devnull)
        log = self.file("log")
        with log.open("a") as stream:
            subprocess.run([PROGRAM, "check", self.trace, "--json", "/dev/stdout"], stdout=stream, check=True)
        mine, verdict, report = log.read_text().split("\n", 2)
        self.assertEqual((mine, verdict), ("mine", f"{self.trace} is sound"))
        self.assertEqual(json.loads(report)["health"], "sound")
        self.assertIn('"health"', self.lockstep("check", self.trace, "--json", "/dev/stderr").stderr)
        self.refused("extract", self.trace, "--steps", 1, "-o", "-", code=2, saying="not a regular file")

    def test_a_write_that_fails_leaves_the_earlier_file(self):
        self.file("out")
        for command in (("policy", "suggest", self.trace, *CPU, "--steps", 1, "-o"), *self.writers()):
            done = subprocess.run(
                [PROGRAM, *map(str, command), self.out, "--force"],
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8, 8)),
                capture_output=True,
                check=False,
            )
            self.assertEqual(done.returncode, 2, command)
            self.assertEqual(self.out.read_text(), "mine\n")
            self.assertEqual(sorted(os.listdir(self.folder)), ["out", "run.lockstep"])

    def test_no_process_puts_a_secret_in_its_trace(self):
        twice = ("env", "API_KEY=hush1", "sh", "-c", '"$@"; exec sh -c \'"$@"; :\' --token=hush2 "$@"', "sh")
        command = [PROGRAM, *self.recording(self.out, *twice)]
        subprocess.run(command, env={**os.environ, "CUDA_TOKEN": "hush3"}, capture_output=True, check=True)
        for name in ("out", "out.process2"):
            info = self.json("info", self.folder / name)
            self.assertIn("CUDA_TOKEN=<hidden>", info["environment"])
            self.assertNotIn("hush", str(info))
        self.assertIn("API_KEY=<hidden>", self.json("info", self.out)["command"])
