"""What the benchmarks share: finding the programs, timing them, and a row of the table."""

import operator
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parent.parent
BUNDLED = (ROOT / "corpora/bin").is_dir()
BUILD = ROOT if BUNDLED else ROOT / "build"
LOCKSTEP = BUILD / "bin/lockstep"
# Verifying is a replay, which has rows of its own.
RECORD: tuple[Path | str, ...] = (LOCKSTEP, "record", "--no-verify")
CORPUS_PROGRAMS = BUILD / ("corpora/bin" if BUNDLED else "corpora")
BENCH_PROGRAMS = BUILD / "bench"

Command = Sequence[str | Path]
Key = TypeVar("Key")


class Unavailable(Exception):
    """This machine lacks something that a row needs."""


@dataclass(frozen=True)
class Run:
    seconds: float
    processor_seconds: float
    peak_bytes: int  # Resident, in the largest of its processes.
    output: str


def run(command: Command, exit_code: int = 0, environment: Mapping[str, str] | None = None) -> Run:
    """Runs a command to its end. Any other exit code is an error: a failed run has no time."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=output, stderr=errors, env={**os.environ, **(environment or {})}
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != exit_code:
            raise subprocess.CalledProcessError(process.returncode, command, output.read(), errors.read())
        return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, output.read())


@dataclass(frozen=True)
class Bench:
    folder: Path  # Empty at the start of a row, and removed after it.
    runs: int

    def medians(self, sides: Mapping[Key, Callable[[], float]]) -> dict[Key, float]:
        """The median figure of each side. The sides take turns, so that a busy moment slows them alike."""
        rounds = [{name: side() for name, side in sides.items()} for _ in range(self.runs)]
        return {name: statistics.median(figures[name] for figures in rounds) for name in sides}

    def fresh(self, name: str) -> Path:
        """A path with no file at it, so that removing an old one is not timed."""
        path = self.folder / name
        path.unlink(missing_ok=True)
        return path


@dataclass(frozen=True)
class Figure:
    value: float
    unit: str

    def __str__(self) -> str:
        digits = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return digits + ("" if self.unit in ("", "×") else " ") + self.unit


@dataclass(frozen=True)
class Row:
    """`judged` is what the target is about: a ratio to the baseline, or a figure of its own."""

    what: str
    measured: Figure
    beside: str = ""
    baseline: Figure | None = None
    judged: Figure | None = None
    at_most: float | None = None
    at_least: float | None = None

    def cells(self) -> list[str]:
        judged = self.judged or self.measured
        bounds = [("≤", self.at_most, operator.le), ("≥", self.at_least, operator.ge)]
        targets = [
            f"{sign} {Figure(bound, judged.unit)}: {'met' if holds(judged.value, bound) else '**missed**'}"
            for sign, bound, holds in bounds
            if bound is not None
        ]
        baseline = f"{self.beside}: {self.baseline}" if self.baseline else ""
        return [self.what, str(self.measured), baseline, str(self.judged or ""), "; ".join(targets)]


def cost(what: str, measured: Figure, beside: str, baseline: Figure, at_most: float | None = None) -> Row:
    """A row that says how many times its baseline a figure is."""
    return Row(
        what, measured, beside, baseline, Figure(measured.value / baseline.value, "×"), at_most=at_most
    )


def gain(what: str, measured: Figure, beside: str, baseline: Figure, at_least: float | None = None) -> Row:
    """A row that says how many times smaller than its baseline a figure is."""
    return Row(
        what, measured, beside, baseline, Figure(baseline.value / measured.value, "×"), at_least=at_least
    )


def print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
