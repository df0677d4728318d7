"""What ci/ offers to git and to CTest."""

import shutil
import subprocess

from harness import BUILD, CORPORA, CPU, SOURCE, UPSCALER
from suites import FAULTY, SURFACES, SuiteTest

LOCKSTEP = BUILD / "bin/lockstep"


class Scripts(SuiteTest):
    def call(self, *command):
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def git(self, *arguments):
        done = self.call("git", "-c", "user.name=test", "-c", "user.email=test@localhost", *arguments)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def test_git_bisect_skips_what_cannot_be_judged_and_finds_the_fault(self):
        if not shutil.which("git"):
            self.skipTest("there is no git")
        port = self.folder / "port/dilate_motion.ptx"
        port.parent.mkdir()
        self.lockstep("dump", UPSCALER, "--module", 1, "--ptx", "-o", port)
        sound, faulty = port.read_text(), (CORPORA / "upscaler/faulty/dilate_motion.ptx").read_text()
        self.git("init", "-q")
        for number, text in enumerate((sound, "no PTX", "nor this", "nor that", sound, faulty, faulty)):
            port.write_text(f"{text}\n// {number}\n")
            self.git("add", "port")
            self.git("commit", "-q", "-m", f"commit {number}")
        self.git("bisect", "start", "HEAD", "HEAD~6")
        self.git(
            "bisect",
            "run",
            SOURCE / "ci/git-bisect-run",
            LOCKSTEP,
            "replay",
            UPSCALER,
            *CPU,
            "--native",
            "port",
            "--steps",
            "9",
        )
        self.assertEqual(self.git("log", "-1", "--format=%s", "refs/bisect/bad"), "commit 5\n")
        self.assertIn("# skip:", self.git("bisect", "log"))

    def test_exit_codes_become_those_of_git_bisect(self):
        script = SOURCE / "ci/git-bisect-run"
        for status, expected in {0: 0, 1: 1, 2: 125, 3: 125, 127: 128}.items():
            self.assertEqual(self.call(script, "sh", "-c", f"exit {status}").returncode, expected)
        self.assertEqual(self.call(script, "--build", "false", "false").returncode, 125)

    def test_ctest_fails_when_the_gate_does(self):
        (self.folder / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.22)\nproject(user NONE)\nenable_testing()\n"
            f'include("{SOURCE}/ci/LockstepGate.cmake")\n'
            f'lockstep_add_gate(whole SUITE suite.toml PROGRAM "{LOCKSTEP}")\n'
            f'lockstep_add_gate(split SUITE suite.toml SHARDS 2 PROGRAM "{LOCKSTEP}")\n'
        )
        self.assertEqual(self.call("cmake", "-G", "Ninja", "-B", "build").returncode, 0)
        for run, passes in ((SURFACES, True), (FAULTY, False)):
            self.suite(run)
            for name in ("whole", "split"):
                done = self.call("ctest", "--test-dir", "build", "--no-tests=error", "-R", f"^{name}$")
                self.assertEqual(done.returncode == 0, passes, done.stdout)
                self.assertIn(
                    "PASS" if passes else "MISMATCH",
                    (self.folder / "build" / name / "summary.md").read_text(),
                )
