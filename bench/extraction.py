#!/usr/bin/env python3
"""Extracts each launch of one frame from a long trace of the upscaler; prints the table of docs/bisect.md.

Each extract is replayed with the planted fault, and must give what that step gives in the whole trace.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from recording import ROOT, Bench, find_programs, print_row

FRAME_STEPS = 14
COMPARED_FIELDS = ("step", "frame", "kernel", "launch", "differences")


def replay(bench: Bench, trace: Path, *options: str) -> tuple[str, str, list[Any]]:
    """The kernel, if the step is a launch; the verdict; and what is said of the mismatch."""
    faulty = str(ROOT / "corpora/upscaler/faulty")
    command = [bench.lockstep, "replay", str(trace), "--engine", "cuda", "--native", faulty, *options]
    done = subprocess.run([*command, "--json", "-"], check=False, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        done.check_returncode()
    result = json.loads(done.stdout)
    mismatch = [step[field] for step in result["mismatches"] for field in COMPARED_FIELDS]
    return "".join(kernel["name"] for kernel in result["kernels"]), result["verdict"], mismatch


def measure(bench: Bench, size: str, folder: Path) -> bool:
    trace, small = folder / "whole.lockstep", folder / "small.lockstep"
    record = [bench.lockstep, "record", "-o", str(trace), "--frame-end", "present", "--"]
    program = [bench.upscaler, "--size", size, "--frames", str(bench.frames)]
    subprocess.run(record + program, check=True, capture_output=True, text=True)
    info = subprocess.check_output([bench.lockstep, "info", str(trace), "--json", "-"], text=True)
    last = json.loads(info)["steps"]
    print(f"The whole trace: {trace.stat().st_size / 2**20:.0f} MiB, {last} steps\n")

    print_row(["launch", "extract (s)", "size (MiB)", "verdict", "as in the whole trace"])
    print_row(["---", "---:", "---:", "---", "---"])
    all_same = True
    for step in map(str, range(last - FRAME_STEPS + 1, last + 1)):
        whole = replay(bench, trace, "--steps", step)
        if not whole[0]:
            continue
        seconds = bench.seconds(
            [bench.lockstep, "extract", str(trace), "--steps", step, "-o", str(small)], small
        )
        same = replay(bench, small) == whole
        all_same &= same
        mebibytes = small.stat().st_size / 2**20
        print_row([f"`{whole[0]}`", f"{seconds:.3f}", f"{mebibytes:.1f}", whole[1], "yes" if same else "NO"])
    return all_same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="2560x1440", metavar="WxH")
    parser.add_argument("--frames", type=int, default=16)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        try:
            return 0 if measure(Bench(*find_programs(), options.frames, 3), options.size, Path(folder)) else 1
        except subprocess.CalledProcessError as error:
            print(f"{error}\n{error.stdout}{error.stderr}", file=sys.stderr, end="")
            return 1


if __name__ == "__main__":
    sys.exit(main())
