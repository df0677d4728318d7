"""What the tests of `lockstep compare` and `lockstep export` share. The environment names the build."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any, NoReturn

BUILD = Path(os.environ["LOCKSTEP_BUILD_DIR"])
SOURCE = Path(__file__).resolve().parents[3]
Json = dict[str, Any]
EXIT_CODES = {"pass": 0, "mismatch": 1, "incomplete": 3}


def skip(reason: str) -> NoReturn:
    print(f"skipped: {reason}")
    sys.exit(77)


class Case(unittest.TestCase):
    """Runs the program in a folder of its own."""

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name: str, contents: bytes) -> str:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(contents)
        return name

    def policy(self, rule: str) -> str:
        return "--policy=" + self.write("policy.toml", f"[[rule]]\n{rule}\n".encode())

    def lockstep(self, code: int, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        command = [BUILD / "bin/lockstep", *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done

    def compare(self, verdict: str, *arguments: str | Path) -> Json:
        result = json.loads(self.lockstep(EXIT_CODES[verdict], "compare", *arguments, "--json", "-").stdout)
        self.assertEqual((result["schema"], result["verdict"]), (1, verdict))
        return result

    def refused(self, cause: str, *arguments: str | Path) -> None:
        done = self.lockstep(2, *arguments)
        self.assertEqual((done.stdout, done.stderr.count("\n")), ("", 1), done.stderr)
        self.assertIn(cause, done.stderr)
