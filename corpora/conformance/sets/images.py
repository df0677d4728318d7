"""Volumes, layers, cubemaps, levels, gathers, offsets, sRGB and queries; surfaces of every kind."""

import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from random import Random

from case import Case, Format, Image, Sampler
from values import F16, F32, pack

from sets.textures import AS_INTEGER, NORMALIZED, RGBA8, RGBA16F, RGBA32F, registers

GOLDENS = "hashes"

THREADS = 1024
SRGB, SEAMLESS = 16, 64
LAYERED, SURFACE, CUBEMAP, GATHER = 1, 2, 4, 8
MODES = ("wrap", "clamp", "mirror", "border")
FILTERS = ("point", "linear")
FILTERED = [RGBA32F, RGBA16F, RGBA8, Format("unorm", 10, 4), Format("unorm", 16, 2)]
FILTERED += [Format("snorm", 8, 4), Format("snorm", 16, 2)]
WIDTHS = {"float": (16, 32), "unorm": (8, 16), "snorm": (8, 16), "uint": (8, 16, 32), "sint": (8, 16, 32)}
ALL_FORMATS = [Format(kind, *shape) for kind in WIDTHS for shape in product(WIDTHS[kind], (1, 2, 4))]
# Width, height, depth and flags.
SHAPES = {
    "1d": (29, 0, 0, 0),
    "2d": (21, 12, 0, 0),
    "3d": (9, 6, 13, 0),
    "a1d": (29, 0, 5, LAYERED),
    "a2d": (21, 12, 5, LAYERED),
    "cube": (12, 12, 6, CUBEMAP),
    "acube": (12, 12, 18, CUBEMAP | LAYERED),
}
# %r0 is a layer, %r1 to %r3 the position, %r4 a level, and %r5 to %r7 offsets.
COORDINATES = {
    "1d": "{%r1}",
    "2d": "{%r1, %r2}",
    "3d": "{%r1, %r2, %r3, %r3}",
    "a1d": "{%r0, %r1}",
    "a2d": "{%r0, %r1, %r2, %r2}",
    "cube": "{%r1, %r2, %r3, %r3}",
    "acube": "{%r0, %r1, %r2, %r3}",
}
OFFSETS = {"1": "{%r5}", "2": "{%r5, %r6}", "3": "{%r5, %r6, %r7, %r7}"}
RESULT = registers("f", 4)


def make_image(
    texels: Callable[[int, int], bytes], texel: Format, shape: Sequence[int], levels: int = 1
) -> Image:
    """`texels` takes a level and how many it has."""
    width, height, depth, flags = shape
    images = []
    for level in range(levels):
        w, h, d = (side and max(side >> level, 1) for side in (width, height, depth))
        d = depth if flags & (LAYERED | CUBEMAP) else d
        images.append(Image(texel, w, h, texels(level, w * max(h, 1) * max(d, 1)), depth=d, flags=flags))
    return replace(images[0], smaller=tuple(images[1:]))


def read_case(name: str, instructions: str, data: bytes, image: Image) -> Case:
    """`instructions` turn eight words of input in %r0 and so on into four in %f0 and so on."""
    body = f"""ld.global.v4.b32 {registers("r", 4)}, [%in]; ld.global.v4.b32 {registers("r", 4, 4)}, [%in+16];
{instructions}
st.global.v4.b32 [%out], {RESULT};"""
    return Case(name, body, len(data) // 32, data, 16, image)


class Maker:
    def __init__(self, random: Random, scale: int) -> None:
        self.seed = random.getrandbits(32)
        self.threads = THREADS * scale
        self.inputs = {
            kind: self.records(random, kind) for kind in ("normalized", "texels", "whole", "directions")
        }

    def records(self, random: Random, kind: str) -> bytes:
        data = bytearray()
        for _ in range(self.threads):
            data += pack(4, [random.choice([-1, 65537, *range(7), *range(5)])])
            if kind == "whole":
                data += pack(4, [random.randint(-1, 10) for _ in range(3)] + [random.randint(-1, 4)])
            else:
                low, high = {"normalized": (-0.3, 1.3), "texels": (-3, 23), "directions": (-2.4, 2.4)}[kind]
                at = [random.uniform(low, high) for _ in range(3)]
                if kind == "directions":  # With many ties between faces.
                    at = [max(-2, min(2, part)) for part in at]
                    at[random.randrange(3)] = random.choice([-2, 2])
                data += struct.pack("4f", *at, random.uniform(-1, 4.5))
            data += pack(4, [random.randint(-40, 40) for _ in range(3)])
        return bytes(data)

    def image(self, texel: Format, shape: Sequence[int], sampler: Sampler | None, levels: int = 1) -> Image:
        random = Random(self.seed)

        def texels(_: int, count: int) -> bytes:
            if texel.kind != "float":
                return random.randbytes(count * texel.size)
            element = F16 if texel.bits == 16 else F32
            values = [
                element.any(random)
                if random.randrange(16) == 0
                else element.between(random, element.bias - 4, element.bias + 4)
                for _ in range(count * texel.channels)
            ]
            return pack(texel.bits // 8, values)

        return replace(make_image(texels, texel, shape, levels), sampler=sampler)

    def read(
        self, opcode: str, geometry: str, image: Image, *, whole: bool = False, offset: bool = False
    ) -> Case:
        sampler = image.sampler or Sampler()
        kind = "normalized" if sampler.flags & NORMALIZED or image.smaller else "texels"
        kind = "whole" if whole else "directions" if "cube" in geometry else kind
        types = f"{'u32' if sampler.flags & AS_INTEGER else 'f32'}.{'s32' if whole else 'f32'}"
        rest = (", %r4" if "level" in opcode else "") + (f", {OFFSETS[geometry[-2]]}" if offset else "")
        form = f"{opcode}.{geometry}.v4.{types}"
        name = f"{form} {image.format} {sampler.filter} {sampler.address} flags {sampler.flags}"
        name += (" offset" if offset else "") + (f" {sampler.level_filter} levels" if image.smaller else "")
        return read_case(
            name, f"{form} {RESULT}, [%object, {COORDINATES[geometry]}]{rest};", self.inputs[kind], image
        )

    def geometries(self) -> Iterator[Case]:
        for geometry, shape in SHAPES.items():
            cube = "cube" in geometry
            for mode, address, flags in product(FILTERS, MODES, (0, SEAMLESS if cube else NORMALIZED)):
                image = self.image(RGBA8, shape, Sampler(mode, address, flags))
                if geometry not in ("1d", "2d"):
                    yield self.read("tex", geometry, image)
                if geometry in ("1d", "2d", "3d") or (not cube and address == "clamp"):
                    yield self.read("tex", geometry, image, offset=True)
            for offset in () if cube else (False, True):
                yield self.read(
                    "tex", geometry, self.image(RGBA8, shape, Sampler()), whole=True, offset=offset
                )
        large = self.image(Format("unorm", 8, 1), (200, 200, 6, CUBEMAP), Sampler("linear"))
        yield replace(
            self.read("tex", "cube", large), name="tex.cube anywhere", input=self.inputs["normalized"]
        )
        for geometry, other in product(("1d", "2d", "a2d"), repeat=2):
            yield self.read("tex", geometry, self.image(RGBA8, SHAPES[other], Sampler("linear")))
        # The precision of normalised coordinates depends on the size.
        for size, axis in [
            *product((8191, 8193), range(2)),
            *product((2175, 2177, 2303, 2305, 2400, 9000), [2]),
        ]:
            sides = [size if i == axis else 3 for i in range(3)]
            image = self.image(Format("unorm", 8, 1), [*sides, 0], Sampler("linear", "wrap", NORMALIZED))
            yield replace(self.read("tex", "3d", image), name=f"tex.3d {sides}")

    def levels(self) -> Iterator[Case]:
        trilinear = Sampler("linear", "clamp", NORMALIZED, level_filter="linear", levels=(0, 0, 9))
        for texel, geometry in product(FILTERED, ("2d", "3d")):
            yield self.read("tex.level", geometry, self.image(texel, SHAPES[geometry], trilinear, 4))
            yield self.read(
                "tex.level",
                geometry,
                self.image(texel, SHAPES[geometry], replace(trilinear, filter="point"), 4),
            )
        for texel in FILTERED:
            yield self.read("tex", "3d", self.image(texel, SHAPES["3d"], Sampler("linear", "border")))
            yield self.read(
                "tex.level", "cube", self.image(texel, SHAPES["cube"], replace(trilinear, flags=SEAMLESS), 4)
            )
        for geometry in ("1d", "a1d", "a2d", "cube", "acube"):
            yield self.read("tex.level", geometry, self.image(RGBA8, SHAPES[geometry], trilinear, 4))
        for mode, levels, opcode in product(
            FILTERS, [(0.71, 0, 9), (-1.3, 0.4, 2.2), (0, 2, 1)], ("tex", "tex.level")
        ):
            yield self.read(
                opcode,
                "2d",
                self.image(RGBA8, SHAPES["2d"], replace(trilinear, level_filter=mode, levels=levels), 4),
            )
        for address, flags, whole in product(MODES, (0, NORMALIZED), (False, True)):
            image = self.image(RGBA8, SHAPES["2d"], replace(trilinear, address=address, flags=flags), 4)
            yield self.read("tex.level", "2d", image, whole=whole, offset=not whole)
        for geometry, offset in product(("1d", "3d", "a1d", "a2d"), (False, True)):
            image = self.image(RGBA8, SHAPES[geometry], trilinear, 3)
            yield self.read("tex.level" if offset else "tex", geometry, image, whole=True, offset=offset)
        yield self.read("tex.level", "2d", self.image(RGBA8, SHAPES["2d"], Sampler()), whole=True)
        yield self.read("tex.level", "2d", self.image(RGBA8, SHAPES["2d"], trilinear))
        yield self.read("tex.level", "2d", self.image(RGBA8, (9001, 40, 0, 0), trilinear, 4))
        for channels, mode, geometry in product((1, 2, 4), FILTERS, ("2d", "3d")):
            sampler = replace(
                trilinear, filter=mode, level_filter=mode, address="border", flags=SRGB | NORMALIZED
            )
            yield self.read(
                "tex.level", geometry, self.image(Format("uint", 8, channels), SHAPES[geometry], sampler, 3)
            )

    def distant_levels(self) -> Iterator[Case]:
        """A large and a small texel, whose sum is often a tie but for the small one."""
        sampler = Sampler("point", "wrap", NORMALIZED, level_filter="linear", levels=(0, 0, 9))
        random = Random(self.seed)
        data = b"".join(
            struct.pack("4x4f12x", random.random(), random.random(), 0, 0.25) for _ in range(self.threads)
        )
        for texel, element, reach in ((RGBA32F, F32, 64), (RGBA16F, F16, 28)):
            top = element.bias + reach // 2
            values = [element.between(random, top - 3, top) for _ in range(4096)]
            values += [element.between(random, top - reach, top - reach // 4) for _ in range(1024)]
            levels = [pack(texel.bits // 8, part) for part in (values[:4096], values[4096:])]
            finer, coarser = (
                Image(texel, 32 >> i, 32 >> i, texels, flags=0) for i, texels in enumerate(levels)
            )
            image = replace(finer, sampler=sampler, smaller=(coarser,))
            yield replace(self.read("tex.level", "2d", image), name=f"distant levels {texel}", input=data)

    def gathers(self) -> Iterator[Case]:
        shape = (21, 12, 0, GATHER)
        for address, flags, offset in product(MODES, (0, NORMALIZED), (False, True)):
            yield self.read(
                "tld4.g", "2d", self.image(RGBA8, shape, Sampler("linear", address, flags)), offset=offset
            )
        for texel, channel in product(FILTERED, "ra"):
            yield self.read(f"tld4.{channel}", "2d", self.image(texel, shape, Sampler("point", "border")))
        for flags in (AS_INTEGER, SRGB):
            yield self.read("tld4.b", "2d", self.image(Format("uint", 8, 4), shape, Sampler(flags=flags)))
        for geometry in ("a2d", "cube", "acube"):
            yield self.read("tld4.r", geometry, self.image(RGBA8, SHAPES[geometry], Sampler()))

    def queries(self) -> Iterator[Case]:
        for geometry, shape in SHAPES.items():
            for opcode, levels in (("txq", 1), ("txq.level", 3), ("suq", 1)):
                level = ", %r4" if levels > 1 else ""
                text = "".join(
                    f"{opcode}.{side}.b32 %f{i}, [%object]{level}; "
                    for i, side in enumerate(("width", "height", "depth"))
                )
                image = self.image(
                    RGBA8, (*shape[:3], shape[3] | SURFACE), None if opcode == "suq" else Sampler(), levels
                )
                yield read_case(f"{opcode} {geometry}", text + "mov.b32 %f3, 0;", self.inputs["whole"], image)
        pairs = "tex.2d.v2.f16x2.f32 {%f0, %f1}|%p0, [%object, {%r1, %r2}]; "
        pairs += "selp.b32 %f2, 1, 0, %p0; mov.b32 %f3, 0;"
        yield read_case(
            "tex.v2.f16x2", pairs, self.inputs["texels"], self.image(RGBA32F, SHAPES["2d"], Sampler("linear"))
        )

    def surfaces(self) -> Iterator[Case]:
        words = Format("uint", 32, 1)
        zeros = "mov.b32 %f0, 0; mov.b32 %f1, 0; mov.b32 %f2, 0; mov.b32 %f3, 0;\n"
        for (name, shape), mode in product(SHAPES.items(), ("zero", "clamp")):
            geometry = "a2d" if "cube" in name else name
            place = f"[%object, {COORDINATES[geometry]}]"
            image = self.image(words, (*shape[:3], shape[3] | SURFACE), None)
            # Threads that meet at a texel store the same value.
            texts = [
                f"suld.b.{geometry}.b32.{mode} {{%f0}}, {place};",
                f"sust.b.{geometry}.b32.{mode} {place}, {{77}};",
            ]
            if name in ("1d", "2d", "3d"):
                texts += [
                    f"sured.b.{op}.{geometry}.{kind}.{mode} {place}, %r5;"
                    for op, kind in (("add", "u32"), ("min", "s32"))
                ]
            for text in texts:
                yield read_case(
                    f"{text.split()[0]} {name}",
                    f"{zeros}shl.b32 %r1, %r1, 2; {text}",
                    self.inputs["whole"],
                    image,
                )
        reductions = [
            ("b.max", "u32", words),
            ("b.and", "b32", words),
            ("b.or", "b32", words),
            ("p.min", "b32", words),
        ]
        reductions += [("p.max", "b32", Format("sint", 32, 1)), ("p.add", "b32", words)]
        for op, kind, texel in reductions:
            text = f"shl.b32 %r1, %r1, {2 if op[0] == 'b' else 0}; "
            text += f"sured.{op}.2d.{kind}.zero [%object, {{%r1, %r2}}], %r5;"
            yield read_case(
                f"sured.{op} {texel}",
                zeros + text,
                self.inputs["whole"],
                self.image(texel, (9, 6, 0, SURFACE), None),
            )
        own_texel = "and.b32 %r4, %index, 7; bfe.u32 %r5, %index, 3, 3; shr.u32 %r6, %index, 6;\n"
        for texel in ALL_FORMATS:
            text = f"{zeros}{own_texel}sust.p.3d.v4.b32.trap "
            text += "[%object, {%r4, %r5, %r6, %r6}], {%r1, %r2, %r0, %r3};"
            image = self.image(texel, (8, 8, self.threads // 64, SURFACE), None)
            yield read_case(f"sust.p.3d {texel}", text, self.inputs["directions"], image)
            sampler = Sampler(flags=AS_INTEGER) if texel.kind.endswith("int") else Sampler("linear")
            yield self.read("tex", "a2d", self.image(texel, SHAPES["a2d"], sampler))


def cases(random: Random, scale: int) -> Iterator[Case]:
    maker = Maker(random, min(scale, 4))
    for family in (
        maker.geometries,
        maker.levels,
        maker.distant_levels,
        maker.gathers,
        maker.queries,
        maker.surfaces,
    ):
        yield from family()
