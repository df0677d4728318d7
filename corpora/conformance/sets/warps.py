"""Shuffles, votes and atomics."""

from collections.abc import Iterator
from random import Random

from case import Case
from patterns import from_patterns

PATTERNS = [
    "shfl.sync.(up|down|bfly|idx).b32 %r0, %r1, %r2, (0|31|0x181f|0x1800), -1;",
    "vote.sync.ballot.b32 %r0, (%p1|!%p1), -1;",
    "setp.ne.u32 %p1, %r1, 1; vote.sync.(all|any|uni).pred %p0, %p1, -1;",
    "st.b32 [%out], %r1; atom.global.(add.u|min.s|max.u|inc.u|dec.u|xor.b|exch.b)32 %r3, [%out], %r2; "
    "ld.b32 %r0, [%out];",
    "st.b32 [%out], %f1; red.global.add.f32 [%out], %f2; ld.b32 %f0, [%out];",
    "st.b64 [%out], %d1; red.global.add.f64 [%out], %d2; ld.b64 %d0, [%out];",
    ".shared .b32 sums[128]; mov.u32 %r5, sums; mad.lo.u32 %r5, %thread, 4, %r5; "
    "st.shared.b32 [%r5], %f1; red.shared.add.f32 [%r5], %f2; ld.shared.b32 %f0, [%r5];",
]


def cases(random: Random, scale: int) -> Iterator[Case]:
    return from_patterns(PATTERNS, random, 1024 * scale)
