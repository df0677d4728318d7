"""The hip engine's hashing kernel, compiled as CUDA, beside a plain read."""

import statistics
from collections.abc import Iterator

from measure import BENCH_PROGRAMS, Bench, Figure, Row, Unavailable, cost

from rows.sweeps import microseconds

NEEDS_GPU = True
KERNEL = BENCH_PROGRAMS / "hash_pages.ptx"


def measure(bench: Bench) -> Iterator[Row]:
    if not KERNEL.exists():
        raise Unavailable("the kernel was not compiled as CUDA: that takes nvcc")
    rounds = [microseconds([BENCH_PROGRAMS / "hip_hash_speed", KERNEL, "1024"]) for _ in range(bench.runs)]
    hashing, reading = (Figure(statistics.median(times), "µs") for times in zip(*rounds, strict=True))
    yield cost("`hip`'s hashing kernel as CUDA, 1 GiB", hashing, "one read", reading)
