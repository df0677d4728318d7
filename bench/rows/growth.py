"""What ten times the frames, the steps or the allocations cost."""

from collections.abc import Callable, Iterator
from functools import partial

from measure import BENCH_PROGRAMS, LOCKSTEP, RECORD, Bench, Command, Figure, Row, Run, cost, run

NEEDS_GPU = False
LONG_RUN = BENCH_PROGRAMS / "long_run"
# Steps at the smaller size. Recording under `steps` interprets the kernel that hashes, and so gets few.
REPLAYED, RECORDED, CHECKED, SWEPT = 1000, 4000, 5000, 100
# At scale 0 a program has three steps, and takes the time of starting up.
SCALES = (0, 1, 10)


def shape(axis: str, steps: int) -> list[str]:
    """Arguments of long_run. With the allocations the steps grow too, or else none would be used."""
    frames, live = {"frames": (steps // 4, 4), "steps": (10, 4), "allocations": (10, steps)}[axis]
    frames, each = (frames, steps // frames) if steps else (1, 3)
    return ["--frames", str(frames), "--steps-per-frame", str(each), "--allocations", str(live)]


def commands(bench: Bench, axis: str, scale: int) -> dict[str, Callable[[], Run]]:
    right, wrong, long = (bench.folder / f"{name}-{scale}" for name in ("right", "wrong", "long"))
    run([LONG_RUN, "--trace", long, *shape(axis, CHECKED * scale)])
    run([LONG_RUN, "--trace", right, *shape(axis, REPLAYED * scale)])
    run([LONG_RUN, "--trace", wrong, "--wrong", "1", *shape(axis, REPLAYED * scale)])

    def record(goldens: str, arguments: list[str]) -> Run:
        options: Command = ["-o", bench.fresh("recorded"), "--driver", "cpu", "--goldens", goldens]
        return run([*RECORD, *options, "--", LONG_RUN, *arguments])

    def replay(mode: str, mismatching: bool) -> Callable[[], Run]:
        options: Command = ["--engine", "cpu", "--mode", mode, "--json", bench.folder / "result.json"]
        return lambda: run([LOCKSTEP, "replay", wrong if mismatching else right, *options], int(mismatching))

    # Under `steps` each step sweeps all that is live, so there the allocations grow alone.
    alone = ["--frames", "1", "--steps-per-frame", "3", "--allocations", str(5 * SWEPT * scale)]
    swept = alone if axis == "allocations" else shape(axis, SWEPT * scale)
    return {
        "`record`, `readbacks`": lambda: record("readbacks", shape(axis, RECORDED * scale)),
        "`record`, `steps`": lambda: record("steps", swept),
        "`check`": lambda: run([LOCKSTEP, "check", long]),
        **{
            f"`replay`, {mode}{', mismatching' * mismatching}": replay(mode, mismatching)
            for mode in ("isolated", "chained")
            for mismatching in (False, True)
        },
    }


def processor_seconds(command: Callable[[], Run]) -> float:
    return command().processor_seconds


def measure(bench: Bench) -> Iterator[Row]:
    for axis in ("frames", "steps", "allocations"):
        sides = [commands(bench, axis, scale) for scale in SCALES]
        for what in sides[0]:
            times = bench.medians(
                {nth: partial(processor_seconds, side[what]) for nth, side in enumerate(sides)}
            )
            start_up, small, large = times.values()
            before, after = Figure(small - start_up, "s"), Figure(large - start_up, "s")
            if before.value <= 0:
                raise OSError(f"{what} took no longer than starting up; the machine is too busy")
            yield cost(f"ten times the {axis}: {what}", after, "a tenth", before, 12)
