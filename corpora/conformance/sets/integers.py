"""Integer arithmetic, bits and comparisons."""

from collections.abc import Iterator
from random import Random

from case import Case
from patterns import from_patterns

BINARY = [
    "(add|sub|mul.lo|mul.hi|min|max|div|rem).(u|s)16 %s0, %s1, %s2;",
    "(add|sub|mul.lo|mul.hi|min|max|div|rem|mul24.lo|mul24.hi).(u|s)32 %r0, %r1, %r2;",
    "(add|sub|mul.lo|mul.hi|min|max|div|rem).(u|s)64 %l0, %l1, %l2;",
    "(add|sub).sat.s32 %r0, %r1, %r2;",
    "(mad.lo|mad.hi|mad24.lo|mad24.hi|sad).(u|s)32 %r0, %r1, %r2, %r3;",
    "(mad|mad24).hi.sat.s32 %r0, %r1, %r2, %r3;",
    "(mad.lo|mad.hi|sad).(u|s)16 %s0, %s1, %s2, %s3;",
    "(mad.lo|mad.hi|sad).(u|s)64 %l0, %l1, %l2, %l3;",
    "mul.wide.(u|s)16 %r0, %s1, %s2;",
    "mad.wide.(u|s)16 %r0, %s1, %s2, %r3;",
    "mul.wide.(u|s)32 %l0, %r1, %r2;",
    "mad.wide.(u|s)32 %l0, %r1, %r2, %l3;",
    "(and.b|or.b|xor.b|shl.b|shr.u|shr.s)32 %r0, %r1, %r2;",
    "(shl.b|shr.u|shr.s)16 %s0, %s1, %r2;",
    "(shl.b|shr.u|shr.s)64 %l0, %l1, %r2;",
    "(shf.l.wrap|shf.l.clamp|shf.r.wrap|shf.r.clamp|prmt).b32 %r0, %r1, %r2, %r3;",
    "bfe.(u|s)32 %r0, %r1, %r2, %r3;",
    "bfe.(u|s)64 %l0, %l1, %r2, %r3;",
    "and.b32 %r2, %r2, 127; and.b32 %r3, %r3, 127; bfe.(u|s)64 %l0, %l1, %r2, %r3;",
    "bfi.b32 %r0, %f1, %r1, %r2, %r3;",
    "bfi.b64 %l0, %d1, %l1, %r2, %r3;",
    "and.b32 %r2, %r2, 127; and.b32 %r3, %r3, 127; bfi.b64 %l0, %d1, %l1, %r2, %r3;",
    "(szext.clamp.u|szext.clamp.s|szext.wrap.u|szext.wrap.s|bmsk.clamp.b|bmsk.wrap.b)32 %r0, %r1, %r2;",
    "and.b32 %r2, %r2, 31; rem.s32 %r3, %r3, 20; fns.b32 %r0, %r1, %r2, %r3;",
    "setp.(eq.b|lt.s|ge.s|le.u|hi.u)32 %p0, %r1, %r2;",
    "setp.(ne.s|gt.s|lo.u)64 %p0, %l1, %l2;",
    "setp.lt.(and|or|xor).s16 %p0¦%p4, %s1, %s2, !%p3;",
    "set.(lt|eq).(u32|f32).(s|u)32 %r0, %r1, %r2;",
    "set.ge.and.s32.s64 %r0, %l1, %l2, %p3;",
    # Carries, which a subtraction and an addition may hand each other.
    "(add|sub).cc.u32 %r0, %r1, %r2; (addc|subc).u32 %r4, %r3, %r1;",
    "(add|sub).cc.s64 %l0, %l1, %l2; (addc|subc).s64 %l4, %l3, %l1;",
    "add.cc.u32 %r5, %r3, %r3; (addc|subc).cc.s32 %r0, %r1, %r2; (addc|subc).u32 %r4, 0, 0;",
    "sub.cc.u32 %r5, %r3, %r1; (addc|subc).cc.u64 %l0, %l1, %l2; (addc|subc).u32 %r4, 0, 0;",
    "add.cc.u32 %r5, %r1, %r3; (mad|madc).(lo|hi).cc.(u|s)32 %r0, %r1, %r2, %r3; "
    "madc.hi.u32 %r4, %r1, %r2, 0;",
    "add.cc.u64 %l5, %l1, %l3; (mad|madc).(lo|hi).cc.u64 %l0, %l1, %l2, %l3; madc.lo.s64 %l4, %l1, %l2, 0;",
    "add.cc.u32 %r0, %r1, %r2; @%p1 add.cc.u32 %r0, %r2, %r3; addc.u32 %r4, 0, 0;",
]
OTHERS = [
    "(abs.s|neg.s|not.b|cnot.b|popc.b|clz.b|brev.b|bfind.u|bfind.s|bfind.shiftamt.u)32 %r0, %r1;",
    "(abs.s|neg.s|not.b|cnot.b)16 %s0, %s1;",
    "(abs.s|neg.s|not.b|cnot.b|brev.b)64 %l0, %l1;",
    "(popc.b|clz.b|bfind.s|bfind.u|bfind.shiftamt.s)64 %r0, %l1;",
    "lop3.b32 %r0, %r1, %r2, %r3, (0x96|0x1b|0xe8);",
    "lop3.(or|and).b32 %r0¦%p4, %r1, %r2, %r3, 0x80, %p1;",
    "prmt.b32.(f4e|b4e|rc8|ecl|ecr|rc16) %r0, %f1, %f2, %r3;",
    "(dp4a|dp2a.lo|dp2a.hi).(u|s)32.(u|s)32 %r0, %r1, %r2, %r3;",
    "(and|or|xor).pred %p0, %p1, %p2;",
    "selp.b64 %l0, %l1, %l2, %p3;",
    "slct.b32.s32 %r0, %r1, %r2, %r3;",
    "slct(|.ftz).b64.f32 %l0, %l1, %l2, %f1;",
    "mov.b64 {%s0, %s5, %s4, %s6}, %l1;",
    "mov.b32 %r0, {%s1, %s2};",
    "mov.v2.u32 {%r0, %r4}, {%r1, %r2}; mov.v2.u32 {%r0, %r4}, {%r4, %r0};",
    "sm_90: (add|min|max).(u|s)16x2 %r0, %r1, %r2;",
    "sm_90: (min|max).relu.(s32|s16x2) %r0, %r1, %r2;",
]


def cases(random: Random, scale: int) -> Iterator[Case]:
    yield from from_patterns(BINARY, random, 768 * scale)
    yield from from_patterns(OTHERS, random, 256 * scale, edges=96 * min(scale, 6))
