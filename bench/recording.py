#!/usr/bin/env python3
"""Measures what recording the upscaler costs, and prints the table of docs/performance.md.

Times are those of whole processes, so they include starting the driver.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COLUMNS = ["size", "goldens", "run (s)", "added (ms a frame)", "trace (MiB)", "isolated (s)", "chained (s)"]


@dataclass
class Bench:
    lockstep: str
    upscaler: str
    frames: int
    runs: int

    def seconds(self, command: list[str], fresh: Path | None = None) -> float:
        """The median time of a command that must succeed. `fresh` is removed before each run."""
        times = []
        for _ in range(self.runs):
            if fresh is not None:
                fresh.unlink(missing_ok=True)
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True, text=True)
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    def replay(self, trace: Path, mode: str) -> str:
        seconds = self.seconds([self.lockstep, "replay", str(trace), "--engine", "cuda", "--mode", mode])
        return f"{seconds:.2f}"

    def rows(self, size: str, trace: Path) -> Iterator[list[str]]:
        program = [self.upscaler, "--size", size, "--frames", str(self.frames)]
        # The first run fills the driver's cache of compiled PTX.
        subprocess.run(program, check=True, capture_output=True, text=True)
        plain = self.seconds(program)
        yield [size, "not recorded", f"{plain:.2f}", "", "", "", ""]
        for goldens in ("readbacks", "hashes", "steps"):
            record = [self.lockstep, "record", "-o", str(trace), "--goldens", goldens, "--", *program]
            recorded = self.seconds(record, fresh=trace)
            yield [
                size,
                f"`{goldens}`",
                f"{recorded:.2f}",
                f"{(recorded - plain) * 1000 / self.frames:.0f}",
                f"{trace.stat().st_size / 2**20:.1f}",
                self.replay(trace, "isolated") if goldens == "steps" else "",
                self.replay(trace, "chained"),
            ]


def find_programs() -> tuple[str, str]:
    """Lockstep and the upscaler, in the bundle or in a checkout."""
    bundled = (ROOT / "corpora/bin").is_dir()
    lockstep = ROOT / ("bin/lockstep" if bundled else "build/bin/lockstep")
    upscaler = ROOT / ("corpora/bin/upscaler" if bundled else "build/corpora/upscaler")
    return str(lockstep), str(upscaler)


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", default=["2560x1440", "3840x2160"], metavar="WxH")
    parser.add_argument("--frames", type=int, default=16)
    parser.add_argument("--runs", type=int, default=3, help="each time is the median of this many")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs takes a number from 1")

    bench = Bench(*find_programs(), options.frames, options.runs)

    print_row(COLUMNS)
    print_row(["---", "---"] + ["---:"] * (len(COLUMNS) - 2))
    with tempfile.TemporaryDirectory() as folder:
        try:
            for size in options.sizes:
                for row in bench.rows(size, Path(folder) / "upscaler.lockstep"):
                    print_row(row)
        except subprocess.CalledProcessError as error:
            print(f"{error}\n{error.stdout}{error.stderr}", file=sys.stderr, end="")
            return 1
        except OSError as error:
            print(error, file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
