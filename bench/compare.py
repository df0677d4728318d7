#!/usr/bin/env python3
"""Measures the speed of comparison, and prints its figures for docs/performance.md.

Needs a build, and idiff and oiiotool (from openimageio-tools). Whole processes are held to two cores.
"""

import argparse
import os
import statistics
import struct
import subprocess
import tempfile
from pathlib import Path

from measure import BUILD, run

WIDTH, HEIGHT = 3840, 2160


def write_uncompressed_exr(raw: Path, path: Path) -> None:
    """Wraps headerless RGBA16F, which oiiotool cannot read."""

    def attribute(name: str, kind: str, value: bytes) -> bytes:
        return f"{name}\0{kind}\0".encode() + struct.pack("<i", len(value)) + value

    window = struct.pack("<4i", 0, 0, WIDTH - 1, HEIGHT - 1)
    channels = b"".join(f"{name}\0".encode() + struct.pack("<4i", 1, 0, 1, 1) for name in "ABGR") + b"\0"
    header = b"".join(
        [
            struct.pack("<2i", 20000630, 2),
            attribute("channels", "chlist", channels),
            attribute("compression", "compression", b"\0"),
            attribute("dataWindow", "box2i", window),
            attribute("displayWindow", "box2i", window),
            attribute("lineOrder", "lineOrder", b"\0"),
            attribute("pixelAspectRatio", "float", struct.pack("<f", 1)),
            attribute("screenWindowCenter", "v2f", struct.pack("<2f", 0, 0)),
            attribute("screenWindowWidth", "float", struct.pack("<f", 1)),
            b"\0",
        ]
    )
    row_bytes = WIDTH * 8
    halves = memoryview(raw.read_bytes()).cast("H")
    with path.open("wb") as file:
        file.write(header)
        first_row = len(header) + 8 * HEIGHT
        file.writelines(struct.pack("<Q", first_row + y * (8 + row_bytes)) for y in range(HEIGHT))
        for y in range(HEIGHT):
            row = halves[y * WIDTH * 4 : (y + 1) * WIDTH * 4]
            file.write(struct.pack("<2i", y, row_bytes))
            file.writelines(row[channel::4].tobytes() for channel in (3, 2, 1, 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=BUILD)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--compression", nargs="+", default=["zip"], help="as oiiotool names them")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    in_memory = arguments.build / "bench/compare_speed"
    subprocess.run([in_memory], check=True)

    print("\n| EXR | command | seconds | processor seconds | of `idiff`'s time |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([in_memory, folder], check=True)
        sides = [folder / "golden", folder / "actual"]
        for side in sides:
            write_uncompressed_exr(side.with_suffix(".raw"), side.with_suffix(".exr"))
        for compression in arguments.compression:
            pair = [f"{side}-{compression}.exr" for side in sides]
            for side, path in zip(sides, pair, strict=True):
                convert = ["oiiotool", f"{side}.exr", "--compression", compression, "-o", path]
                subprocess.run(convert, check=True)
            ours = [str(arguments.build / "bin/lockstep"), "compare", *pair]
            commands = {
                "idiff": (["idiff", *pair], 2),
                "lockstep compare": (ours, 1),
                "lockstep compare --flip": ([*ours, "--flip"], 1),
            }
            # The commands take turns, so that a busy moment slows them alike.
            rounds = [{label: run(*commands[label]) for label in commands} for _ in range(arguments.runs)]
            idiff = statistics.median(times["idiff"].seconds for times in rounds)
            for label in commands:
                clock = statistics.median(times[label].seconds for times in rounds)
                processor = statistics.median(times[label].processor_seconds for times in rounds)
                print(f"| {compression} | `{label}` | {clock:.2f} | {processor:.2f} | {clock / idiff:.2f} |")


if __name__ == "__main__":
    main()
