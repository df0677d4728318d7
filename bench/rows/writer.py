"""The trace writer on all cores, beside plain zstd on the same pages and cores."""

import statistics
from collections import defaultdict
from collections.abc import Iterator

from measure import BENCH_PROGRAMS, ROOT, Bench, Figure, Row, run

NEEDS_GPU = False

BASELINES = {"pages": "zstd by pages", "stream": "zstd as one stream", "unwritten": "zstd with no file"}


def measure(bench: Bench) -> Iterator[Row]:
    speeds: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    ratios: dict[tuple[str, str], float] = {}
    trace = ROOT / "corpora/upscaler.lockstep"
    for line in run(
        [BENCH_PROGRAMS / "writer_speed", bench.folder, str(bench.runs), trace]
    ).output.splitlines():
        kind, given, way, seconds, written = line.split("\t")
        speeds[kind][way].append(int(given) / float(seconds) / 1e9)
        ratios[kind, way] = int(given) / int(written)
    for kind, ways in speeds.items():
        speed = {way: statistics.median(figures) for way, figures in ways.items()}
        fastest = max(("pages", "stream"), key=speed.__getitem__)
        for way, target in ((fastest, 80), ("unwritten", None)):
            yield Row(
                f"writer, {kind} ({ratios[kind, 'writer']:.2f} to 1)",
                Figure(speed["writer"], "GB/s"),
                f"{BASELINES[way]} ({ratios[kind, way]:.2f} to 1)",
                Figure(speed[way], "GB/s"),
                Figure(100 * speed["writer"] / speed[way], "%"),
                at_least=target,
            )
