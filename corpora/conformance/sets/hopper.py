"""What else came with sm_90: stmatrix, larger f64 shapes, elect, fences, bulk copies and their barriers.

The bodies in tables are as in `execution`.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from random import Random

from case import Case
from patterns import from_patterns
from values import BF16, F16, F32, F64, Float, Integer

from sets.atomics import INTEGERS, operands
from sets.execution import END, SHARED, START
from sets.matrices import KINDS, Maker, registers

GOLDENS = "hashes"

ELECTED = "selp.b32 %x1, 1, 0, %p1;"
CONTROL = {
    "elect": f"elect.sync %x0|%p1, -1; {ELECTED} elect.sync _|%p2, 0xffffffff; selp.b32 %x2, 1, 0, %p2;",
    "elect in groups": "and.b32 %r2, %r2, 3; match.any.sync.b32 %r5, %r2, -1; "
    f"elect.sync %x0|%p1, %r5; {ELECTED}",
    "elect in a branch": "setp.lt.s32 %p0, %r1, 0; vote.sync.ballot.b32 %r5, %p0, -1; @!%p0 bra done; "
    f"elect.sync %x0|%p1, %r5; {ELECTED} done:",
    "elect without exited lanes": f"setp.lt.s32 %p0, %r1, 0; @%p0 exit; elect.sync %x0|%p1, -1; {ELECTED}",
    "fences": f"""{SHARED}st.shared.u32 [%r11], %r1; fence.proxy.async; fence.proxy.async.global;
fence.proxy.async.shared::cta; fence.proxy.async.shared::cluster; fence.proxy.alias; membar.proxy.alias;
fence.mbarrier_init.release.cluster; fence.sc.cluster; fence.acq_rel.cluster; fence.cluster;
fence.acquire.sys; fence.release.cta; fence.acquire.sync_restrict::shared::cluster.cluster;
fence.release.sync_restrict::shared::cta.cluster; fence.proxy.tensormap::generic.release.gpu;
fence.proxy.async::generic.acquire.sync_restrict::shared::cluster.cluster;
fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster;
bar.sync 0; ld.shared.u32 %x0, [%r12];""",
    "griddepcontrol": "griddepcontrol.wait; ld.global.u32 %x0, [%in+4]; griddepcontrol.launch_dependents;",
    "the cluster of a lone block": f"""{SHARED}st.relaxed.cluster.shared::cluster.u32 [%r11], %r1;
atom.acq_rel.cluster.shared::cluster.add.u32 %x0, [%r11], %r2; bar.sync 0;
ld.acquire.cluster.shared::cluster.u32 %x1, [%r12]; cvta.shared.u64 %l0, room;
isspacep.shared::cluster %p0, %l0; selp.b32 %x2, 1, 0, %p0;""",
}

# %p0 holds in thread 0, whose %in and %out are the block's.
GATE = f"""{SHARED}.shared .b64 gate; setp.eq.u32 %p0, %thread, 0;
st.shared.v4.b32 [%r11], {{%r4, %r3, 1, 2}}; @%p0 mbarrier.init.shared::cta.b64 [gate], 1;
fence.proxy.async; bar.sync 0;
"""
LOAD = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
READ = "ld.shared.v4.b32 {%x0, %x1, %x2, %x3}, [%r12];"


def await_phase(label: str, parity: int) -> str:
    return f"{label}: mbarrier.try_wait.parity.shared::cta.b64 %p1, [gate], {parity}; @!%p1 bra {label};"


def is_over(result: int, parity: int) -> str:
    return f"mbarrier.test_wait.parity.shared.b64 %p1, [%r11], {parity}; selp.b32 %x{result}, 1, 0, %p1;"


COPIES = {
    "cp.async.bulk to shared": f"""{GATE}@%p0 mbarrier.arrive.expect_tx.shared::cta.b64 _, [gate], 2000;
@%p0 {LOAD} [room+32], [%in+16], 2000, [gate]; {await_phase("wait", 0)} {READ}""",
    "cp.async.bulk before its bytes are expected": f"""{GATE}createpolicy.fractional.L2::evict_first.b64 %l0;
@%p0 cp.async.bulk.prefetch.L2.global [%in], 2048; mov.u32 %r5, 1024;
@%p0 {LOAD.replace("cluster", "cta")}.L2::cache_hint [room], [%in+1024], %r5, [gate], %l0;
@%p0 {LOAD} [room+1024], [%in], %r5, [gate]; bar.sync 0; setp.eq.u32 %p0, %thread, 100;
@%p0 mbarrier.arrive.expect_tx.release.cta.shared::cta.b64 %l1, [gate], 2048;
{await_phase("wait", 0)} {READ}""",
    "cp.async.bulk from every thread": f"""{GATE}mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [gate], 16;
{LOAD} [%r11], [%in], 16, [gate]; bar.sync 0; @%p0 mbarrier.arrive.shared::cluster.b64 _, [gate];
{await_phase("wait", 0)} {READ}""",
    "cp.async.bulk to global": f"""{GATE}
@%p0 cp.async.bulk.global.shared::cta.bulk_group [%out], [room+48], 1984;
cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0; cp.async.bulk.wait_group 0; bar.sync 0;
ld.volatile.global.v4.b32 {{%x3, %x2, %x1, %x0}}, [%out];""",
    "mbarrier transactions": f"""{SHARED}mbarrier.init.shared.b64 [%r11], 3; and.b32 %r1, %r1, 0xfff0;
mbarrier.expect_tx.shared.b64 [%r11], %r1; mbarrier.arrive.expect_tx.shared.b64 %l0, [%r11], 48;
mbarrier.arrive.shared.b64 _, [%r11], 2; {is_over(0, 0)}
mbarrier.complete_tx.shared.b64 [%r11], %r1; {is_over(1, 0)}
mbarrier.complete_tx.relaxed.cta.shared.b64 [%r11], 48; {is_over(2, 0)}
mbarrier.arrive_drop.expect_tx.shared.b64 %l0, [%r11], 16; mbarrier.complete_tx.shared.b64 [%r11], 16;
mbarrier.arrive.shared.b64 _, [%r11], 2; mbarrier.try_wait.acquire.cluster.shared.b64 %p1, [%r11], %l0, 100;
selp.b32 %x3, 1, 0, %p1;""",
}

# 0x7ff7 is the NaN with which a tensor copy fills what lies out of bounds.
OUT_OF_BOUNDS = (
    "and.b32 %r5, %thread, 56; "
    + "".join(
        f"setp.eq.u32 %p5, %r5, {8 * n}; @%p5 prmt.b32 %{{0}}{operand}, %{{0}}{operand}, {nan}, 0x3254; "
        for n, (operand, nan) in enumerate(product((1, 2, 3), ("0x7ff7", "0xfff7")))
    )
    + "fma.rn.oob(|.relu).{1} %{0}0, %{0}1, %{0}2, %{0}3;"
)

# Whether the assembler fuses across each.
BETWEEN = [
    "fence.proxy.async.shared::cta;",
    "fence.proxy.async;",
    "fence.proxy.alias;",
    "fence.mbarrier_init.release.cluster;",
    "griddepcontrol.wait;",
    "elect.sync _¦%p5, -1;",
    "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;",
]

HALVES: dict[str, Float] = {"f16": F16, "bf16": BF16}


def tiles(random: Random) -> Iterator[Case]:
    data = random.randbytes(32 * 16)
    start = """.shared .align 16 .b8 tile[512]; mov.u32 %r8, tile; mad.lo.u32 %r10, %thread, 16, %r8;
ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%in]; st.shared.v4.b32 [%r10], {1, 2, 3, 4}; bar.sync 0;
mul.lo.u32 %r9, %thread, 13; and.b32 %r9, %r9, 31; mad.lo.u32 %r9, %r9, 16, %r8;
cvt.u64.u32 %l0, %r9; cvta.shared.u64 %l0, %l0;"""
    end = f"bar.sync 0; ld.shared.v4.b32 {registers('x', 0, 4)}, [%r10];{END}"
    for count, trans in product((1, 2, 4), ("", ".trans")):
        space, address = ("", "%l0") if count == 2 else (".shared", "%r9")
        form = f"stmatrix.sync.aligned.m8n8.x{count}{trans}{space}.b16"
        yield Case(
            form, f"{start}\n{form} [{address}], {registers('r', 0, count)};\n{end}", 32, data, 16, block=32
        )


def doubles(random: Random, scale: int) -> Iterator[Case]:
    maker = Maker(random.getrandbits(32), 32 * scale)
    for k, values in product((4, 8, 16), KINDS[1:3]):
        yield maker.mma(16, k, "f64.f64.f64", values)
    for k, rounding in [(4, ".rz"), (8, ".rm"), (16, ".rp")]:
        yield maker.mma(16, k, "f64.f64.f64", KINDS[1], rounding)


def atomics(random: Random, scale: int) -> Iterator[Case]:
    """An input is the old value and the operand, of 16 bytes each. An output is the new value and the old."""
    threads = 640 * scale

    def values(element: Float | Integer) -> bytes:
        """The first elements of each thread go through all pairs of edges."""
        edges, others = operands(random, threads, element), random.randbytes(16)
        return b"".join(
            edges[at : at + 8] + edges[at + 16 : at + 24] + edges[at + 8 : at + 16] + others[:8]
            for at in range(0, len(edges), 24)
        )

    kinds: dict[str, Float | Integer] = {
        **HALVES,
        "f32": F32,
        "f64": F64,
        "32": Integer(32),
        "64": Integer(64),
    }
    inputs = {name: values(element) for name, element in kinds.items()}
    words = registers("x", 0, 4)
    start = f"ld.global.v4.b32 {words}, [%in]; st.global.v4.b32 [%out], {words};"

    def case(form: str, kind: str, body: str) -> Case:
        return Case(form, f"{start}\n{body}", threads, inputs[kind], 32)

    forms = [("add", count, "f32") for count in (2, 4)]
    for operation, half in product(("add", "min", "max"), HALVES):
        forms += [(f"{operation}.noftz", count, half) for count in (2, 4, 8)]
        forms += [(f"{operation}.noftz", count, f"{half}x2") for count in (2, 4)]
    for index, (operation, count, kind) in enumerate(forms):
        letter, size = ("h", 2) if kind in HALVES else ("r", 4)
        given, got = registers(letter, 0, count), registers(letter, 8, count)
        load = " ".join(f"ld.b{8 * size} %{letter}{i}, [%in+{16 + i * size}];" for i in range(count))
        save = " ".join(f"st.b{8 * size} [%out+{16 + i * size}], %{letter}{8 + i};" for i in range(count))
        form = f"{['.global', '', '.relaxed.gpu.global'][index % 3]}.{operation}.v{count}.{kind}"
        element = kind.removesuffix("x2")
        yield case(f"atom{form}", element, f"{load} atom{form} {got}, [%out], {given}; {save}")
        yield case(f"red{form}", element, f"{load} red{form} [%out], {given};")

    room = f"{SHARED}st.shared.v4.b32 [%r11], {words};"
    back = f"ld.shared.v4.b32 {words}, [%r11]; st.v4.b32 [%out], {words};"
    for space, before, at, after in [("global", "", "%out", ""), ("shared", room, "%r11", back)]:
        for kind, bits, r in [("bf16", 16, "%h"), ("bf16x2", 32, "%r")]:
            form = f"atom.{space}.add.noftz.{kind}"
            update = f"ld.b{bits} {r}0, [%in+16]; {form} {r}1, [{at}], {r}0; st.b{bits} [%out+16], {r}1;"
            yield case(form, "bf16", f"{before} {update} {after}")
        # Three threads in four expect a value with one half wrong, or both.
        wide = """.reg .b128 old, new, expected; ld.b128 new, [%in+16]; ld.v2.b64 {%l0, %l1}, [%in];
cvt.u64.u32 %l2, %thread; and.b64 %l3, %l2, 1; xor.b64 %l0, %l0, %l3; and.b64 %l3, %l2, 2;
xor.b64 %l1, %l1, %l3; mov.b128 expected, {%l0, %l1};"""
        for operation, sources in [("exch", "new"), ("cas", "expected, new")]:
            form = f"atom.{space}.{operation}.b128"
            yield case(
                form, "64", f"{before} {wide} {form} old, [{at}], {sources}; st.b128 [%out+16], old; {after}"
            )

    bulk = [(f"{operation}.{kind}", kind[1:]) for operation in INTEGERS for kind in INTEGERS[operation]]
    bulk += [
        (f"{operation}.{half}", half) for operation, half in product(("add.noftz", "min", "max"), HALVES)
    ]
    for operation, kind in [*bulk, ("add.f32", "f32"), ("add.f64", "f64")]:
        if operation.startswith(("cas", "exch")):
            continue
        form = f"cp.reduce.async.bulk.global.shared::cta.bulk_group.{operation}"
        body = f"""ld.global.v4.b32 {words}, [%in+16]; {room} fence.proxy.async;
{form} [%out], [%r11], 16; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
        yield case(f"cp.reduce.async.bulk.{operation}", kind, body)


def cases(random: Random, scale: int) -> Iterator[Case]:
    threads = 256 * scale
    data = random.randbytes(16 * threads)
    patterns = [OUT_OF_BOUNDS.format("x", "f16x2"), OUT_OF_BOUNDS.format("y", "bf16x2")]
    sums = [f"mul.f32 %f5, %f1, %f2; {between} add.f32 %f0, %f5, %f3;" for between in BETWEEN]
    for case in [
        *from_patterns(sums, random, threads, edges=0),
        *tiles(random),
        *doubles(random, scale),
        *atomics(random, scale),
        *(replace(c, name=c.name.split()[-1]) for c in from_patterns(patterns, random, threads, edges=24)),
        *(Case(name, START + body + END, threads, data, 16) for name, body in (CONTROL | COPIES).items()),
    ]:
        yield replace(case, target="sm_90")
