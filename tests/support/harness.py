"""Runs the lockstep program as a user would."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LOCKSTEP_BUILD", SOURCE / "build"))
CORPORA = SOURCE / "corpora"
UPSCALER = CORPORA / "upscaler.lockstep"
CPU = ("--engine", "cpu")
CUDA_ON_CPU_DRIVER = ("--engine", "cuda", "--library", BUILD / "lib/lockstep/cpu/libcuda.so.1")
COMPILE_PORT = BUILD / "tests/compile_port"


def missing_compiler(target):
    """Why ports cannot be compiled for "cpu" or an AMD target here; empty if they can."""
    # It looks for the compiler, and then stops at the incomplete flag.
    command = [COMPILE_PORT, target, os.devnull, os.devnull, "-I"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.stderr.strip() if done.returncode == 3 else ""


def make_twins(ports, folder):
    """A folder of the corpus's ports as PTX on HIP's backing formats, for the HIP mock to run."""
    folder.mkdir(parents=True, exist_ok=True)
    for port in ports.glob("*.hip"):
        twin = folder / f"{port.stem}.ptx"
        subprocess.run([COMPILE_PORT, "cpu", port, twin, "-DCORPUS_BACKING_FORMATS"], check=True)


def seeds(count):
    """1 to `count`, or the range in LOCKSTEP_SEEDS."""
    first, _, last = os.environ.get("LOCKSTEP_SEEDS", f"1:{count}").partition(":")
    return range(int(first), int(last or first) + 1)


class LockstepTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="lockstep é ")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def lockstep(self, *arguments, code=0):
        command = [BUILD / "bin/lockstep", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if code is not None:
            self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done

    def json(self, *arguments, code=0):
        result = json.loads(self.lockstep(*arguments, "--json", "-", code=code).stdout)
        self.assertEqual(result["schema"], 1)
        return result

    def refused(self, *arguments, code, saying):
        """One line on standard error, and nothing else."""
        done = self.lockstep(*arguments, code=code)
        self.assertEqual(done.stdout, "")
        self.assertEqual(len(done.stderr.splitlines()), 1, done.stderr)
        self.assertIn(saying, done.stderr)
