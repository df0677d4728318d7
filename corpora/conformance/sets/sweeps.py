"""The special function unit over many inputs, which each thread folds into a checksum.

There are 2^18 × scale³ of them, and from a scale of 26 on, all 2^32. A half always takes all its values.
"""

from collections.abc import Iterator
from random import Random

from case import Case
from patterns import expand

WORDS = [
    "(rcp|sqrt|rsqrt|ex2|lg2|sin|cos|tanh).approx.f32 %r0, %r1;",
    "mov.b64 %d1, {%r2, %r1}; (rcp|rsqrt).approx.ftz.f64 %d0, %d1; mov.b64 {%r5, %r0}, %d0;",
]
HALVES = [
    "(ex2.approx.f16|tanh.approx.f16|ex2.approx.ftz.bf16|tanh.approx.bf16)x2 %r0, %r1;",
    "cvt.rn.satfinite.(e4m3|e5m2)x2.f16x2 %h0, %r1; cvt.u32.u16 %r0, %h0;",
]
THREADS = 2048


def sweep(text: str, start: int, count: int) -> Case:
    # An odd factor visits every word once, and every low half once in the first 2^16.
    body = f"""mov.u32 %r2, 0; mov.u32 %r3, 0;
NEXT: mad.lo.u32 %r1, %r3, {THREADS}, %index; mad.lo.u32 %r1, %r1, 0x9E3779B1, {start};
{text}
shf.l.wrap.b32 %r2, %r2, %r2, 5; mad.lo.u32 %r2, %r2, 0x85EBCA6B, %r0;
add.u32 %r3, %r3, 1; setp.lt.u32 %p0, %r3, {count // THREADS}; @%p0 bra NEXT;
st.global.b32 [%out], %r2;"""
    name = next(word for word in text.split() if ".approx" in word or ".satfinite" in word)
    return Case(name, body, THREADS, b"", 4, block=32, target="sm_90" if "bf16" in text else "sm_89")


def cases(random: Random, scale: int) -> Iterator[Case]:
    for patterns, count in [(WORDS, min(2**18 * scale**3, 2**32)), (HALVES, 2**16)]:
        yield from (
            sweep(text, random.getrandbits(32), count) for pattern in patterns for text in expand(pattern)
        )
