#!/usr/bin/env python3
"""The conformance program: launches every case of one set, for `lockstep record` to record."""

import argparse
import importlib
import sys
from pathlib import Path
from random import Random

from case import Case, modules
from gpu import CudaError, Gpu

SETS = sorted(path.stem for path in (Path(__file__).parent / "sets").glob("[a-z]*.py"))


def cases_of(name: str, seed: int = 0, scale: int = 1) -> list[Case]:
    return list(importlib.import_module(f"sets.{name}").cases(Random(seed), scale))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--seed", type=int, default=0, help="of the random inputs")
    parser.add_argument("--scale", type=int, default=1, help="multiplies the number of threads")
    parser.add_argument("--ptx", type=Path, metavar="DIR", help="write the modules there, and run nothing")
    parser.add_argument("--save", type=Path, metavar="DIR", help="write each output there, as KERNEL.bin")
    options = parser.parse_args()
    cases = cases_of(options.set, options.seed, options.scale)
    if options.ptx:
        options.ptx.mkdir(parents=True, exist_ok=True)
        for number, (ptx, _) in enumerate(modules(cases)):
            (options.ptx / f"{options.set}-{number}.ptx").write_text(ptx)
        return 0
    failures = 0
    for name, _, result in Gpu(read_back=options.save is not None).run(cases):
        if isinstance(result, CudaError):
            print(f"{name}: {result}", file=sys.stderr)
            failures += 1
        elif options.save:
            options.save.mkdir(parents=True, exist_ok=True)
            (options.save / f"{name}.bin").write_bytes(result)
    print(f"{options.set}: {len(cases) - failures} of {len(cases)} kernels ran")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
