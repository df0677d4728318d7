"""Cases from lines of PTX, with every operand loaded and every result stored for them.

A register's letter says what it holds:

    p        a predicate                     h, f, d   f16, f32, f64
    s, r, l  integers of 16, 32, 64 bits     x         two f16
    e        any 16 bits, as of two fp8      b, y      one and two bf16

Numbers 1 to 3 are inputs, 0 and 4 are results, and higher ones are free. "(a|b)" stands for one case with
each choice, and "¦" for PTX's own bar. A pattern that starts with HOPPER needs sm_90.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from random import Random

from case import Case
from values import BF16, EDGES, F16, F32, F64, Float, Integer, pack

HOPPER = "sm_90: "

# The widest come first, which keeps every operand aligned.
KINDS: dict[str, tuple[Float | Integer, ...]] = {
    "d": (F64,),
    "l": (Integer(64),),
    "f": (F32,),
    "r": (Integer(32),),
    "x": (F16, F16),
    "y": (BF16, BF16),
    "h": (F16,),
    "b": (BF16,),
    "s": (Integer(16),),
    "e": (Integer(16),),
    "p": (Integer(16),),
}
SIZES = {letter: sum(part.bits for part in parts) // 8 for letter, parts in KINDS.items()}


def expand(pattern: str) -> Iterator[str]:
    choice = re.search(r"\(([^()]*)\)", pattern)
    if choice is None:
        yield pattern.replace("¦", "|")
        return
    for text in choice[1].split("|"):
        yield from expand(pattern[: choice.start()] + text + pattern[choice.end() :])


def operand(random: Random, letter: str, edge: int | None, thread: int) -> int:
    first, *rest = KINDS[letter]
    if letter == "p":
        return random.getrandbits(1)
    if letter == "e":
        return thread % 256 | random.getrandbits(8) << 8
    low = first.awkward(random) if edge is None else first.edge(edge)
    return low | sum(part.awkward(random) << 16 for part in rest)


def from_patterns(patterns: list[str], random: Random, threads: int, edges: int = EDGES**2) -> Iterator[Case]:
    """The first `edges` threads get pairs of edges as operands 1 and 2; by default, every pair."""
    texts = [text for pattern in patterns for text in expand(pattern)]
    inputs = [(letter, n) for letter in KINDS for n in (1, 2, 3) if any(f"%{letter}{n}" in t for t in texts)]
    records = bytearray()
    for thread in range(threads):
        pair = thread * 7 % EDGES**2 if edges < EDGES**2 else thread
        choices = [pair % EDGES, pair // EDGES, random.randrange(EDGES)]
        for letter, n in inputs:
            edge = choices[n - 1] if thread < edges else None
            records += pack(SIZES[letter], [operand(random, letter, edge, thread)])
        records += bytes(-len(records) % 8)
    data = bytes(records)
    for text in texts:
        case = with_loads_and_stores(text.removeprefix(HOPPER), inputs, threads, data)
        yield replace(case, target="sm_90") if text.startswith(HOPPER) else case


def with_loads_and_stores(text: str, inputs: list[tuple[str, int]], threads: int, data: bytes) -> Case:
    def used(letter: str, number: int) -> bool:
        return re.search(rf"%{letter}{number}\b", text) is not None

    lines = []
    offset = 0
    for letter, n in inputs:
        if letter == "p" and used(letter, n):
            lines.append(f"ld.global.b16 %s9, [%in+{offset}]; setp.ne.u16 %p{n}, %s9, 0;")
        elif used(letter, n):
            lines.append(f"ld.global.b{8 * SIZES[letter]} %{letter}{n}, [%in+{offset}];")
        offset += SIZES[letter]
    lines.append(text)
    results = [(letter, n) for letter in KINDS for n in (0, 4) if used(letter, n)]
    size = SIZES[results[0][0]]
    for place, (letter, n) in enumerate(results):
        if letter == "p":
            lines.append(f"selp.u16 %s9, 1, 0, %p{n}; st.global.b16 [%out+{place * size}], %s9;")
        else:
            lines.append(f"st.global.b{8 * SIZES[letter]} [%out+{place * size}], %{letter}{n};")
    name = " ".join(re.findall(r"(?:^|[;:]) *(?:@!?%p\d+ )?([a-z]\w*(?:\.\w+)*) ", text))
    return Case(name, "\n".join(lines), threads, data, size * len(results))
