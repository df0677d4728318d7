"""mma in every shape and type, sparse too; wmma; ldmatrix and movmatrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from random import Random

from case import Case
from values import BF16, E4M3, E5M2, EDGES, F16, F32, F64, pack

FLOATS = {"f16": F16, "bf16": BF16, "tf32": F32, "f32": F32, "f64": F64, "e4m3": E4M3, "e5m2": E5M2}
BITS = {"s32": 32, "s8": 8, "u8": 8, "s4": 4, "u4": 4, "b1": 1} | {name: f.bits for name, f in FLOATS.items()}
# A thread's input has this many bytes for each of A, B and C, and then sparsity metadata.
PART = 64
ORDERED_PAIRS = [0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110]


@dataclass(frozen=True)
class Values:
    """Unbiased exponents of the factors and of the accumulator, which each type cuts to its own range."""

    name: str
    factors: tuple[int, int]
    accumulator: tuple[int, int]
    zeros_in_64: int = 0
    edges_in_64: int = 0

    def draw(self, random: Random, kind: str, exponents: tuple[int, int]) -> bytes:
        if kind not in FLOATS:
            ends = [0x7FFF_FF00, 0x8000_0100] if kind == "s32" else []
            return pack(4, [random.choice([random.getrandbits(32), *ends]) for _ in range(PART // 4)])
        element = FLOATS[kind]
        lowest, highest = (min(max(e + element.bias, 0), element.top - 1) for e in exponents)

        def one() -> int:
            choice = random.randrange(64)
            if choice < self.zeros_in_64 + self.edges_in_64:
                return element.edge(random.randrange(2 if choice < self.zeros_in_64 else EDGES))
            return element.between(random, lowest, highest)

        return pack(element.bits // 8, [one() for _ in range(PART * 8 // element.bits)])


KINDS = [
    Values("near one", (-3, 1), (-7, 3)),
    Values("wide", (-15, 7), (-37, 18)),
    Values("edges", (-5, 9), (-27, 127), 8, 2),
    Values("small", (-15, -7), (-57, -12)),
    Values("subnormal", (-15, -14), (-127, -27)),
    Values("sparse", (-15, 3), (-127, 3), 48),
    Values("zeros", (-15, -13), (-127, -126), 60),
]
# For the types that have the range of f32.
EXTREMES = [Values("underflow", (-80, -62), (-127, -124), 16), Values("overflow", (56, 64), (120, 127))]
EXTREMES += [Values("any", (-127, 60), (-127, 0), 40)]


def registers(letter: str, first: int, count: int) -> str:
    return "{" + ", ".join(f"%{letter}{first + i}" for i in range(count)) + "}"


def fragment(kind: str, number: int, count: int) -> tuple[str, str]:
    """The registers of A, B, C or D, and the statements that load them or, for D, store them."""
    letter, size = ("d", 8) if kind == "f64" else ("r", 4)
    first = 8 * number
    if number == 3:
        moves = [f"st.global.b{8 * size} [%out+{i * size}], %{letter}{first + i};" for i in range(count)]
    else:
        start = number * PART
        moves = [
            f"ld.global.b{8 * size} %{letter}{first + i}, [%in+{start + i * size}];" for i in range(count)
        ]
    return registers(letter, first, count), " ".join(moves)


def count_of(kind: str, elements: int) -> int:
    return elements * BITS[kind] // 32 // max(BITS[kind], 32)


class Maker:
    def __init__(self, seed: int, threads: int) -> None:
        self.seed = seed
        self.threads = threads
        self.part = cache(self.make_part)

    def make_part(self, values: Values, kind: str, number: int) -> list[bytes]:
        random = Random(f"{self.seed} {values.name} {number}")
        exponents = values.accumulator if number == 2 else values.factors
        return [values.draw(random, kind, exponents) for _ in range(self.threads)]

    def multiply(
        self, form: str, types: str, counts: list[int], values: Values, selector: int | None = None
    ) -> Case:
        """`types` and `counts` are those of A, B, C and D."""
        kinds = types.split(".")
        a, b, c, d = (fragment(kinds[number], number, counts[number]) for number in range(4))
        sparse = "" if selector is None else f", %r40, {selector}"
        body = f"""{a[1]} {b[1]} {c[1]} ld.global.b32 %r40, [%in+{3 * PART}];
{form} {d[0]}, {a[0]}, {b[0]}, {c[0]}{sparse};
{d[1]}"""
        # What no register takes is zero, which costs the trace nothing.
        sizes = [count * max(BITS[kind], 32) // 8 for kind, count in zip(kinds, counts, strict=True)]
        random = Random(self.seed)
        pairs = [0b0100, 0b1110] if kinds[0] == "tf32" else ORDERED_PAIRS
        data = bytearray()
        for thread in range(self.threads):
            for n in range(3):
                data += self.part(values, kinds[n], n)[thread][: sizes[n]].ljust(PART, b"\0")
            data += pack(8, [0 if selector is None else sum(random.choice(pairs) << 4 * i for i in range(8))])
        return Case(f"{form} {values.name}", body, self.threads, bytes(data), sizes[3], block=32)

    def mma(
        self, m: int, k: int, types: str, values: Values, extra: str = "", selector: int | None = None
    ) -> Case:
        a, b, c = types.split(".")
        stored = k if selector is None else k // 2
        counts = [count_of(a, m * stored), count_of(b, k * 8), count_of(c, m * 8), count_of(c, m * 8)]
        variant = "" if selector is None else ".sp::ordered_metadata" if selector % 2 else ".sp"
        form = f"mma{variant}.sync.aligned.m{m}n8k{k}.row.col.{c}.{a}.{b}.{c}{extra}"
        return self.multiply(form, f"{types}.{c}", counts, values, selector)

    def dense(self) -> Iterator[Case]:
        for values in KINDS:
            for k, c in product((8, 16), ("f16", "f32")):
                yield self.mma(16, k, f"f16.f16.{c}", values)
        for values, (k, a) in product(
            KINDS[:3] + EXTREMES, [(8, "bf16"), (16, "bf16"), (4, "tf32"), (8, "tf32")]
        ):
            yield self.mma(16, k, f"{a}.{a}.f32", values)
        for values in KINDS[:3]:
            yield self.mma(8, 4, "f64.f64.f64", values)
        for c in ("f16", "f32"):
            for values in [*KINDS[:3], KINDS[6]]:
                yield self.mma(16, 32, f"e4m3.e4m3.{c}", values)
            for k, pair in [(32, "e5m2.e5m2"), (32, "e4m3.e5m2"), (16, "e5m2.e4m3")]:
                yield self.mma(16, k, f"{pair}.{c}", KINDS[1])
        for bits, (m, k) in product((8, 4), [(8, 128), (16, 128), (16, 256)]):
            for a, b, extra in [("s", "s", ""), ("u", "s", ".satfinite"), ("u", "u", ".satfinite")]:
                yield self.mma(m, k // bits, f"{a}{bits}.{b}{bits}.s32", KINDS[0], extra)
        for (m, k), operation in product([(8, 128), (16, 128), (16, 256)], ("xor", "and")):
            yield self.mma(m, k, "b1.b1.s32", KINDS[0], f".{operation}.popc")

    def quad_pairs(self) -> Iterator[Case]:
        """m8n8k4 on f16, which is four products in each warp."""
        forms = [(layout, KINDS[1]) for layout in ("row.col", "col.row")] + [
            ("row.row", KINDS[6]),
            ("col.col", KINDS[2]),
        ]
        for (layout, values), (d, c) in product(forms, [("f16", "f16"), ("f32", "f16"), ("f32", "f32")]):
            form = f"mma.sync.aligned.m8n8k4.{layout}.{d}.f16.f16.{c}"
            yield self.multiply(form, f"f16.f16.{c}.{d}", [2, 2, BITS[c] // 4, BITS[d] // 4], values)

    def sparse(self) -> Iterator[Case]:
        for types, k in [
            ("f16.f16.f32", 16),
            ("f16.f16.f16", 16),
            ("bf16.bf16.f32", 16),
            ("tf32.tf32.f32", 8),
        ]:
            for selector, values in [(0, KINDS[1]), (3, KINDS[2])]:
                yield self.mma(16, k, types, values, selector=selector)
                yield self.mma(16, 2 * k, types, values, selector=selector % 2)
        for types, k in [("s8.u8.s32", 32), ("u4.s4.s32", 64)]:
            for depth, selector in [(k, 0), (k, 1), (2 * k, 0)]:
                yield self.mma(16, depth, types, KINDS[0], ".satfinite" * selector, selector)
        for values in KINDS[:2]:
            yield self.mma(16, 64, "e4m3.e5m2.f32", values, selector=0)

    def wmma(self, shape: tuple[int, int, int], a: str, accumulators: list[str]) -> Iterator[Case]:
        """Each of loading, multiplying and storing by itself, so that the registers' order shows."""
        m, n, k = shape
        name = f"m{m}n{n}k{k}"
        counts = [8, 8] if a == "f16" else [count_of(a, m * k), count_of(a, k * n)]
        layouts = ["row.col"] if BITS[a] < 8 else ["row.col", "col.row"]
        for layout, matrix in product(layouts, (0, 1)):
            yield self.move(f"load.{'ab'[matrix]}", f"{layout.split('.')[matrix]}.{name}", a, counts[matrix])
        for c, layout in product(accumulators, ("row", "col")):
            yield self.move("load.c", f"{layout}.{name}", c, count_of(c, m * n))
            yield self.move("store.d", f"{layout}.{name}", c, count_of(c, m * n))
        extras = {"b1": [".xor.popc", ".and.popc"], "f64": ["", ".rz", ".rm", ".rp"]}
        extras |= {kind: ["", ".satfinite"] for kind in ("s8", "u8", "s4", "u4")}
        results = (
            ["f16", "f32"] if a == "f16" else [{"bf16": "f32", "tf32": "f32", "f64": "f64"}.get(a, "s32")]
        )
        for index, (c, d, extra) in enumerate(product(results, results, extras.get(a, [""]))):
            types = f"{d}.{c}" if a == "f16" else f"{d}.{a}.{a}.{c}"
            form = f"wmma.mma.sync.aligned.{layouts[index % len(layouts)]}.{name}.{types}{extra}"
            yield self.multiply(
                form, f"{a}.{a}.{c}.{d}", [*counts, count_of(c, m * n), count_of(d, m * n)], KINDS[1]
            )

    def move(self, what: str, form: str, kind: str, count: int) -> Case:
        """One warp moves a matrix: by columns with a stride of 128 bytes, and by rows with none."""
        stride = f", {1024 // BITS[kind]}" if form.startswith("col") else ""
        instruction = f"wmma.{what}.sync.aligned.{form}{'.global' if stride else ''}.{kind}"
        if what == "store.d":
            names, loads = fragment(kind, 0, count)
            body = f"{loads} ld.param.u64 %l0, [out];\n{instruction} [%l0], {names}{stride};"
        else:
            names, stores = fragment(kind, 3, count)
            body = f"ld.param.u64 %l0, [in];\n{instruction} {names}, [%l0]{stride};\n{stores}"
        return Case(instruction, body, 32, Random(self.seed).randbytes(4096), 128, block=32)

    def shuffles(self) -> Iterator[Case]:
        data = Random(self.seed).randbytes(32 * 16)
        fill = """.shared .align 16 .b8 tile[512]; mov.u32 %r8, tile; mad.lo.u32 %r9, %thread, 16, %r8;
ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%in]; st.shared.v4.b32 [%r9], {%r0, %r1, %r2, %r3}; bar.sync 0;
mul.lo.u32 %r9, %thread, 13; and.b32 %r9, %r9, 31; mad.lo.u32 %r9, %r9, 16, %r8;
cvt.u64.u32 %l0, %r9; cvta.shared.u64 %l0, %l0;"""
        store = "st.global.v4.b32 [%out], {%r0, %r1, %r2, %r3};"
        for count, trans in product((1, 2, 4), ("", ".trans")):
            space, address = ("", "%l0") if count == 2 else (".shared", "%r9")
            form = f"ldmatrix.sync.aligned.m8n8.x{count}{trans}{space}.b16"
            yield Case(
                form,
                f"{fill}\n{form} {registers('r', 0, count)}, [{address}];\n{store}",
                32,
                data,
                16,
                block=32,
            )
        form = "movmatrix.sync.aligned.m8n8.trans.b16"
        yield Case(form, f"{fill}\n{form} %r0, %r1;\n{store}", 32, data, 16, block=32)


def cases(random: Random, scale: int) -> Iterator[Case]:
    maker = Maker(random.getrandbits(32), 96 * scale)
    yield from maker.dense()
    yield from maker.quad_pairs()
    yield from maker.sparse()
    yield from maker.shuffles()
    for shape in [(16, 16, 16), (8, 32, 16), (32, 8, 16)]:
        yield from maker.wmma(shape, "f16", ["f16", "f32"])
        yield from maker.wmma(shape, "bf16", [])
        yield from maker.wmma(shape, "s8", ["s32"])
        yield from maker.wmma(shape, "u8", [])
    yield from maker.wmma((16, 16, 8), "tf32", ["f32"])
    yield from maker.wmma((8, 8, 4), "f64", ["f64"])
    yield from maker.wmma((8, 8, 32), "s4", ["s32"])
    yield from maker.wmma((8, 8, 32), "u4", [])
    yield from maker.wmma((8, 8, 128), "b1", ["s32"])
