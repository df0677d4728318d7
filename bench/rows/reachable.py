"""What a step costs under `hashes` and `--sweep reachable`, with 60 GiB live of which it can reach 1 GiB."""

import statistics
import subprocess
from collections.abc import Iterator

from measure import Bench, Figure, Row, Unavailable, cost

from rows.sweeps import recorded

NEEDS_GPU = True
FRAME_LENGTHS = (100, 14)  # The second is the corpus upscaler's.
SHAPES = {
    "the same 1 GiB each step": ["sets=60"],
    "another 1 GiB each step": ["sets=60", "used=60"],
}
ARENA = ["sets=60", "arena=1", "frames=1", "steps=10"]


def measure(bench: Bench) -> Iterator[Row]:
    small = Figure(statistics.median(recorded(bench, [])[0] for _ in range(bench.runs)), "µs")

    def row(what: str, microseconds: float, at_most: float | None = None) -> Row:
        return cost(what, Figure(microseconds, "µs"), "1 GiB live", small, at_most)

    try:
        for name, shape in SHAPES.items():
            runs = [recorded(bench, shape, "reachable") for _ in range(bench.runs)]
            step, last = (statistics.median(times[nth] for times in runs) for nth in (0, 1))
            yield row(f"a step under `--sweep reachable`, 60 GiB live in 960 buffers: {name}", step, 2)
            for steps in FRAME_LENGTHS:
                share = (last - step) / steps
                yield row(f"… with its share of a frame's end, in frames of {steps} steps", step + share)
        yield Row("… what a frame's end adds", Figure((last - step) / 1000, "ms"))
        yield row("… 60 GiB as one arena, all of which it can reach", recorded(bench, ARENA, "reachable")[0])
    except subprocess.CalledProcessError as error:
        if "cuMemAlloc" in error.stderr:
            raise Unavailable("the GPU has no room for 60 GiB") from error
        raise
