"""Runs the program of the Windows zip under Wine, which `ci/windows --test` has started."""

import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

from harness import BUILD, SOURCE, LockstepTest

WINDOWS = SOURCE / "build-windows"
TOP = WINDOWS / "unzipped/Проверка 試/lockstep"
PROGRAM = TOP / "bin/lockstep.exe"
CPU_DRIVER = WINDOWS / "lib/lockstep/cpu/nvcuda.dll"
SHIM = ("--engine", "shim", "--library", WINDOWS / "tests/windows/shim/nvcuda.dll")
ROCM_6 = WINDOWS / "tests/engine/hip/rocm6/amdhip64_6.dll"
ROCM_7 = WINDOWS / "tests/engine/hip/rocm7/amdhip64_7.dll"
CUDA_TOOLKIT = SOURCE / "build/tools/cuda-windows/nvidia/cu13"


def on_drive(word):
    """A path as a Windows user would type it."""
    return "Z:" + str(word).replace("/", "\\") if isinstance(word, Path) else str(word)


def command(*arguments):
    return ["wine", str(PROGRAM), *map(on_drive, arguments)]


def variables(**values):
    return mock.patch.dict(os.environ, {name: on_drive(value) for name, value in values.items()})


def without_paths_and_times(value):
    if isinstance(value, dict):
        return {key: without_paths_and_times(each) for key, each in value.items() if "seconds" not in key}
    if isinstance(value, list):
        return [without_paths_and_times(each) for each in value]
    if not isinstance(value, str):
        return value
    value = value.replace(f'"{on_drive(PROGRAM)}"', str(BUILD / "bin/lockstep"))
    return value.replace("Z:\\", "/").replace("\\", "/")


class WineTest(LockstepTest):
    maxDiff = 4000

    def setUp(self):
        super().setUp()
        self.enterContext(variables(LOCKSTEP_CACHE=self.folder / "cache"))

    def lockstep(self, *arguments, code=0, cwd=None):
        done = subprocess.run(
            command(*arguments),
            stdin=subprocess.DEVNULL,
            timeout=120,
            capture_output=True,
            check=False,
            cwd=cwd or self.folder,
        )
        # Not as text, which would hide a translated line end.
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        if code is not None:
            self.assertEqual(done.returncode, code, done.stdout[:3000] + done.stderr)
        return done

    def linux(self, *arguments, code=0):
        environment = os.environ | {"LOCKSTEP_CACHE": str(self.folder / "linux-cache")}
        done = subprocess.run(
            [BUILD / "bin/lockstep", *map(str, arguments)],
            capture_output=True,
            text=True,
            check=False,
            cwd=self.folder,
            env=environment,
        )
        if code is not None:
            self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done

    def record_pattern(self, trace, kernel="pattern"):
        program = Path(__file__).with_name("pattern.py")
        self.linux("record", "-o", trace, "--driver", "cpu", "--", sys.executable, program, kernel)

    def on_both(self, *arguments, code=0):
        """The JSON, which must be the same on Linux."""
        here = self.json(*arguments, code=code)
        there = json.loads(self.linux(*arguments, "--json", "-", code=code).stdout)
        self.assertEqual(without_paths_and_times(here), without_paths_and_times(there))
        return here
