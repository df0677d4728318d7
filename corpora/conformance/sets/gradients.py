"""Levels from gradients, which are only close. A texel holds its level; gradients.toml has the bound."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from random import Random

from case import Case, Format, Sampler

from sets.images import RESULT, make_image, read_case
from sets.textures import NORMALIZED

FLOATS = Format("float", 32, 1)
READS = {
    "1d": ((201, 0, 0, 0), "{%r0}], {%r1}, {%r2}"),
    "2d": ((101, 77, 0, 0), "{%r0, %r0}], {%r1, %r2}, {%r3, %r4}"),
    "3d": ((32, 20, 27, 0), "{%r0, %r0, %r0, %r0}], {%r1, %r2, %r3, %r3}, {%r4, %r5, %r6, %r6}"),
}


def cases(random: Random, scale: int) -> Iterator[Case]:
    values = [random.uniform(-0.3, 0.3) for _ in range(8 * 1024 * scale)]
    data = struct.pack(f"{len(values)}f", *values)
    sampler = Sampler("point", "clamp", NORMALIZED, level_filter="linear", levels=(-0.3, 0, 9))
    for geometry, (shape, operands) in READS.items():
        image = make_image(lambda level, count: struct.pack("f", level) * count, FLOATS, shape, 6)
        text = f"tex.grad.{geometry}.v4.f32.f32 {RESULT}, [%object, {operands};"
        yield read_case(f"tex.grad.{geometry}", text, data, replace(image, sampler=sampler))
