#!/usr/bin/env python3
"""Extracts each launch of one frame from a long trace of the upscaler; prints what that took.

Each extract is replayed with the planted fault, and must give what that step gives in the whole trace.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from measure import CORPUS_PROGRAMS, LOCKSTEP, RECORD, ROOT, Bench, print_row, run

FRAME_STEPS = 14
COMPARED_FIELDS = ("step", "frame", "kernel", "launch", "differences")


def replay(trace: Path, *options: str) -> dict[str, Any]:
    faulty = str(ROOT / "corpora/upscaler/faulty")
    command = [str(LOCKSTEP), "replay", str(trace), "--engine", "cuda", "--native", faulty, *options]
    done = subprocess.run([*command, "--json", "-"], check=False, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        done.check_returncode()
    return dict(json.loads(done.stdout))


def mismatch_at(result: dict[str, Any], step: int) -> list[Any]:
    return [bad[field] for bad in result["mismatches"] if bad["step"] == step for field in COMPARED_FIELDS]


def seconds_to_extract(bench: Bench, trace: Path, step: int) -> float:
    def once() -> float:
        return run(
            [LOCKSTEP, "extract", trace, "--steps", str(step), "-o", bench.fresh(f"{step}.lockstep")]
        ).seconds

    return bench.medians({step: once})[step]


def measure(bench: Bench, size: str, frames: int) -> bool:
    trace = bench.fresh("whole.lockstep")
    program = [str(CORPUS_PROGRAMS / "upscaler"), "--size", size, "--frames", str(frames)]
    run([*RECORD, "-o", trace, "--frame-end", "present", "--", *program])
    last = json.loads(run([LOCKSTEP, "info", trace, "--json", "-"]).output)["steps"]
    print(f"The whole trace: {trace.stat().st_size / 2**20:.0f} MiB, {last} steps")

    extracts = {step: bench.folder / f"{step}.lockstep" for step in range(last - FRAME_STEPS + 1, last + 1)}
    seconds = {step: seconds_to_extract(bench, trace, step) for step in extracts}
    print(f"The slowest extraction: {max(seconds.values()):.3f} s\n", flush=True)
    whole = replay(trace, "--steps", f"{min(extracts)}:{last}")
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(replay, extracts.values()))

    print_row(["launch", "extract (s)", "size (MiB)", "verdict", "as in the whole trace"])
    print_row(["---", "---:", "---:", "---", "---"])
    all_same = True
    for (step, small), result in zip(extracts.items(), results, strict=True):
        same = whole["steps"]["unchecked"] == 0 and mismatch_at(result, step) == mismatch_at(whole, step)
        all_same &= same
        figures = [f"{seconds[step]:.2f}", f"{small.stat().st_size / 2**20:.1f}"]
        for kernel in result["kernels"]:
            print_row([f"`{kernel['name']}`", *figures, result["verdict"], "yes" if same else "NO"])
    return all_same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="2560x1440", metavar="WxH")
    parser.add_argument("--frames", type=int, default=16)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        try:
            return 0 if measure(Bench(Path(folder), runs=3), options.size, options.frames) else 1
        except subprocess.CalledProcessError as error:
            print(f"{error}\n{error.stdout}{error.stderr}", file=sys.stderr, end="")
            return 1


if __name__ == "__main__":
    sys.exit(main())
