"""Tests on one recording of program.py."""

import subprocess
import sys
import tempfile
from pathlib import Path

import program
from harness import BUILD, LockstepTest

PROGRAM = ("--", sys.executable, "-B", program.__file__)
RECORD = ("record", "--driver", "cpu", "--frame-end", "present")


class RecordedTest(LockstepTest):
    trace: Path

    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory(prefix="lockstep é ")
        cls.addClassCleanup(folder.cleanup)
        cls.trace = Path(folder.name, "run.lockstep")
        command = [BUILD / "bin/lockstep", *RECORD, "-o", cls.trace, *PROGRAM]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr

    def faulty(self, name: str) -> Path:
        """A native folder in which that kernel adds 3 in place of 2."""
        native = self.folder / "faulty"
        native.mkdir(exist_ok=True)
        ptx = self.lockstep("dump", self.trace, "--kernel", name, "--ptx").stdout
        (native / f"{name}.ptx").write_text(ptx.replace("0f40000000", "0f40400000"))
        return native
