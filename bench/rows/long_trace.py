"""`info`, and reaching one step, in a trace of a million steps."""

import os
import sys
from collections.abc import Iterator

from measure import BENCH_PROGRAMS, BUILD, LOCKSTEP, Bench, Command, Figure, Row, run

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


def measure(bench: Bench) -> Iterator[Row]:
    trace = bench.folder / "long.lockstep"
    run([BENCH_PROGRAMS / "long_run", "--trace", trace, "--frames", str(STEPS // STEPS_PER_FRAME)])

    def row(what: str, commands: list[Command]) -> Row:
        def timed(command: Command) -> float:
            return run(command, environment={"PYTHONPATH": str(BUILD / "python")}).seconds

        times = bench.medians({nth: lambda one=one: timed(one) for nth, one in enumerate(commands)})
        each = f" ({', '.join(f'{time:.2f}' for time in times.values())})" if len(times) > 1 else ""
        return Row(f"a million steps: {what}{each}", Figure(max(times.values()), "s"), at_most=1)

    def at_each_step(*command: str | os.PathLike[str]) -> list[Command]:
        return [[*map(str, command), str(step)] for step in REACHED]

    yield row("`info`", [[LOCKSTEP, "info", trace]])
    yield row("`dump`", at_each_step(LOCKSTEP, "dump", trace, "--steps"))
    yield row("`export`", at_each_step(LOCKSTEP, "export", trace, "-o", bench.folder / "step", "--step"))
    yield row("`extract`", at_each_step(LOCKSTEP, "extract", trace, "-o", bench.folder / "cut", "--steps"))
    yield row("`replay` on `cpu`", at_each_step(LOCKSTEP, "replay", trace, "--engine", "cpu", "--steps"))
    if any((BUILD / "python/lockstep").glob(f"_core.{sys.implementation.cache_tag}*")):
        yield row("a golden in Python", at_each_step(sys.executable, "-c", IN_PYTHON, trace))
    os.truncate(trace, trace.stat().st_size * 9 // 10)
    yield row("`info`, with the last tenth cut off", [[LOCKSTEP, "info", trace]])
