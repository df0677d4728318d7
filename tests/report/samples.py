"""Inputs for the tests of reports."""

import subprocess
import sys
from pathlib import Path

from harness import BUILD, CORPORA, CPU, UPSCALER, LockstepTest

FAULTY = ("replay", UPSCALER, *CPU, "--native", CORPORA / "upscaler/faulty")
MARKUP = "<img src=x id=injected>&'\"|`[a](b)\x1b[31m\n"


def skip_all(reason: str) -> None:
    print(f"skipped: {reason}")
    sys.exit(77)


class ReportTest(LockstepTest):
    def replay_of(self, name: str) -> tuple:
        """The arguments that replay one of the traces of make_traces.cpp."""
        trace = self.folder / f"{name}.lockstep"
        if not trace.exists():
            subprocess.run([BUILD / "tests/make_report_traces", self.folder], check=True)
        return ("replay", trace, *CPU)

    def comparison_of(
        self, golden: bytes, actual: bytes, layout: str, size: str, name: str = "actual"
    ) -> tuple:
        """The arguments that compare two headerless files."""
        paths = (self.folder / "golden.raw", self.folder / f"{name}.raw")
        for path, contents in zip(paths, (golden, actual), strict=True):
            path.write_bytes(contents)
        return ("compare", *paths, "--format", layout, "--size", size)

    def policy(self, text: str) -> tuple[str, Path]:
        path = self.folder / "policy.toml"
        path.write_text(text)
        return ("--policy", path)
