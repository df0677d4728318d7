"""The approximate instructions."""

from collections.abc import Iterator
from random import Random

from case import Case
from patterns import from_patterns

UNARY = [
    "(rcp|sqrt|rsqrt|ex2|lg2|sin|cos).approx(|.ftz).f32 %f0, %f1;",
    "tanh.approx.f32 %f0, %f1;",
    "(rcp.approx.ftz|rsqrt.approx.ftz|rsqrt.approx).f64 %d0, %d1;",
    "(ex2|tanh).approx.f16 %h0, %h1;",
    "(ex2|tanh).approx.f16x2 %x0, %x1;",
    "sm_90: (ex2.approx.ftz|tanh.approx).bf16 %b0, %b1;",
    "sm_90: (ex2.approx.ftz|tanh.approx).bf16x2 %y0, %y1;",
]
DIVISIONS = [
    "div.(approx|full)(|.ftz).f32 %f0, %f1, %f2;",
    "div.(approx|full)(|.ftz).f32 %f0, %f1, (0f40400000|0f40E00000|0f3FC90FDB|0f7E900000|0f00012345);",
    "div.(approx|full)(|.ftz).f32 %f0, (0f3F800000|0f40400000), %f1;",
]


def cases(random: Random, scale: int) -> Iterator[Case]:
    yield from from_patterns(UNARY, random, 2048 * scale, edges=24)
    yield from from_patterns(DIVISIONS, random, 1024 * scale)
