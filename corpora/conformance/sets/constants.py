"""Approximate instructions on constants, which the assembler works out itself."""

from collections.abc import Iterator
from random import Random

from case import Case
from patterns import expand
from values import EDGES, F32

PATTERNS = [
    "(rcp|sqrt|rsqrt|ex2|lg2|sin|cos).approx(|.ftz).f32 %f0, X;",
    "tanh.approx.f32 %f0, X;",
    "div.(approx|full)(|.ftz).f32 %f0, (%f1|0f3FC90FDB), X;",
    "mov.f32 %f2, X; lg2.approx.f32 %f3, %f2; mul.f32 %f3, %f3, 0f3F317218; ex2.approx.f32 %f0, %f3;",
]


def cases(random: Random, scale: int) -> Iterator[Case]:
    constants = [F32.edge(index) for index in range(EDGES)]
    constants += [F32.awkward(random) for _ in range(24 * scale)]
    for text in (text for pattern in PATTERNS for text in expand(pattern)):
        # Each constant has its own registers, as it would from a compiler.
        statements = [text.replace("X", f"0f{x:08X}") for x in constants]
        lines = [
            f"{{ .reg .f32 %f0, %f2, %f3; {statement} st.global.b32 [%out+{4 * i}], %f0; }}"
            for i, statement in enumerate(statements)
        ]
        body = "\n".join(["ld.global.b32 %f1, [%in];", *lines])
        name = " ".join(word for word in text.split() if ".approx" in word or ".full" in word)
        yield Case(
            name, body, 1, F32.between(random, 120, 130).to_bytes(4, "little"), 4 * len(lines), block=1
        )
