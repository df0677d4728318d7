"""What a step costs under `hashes`, with 1 GiB live."""

from collections.abc import Iterator
from functools import partial

from measure import BENCH_PROGRAMS, RECORD, Bench, Command, Figure, Row, cost, run

NEEDS_GPU = True
PROGRAM = BENCH_PROGRAMS / "swept_steps"
SHAPES = {
    "16 buffers, 16 MiB written": [],
    "4,096 buffers": ["buffers=4096"],
    "half of it in arrays": ["set_mib=512", "images=8"],
    "all of it written": ["written_mib=1024"],
}


def microseconds(command: Command) -> list[float]:
    """Of a step within a frame, and of one that ends it."""
    return [float(word) for word in run(command).output.split()]


def recorded(bench: Bench, shape: list[str], sweep: str = "all") -> list[float]:
    options = ["--goldens", "hashes", "--frame-end", "present", "--sweep", sweep]
    return microseconds([*RECORD, "-o", bench.fresh("trace"), *options, "--", PROGRAM, *shape])


def step(bench: Bench, shape: list[str], *, is_recorded: bool) -> float:
    return (recorded(bench, shape) if is_recorded else microseconds([PROGRAM, *shape, "read=1"]))[0]


def measure(bench: Bench) -> Iterator[Row]:
    for name, shape in SHAPES.items():
        times = bench.medians({side: partial(step, bench, shape, is_recorded=side) for side in (True, False)})
        yield cost(
            f"a step under `hashes`, 1 GiB live: {name}",
            Figure(times[True], "µs"),
            "launch, one read, synchronize",
            Figure(times[False], "µs"),
            at_most=1.15,
        )
