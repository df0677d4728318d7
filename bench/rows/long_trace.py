"""`info`, and reaching one step, in a trace of a million steps; and memory beside a tenth of it."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from measure import BENCH_PROGRAMS, BUILD, LOCKSTEP, Bench, Command, Figure, Row, Run, Unavailable, cost, run

NEEDS_GPU = False
STEPS = 1_000_000
STEPS_PER_FRAME = 100
# The first launch, one in the middle, and the last.
REACHED = (2, STEPS // 2 + 2, STEPS - 1)
IN_PYTHON = """
import sys, lockstep
step = lockstep.open(sys.argv[1]).step(int(sys.argv[2]))
assert step.after(step.launch.pointer(offset=0)).any()
"""
WITH_PACKAGE = {"PYTHONPATH": str(BUILD / "python")}


def python_for_traces() -> str | None:
    """A build's package is for the distribution's Python, which need not be the one that runs this."""
    for python in (sys.executable, "/usr/bin/python3"):
        try:
            run([python, "-c", "import numpy, lockstep._core"], environment=WITH_PACKAGE)
        except (OSError, subprocess.CalledProcessError):
            continue
        return python
    return None


def beside_a_tenth(what: str, tenth: Run, whole: Run) -> Iterator[Row]:
    times = [Figure(one.processor_seconds, "s") for one in (whole, tenth)]
    yield cost(f"a million steps: {what}, processor time", times[0], "a tenth", times[1], 12)
    peaks = [Figure(one.peak_bytes / 2**20, "MiB") for one in (whole, tenth)]
    yield Row(f"a million steps: {what}, peak memory", peaks[0], "a tenth", peaks[1], at_most=1024)


def measure(bench: Bench) -> Iterator[Row]:
    tenth, trace = bench.folder / "tenth.lockstep", bench.folder / "long.lockstep"
    frames = STEPS // STEPS_PER_FRAME
    written = [
        run([BENCH_PROGRAMS / "long_run", "--trace", path, "--frames", str(count)])
        for path, count in ((tenth, frames // 10), (trace, frames))
    ]

    def row(what: str, commands: list[Command]) -> Row:
        def timed(command: Command) -> float:
            return run(command, environment=WITH_PACKAGE).seconds

        times = bench.medians({nth: partial(timed, one) for nth, one in enumerate(commands)})
        each = f" ({', '.join(f'{time:.2f}' for time in times.values())})" if len(times) > 1 else ""
        return Row(f"a million steps: {what}{each}", Figure(max(times.values()), "s"), at_most=1)

    def at_each_step(*command: str | os.PathLike[str]) -> list[Command]:
        return [[*map(str, command), str(step)] for step in REACHED]

    yield row("`info`", [[LOCKSTEP, "info", trace]])
    yield row("`dump`", at_each_step(LOCKSTEP, "dump", trace, "--steps"))
    yield row("`export`", at_each_step(LOCKSTEP, "export", trace, "-o", bench.folder / "step", "--step"))
    yield row("`extract`", at_each_step(LOCKSTEP, "extract", trace, "-o", bench.folder / "cut", "--steps"))
    yield row("`replay` on `cpu`", at_each_step(LOCKSTEP, "replay", trace, "--engine", "cpu", "--steps"))
    if python := python_for_traces():
        yield row("a golden in Python", at_each_step(python, "-c", IN_PYTHON, trace))
    yield from beside_a_tenth("writing it", *written)
    for command in ("info", "check"):
        runs = [run([LOCKSTEP, command, path]) for path in (tenth, trace)]
        yield from beside_a_tenth(f"`{command}`", *runs)
    os.truncate(trace, trace.stat().st_size * 9 // 10)
    yield row("`info`, with the last tenth cut off", [[LOCKSTEP, "info", trace]])
    if not python:
        raise Unavailable("a golden in Python needs NumPy, in the Python that the package is built for")
