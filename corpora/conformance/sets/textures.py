"""1D and 2D texture reads, and surface loads and stores, in every format and address mode."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from random import Random

from case import Case, Format, Image, Sampler
from values import F16, F32, pack

GOLDENS = "hashes"

AS_INTEGER, NORMALIZED = 1, 2
RGBA32F, RGBA16F, RGBA8 = Format("float", 32, 4), Format("float", 16, 4), Format("unorm", 8, 4)
SHAPES = {
    "float": [(32, 4), (32, 1), (16, 4), (16, 2), (16, 1)],
    "unorm": [(8, 4), (8, 1), (10, 4), (16, 2)],
    "snorm": [(8, 4), (16, 2)],
    "uint": [(8, 4), (16, 2), (32, 1)],
    "sint": [(8, 4), (8, 1), (16, 2), (32, 2)],
}
FORMATS = [Format(kind, *shape) for kind, shapes in SHAPES.items() for shape in shapes]
# Each thread has its own texel of a grid that is 64 wide, and overhangs the surface on every side.
OWN_TEXEL = "and.b32 %r1, %index, 63; shr.u32 %r2, %index, 6; sub.s32 %r1, %r1, 2; sub.s32 %r2, %r2, 2;\n"


def registers(letter: str, count: int, first: int = 0) -> str:
    return "{" + ", ".join(f"%{letter}{first + i}" for i in range(count)) + "}"


class Maker:
    """Like inputs start from one seed, so that the trace stores them once."""

    def __init__(self, seed: int, scale: int) -> None:
        self.seed = seed
        self.threads = 4096 * scale
        self.coordinates: dict[tuple[int, int, bool, bool], bytes] = {}

    def image(self, texel: Format, width: int, height: int, sampler: Sampler | None = None) -> Image:
        random = Random(self.seed)
        size = width * max(height, 1) * texel.size
        if texel.kind == "float":
            element = F16 if texel.bits == 16 else F32
            texels = pack(texel.bits // 8, [element.any(random) for _ in range(size * 8 // texel.bits)])
        else:
            texels = (random.randbytes(4096) * (size // 4096 + 1))[:size]
        return Image(texel, width, height, texels, sampler)

    def positions(self, width: int, rows: int, whole: bool, normalized: bool) -> bytes:
        """In and around an image's bounds."""
        random = Random(self.seed)
        data = bytearray()
        for thread, size in product(range(self.threads), (width, rows)):
            reach = 2 if thread % 4 == 0 else 0.05
            at = random.uniform(-reach * size, (1 + reach) * size)
            if random.randrange(4) == 0:
                at = int(at * 2) / 2
            if whole:
                data += pack(4, [int(at)])
            elif random.randrange(64) == 0:
                data += pack(4, [F32.any(random)])
            else:
                data += struct.pack("f", at / size if normalized else at)
        return bytes(data)

    def fetch(self, name: str, form: str, image: Image) -> Case:
        """`form` is what follows "tex.", as in "2d.v4.f32.s32"."""
        whole = form.endswith("s32")
        normalized = not whole and image.sampler is not None and image.sampler.flags & NORMALIZED != 0
        key = (image.width, max(image.height, 1), whole, normalized)
        if key not in self.coordinates:
            self.coordinates[key] = self.positions(*key)
        letter, bits = ("h", 16) if "v4.f16" in form else ("f", 32)
        body = f"""ld.global.v2.b32 {{%r1, %r2}}, [%in];
tex.{form} {registers(letter, 4)}, [%object, {registers("r", int(form[0]), 1)}];
st.global.v4.b{bits} [%out], {registers(letter, 4)};"""
        return Case(f"tex.{form} {image.format} {name}", body, self.threads, self.coordinates[key], 16, image)

    def format_reads(self, texel: Format) -> Iterator[Case]:
        integer = texel.kind.endswith("int")
        reads: list[tuple[str, str, Sampler | None]] = [
            ("surface", "u32.s32" if integer else "f32.s32", None)
        ]
        if integer:
            reads += [(mode, "u32.f32", Sampler("point", mode, AS_INTEGER)) for mode in ("clamp", "border")]
        for mode, address in product(("point", "linear"), ("clamp", "border")):
            if not integer or texel.bits < 32:
                reads.append((f"{mode} {address}", "f32.f32", Sampler(mode, address)))
            if not integer and texel.channels == 4 and address == "clamp":
                reads.append((mode, "f16.f32", Sampler(mode)))
        image = self.image(texel, 37, 21)
        for name, types, sampler in reads:
            yield self.fetch(name, f"2d.v4.{types}", replace(image, sampler=sampler))

    def addressing(self) -> Iterator[Case]:
        for address, mode, flags in product(
            ("wrap", "clamp", "mirror", "border"), ("point", "linear"), (0, NORMALIZED)
        ):
            sampler = Sampler(mode, address, flags)
            name = f"{address} {mode}{' normalized' if flags else ''}"
            yield self.fetch(name, "2d.v4.f32.f32", self.image(RGBA8, 1000, 45, sampler))
            yield self.fetch(name, "2d.v4.f32.s32", self.image(RGBA8, 37, 21, sampler))
            yield self.fetch(name, "1d.v4.f32.f32", self.image(RGBA8, 100, 0, sampler))
            pitched = replace(self.image(RGBA16F, 48, 21, sampler), linear=True)
            yield self.fetch(f"{name} pitched", "2d.v4.f32.f32", pitched)
        # The precision of normalised coordinates depends on the size.
        for size in (8191, 8193, 20000, 40000):
            for shape in ((size, 101), (101, size)):
                image = self.image(Format("unorm", 8, 1), *shape, Sampler("linear", "clamp", NORMALIZED))
                yield self.fetch(f"{shape[0]} by {shape[1]}", "2d.v4.f32.f32", image)
        yield self.fetch(
            "buffer", "1d.v4.f32.s32", replace(self.image(RGBA32F, 100, 0, Sampler()), linear=True)
        )

    def stored_values(self, integer: bool) -> bytes:
        random = Random(self.seed)
        data = bytearray()
        for _ in range(self.threads * 4):
            if integer:
                data += pack(4, [random.randrange(-(1 << 31), 1 << 31) >> random.randrange(32)])
            elif random.randrange(2) == 0:
                reach = 2.0 ** -random.randint(9, 18)
                data += struct.pack("f", random.randint(0, 16) / 16 + random.uniform(-reach, reach))
            elif random.randrange(2) == 0:
                data += pack(4, [F32.any(random)])
            else:
                data += struct.pack("f", random.uniform(-1.1, 1.1))
        return bytes(data)

    def formatted_stores(self) -> Iterator[Case]:
        values = {integer: self.stored_values(integer) for integer in (False, True)}
        for texel, count in [*product(FORMATS, [4]), *product((RGBA16F, RGBA8), (1, 2))]:
            vector = f".v{count}" if count > 1 else ""
            body = f"""ld.global.v4.b32 {registers("f", 4)}, [%in];
{OWN_TEXEL}sust.p.2d{vector}.b32.zero [%object, {{%r1, %r2}}], {registers("f", count)};"""
            image = self.image(texel, 60, self.threads // 64 - 4)
            yield Case(
                f"sust.p{vector} {texel}", body, self.threads, values[texel.kind.endswith("int")], 4, image
            )

    def raw_loads(self) -> Iterator[Case]:
        loads = [
            (RGBA16F, "v2.b32", 8),
            (RGBA16F, "b16", 2),
            (RGBA8, "b32", 4),
            (RGBA8, "b8", 1),
            (RGBA8, "v2.b32", 8),
        ]
        for mode, (texel, kind, size) in product(("zero", "clamp"), loads):
            result = registers("h", 1) if size <= 2 else registers("f", size // 4)
            body = f"""{OWN_TEXEL}mul.lo.s32 %r1, %r1, {size};
suld.b.2d.{kind}.{mode} {result}, [%object, {{%r1, %r2}}];
st.global.{kind} [%out], {result};"""
            yield Case(f"suld.b.{kind}.{mode} {texel}", body, self.threads, b"", 8, self.image(texel, 13, 21))


def cases(random: Random, scale: int) -> Iterator[Case]:
    maker = Maker(random.getrandbits(32), min(scale, 2))
    for texel in FORMATS:
        yield from maker.format_reads(texel)
    yield from maker.addressing()
    yield from maker.formatted_stores()
    yield from maker.raw_loads()
