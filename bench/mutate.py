#!/usr/bin/env python3
"""Replays mutants of the corpus's kernels as ports, and explains each one that passes.

It needs the Python package: run it as `PYTHONPATH=build/python /usr/bin/python3 bench/mutate.py`.
Exits 1 if a mutant that passes has no explanation, or a kernel fails as its own port.
"""

import argparse
import itertools
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from mutation.corpus import TRACES, Kernel, kernels_of
from mutation.mutator import KINDS, Mutation, mutations
from mutation.survivors import Explanation, explain

EXITS = {1: "mismatch", 3: "unchecked"}
COLUMNS = [*EXITS.values(), *(explanation.value for explanation in Explanation)]


def sample(kernels: list[Kernel], count: int, seed: int) -> list[tuple[Kernel, Mutation]]:
    """Takes a mutant of each kind from each kernel in turn, so that the rare kinds are all there."""
    chance = random.Random(seed)
    groups = []
    for kernel in kernels:
        found = list(mutations(kernel.ptx, kernel.name))
        chance.shuffle(found)
        groups += [[(kernel, one) for one in found if one.kind == kind] for kind in KINDS]
    chance.shuffle(groups)
    return [mutant for turn in itertools.zip_longest(*groups) for mutant in turn if mutant][:count]


def try_mutant(kernel: Kernel, mutation: Mutation) -> tuple[str, str]:
    """What became of it with no policy, and with the corpus's."""
    mutant = mutation.apply(kernel.ptx)
    strict = kernel.replay(mutant, None)
    lenient = kernel.replay(mutant, kernel.policy) if kernel.policy else strict
    why = explain(kernel, mutation) if 0 in (strict, lenient) else Explanation.NONE
    why_strict = Explanation.NONE if why is Explanation.WITHIN_POLICY else why
    return EXITS.get(strict, why_strict.value), EXITS.get(lenient, why.value)


def print_table(title: str, counts: Counter[tuple[str, str]]) -> None:
    rows = {kind: [counts[kind, column] for column in COLUMNS] for kind in KINDS}
    rows["all"] = [sum(column) for column in zip(*rows.values(), strict=True)]
    print(f"\n| {title} | mutants | {' | '.join(COLUMNS)} |\n|---|{'--:|' * (len(COLUMNS) + 1)}")
    for kind, row in rows.items():
        print(f"| {kind} | {sum(row)} | {' | '.join(map(str, row))} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", metavar="TRACE", help=f"of {', '.join(TRACES)}; all by default")
    parser.add_argument("--count", type=int, default=1200, help="how many mutants (default 1200)")
    parser.add_argument("--seed", type=int, default=1, help="chooses them (default 1)")
    parser.add_argument("--list", action="store_true", help="print each mutant that is no mismatch")
    options = parser.parse_args()
    if unknown := [name for name in options.traces if name not in TRACES]:
        parser.error(f"there is no trace {unknown[0]}; the traces are {', '.join(TRACES)}")
    if options.count < 1:
        parser.error("--count takes a number from 1")

    strict: Counter[tuple[str, str]] = Counter()
    lenient: Counter[tuple[str, str]] = Counter()
    failed = False
    with tempfile.TemporaryDirectory(prefix="lockstep-mutants-") as folder:
        kernels = [kernel for name in options.traces or TRACES for kernel in kernels_of(name, Path(folder))]
        exits = [kernel.replay(kernel.ptx, None) for kernel in kernels]
        print(f"{exits.count(0)} of {len(kernels)} kernels pass as their own ports")
        for kernel, code in zip(kernels, exits, strict=True):
            if code != 0:
                print(f"{kernel.trace.stem} {kernel.name}, unchanged: {EXITS[code]}")
                failed = failed or code == 1
        for kernel, mutation in sample(kernels, options.count, options.seed):
            fates = try_mutant(kernel, mutation)
            strict[mutation.kind, fates[0]] += 1
            lenient[mutation.kind, fates[1]] += 1
            is_unexplained = Explanation.NONE.value in fates
            failed = failed or is_unexplained
            if is_unexplained or (options.list and set(fates) != {EXITS[1]}):
                print(f"{kernel.trace.stem} {kernel.name}, {mutation} [{', '.join(fates)}]", flush=True)
    print_table("with no policy", strict)
    print_table("with the corpus's", lenient)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
