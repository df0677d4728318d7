"""Recording every step of the upscaler, beside writing out what each launch names."""

import os
import shutil
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import (
    BENCH_PROGRAMS,
    CORPUS_PROGRAMS,
    RECORD,
    Bench,
    Command,
    Figure,
    Row,
    Unavailable,
    cost,
    gain,
    run,
)

NEEDS_GPU = True

KERNELS = CORPUS_PROGRAMS / "upscaler.fatbin"
PROGRAM: Command = [BENCH_PROGRAMS / "upscale_frames", "--module", KERNELS]
DUMP_BYTES = 13 * 10**9


@dataclass(frozen=True)
class Outcome:
    whole: float
    loop: float  # From the first frame until the process has ended, and so closed its files.
    synced: float  # The whole process, and then waiting for the disk.
    size: int
    frames: list[str]


def observe(command: Command, folder: Path) -> Outcome:
    """Runs a command that writes into `folder`, with no earlier writes pending."""
    folder.mkdir()
    os.sync()
    done = run(command)
    ended = time.monotonic()
    os.sync()
    synced = done.seconds + time.monotonic() - ended
    size = sum(path.stat().st_size for path in folder.iterdir())
    shutil.rmtree(folder)
    began, *frames = done.output.splitlines()
    return Outcome(done.seconds, ended - float(began.split()[1]), synced, size, frames)


def measure(bench: Bench) -> Iterator[Row]:
    if not KERNELS.exists():
        raise Unavailable("the upscaler's kernels were not built: that takes nvcc")
    if shutil.disk_usage(bench.folder).free < DUMP_BYTES:
        raise Unavailable(f"needs {DUMP_BYTES // 10**9} GB free in {bench.folder.parent}; set TMPDIR")
    folder = bench.folder / "written"

    def recorded(goldens: str) -> Command:
        return [*RECORD, "-o", folder / "upscaler.lockstep", "--goldens", goldens, "--", *PROGRAM]

    sides = {"plain": PROGRAM} | {goldens: recorded(goldens) for goldens in ("readbacks", "hashes", "steps")}
    # The first run fills the driver's cache of compiled PTX.
    frames = observe(sides["hashes"], folder).frames
    rounds = [{name: observe(command, folder) for name, command in sides.items()} for _ in range(bench.runs)]
    # Once, as it takes longer than all the rest.
    dump = observe([*PROGRAM, "--dump", folder], folder)
    if any(one.frames != frames for one in [dump, *(one for each in rounds for one in each.values())]):
        raise OSError("the upscaler's frames differ between runs")

    def seconds(side: str, span: str) -> Figure:
        return Figure(statistics.median(getattr(each[side], span) for each in rounds), "s")

    def mebibytes(outcome: Outcome) -> Figure:
        return Figure(outcome.size / 2**20, "MiB")

    name, beside = "upscaler, `steps`", "dumping"
    yield gain(
        f"{name}: whole process", seconds("steps", "whole"), beside, Figure(dump.whole, "s"), at_least=10
    )
    yield gain(
        f"{name}: first frame to closed files", seconds("steps", "loop"), beside, Figure(dump.loop, "s")
    )
    yield gain(
        f"{name}: whole process, then `sync`", seconds("steps", "synced"), beside, Figure(dump.synced, "s")
    )
    yield gain(f"{name}: size", mebibytes(rounds[0]["steps"]), beside, mebibytes(dump), at_least=8)
    for goldens in ("steps", "hashes", "readbacks"):
        what = f"upscaler, `{goldens}`: whole process, {mebibytes(rounds[0][goldens])}"
        yield cost(what, seconds(goldens, "whole"), "no recording", seconds("plain", "whole"))
