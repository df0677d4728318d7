#!/usr/bin/env python3
"""Asks `lockstep explain` which instruction of a corpus kernel was changed, in a port and by a shim.

It needs the Python package and the tests' shim: run it as `PYTHONPATH=build/python /usr/bin/python3
bench/explain.py`. Exits 1 if under 95% are named either way, or a wrong instruction is called proved.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from mutate import sample
from mutation.corpus import LOCKSTEP, TIME_LIMIT, TRACES, Kernel, kernels_of
from mutation.mutator import Mutation

SHIM = Path(LOCKSTEP).parents[1] / "tests/tools/explain/libmiscompiling_driver.so"
FATES = ["proved", "named as evidence", "other evidence", "nothing named", "wrongly proved"]
WAYS = ["as a port", "through a shim"]


class Launch:
    """The last launch of a kernel, as a trace of its own."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        kernel.folder.mkdir(parents=True, exist_ok=True)
        self.trace = kernel.folder / "launch.lockstep"
        step = str(kernel.steps[-1])
        subprocess.run(
            [LOCKSTEP, "extract", kernel.trace, "--steps", step, "-o", self.trace],
            capture_output=True,
            check=True,
        )

    def explain(self, *options: str, mistake: tuple[str, ...] = ()) -> dict[str, Any]:
        command = [LOCKSTEP, "explain", str(self.trace), *options, "--time-limit", TIME_LIMIT, "--json", "-"]
        environment = os.environ | {"LOCKSTEP_TEST_MISCOMPILE": "\x1f".join(mistake)}
        done = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
        if done.returncode not in (0, 1, 3):
            raise RuntimeError(f"{command} ended with {done.returncode}: {done.stderr}")
        result: dict[str, Any] = json.loads(done.stdout)
        return result

    def as_port(self, mutation: Mutation) -> dict[str, Any]:
        self.kernel.write_port(mutation.apply(self.kernel.ptx))
        return self.explain("--engine", "cpu", "--native", str(self.kernel.folder / "native"))

    def through_shim(self, mutation: Mutation) -> dict[str, Any]:
        """The shim gets every instruction of that text wrong."""
        return self.explain("--engine", "shim", "--library", str(SHIM), mistake=(mutation.old, mutation.new))


def fate_of(result: dict[str, Any], lines: set[int]) -> str:
    divergence = result["divergence"]
    if divergence is None:
        return "nothing named"
    if divergence["ptx_line"] in lines:
        return "proved" if divergence["proved"] else "named as evidence"
    return "wrongly proved" if divergence["proved"] else "other evidence"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", metavar="TRACE", help=f"of {', '.join(TRACES)}; all by default")
    parser.add_argument(
        "--count", type=int, default=200, help="how many mutants whose output differs (default 200)"
    )
    parser.add_argument("--seed", type=int, default=1, help="chooses them (default 1)")
    options = parser.parse_args()
    if unknown := [name for name in options.traces if name not in TRACES]:
        parser.error(f"there is no trace {unknown[0]}; the traces are {', '.join(TRACES)}")

    counts: dict[str, Counter[str]] = {way: Counter() for way in WAYS}
    most_probes = 0
    with tempfile.TemporaryDirectory(prefix="lockstep-mutants-") as folder:
        kernels = [kernel for name in options.traces or TRACES for kernel in kernels_of(name, Path(folder))]
        launches = {kernel.folder: Launch(kernel) for kernel in kernels}
        for kernel, mutation in sample(kernels, sys.maxsize, options.seed):
            launch = launches[kernel.folder]
            alike = {number for number, line in enumerate(kernel.ptx.split("\n"), 1) if mutation.old in line}
            for way, run, lines in zip(
                WAYS, (launch.as_port, launch.through_shim), ({mutation.line}, alike), strict=True
            ):
                if counts[way].total() == options.count or (result := run(mutation))["verdict"] != "mismatch":
                    continue
                fate = fate_of(result, lines)
                counts[way][fate] += 1
                most_probes = max(most_probes, result["probes"])
                if fate not in FATES[:2]:
                    print(f"{kernel.trace.stem} {kernel.name}, {mutation} {way}: {fate}", flush=True)
            if all(count.total() == options.count for count in counts.values()):
                break

    print(f"\n| mutants | {' | '.join(FATES)} |\n|---|{'--:|' * len(FATES)}")
    for way, count in counts.items():
        print(f"| {count.total()} {way} | {' | '.join(str(count[fate]) for fate in FATES)} |")
    print(f"\nNone took more than {most_probes} probes.")
    return int(
        any(
            count["wrongly proved"] or count[FATES[0]] + count[FATES[1]] < 0.95 * count.total()
            for count in counts.values()
        )
    )


if __name__ == "__main__":
    sys.exit(main())
