"""Arithmetic on floats, and their comparison."""

from collections.abc import Iterator
from random import Random

from case import Case
from patterns import from_patterns

BINARY = [
    "setp.(eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan|eq.ftz).f32 %p0, %f1, %f2;",
    "setp.(lt|neu).f64 %p0, %d1, %d2;",
    "setp.(lt|neu|eq.ftz).f16 %p0, %h1, %h2;",
    "setp.(le|gtu.ftz).f16x2 %p0¦%p4, %x1, %x2;",
    "set.(lt|geu).(u32|f32).f32 %r0, %f1, %f2;",
    "set.(lt|neu).(u32|f16x2).f16x2 %r0, %x1, %x2;",
    "set.(ge|equ.ftz).(u16|f16).f16 %s0, %h1, %h2;",
    "set.gt.s32.f16 %r0, %h1, %h2;",
    "set.gt.f16.f32 %h0, %f1, %f2;",
    "(add|sub|mul).(rn|rz|rm|rp|rn.ftz|rn.sat).f32 %f0, %f1, %f2;",
    "(add|mul).(rz|rm|rp).ftz.f32 %f0, %f1, %f2;",
    "div.(rn|rz|rm|rp)(|.ftz).f32 %f0, %f1, %f2;",
    "fma.(rn|rz|rm|rp|rn.ftz|rz.ftz|rp.ftz|rn.sat).f32 %f0, %f1, %f2, %f3;",
    "mad.rn.f32 %f0, %f1, %f2, %f3;",
    "(min|max)(|.ftz|.NaN|.xorsign.abs|.ftz.NaN.xorsign.abs).f32 %f0, %f1, %f2;",
    "copysign.f32 %f0, %f1, %f2;",
    "(add|sub|mul|div).(rn|rz|rm|rp).f64 %d0, %d1, %d2;",
    "(min|max|copysign).f64 %d0, %d1, %d2;",
    "fma.(rn|rz|rm|rp).f64 %d0, %d1, %d2, %d3;",
    "(add|sub|mul).(rn|rn.ftz|rn.sat).f16 %h0, %h1, %h2;",
    "fma.rn(|.ftz.relu).f16 %h0, %h1, %h2, %h3;",
    "(add.rn|sub.rn|mul.rn|mul.rn.sat|min|max|max.NaN|min.ftz|min.xorsign.abs).f16x2 %x0, %x1, %x2;",
    "fma.rn(|.ftz|.sat|.relu).f16x2 %x0, %x1, %x2, %x3;",
    "fma.rn(|.relu).bf16 %b0, %b1, %b2, %b3;",
    "fma.rn(|.relu).bf16x2 %y0, %y1, %y2, %y3;",
    "(min|max.NaN).bf16 %b0, %b1, %b2;",
    "(min.NaN|max|max.xorsign.abs).bf16x2 %y0, %y1, %y2;",
    # A product that is a tie, and an addend far too small for a double to keep.
    "and.b32 %y1, %y1, 0x80708070; or.b32 %y1, %y1, 0x3f803f80; and.b32 %y2, %y2, 0x80788078; "
    "or.b32 %y2, %y2, 0x7e007e00; fma.rn.bf16x2 %y0, %y1, %y2, %y3;",
    # Results within a few steps of the smallest normal.
    "and.b32 %f1, %f1, 0x80000fff; or.b32 %f1, %f1, 0x00800000; and.b32 %f2, %f1, 0xfff; "
    "mad.lo.s32 %f2, %f2, -2, 0x3f800000; "
    "(mul.rn.ftz.f32 %f0, %f1, %f2|mul.rp.ftz.f32 %f0, %f1, %f2|fma.rn.ftz.f32 %f0, %f1, %f2, 0f00000000);",
    "and.b32 %x1, %x1, 0x803f803f; and.b32 %x2, %x1, 0x3f003f; or.b32 %x1, %x1, 0x04000400; "
    "mad.lo.s32 %x2, %x2, -2, 0x3c003c00; mul.rn.ftz.f16x2 %x0, %x1, %x2;",
    "sm_90: (add|sub|mul).rn.bf16 %b0, %b1, %b2;",
    "sm_90: (add|sub|mul).rn.bf16x2 %y0, %y1, %y2;",
    "sm_90: setp.(lt|neu).bf16 %p0, %b1, %b2;",
    "sm_90: set.(ge|ltu).(u32|bf16x2).bf16x2 %r0, %y1, %y2;",
]
UNARY = [
    "(sqrt|rcp).(rn|rz|rm|rp)(|.ftz).f32 %f0, %f1;",
    "(sqrt|rcp).(rn|rz|rm|rp).f64 %d0, %d1;",
    "(abs|neg)(|.ftz).f32 %f0, %f1;",
    "(abs|neg).f64 %d0, %d1;",
    "(abs|neg)(|.ftz).f16x2 %x0, %x1;",
    "(abs|neg).f16 %h0, %h1;",
    "(abs|neg).bf16 %b0, %b1;",
    "(abs|neg).bf16x2 %y0, %y1;",
    "testp.(finite|infinite|number|notanumber|normal|subnormal).f32 %p0, %f1;",
    "testp.(finite|normal|subnormal).f64 %p0, %d1;",
]


def cases(random: Random, scale: int) -> Iterator[Case]:
    yield from from_patterns(BINARY, random, 768 * scale)
    yield from from_patterns(UNARY, random, 512 * scale, edges=24)
