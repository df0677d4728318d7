"""Approximate functions of constants, which the assembler works out itself."""

from collections.abc import Iterator
from random import Random

from case import Case
from patterns import expand
from values import F32


def cases(random: Random, scale: int) -> Iterator[Case]:
    count = 64 * scale
    arguments = [F32.between(random, F32.bias - 4, F32.bias + 1) for _ in range(count)]
    for form in expand("(rcp|sqrt|rsqrt|ex2|lg2|sin|cos|tanh).approx.f32"):
        mask = 0x7FFF_FFFF if form.startswith(("sqrt", "rsqrt", "lg2")) else 0xFFFF_FFFF
        lines = [
            f"{form} %f0, 0f{x & mask:08X}; st.global.b32 [%out+{4 * i}], %f0;"
            for i, x in enumerate(arguments)
        ]
        yield Case(form, "\n".join(lines), 1, b"", 4 * count, block=1)
