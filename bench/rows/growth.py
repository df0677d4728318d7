"""What ten times the frames, the steps or the allocations cost, in time and in memory."""

from collections.abc import Iterator
from functools import partial

from measure import BENCH_PROGRAMS, LOCKSTEP, Bench, Command, Figure, Row, Run, run

NEEDS_GPU = False
LONG_RUN = BENCH_PROGRAMS / "long_run"


def shape(axis: str, steps: int) -> list[str]:
    """Arguments of long_run. With the allocations the steps grow too, or else none would be used."""
    frames, live = {"frames": (steps // 4, 4), "steps": (10, 4), "allocations": (10, steps)}[axis]
    return ["--frames", str(frames), "--steps-per-frame", str(steps // frames), "--allocations", str(live)]


def run_all(bench: Bench, axis: str, scale: int) -> Iterator[tuple[str, partial[Run]]]:
    right, wrong = (bench.folder / f"{name}-{scale}.lockstep" for name in ("right", "wrong"))
    run([LONG_RUN, "--trace", right, *shape(axis, 1000 * scale)])
    run([LONG_RUN, "--trace", wrong, "--wrong", "1", *shape(axis, 1000 * scale)])

    record: Command = [LOCKSTEP, "record", "-o", bench.folder / "recorded.lockstep", "--driver", "cpu"]
    readbacks: Command = [*record, "--goldens", "readbacks", "--", LONG_RUN, *shape(axis, 4000 * scale)]
    yield "`record`, `readbacks`", partial(run, readbacks)
    # Under `steps` each step sweeps all that is live, so here the allocations grow alone.
    alone = ["--frames", "1", "--steps-per-frame", "10", "--allocations", str(10 * scale)]
    swept = alone if axis == "allocations" else shape(axis, 40 * scale)
    yield "`record`, `steps`", partial(run, [*record, "--", LONG_RUN, *swept])
    yield "`info`", partial(run, [LOCKSTEP, "info", right])
    yield "`check`", partial(run, [LOCKSTEP, "check", right])
    for mode in ("isolated", "chained"):
        replay = [LOCKSTEP, "replay", "--engine", "cpu", "--mode", mode, "--json", bench.folder / "result"]
        yield f"`replay`, {mode}", partial(run, [*replay, right])
        yield f"`replay`, {mode}, mismatching", partial(run, [*replay, wrong], exit_code=1)


def measure(bench: Bench) -> Iterator[Row]:
    peak = 0
    for axis in ("frames", "steps", "allocations"):
        for (what, small), (_, large) in zip(run_all(bench, axis, 1), run_all(bench, axis, 10), strict=True):
            before = bench.medians({what: lambda small=small: small().processor_seconds})[what]
            after = large()
            peak = max(peak, after.peak_bytes)
            yield Row(
                f"ten times the {axis}: {what}",
                Figure(after.processor_seconds, "s"),
                "a tenth",
                Figure(before, "s"),
                Figure(after.processor_seconds / before, "×"),
                at_most=12,
            )
    yield Row("the most memory that any of these took", Figure(peak / 2**20, "MiB"), at_most=1024)
