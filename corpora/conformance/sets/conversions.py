"""cvt."""

from collections.abc import Iterator
from random import Random

from case import Case
from patterns import from_patterns

PATTERNS = [
    "cvt(|.sat).(u8|s8|u16|s16).(u|s)32 %r0, %r1;",
    "cvt.(u32.u8|s32.s8|u32.s16|sat.u32.s32|sat.s32.u32|sat.u8.s8|sat.s8.u16) %r0, %r1;",
    "cvt.(u|s)64.(u|s)32 %l0, %r1;",
    "cvt(|.sat).(u|s)32.(u|s)64 %r0, %l1;",
    "cvt.sat.(u64.s64|s64.u64) %l0, %l1;",
    "cvt.pack.sat.(u|s)16.s32 %r0, %r1, %r2;",
    "cvt.pack.sat.(u|s)(2|4|8).s32.b32 %r0, %r1, %r2, %r3;",
    "cvt.(rn|rz|rm|rp).f32.(u|s)32 %f0, %r1;",
    "cvt.(rn|rn.sat).f32.(u8|s8|u16|s16) %f0, %r1;",
    "cvt.(rn|rz|rm|rp).f32.(u|s)64 %f0, %l1;",
    "cvt.(rn|rm).f64.(u|s)64 %d0, %l1;",
    "cvt.rn.f64.(u|s)32 %d0, %r1;",
    "cvt.(rn|rz|rm|rp).f16.(u32|s32|s16) %h0, %r1;",
    "cvt.(rn|rp).f16.(u|s)64 %h0, %l1;",
    "cvt.(rni|rzi|rmi|rpi|rpi.ftz).(u32|s32|f32).f32 %r0, %f1;",
    "cvt.(rni|rzi).(u8|s8|u16|s16).f32 %r0, %f1;",
    "cvt.(rni|rzi|rmi.ftz).(u|s)64.f32 %l0, %f1;",
    "cvt.(rni|rzi|rmi).(u8|s8|u16|s16|u32|s32).f64 %r0, %d1;",
    "cvt.(rni|rzi|rpi).(u64|s64|f64).f64 %l0, %d1;",
    "cvt.(rni|rzi|rmi|rpi).(u16|s16|f16).f16 %s0, %h1;",
    "cvt.rzi.(u8|s8|u32|s32).f16 %r0, %h1;",
    "cvt.rzi.(u|s)64.f16 %l0, %h1;",
    "cvt(|.sat|.ftz|.ftz.sat).f32.f32 %f0, %f1;",
    "cvt.(rn|rz|rm|rp|rn.ftz|rp.ftz|rn.sat).f16.f32 %h0, %f1;",
    "cvt.(rn|rz)(|.relu)(|.satfinite).(f16|bf16).f32 %h0, %f1;",
    "cvt.(rn|rz)(|.relu)(|.satfinite).(f16x2|bf16x2).f32 %x0, %f1, %f2;",
    "cvt.rna(|.satfinite).tf32.f32 %r0, %f1;",
    "cvt.rn.satfinite(|.relu).(e4m3|e5m2)x2.f32 %e0, %f1, %f2;",
    "cvt.rn.satfinite(|.relu).(e4m3|e5m2)x2.f16x2 %e0, %x1;",
    "cvt.rn(|.relu).f16x2.(e4m3|e5m2)x2 %x0, %e1;",
    "cvt.(rn|rz|rm|rp).f16.f64 %h0, %d1;",
    "cvt.(rn|rz|rm|rp|rn.ftz|rn.sat).f32.f64 %f0, %d1;",
    "and.b64 %d1, %d1, 0x3fffffff; or.b64 %d1, %d1, 0x380fffffc0000000; cvt.(rn|rp).ftz.f32.f64 %f0, %d1;",
    "cvt(|.ftz|.sat).f32.f16 %f0, %h1;",
    "cvt.f32.bf16 %f0, %b1;",
    "cvt(|.ftz).f64.f32 %d0, %f1;",
    "cvt.f64.f16 %d0, %h1;",
    "cvt(|.sat).f16.f16 %h0, %h1;",
    "cvt.(sat|rni.sat).f64.f64 %d0, %d1;",
    "sm_90: cvt.(rn|rz)(|.relu).tf32.f32 %r0, %f1;",
    "sm_90: cvt.(rm|rp|rn.ftz).bf16.f32 %b0, %f1;",
    "sm_90: cvt.ftz.f32.bf16 %f0, %b1;",
    "sm_90: cvt.(rn|rz).bf16.f64 %b0, %d1;",
    "sm_90: cvt.f64.bf16 %d0, %b1;",
    "sm_90: cvt.rn.(bf16.f16|f16.bf16) %h0, %h1;",
    "sm_90: cvt.(rn|rz).bf16.(u32|s32) %b0, %r1;",
    "sm_90: cvt.rn.bf16.s64 %b0, %l1;",
    "sm_90: cvt.(rni|rzi).(u|s)32.bf16 %r0, %b1;",
    "sm_90: cvt.(rni|rmi).(s16|bf16).bf16 %s0, %b1;",
]


def cases(random: Random, scale: int) -> Iterator[Case]:
    yield from from_patterns(PATTERNS, random, 512 * scale, edges=24)
