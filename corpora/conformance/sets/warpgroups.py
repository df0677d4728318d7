"""wgmma in every type and shape, sparse too, with every layout that a descriptor can name."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from random import Random

from case import Case
from values import pack

from sets.matrices import BITS, EXTREMES, FLOATS, KINDS, ORDERED_PAIRS, Values, registers

GOLDENS = "hashes"

# A thread's input has 16 bytes each of A, B, C and sparsity metadata. %l0 is the block's first.
RECORD = 64
# Shared memory is 16 KiB of A, then 32 KiB of B. Both repeat the inputs with a period that no stride has.
B_START, SHARED_BYTES = 16 << 10, 48 << 10
FILL = f""".shared .align 1024 .b8 room[{SHARED_BYTES}]; mad.wide.s32 %l0, %thread, -{RECORD}, %in;
mov.u32 %r4, %thread; mov.u32 %r5, room;
fill: rem.u32 %r6, %r4, 127; mad.wide.u32 %l1, %r6, {RECORD}, %l0; setp.ge.u32 %p0, %r4, {B_START // 16};
@%p0 add.u64 %l1, %l1, 16; ld.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%l1]; mad.lo.u32 %r6, %r4, 16, %r5;
st.shared.v4.b32 [%r6], {{%r0, %r1, %r2, %r3}}; add.u32 %r4, %r4, THREADS;
setp.lt.u32 %p0, %r4, {SHARED_BYTES // 16}; @%p0 bra fill; fence.proxy.async.shared::cta; bar.sync 0;
shr.u32 %r5, %r5, 4; cvt.u64.u32 %l2, %r5; ld.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%in];
ld.global.b32 %r7, [%in+48];"""
SWIZZLES = {0: 0, 128: 1, 64: 2, 32: 3}


@dataclass(frozen=True)
class Layout:
    """A matrix in shared memory. All but `base` and `transposed` are in bytes."""

    swizzle: int = 0
    leading: int = 128
    stride: int = 512
    start: int = 0
    base: int = 0
    transposed: bool = False

    def __str__(self) -> str:
        return (
            f"{self.swizzle} {self.leading} {self.stride} {self.start} {self.base}" + " T" * self.transposed
        )

    def descriptor(self, area: int) -> int:
        fields = (area + self.start) // 16 | self.leading // 16 << 16 | self.stride // 16 << 32
        return fields | self.base << 49 | SWIZZLES[self.swizzle] << 62


@dataclass(frozen=True)
class Product:
    types: str  # Of D, A and B.
    n: int = 8
    values: Values = KINDS[1]
    a: Layout | None = Layout()  # None for registers.
    b: Layout = Layout()
    scales: tuple[str, int, int] = ("1", 1, 1)  # Of D, A and B.
    extra: str = ""
    selector: int | None = None  # None if A is dense.

    @property
    def form(self) -> str:
        k = (256 if self.selector is None else 512) // BITS[self.types.split(".")[1]]
        sparse = "" if self.selector is None else ".sp"
        return f"wgmma.mma_async{sparse}.sync.aligned.m64n{self.n}k{k}.{self.types}{self.extra}"

    @property
    def words(self) -> int:
        return self.n * BITS[self.types.split(".")[0]] // 64

    def instruction(self, first: int = 0) -> str:
        """D is %x`first` and those after it."""
        kind = self.types.split(".")[1]
        operands = [registers("x", first, self.words), "%l3" if self.a else registers("r", 0, 4), "%l4"]
        operands += [] if self.selector is None else ["%r7", str(self.selector)]
        operands += map(str, self.scales if kind in FLOATS else self.scales[:1])
        if BITS[kind] == 16:
            operands += [str(int(layout.transposed)) for layout in (self.a, self.b) if layout]
        return f"{self.form} {', '.join(operands)};"

    def descriptors(self) -> str:
        a, b = (self.a or Layout()).descriptor(0), self.b.descriptor(B_START)
        return f"add.u64 %l3, %l2, {a:#x}; add.u64 %l4, %l2, {b:#x};"


class Maker:
    def __init__(self, seed: int, blocks: int) -> None:
        self.seed = seed
        self.blocks = blocks
        self.input = cache(self.make_input)

    def make_input(self, types: str, values: Values, threads: int) -> bytes:
        random = Random(f"{self.seed} {types} {values.name}")
        c, a, b = types.split(".")
        pairs = [0b0100, 0b1110] if a == "tf32" else ORDERED_PAIRS
        data = bytearray()
        for _ in range(threads):
            for kind, exponents in [(a, values.factors), (b, values.factors), (c, values.accumulator)]:
                data += values.draw(random, kind, exponents)[:16]
            data += pack(16, [sum(random.choice(pairs) << 4 * i for i in range(8))])
        return bytes(data)

    def case(self, name: str, p: Product, work: str, words: int, block: int = 128) -> Case:
        """`work` finds random accumulators in the first `words` of %x, and leaves its results there.

        %p1 holds in every other block.
        """
        lines = [FILL.replace("THREADS", str(block)), "and.b32 %r8, %block, 1; setp.ne.u32 %p1, %r8, 0;"]
        for i in range(0, words, 2):
            lines.append(
                f"xor.b32 %r8, %thread, {i // 4}; mad.wide.u32 %l1, %r8, {RECORD}, %l0; "
                f"ld.global.v2.b32 {registers('x', i, 2)}, [%l1+{32 + i % 4 * 4}];"
            )
        lines += [p.descriptors(), "wgmma.fence.sync.aligned;", work]
        lines += [f"st.global.v2.b32 [%out+{4 * i}], {registers('x', i, 2)};" for i in range(0, words, 2)]
        threads = block * max(self.blocks, 2 if "%p1" in work else 1)
        data = self.input(p.types, p.values, threads)
        return Case(name, "\n".join(lines), threads, data, 4 * words, block=block, target="sm_90a")

    def single(self, p: Product, detail: str = "") -> Case:
        name = f"{p.form.replace('.mma_async', '').replace('.sync.aligned', '')} {detail or p.values.name}"
        return self.case(name, p, f"{p.instruction()} {COMMIT} {wait(0)}", p.words)

    def pipelines(self) -> Iterator[Case]:
        p = Product("f32.f16.f16", 16, KINDS[0], Layout(128, 16, 1024), Layout(128, 16, 1024))
        step = "add.u64 %l3, %l3, 2; add.u64 %l4, %l4, 2;"
        chain = f"{p.instruction()} {step} {p.instruction()} {COMMIT} {step} {p.instruction(8)} {COMMIT}"
        yield self.case("wgmma in two groups", p, f"{chain} {wait(1)} neg.f32 %x0, %x0; {wait(0)}", 16)
        loop = f"""mov.u32 %r8, 0; next: setp.ne.u32 %p2, %r8, 0;
{replace(p, scales=("%p2", 1, 1)).instruction()} {COMMIT} {wait(1)} {step}
add.u32 %r8, %r8, 1; setp.lt.u32 %p0, %r8, 4; @%p0 bra next; {wait(0)}"""
        yield self.case("wgmma in a loop", p, loop, 8)
        yield self.case("wgmma in three warpgroups", p, loop, 8, block=384)
        yield self.case("setmaxnreg", p, f"{loop} setmaxnreg.dec.sync.aligned.u32 24;", 8)
        others = f"setp.lt.u32 %p0, %thread, 128; @%p0 exit; wgmma.fence.sync.aligned; {loop}"
        yield self.case("wgmma in the second warpgroup", p, others, 8, block=256)
        # A product that wgmma reads is fused into no sum. One that passes it is.
        alone = f"wgmma.fence.sync.aligned; {p.instruction()} {COMMIT} {wait(0)}"
        for name, target in [("on a product", "%x0"), ("between a product and its sum", "%x10")]:
            work = f"mul.f32 {target}, %x8, %x9; add.f32 %x11, {target}, %x11; {alone}"
            later = f"add.f32 %x12, {target}, %x12; mov.b32 %x10, 0;"
            yield self.case(f"wgmma {name}", p, f"{work} {later}", 16)
        # Once one thread has waited, the whole warpgroup has read its operands.
        reuse = f"""{p.instruction()} {COMMIT} {wait(0)} setp.eq.u32 %p0, %thread, 0;
@%p0 st.shared.v4.b32 [room+{B_START}], {{0, 0, 0, 0}};"""
        yield self.case("wgmma before one thread reuses B", p, reuse, 8)


COMMIT = "wgmma.commit_group.sync.aligned;"


def wait(pending: int) -> str:
    return f"wgmma.wait_group.sync.aligned {pending};"


HALVES = ["f32.f16.f16", "f16.f16.f16"]
WIDE_RANGE = ["f32.bf16.bf16", "f32.tf32.tf32"]
BYTES = [f"{d}.{a}.{b}" for d, a, b in product(("f32", "f16"), ("e4m3", "e5m2"), ("e4m3", "e5m2"))]
INTEGERS = [f"s32.{a}.{b}" for a, b in product(("s8", "u8"), repeat=2)]


def arithmetic() -> Iterator[Product]:
    for types, values in [*product(HALVES, KINDS), *product(WIDE_RANGE, KINDS[1:3] + EXTREMES)]:
        yield Product(types, 32, values)
    for types in BYTES:
        alike = types.endswith(("e4m3.e4m3", "e5m2.e5m2"))
        for values in [*KINDS[:4], KINDS[6]] if alike else KINDS[1:2]:
            yield Product(types, 32, values)
    for types, extra in product(INTEGERS, ("", ".satfinite")):
        yield Product(types, 16, extra=extra)
    yield Product("s32.b1.b1", 16, extra=".and.popc")


def operands() -> Iterator[tuple[Product, str]]:
    for types in [*HALVES, *WIDE_RANGE, BYTES[1], BYTES[6], INTEGERS[1], "s32.b1.b1"]:
        p = Product(types, 24, extra=".and.popc" * types.endswith("b1"))
        yield replace(p, a=None), "registers"
        yield replace(p, scales=("%p1", 1, 1)), "afresh"
        if not types.startswith("s32"):
            yield replace(p, scales=("1", -1, 1)), "minus A"
            yield replace(p, a=None, scales=("0", -1, -1)), "minus both"
            yield replace(p, a=None, scales=("1", 1, -1)), "minus B"
        if not types.endswith("b1"):
            for selector in (0, 1) if BITS[types.split(".")[1]] > 8 else (0,):
                yield replace(p, selector=selector), f"selector {selector}"
            yield replace(p, a=None, selector=0), "registers"
    yield Product(HALVES[0], 8, KINDS[2], scales=("0", 1, 1)), "afresh over edges"
    yield Product(INTEGERS[0], extra=".satfinite", selector=0), "selector 0"
    for n in range(8, 257, 8):
        yield Product(HALVES[n // 8 % 2], n, b=Layout(128, 16, 1024)), "shape"
    for types in [HALVES[1], *WIDE_RANGE, BYTES[0], INTEGERS[0]]:
        yield Product(types, 256, b=Layout(64, 16, 512)), "shape"
    yield Product(HALVES[0], 256, b=Layout(128, 4096, 1024, transposed=True), selector=0), "shape"


def layouts() -> Iterator[tuple[Product, str]]:
    for swizzle, transposed in product(SWIZZLES, (False, True)):
        atom = 8 * max(swizzle, 16)
        packed = Layout(swizzle, 4 * atom, atom, transposed=transposed)
        spread = replace(packed, leading=atom, stride=atom + 512 if swizzle < 128 else atom)
        further = replace(packed, start=1024 + swizzle // 2)
        shifted = replace(packed, start=384, base=3)
        for layout in (packed, spread, further, shifted):
            yield Product(HALVES[0], 136, a=layout, b=layout), str(layout)
        yield Product(WIDE_RANGE[0], 24, a=Layout(), b=packed, selector=1), str(packed)
        yield Product(HALVES[1], 24, a=packed, selector=0), f"A {packed}"
        if not transposed:
            for types in (WIDE_RANGE[1], BYTES[0], INTEGERS[2]):
                yield Product(types, 24, a=packed, b=further), str(further)


def cases(random: Random, scale: int) -> Iterator[Case]:
    maker = Maker(random.getrandbits(32), max(scale // 2, 1))
    yield from map(maker.single, arithmetic())
    for p, detail in [*operands(), *layouts()]:
        yield maker.single(p, detail)
    yield from maker.pipelines()
