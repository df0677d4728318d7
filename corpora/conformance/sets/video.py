"""The scalar and SIMD video instructions."""

from collections.abc import Iterator
from random import Random

from case import Case
from patterns import from_patterns

PATTERNS = [
    "v(add|sub|absdiff|min|max).(u32.u32.u32|s32.s32.s32|u32.s32.u32|s32.u32.s32)(|.sat) %r0, %r1, %r2;",
    "v(add|sub|absdiff|max).(u32.s32.u32|s32.u32.s32)(|.sat) %r0, %r1.b1, %r2.h1;",
    "v(add|sub|absdiff|min).(u32.u32.u32|s32.s32.s32)(|.sat).(add|min|max) %r0, %r1, %r2, %r3;",
    "v(add|sub|max).(u32.u32.s32|s32.s32.u32)(|.sat) %r0.(b0|b2|h0|h1), %r1.h0, %r2.b3, %r3;",
    "v(shl|shr).(u32.u32|s32.s32|u32.s32|s32.u32).u32(|.sat).(clamp|wrap) %r0, %r1, %r2;",
    "v(shl|shr).s32.s32.u32.clamp.(add|max) %r0, %r1.h1, %r2.b0, %r3;",
    "vmad.(u32.u32.u32|s32.s32.s32|s32.s32.u32)(|.po)(|.sat)(|.shr7|.shr15) %r0, %r1, %r2, %r3;",
    "vmad.(u32.u32.u32|s32.s32.u32)(|.sat)(|.shr7) %r0, (-%r1.h0, %r2.b1, %r3|%r1.h1, %r2.h0, -%r3|-%r1, "
    "-%r2, %r3);",
    "vset.(u32.u32|s32.u32|s32.s32).(lt|ge|eq) %r0, %r1, %r2;",
    "vset.s32.u32.gt.(add|min|max) %r0, %r1.b2, %r2.h0, %r3;",
    "vset.u32.s32.ne %r0.b1, %r1.h1, %r2.b0, %r3;",
    "v(add|sub|avrg|absdiff|min|max)(2|4).(u32.u32.u32|s32.s32.s32|u32.s32.u32)(|.sat|.add) %r0, %r1, %r2, "
    "%r3;",
    "v(add|absdiff)2.s32.u32.s32(|.sat|.add) %r0.(h0|h1), %r1.h03, %r2.h21, %r3;",
    "v(sub|max)4.s32.u32.s32(|.sat|.add) %r0.(b20|b321), %r1.b0167, %r2.b2534, %r3;",
    "vset(2|4).(u32.u32|s32.s32).(eq|ne|lt|le|gt|ge)(|.add) %r0, %r1, %r2, %r3;",
    "vset2.s32.u32.lt(|.add) %r0.h1, %r1.h12, %r2.h30, %r3;",
    "vset4.s32.u32.ge(|.add) %r0.b30, %r1.b7120, %r2.b3456, %r3;",
]
# Too many to commit, so only for a scale above 1.
TYPES = "(u|s)32.(u|s)32"
SOURCES = "(%r1, %r2|%r1.b2, %r2.h1)"
EVERY_FORM = [
    form
    for opcode in [
        f"v(add|sub|absdiff|min|max).{TYPES}.(u|s)32(|.sat)",
        f"v(shl|shr).{TYPES}.u32(|.sat).clamp",
        f"vset.{TYPES}.lt",
    ]
    for form in [
        f"{opcode} %r0, {SOURCES};",
        f"{opcode}.(add|min|max) %r0, {SOURCES}, %r3;",
        f"{opcode} %r0.(b1|h0|h1), {SOURCES}, %r3;",
    ]
]
EVERY_FORM += [
    f"vmad.{TYPES}.(u|s)32(|.sat)(|.shr7) %r0, (%r1, %r2, %r3|-%r1, %r2, %r3|%r1.h1, %r2, -%r3);",
    f"v(add|sub|avrg|absdiff|min|max)(2|4).{TYPES}.(u|s)32(|.sat|.add) %r0, %r1, %r2, %r3;",
]


def cases(random: Random, scale: int) -> Iterator[Case]:
    yield from from_patterns(PATTERNS, random, 256 * scale, edges=96 * min(scale, 6))
    if scale > 1:
        yield from from_patterns(EVERY_FORM, random, 256, edges=96)
