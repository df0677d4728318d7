"""Divergence, calls, barriers, state spaces and asynchronous copies.

A body finds random words in %r1 to %r4, and leaves its results in %x0 to %x3.
"""

from collections.abc import Iterator
from itertools import product
from random import Random

from case import Case

START = """ld.global.v4.b32 {%r1, %r2, %r3, %r4}, [%in];
mov.b32 %x0, 0; mov.b32 %x1, 0; mov.b32 %x2, 0; mov.b32 %x3, 0;
"""
END = "\nst.global.v4.b32 [%out], {%x0, %x1, %x2, %x3};"
# %r10 is the start of 16 bytes for each thread, %r11 the thread's own, and %r12 those of one in another warp.
SHARED = """.shared .align 16 .b8 room[2048]; mov.u32 %r10, room; mad.lo.u32 %r11, %thread, 16, %r10;
xor.b32 %r12, %thread, 37; mad.lo.u32 %r12, %r12, 16, %r10;
"""
MBARRIER = f"""{SHARED}.shared .b64 gate; setp.eq.u32 %p0, %thread, 0;
@%p0 mbarrier.init.shared.b64 [gate], 128; bar.sync 0;
"""

WARPS = {
    "match.any.b32": "and.b32 %r1, %r1, 7; match.any.sync.b32 %x0, %r1, -1;",
    "match.any.b64": "and.b32 %r1, %r1, 1; and.b32 %r2, %r2, 3; mov.b64 %l0, {%r1, %r2}; "
    "match.any.sync.b64 %x0, %l0, -1;",
    "match.all": "setp.lt.u32 %p0, %r1, 0x5000000; selp.b32 %r1, 1, 0, %p0; "
    "match.all.sync.b32 %x0|%p1, %r1, -1; selp.b32 %x1, 1, 0, %p1;",
    "redux": "redux.sync.add.s32 %x0, %r1, -1; redux.sync.min.s32 %x1, %r1, -1; "
    "redux.sync.max.u32 %x2, %r1, -1; redux.sync.xor.b32 %x3, %r1, -1;",
    "redux in groups": "and.b32 %r2, %r2, 7; match.any.sync.b32 %r5, %r2, -1; "
    "redux.sync.and.b32 %x0, %r1, %r5; "
    "redux.sync.or.b32 %x1, %r1, %r5; redux.sync.max.s32 %x2, %r1, %r5; redux.sync.min.u32 %x3, %r1, %r5;",
    "exchanges between branches": """setp.lt.s32 %p0, %r1, 0; setp.lt.s32 %p1, %r2, 0; @%p0 bra other;
shfl.sync.bfly.b32 %x0, %r2, 5, 31, -1; vote.sync.ballot.b32 %x1, %p1, -1; st.global.b32 [%out], %x0;
bra done;
other: shfl.sync.bfly.b32 %x2, %r3, 9, 31, -1; vote.sync.ballot.b32 %x3, !%p1, -1; done:""",
    "exchanges without exited lanes": "setp.lt.s32 %p0, %r1, 0; @%p0 exit; setp.lt.s32 %p1, %r2, 0; "
    "vote.sync.ballot.b32 %x0, %p1, -1; vote.sync.all.pred %p2, !%p0, -1; selp.b32 %x1, 1, 0, %p2;",
    "lanes join behind code that lies out of line": """and.b32 %r1, %r1, 7;
loop: setp.eq.u32 %p0, %r1, 3; @%p0 bra rare;
back: sub.s32 %r1, %r1, 1; setp.gt.s32 %p1, %r1, 0; @%p1 bra loop;
activemask.b32 %x0; bra done;
rare: ld.volatile.global.u32 %x1, [%in]; bra back; done:""",
    "special registers": "mov.u32 %x0, %lanemask_le; mov.u32 %x1, %lanemask_gt; mov.u32 %x2, %laneid; "
    "mov.u32 %x3, WARP_SZ; mov.u32 %r5, %dynamic_smem_size; add.u32 %x3, %x3, %r5;",
    "brx.idx": """rem.u32 %r1, %r1, 3; places: .branchtargets one, two, three; setp.lt.s32 %p0, %r2, 0;
@%p0 brx.idx %r1, places; mov.b32 %x3, 9; one: mov.b32 %x0, 1; two: mov.b32 %x1, 2; three: mov.b32 %x2, 3;""",
    "spin lock": f"""{SHARED}st.shared.v2.u32 [%r11], {{0, 0}}; bar.sync 0;
spin: atom.acquire.cta.shared.cas.b32 %r5, [room], 0, 1; setp.ne.u32 %p0, %r5, 0; @%p0 bra spin;
ld.shared.u32 %r6, [room+4]; add.u32 %r6, %r6, %r1; st.shared.u32 [room+4], %r6;
atom.release.cta.shared.exch.b32 %r5, [room], 0; barrier.sync 0; ld.shared.u32 %x0, [room+4];""",
}

BARRIERS = {
    "bar.red": "setp.lt.s32 %p0, %r1, 0; bar.red.popc.u32 %x0, 0, %p0; setp.lt.u32 %p0, %r1, 0x1000000; "
    "bar.red.or.pred %p1, 1, %p0; barrier.red.and.pred %p2, 2, !%p0; selp.b32 %x1, 1, 0, %p1; "
    "selp.b32 %x2, 1, 0, %p2;",
    "bar.red of pairs of warps": "shr.u32 %r5, %thread, 6; setp.lt.s32 %p0, %r1, 0; "
    "bar.red.popc.u32 %x0, %r5, 64, %p0;",
    "barrier.red without exited threads": "setp.lt.s32 %p0, %r1, 0; @%p0 exit; setp.lt.s32 %p0, %r2, 0; "
    "barrier.red.popc.u32 %x0, 0, %p0; setp.ge.s32 %p0, %r1, 0; barrier.red.and.pred %p1, 0, %p0; "
    "selp.b32 %x1, 1, 0, %p1;",
    "barrier in two branches": f"""{SHARED}setp.lt.s32 %p0, %r1, 0; @%p0 bra other;
st.shared.u32 [%r11], %r2; barrier.sync 3; ld.shared.u32 %x0, [%r12]; bra done;
other: st.shared.u32 [%r11], %r3; barrier.sync 3; ld.shared.u32 %x1, [%r12]; done:""",
    "producers and consumers": f"""{SHARED}shr.u32 %r5, %thread, 6; and.b32 %r6, %thread, 32;
setp.eq.u32 %p0, %r6, 0; @%p0 bra consume; st.shared.u32 [%r11], %r1; bar.arrive %r5, 64; bra done;
consume: bar.sync %r5, 64; ld.shared.u32 %x0, [%r12]; done:""",
    "mbarrier": f"""{MBARRIER}st.shared.u32 [%r11], %r1; mbarrier.arrive.shared.b64 %l0, [gate];
wait: mbarrier.test_wait.shared.b64 %p1, [gate], %l0; @!%p1 bra wait; ld.shared.u32 %x0, [%r12];
st.shared.u32 [%r11+4], %r2; cvta.shared.u64 %l1, gate; mbarrier.arrive.b64 _, [%l1];
again: mbarrier.test_wait.parity.b64 %p1, [%l1], 1; @!%p1 bra again; ld.shared.u32 %x1, [%r12+4];""",
    "mbarrier counts": f"""{SHARED}mbarrier.init.shared.b64 [%r11], 9;
mbarrier.arrive.noComplete.shared.b64 %l0, [%r11], 3; mbarrier.pending_count.b64 %x0, %l0;
mbarrier.arrive_drop.noComplete.shared.b64 %l0, [%r11], 5; mbarrier.pending_count.b64 %x1, %l0;
mbarrier.test_wait.shared.b64 %p0, [%r11], %l0; selp.b32 %x2, 1, 0, %p0; mbarrier.arrive.shared.b64 _, [%r11];
mbarrier.arrive.noComplete.shared.b64 %l0, [%r11], 1; mbarrier.pending_count.b64 %x3, %l0;
mbarrier.inval.shared.b64 [%r11];""",
    "cp.async.mbarrier": f"""{MBARRIER}cp.async.cg.shared.global [%r11], [%in], 16;
cp.async.mbarrier.arrive.shared.b64 [gate]; mbarrier.arrive.shared.b64 %l0, [gate];
wait: mbarrier.test_wait.shared.b64 %p1, [gate], %l0; @!%p1 bra wait; ld.shared.u32 %x0, [%r12];
cp.async.ca.shared.global [%r11+8], [%in], 8; cp.async.mbarrier.arrive.noinc.shared.b64 [gate];
again: mbarrier.test_wait.parity.shared.b64 %p1, [gate], 1; @!%p1 bra again; ld.shared.u32 %x1, [%r12+12];""",
}

MEMORY = {
    "cache hints": """createpolicy.fractional.L2::evict_last.b64 %l0, 0.5; prefetch.global.L2 [%in];
prefetchu.L1 [%in];
ld.global.L2::cache_hint.b32 %x0, [%in], %l0; ld.global.nc.L1::no_allocate.L2::128B.b32 %x1, [%in+4];
ldu.global.b32 %x2, [table]; ld.relaxed.gpu.global.b32 %x3, [%in+8]; fence.acq_rel.gpu; membar.sys;""",
    "generic addresses": f"""{SHARED}.local .align 4 .b8 own[16]; and.b32 %r5, %r1, 3;
st.local.u32 [own], %r2; st.shared.u32 [%r11], %r3; cvta.local.u64 %l0, own;
cvt.u64.u32 %l1, %r11; cvta.shared.u64 %l1, %l1; setp.eq.u32 %p0, %r5, 1; @%p0 mov.b64 %l0, %l1;
setp.eq.u32 %p0, %r5, 2; @%p0 cvta.const.u64 %l0, fixed; setp.eq.u32 %p0, %r5, 3; @%p0 mov.b64 %l0, %in;
ld.u32 %x0, [%l0]; isspacep.local %p0, %l0; @%p0 or.b32 %x1, %x1, 1; isspacep.shared %p0, %l0;
@%p0 or.b32 %x1, %x1, 2;
isspacep.const %p0, %l0; @%p0 or.b32 %x1, %x1, 4; isspacep.global %p0, %l0; @%p0 or.b32 %x2, %x2, 1;""",
    "b128": """.reg .b128 one, two; ld.global.b128 one, [%in]; mov.b128 {%l0, %l1}, one;
add.u64 %l0, %l0, %l1;
mov.b128 two, {%l1, %l0}; st.relaxed.gpu.global.b128 [%out], two;
ld.global.v4.b32 {%x3, %x2, %x1, %x0}, [%out];""",
    "initialisers": """and.b32 %r1, %r1, 3; ld.global.u64 %l0, [pointer]; mad.wide.u32 %l0, %r1, 2, %l0;
ld.s16 %x0, [%l0]; mov.u64 %l1, fixed; mad.wide.u32 %l1, %r1, 4, %l1; ld.const.b32 %x1, [%l1];""",
    "alloca": """and.b32 %r5, %r1, 60; add.u32 %r6, %r5, 4; cvt.u64.u32 %l1, %r6; cvt.u64.u32 %l2, %r5;
alloca.u64 %l0, %l1, 16; add.u64 %l0, %l0, %l2; st.local.u32 [%l0], %r2; stacksave.u64 %l3;
alloca.u64 %l4, 8; st.local.u32 [%l4+4], %r3; ld.local.u32 %x1, [%l4+4]; stackrestore.u64 %l3;
ld.local.u32 %x0, [%l0];""",
}
VARIABLES = """.global .align 4 .s16 table[6] = {1, -2, 3, -4, 0x7fff};
.const .f32 fixed[4] = {1.5, 0f7fc00001, -0.1}; .global .u64 pointer = generic(table)+4;"""

CALLS = {
    "registers and recursion": "and.b32 %r1, %r1, 7; call (%x0), fibonacci, (%r1); "
    "call (%x1), fibonacci, (6);",
    "indirect": """and.b32 %r5, %r2, 1; mov.u64 %l0, functions; mad.wide.u32 %l0, %r5, 8, %l0;
ld.global.u64 %l0, [%l0];
and.b32 %r1, %r1, 7; type: .callprototype (.reg .b32 _) _ (.reg .b32 _); call (%x0), %l0, (%r1), type;
list: .calltargets fibonacci, negate; call (%x1), %l0, (%r1), list;""",
    "structures": """{ .param .align 8 .b8 given[16]; .param .align 8 .b8 got[16];
st.param.v2.b32 [given], {%r1, %r2}; st.param.v2.b32 [given+8], {%r3, %r4}; call (got), swap, (given);
ld.param.v2.b32 {%x0, %x1}, [got]; ld.param.v2.b32 {%x2, %x3}, [got+8]; }""",
    "malloc and free": """call (%l0), malloc, (40); st.v2.u32 [%l0+32], {%r1, %r2};
ld.volatile.u32 %x0, [%l0+36];
cvt.u32.u64 %x1, %l0; and.b32 %x1, %x1, 15; isspacep.global %p0, %l0; selp.b32 %x2, 1, 0, %p0;
call free, (%l0);""",
    "printing": """setp.lt.u32 %p0, %index, 2; .local .align 8 .b8 values[16]; st.local.u32 [values], %r1;
st.local.f64 [values+8], 0.5; cvta.local.u64 %l1, values; cvta.global.u64 %l0, text;
@%p0 call (%x0), vprintf, (%l0, %l1);""",
}
FUNCTIONS = f""".func (.reg .b32 out) fibonacci(.reg .b32 n) {{
.reg .b32 a, b; .reg .pred small; mov.b32 out, n; setp.lt.u32 small, n, 2; @small ret;
sub.u32 a, n, 1; call (a), fibonacci, (a); sub.u32 b, n, 2; call (b), fibonacci, (b); add.u32 out, a, b;
ret; }}
.func (.reg .b32 out) negate(.reg .b32 n) {{ neg.s32 out, n; ret; }}
.func (.param .align 8 .b8 out[16]) swap(.param .align 8 .b8 pair[16]) {{
.reg .b64 a, b; ld.param.b64 a, [pair]; ld.param.b64 b, [pair+8]; st.param.b64 [out], b;
st.param.b64 [out+8], a; ret; }}
.extern .func (.param .b64 address) malloc(.param .b64 size);
.extern .func free(.param .b64 address);
.extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
.global .u64 functions[2] = {{fibonacci, negate}};
.global .b8 text[16] = {{{", ".join(map(str, b"%08x %% %.2f" + bytes([10])))}}};"""


def copies() -> Iterator[tuple[str, str]]:
    for size, rest in product((4, 8, 16), ("", ", %r5", ", %p0")):
        yield (
            f"cp.async {size}{rest}",
            f"""{SHARED}st.shared.v4.b32 [%r11], {{1, 2, 3, 4}}; rem.u32 %r5, %r1, {size + 1};
setp.lt.s32 %p0, %r2, 0;
cp.async.ca.shared.global [%r11], [%in], {size}{rest}; cp.async.commit_group; cp.async.wait_group 0;
bar.sync 0;
ld.shared.v4.b32 {{%x0, %x1, %x2, %x3}}, [%r12];""",
        )


def cases(random: Random, scale: int) -> Iterator[Case]:
    threads = 512 * scale
    data = random.randbytes(16 * threads)
    for bodies, declarations in (
        (WARPS | BARRIERS | dict(copies()), ""),
        (MEMORY, VARIABLES),
        (CALLS, FUNCTIONS),
    ):
        for name, body in bodies.items():
            yield Case(
                name, START + body + END, threads, data, 16, declarations=declarations, shared_bytes=48
            )
