"""100,000 launches of a kernel that does nothing, under `--goldens readbacks`."""

import json
import statistics
import time
from collections.abc import Iterator

from measure import BENCH_PROGRAMS, LOCKSTEP, RECORD, Bench, Command, Figure, Row, cost, run

NEEDS_GPU = True
LAUNCHES = 100_000


def timed(command: Command) -> tuple[float, float]:
    """Microseconds a launch, and milliseconds from the end of the last one to the end of the command."""
    start, end = map(float, run(command).output.split())
    return (end - start) * 1e6 / LAUNCHES, (time.monotonic() - end) * 1e3


def measure(bench: Bench) -> Iterator[Row]:
    program: Command = [BENCH_PROGRAMS / "empty_launches", "--launches", str(LAUNCHES)]

    def record() -> tuple[float, float]:
        trace = bench.fresh("launches.lockstep")
        figures = timed([*RECORD, "-o", trace, "--goldens", "readbacks", "--", *program])
        kept = json.loads(run([LOCKSTEP, "info", trace, "--json", "-"]).output)["launches"]
        if kept != LAUNCHES + 1:
            raise OSError(f"the trace has {kept} launches, not {LAUNCHES + 1}")
        return figures

    run(program)  # Fills the driver's cache of compiled PTX.
    rounds = [(*timed(program), *record()) for _ in range(bench.runs)]
    plain, plain_end, recorded, recorded_end = (statistics.median(side) for side in zip(*rounds, strict=True))
    beside = "no recording"
    yield cost("an empty launch, `readbacks`", Figure(recorded, "µs"), beside, Figure(plain, "µs"), 1.25)
    yield cost(
        "from the last of them to the exit", Figure(recorded_end, "ms"), beside, Figure(plain_end, "ms")
    )
