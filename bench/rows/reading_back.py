"""Checking the upscaler on a shim that hashes on the device, and on one whose memory must be read back."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measure import BENCH_PROGRAMS, LOCKSTEP, RECORD, Bench, Figure, Row, cost, run

from rows.checking import UPSCALER

NEEDS_GPU = True
LIBRARIES = {False: Path("libcuda.so.1"), True: BENCH_PROGRAMS / "libno_hash_kernel.so"}


def seconds(trace: Path, mode: str, *, reads_back: bool) -> float:
    shim = ["--engine", "shim", "--library", str(LIBRARIES[reads_back])]
    done = run([LOCKSTEP, "replay", trace, *shim, "--mode", mode, "--json", "-"])
    workarounds = json.loads(done.output)["workarounds"]
    if any("read back" in entry for entry in workarounds) != reads_back:
        raise OSError(f"{LIBRARIES[reads_back]} was not hashed as the row says: {workarounds}")
    return done.seconds


def measure(bench: Bench) -> Iterator[Row]:
    trace = bench.fresh("upscaler")
    run([*RECORD, "-o", trace, "--", *UPSCALER])
    seconds(trace, "chained", reads_back=False)  # Fills the driver's cache of compiled PTX.
    for mode in ("chained", "isolated"):
        times = bench.medians({side: partial(seconds, trace, mode, reads_back=side) for side in LIBRARIES})
        on_device, on_host = Figure(times[False], "s"), Figure(times[True], "s")
        yield Row(f"the upscaler at 1440p on `shim`, {mode}: hashing on the device", on_device)
        yield cost("… reading back", on_host, "hashing on the device", on_device, at_most=4)
