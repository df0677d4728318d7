"""What Nsight Compute costs ResNet-18 when it collects one metric. It is slow, so it runs once."""

import shutil
from collections.abc import Iterator

from measure import Bench, Command, Figure, Row, Unavailable, cost

from rows.resnet import time_under

NEEDS_GPU = True


def measure(bench: Bench) -> Iterator[Row]:
    ncu = shutil.which("ncu")
    if ncu is None:
        raise Unavailable("needs ncu")
    # It neither sets the clocks nor flushes the caches, which is the least that it can do.
    cheapest = ["--metrics", "gpu__time_duration.sum", "--clock-control", "none", "--cache-control", "none"]
    profiler: Command = [ncu, *cheapest, "--export", bench.fresh("resnet.ncu-rep")]
    plain, profiled = time_under([[], profiler])
    yield cost("ResNet-18, Nsight Compute", Figure(profiled, "s"), "no recording", Figure(plain, "s"))
