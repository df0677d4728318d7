"""Checking a trace that matches, chained, beside recording it with `steps`."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from measure import CORPUS_PROGRAMS, LOCKSTEP, RECORD, ROOT, Bench, Command, Figure, Row, Run, cost, run

from rows.resnet import time_under

NEEDS_GPU = True
UPSCALER: Command = [CORPUS_PROGRAMS / "upscaler", "--size", "2560x1440", "--frames", "16"]


def pages_compared(done: Run) -> Figure:
    pages = json.loads(done.output)["pages_read"]
    return Figure(pages["engine"] + pages["goldens"], "pages")


def check(trace: Path, *options: str | Path, exit_code: int = 0) -> Run:
    chained = ["--engine", "cuda", "--mode", "chained", "--json", "-"]
    return run([LOCKSTEP, "replay", trace, *chained, *options], exit_code)


def rows(name: str, beside: str, recordings: list[float], checks: list[Run]) -> Iterator[Row]:
    recording = Figure(statistics.median(recordings), "s")
    checking = Figure(statistics.median(done.seconds for done in checks), "s")
    yield cost(f"the whole check of {name}, chained", checking, beside, recording, at_most=1)
    yield Row("… read back or decompressed to compare", pages_compared(checks[-1]), at_most=0)


def measure(bench: Bench) -> Iterator[Row]:
    run(UPSCALER)  # Fills the driver's cache of compiled PTX.
    recordings, checks = [], []
    for _ in range(bench.runs):
        trace = bench.fresh("upscaler")
        recordings.append(run([*RECORD, "-o", trace, "--", *UPSCALER]).seconds)
        checks.append(check(trace))
    yield from rows("the upscaler at 1440p, 16 frames", "recording it with `steps`", recordings, checks)
    faulty = check(trace, "--native", ROOT / "corpora/upscaler/faulty", "--steps", "1:15", exit_code=1)
    yield Row("… the same in its first steps, with a faulty kernel", pages_compared(faulty), at_least=1)

    traces = [bench.fresh(f"resnet{turn}") for turn in range(bench.runs)]
    recordings = time_under([[*RECORD, "-o", trace, "--"] for trace in traces])
    beside = "under `steps`, from its first CUDA call to its result"
    yield from rows("ResNet-18", beside, recordings, [check(trace) for trace in traces])
