"""`lockstep compare` on files that NumPy and this script write."""

import io
import math
import struct
import unittest
import zlib

from support import Case, Json, skip

try:
    import numpy as np
except ImportError:
    skip("NumPy is not installed")

COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
# The first column, first row, column step and row step of each pass.
ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


def noise(dtype: str, *shape: int) -> np.ndarray:
    return np.random.default_rng(1).integers(0, 65536 if dtype == "u2" else 100, shape).astype(dtype)


def chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(pixels: np.ndarray, extra: bytes = b"", interlaced: bool = False, **header: int) -> bytes:
    """`header` overrides the width, height, depth or colour type that the pixels imply."""
    height, width, channels = pixels.shape
    fields = {
        "width": width,
        "height": height,
        "depth": 8 * pixels.itemsize,
        "colour": COLOUR_TYPES[channels],
    }
    pixels = pixels.astype(pixels.dtype.newbyteorder(">"))
    passes = [pixels[y::dy, x::dx] for x, y, dx, dy in ADAM7] if interlaced else [pixels]
    rows = b"".join(b"\0" + row.tobytes() for part in passes for row in part)
    start = chunk(b"IHDR", struct.pack(">IIBBBBB", *(fields | header).values(), 0, 0, interlaced))
    return b"\x89PNG\r\n\x1a\n" + start + extra + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def npy(values: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, values)
    return file.getvalue()


def exr(*parts: tuple[str, float], channels: str = "Y", width: int = 4) -> bytes:
    """Each part is a name and the value of its first channel; later channels count up from it.

    The image is one row, and is displayed four pixels wide. A channel "i" holds the same bits as integers.
    """
    multi = len(parts) > 1
    head = struct.pack("<ii", 20000630, 2 | 0x1000 * multi)
    listed = b"".join(struct.pack("<2s4i", name.encode(), 2 * (name != "i"), 0, 1, 1) for name in channels)
    for name, _ in parts:
        for key, kind, value in (
            ("channels", "chlist", listed + b"\0"),
            ("chunkCount", "int", struct.pack("<i", 1)),
            ("compression", "compression", b"\0"),
            ("dataWindow", "box2i", struct.pack("<4i", 0, 0, width - 1, 0)),
            ("displayWindow", "box2i", struct.pack("<4i", 0, 0, 3, 0)),
            ("lineOrder", "lineOrder", b"\0"),
            ("name", "string", name.encode()),
            ("type", "string", b"scanlineimage"),
        ):
            head += f"{key}\0{kind}\0".encode() + struct.pack("<i", len(value)) + value
        head += b"\0"
    head += b"\0" * multi
    table, chunks = b"", b""
    for index, (_, first) in enumerate(parts):
        values = np.repeat(first + np.arange(len(channels), dtype="f4"), width).tobytes()
        table += struct.pack("<Q", len(head) + 8 * len(parts) + len(chunks))
        chunks += struct.pack("<i", index) * multi + struct.pack("<ii", 0, len(values)) + values
    return head + table + chunks


class Files(Case):
    def arrays(self, verdict: str, golden: np.ndarray, actual: np.ndarray, *options: str) -> Json:
        return self.compare(
            verdict, self.write("g.npy", npy(golden)), self.write("a.npy", npy(actual)), *options
        )

    def png_holds(self, file: bytes, pixels: np.ndarray) -> None:
        self.compare("pass", self.write("g.png", file), self.write("a.npy", npy(pixels)))

    def test_figures(self) -> None:
        golden = noise("f4", 20, 30, 3)
        actual = golden.copy()
        actual[3, 4] += 0.5
        actual[5, 6, 1] -= 2
        metrics = self.arrays("mismatch", golden, actual)["metrics"]
        self.assertEqual((metrics["differing_pixels"], metrics["max_abs"]), (2, 2))
        self.assertAlmostEqual(metrics["psnr"], 10 * math.log10(99**2 / (4.75 / golden.size)), places=4)
        self.arrays("pass", golden, actual, self.policy("max_abs = 2"))
        self.arrays("mismatch", golden, actual, self.policy("max_abs = 1.9"))

    def test_identical_files_have_figures(self) -> None:
        metrics = self.arrays("pass", noise("f2", 20, 30, 4), noise("f2", 20, 30, 4), "--flip", "--ssim")[
            "metrics"
        ]
        self.assertEqual(
            [metrics[key] for key in ("differing_pixels", "max_abs", "flip_mean", "ssim")], [0, 0, 0, 1]
        )
        self.assertIn("psnr", metrics)

    def test_black_hdr_golden(self) -> None:
        black = np.zeros((20, 30, 3), "f2")
        metrics = self.arrays("mismatch", black, black + 0.25, "--flip")["metrics"]
        self.assertTrue(0 < metrics["flip_mean"] <= 1 and math.isfinite(metrics["psnr"]), metrics)

    def test_nan_against_a_number(self) -> None:
        numbers, nans = np.array([1, 2], "f4"), np.array([1, np.nan], "f4")
        self.arrays("mismatch", numbers, nans, self.policy("max_abs = 1e30"))
        self.arrays("mismatch", nans, numbers, self.policy("max_abs = 1e30"))
        self.arrays("pass", nans, nans)

    def test_unlike_shapes(self) -> None:
        for golden, actual in ((4, 6), (6, 4)), ((5, 6, 3), (5, 6, 4)), ((2, 3, 5, 6), (3, 2, 5, 6)):
            result = self.arrays("mismatch", np.zeros(golden), np.zeros(actual), self.policy("max_abs = 1"))
            self.assertIn("shapes differ", result["first_mismatch"]["reason"])
        rgb = self.write("rgb.png", png(np.zeros((4, 4, 3), "u1")))
        for cause, shape in ("channels differ", (4, 4, 4)), ("sizes differ", (4, 5, 3)):
            other = self.write("other.png", png(np.zeros(shape, "u1")))
            self.assertIn(cause, self.lockstep(1, "compare", rgb, other).stdout)

    def test_every_dtype_order_and_endianness(self) -> None:
        golden = noise("f8", 3, 5, 7, 2)
        for dtype in "u1", "i1", "u2", ">i2", "u4", ">i4", "u8", "i8", ">f2", "f4", ">f8":
            with self.subTest(dtype):
                self.arrays("pass", golden, np.asfortranarray(golden.astype(dtype)))
                self.arrays("mismatch", golden, (golden + 1).astype(dtype))
        self.arrays("pass", np.array([True, False]), np.array([1, 0], "i4"))

    def test_types_meet_only_where_that_is_exact(self) -> None:
        self.arrays("mismatch", np.array([0.1], "f4"), np.array([0.1], "f2"))
        self.arrays("mismatch", np.array([255], "u1"), np.array([-1], "i1"))
        self.arrays("incomplete", np.array([2**53 + 1], "i8"), np.array([2**53], "f8"))
        black = np.zeros((2, 2, 3), "u1")
        self.compare(
            "incomplete", self.write("g.png", png(black)), self.write("a.npy", npy(black.astype("f4")))
        )

    def test_png_codes_are_kept(self) -> None:
        gamma = chunk(b"gAMA", struct.pack(">I", 20000))
        for dtype in "u1", "u2":
            for channels in COLOUR_TYPES:
                pixels = noise(dtype, 9, 11, channels)
                self.png_holds(png(pixels, gamma), pixels)
                self.png_holds(png(pixels, interlaced=True), pixels)
        self.png_holds(
            png(np.array([[[0b10100000]]], "u1"), width=3, depth=1), np.array([[255, 0, 255]], "u1")
        )
        indices, palette = noise("u1", 9, 11, 1), noise("u1", 100, 4)
        colours = chunk(b"PLTE", palette[:, :3].tobytes())
        self.png_holds(png(indices, colours, colour=3), palette[indices[..., 0], :3])
        self.png_holds(
            png(indices, colours + chunk(b"tRNS", palette[:, 3].tobytes()), colour=3),
            palette[indices[..., 0]],
        )

    def test_exr_parts_pair_by_name(self) -> None:
        golden = self.write("g.exr", exr(("left", 1), ("right", 2)))
        self.compare("pass", golden, self.write("a.exr", exr(("right", 2), ("left", 1))))
        self.compare("mismatch", golden, self.write("a.exr", exr(("right", 1), ("left", 2))))
        result = self.compare("mismatch", golden, self.write("a.exr", exr(("left", 1), ("depth", 2))))
        self.assertIn("the golden lacks part depth", result["first_mismatch"]["reason"])
        self.compare("pass", self.write("g.exr", exr(("one", 1))), self.write("a.exr", exr(("other", 1))))

    def test_a_tolerance_for_colours_does_not_cover_integers_beside_them(self) -> None:
        for channels, verdict in ("YZ", "pass"), ("Yi", "mismatch"):
            files = [self.write(f"{value}.exr", exr(("", value), channels=channels)) for value in (1, 1.0001)]
            self.compare(verdict, *files, self.policy("min_psnr = 60"))

    def test_the_cause_in_an_exr_header_is_named(self) -> None:
        golden = self.write("g.exr", exr(("", 1), channels="BGR"))
        for actual, cause in (
            (exr(("", 1), channels="BGR", width=3), "the actual's data window is 3x1 at (0, 0)"),
            (exr(("", 2), channels="RGB"), "a.exr: its header lists channels out of order (R, G, B)"),
        ):
            self.assertIn(cause, self.lockstep(1, "compare", golden, self.write("a.exr", actual)).stdout)
        self.compare("pass", "a.exr", "a.exr")

    def test_small_floats_take_their_type_from_a_rule(self) -> None:
        for name, dtype, one in ("bf16", "<V2", 0x3F80), ("e4m3", "|V1", 0x38), ("e5m2", "<f1", 0x3C):
            codes = np.full((2, 2), one, f"u{dtype[-1]}")
            descr = codes.dtype.str.encode()
            golden, near, far = (
                self.write(f"{file}.npy", npy(codes + steps).replace(descr, dtype.encode()))
                for steps, file in enumerate(("golden", "near", "far"))
            )
            rule = self.policy(f"type = '{name}'\nmax_steps = 1")
            self.compare("pass", golden, near, rule)
            self.compare("mismatch", golden, far, rule)
            self.compare("pass", golden, self.write("wide.npy", npy(np.ones((2, 2), "f4"))), rule)
            self.refused(name, "compare", golden, near, self.policy("max_steps = 1"))

    def test_headerless_frames(self) -> None:
        frame = noise("f2", 6, 8, 4)
        golden, named = self.write("g.npy", npy(frame)), self.write("a.rgba16f", frame.tobytes())
        self.compare("pass", golden, named, "--size", "8x6")
        self.compare(
            "pass", golden, self.write("a.raw", frame.tobytes()), "--size", "8x6", "--format", "rgba16f"
        )
        self.refused("needs a format and a size", "compare", golden, named)
        self.refused("it has 384 bytes", "compare", golden, named, "--size", "8x5")
        self.refused("not a size", "compare", golden, named, "--size", "8x")
        self.refused("rgba17f", "compare", golden, named, "--size", "8x6", "--format", "rgba17f")

    def test_bad_files(self) -> None:
        pixels = noise("u1", 4, 4, 3)
        sound = npy(pixels)
        for name, contents, cause in (
            ("a.npy", npy(np.zeros(2, "c8")), "<c8"),
            ("a.npy", npy(np.array([None])), "|O"),
            ("a.npy", npy(np.zeros(2, "i4,f4")), "records"),
            ("a.npy", npy(np.zeros((0, 3))), "empty"),
            ("a.npy", sound + b"x", "needs 48 bytes"),
            ("a.npy", sound.replace(b"3), }" + b" " * 18, b"9" * 19 + b"), }"), "more values than can exist"),
            ("a.png", png(pixels, width=900000, height=900000), "claims 900000x900000"),
            ("a.png", png(pixels, height=3), "Too much image data"),
            ("a.png", png(pixels, chunk(b"acTL", bytes(8))), "animated"),
            ("a.png", png(pixels)[:-20], "cut off"),
            ("a.exr", b"text", "does not start as"),
            ("a.exr", b"", "empty"),
        ):
            with self.subTest(cause):
                self.refused(cause, "compare", self.write(name, contents), name)
        self.refused("No such file", "compare", self.write("g.npy", sound), "absent.npy")
        self.refused("is a folder", "compare", ".", "g.npy")


class Folders(Case):
    def setUp(self) -> None:
        super().setUp()
        for number in 1, 2, 10:
            self.write(f"g/frame-{number}.rgba16f", np.full(16, number, "f2").tobytes())
            self.write(f"a/output-{number:03}.rgba16f", np.full(16, number, "f2").tobytes())

    def test_frames_pair_by_number(self) -> None:
        self.write("a/run-1.log", b"text")
        result = self.compare("pass", "g", "a", "--size=2x2")
        self.assertEqual((result["steps"]["checked"], result["metrics"]["differing_pixels"]), (3, 0))
        self.assertIn("run-1.log", result["notes"][0])
        self.write("a/output-010.rgba16f", np.full(16, 11, "f2").tobytes())
        result = self.compare("mismatch", "g", "a", "--size=2x2", "--report=page")
        self.assertEqual(result["first_mismatch"]["frame"], 10)
        self.assertEqual((result["metrics"]["differing_pixels"], result["metrics"]["max_abs"]), (4, 1))
        self.compare("pass", "g", "a", "--size=2x2", self.policy('frames = "10"\nmax_abs = 1'))
        self.compare("mismatch", "g", "a", "--size=2x2", self.policy('frames = "2"\nmax_abs = 1'))

    def test_missing_and_extra_frames(self) -> None:
        (self.folder / "a/output-002.rgba16f").unlink()
        self.assertIn(
            "frame-2.rgba16f is missing", self.lockstep(1, "compare", "g", "a", "--size=2x2").stdout
        )
        self.assertIn("has no golden", self.lockstep(1, "compare", "a", "g", "--size=2x2").stdout)

    def test_an_image_with_no_number_is_not_passed_over(self) -> None:
        self.write("g/depth.npy", npy(np.zeros(3)))
        self.compare("mismatch", "g", "a", "--size=2x2")
        self.write("a/depth.npy", npy(np.zeros(3)))
        self.compare("pass", "g", "a", "--size=2x2")

    def test_what_cannot_be_read_is_no_pass(self) -> None:
        for folder in "g", "a":
            self.write(f"{folder}/weights.dat", bytes(4))
            self.write(f"{folder}/NOTES", folder.encode())
        self.compare("pass", "g", "a", "--size=2x2")
        for name in "g/depth.PFM", "a/depth.tiff", "g/more/depth.hdr", "g/depth.dat", "a/weights.dat":
            self.write(name, b"\1\0\0\0")
            self.compare("incomplete", "g", "a", "--size=2x2")
            (self.folder / name).unlink()

    def test_ambiguity(self) -> None:
        self.write("a/input-2.rgba16f", bytes(32))
        self.refused("two files for frame 2", "compare", "g", "a", "--size=2x2")

    def test_empty_folders(self) -> None:
        (self.folder / "empty").mkdir()
        self.compare("incomplete", "empty", "empty")
        self.compare("mismatch", "g", "empty", "--size=2x2")

    def test_golden_frames_in_a_subfolder(self) -> None:
        for name in ("x/f1.npy", "y/f1.npy", "x/more/f2.npy"):
            self.write(name, npy(noise("f4", 2, 2)))
        self.compare("incomplete", "x", "y")
        self.compare("pass", "y", "x")


class Types(Case):
    def test_a_rule_cannot_read_floats_as_another_type(self) -> None:
        golden = self.write("g.npy", npy(np.full((2, 2), 100, "f2")))
        wider = self.write("wider.npy", npy(np.full((2, 2), 200, "f4")))
        nan = self.write("nan.npy", npy(np.array([[np.nan, 100], [100, 100]], "f2")))
        self.compare("incomplete", golden, wider, self.policy("file = 'g*'\ntype = 'f16'\nmax_abs = 0.5"))
        self.compare("incomplete", golden, nan, self.policy("file = 'g*'\ntype = 'f32'\nmin_psnr = 60"))

    def test_limits_are_in_the_goldens_units(self) -> None:
        golden = self.write("g.npy", npy(np.zeros((2, 2, 3), "u1")))
        white = self.write("a.png", png(np.full((2, 2, 3), 255, "u1")))
        result = self.compare("mismatch", golden, white, self.policy("max_abs = 2"))
        self.assertEqual(result["metrics"]["max_abs"], 255)

    def test_redacted_scores_have_two_digits(self) -> None:
        golden = self.write("g.npy", npy(np.zeros((16, 16), "f4")))
        actual = self.write("a.npy", npy(np.eye(16, dtype="f4") * 0.371))
        metrics = self.compare("mismatch", golden, actual, "--ssim", "--flip", "--redact")["metrics"]
        for key in ("ssim", "flip_mean", "flip_max"):
            self.assertEqual(metrics[key], round(metrics[key], 2))

    def test_flip_is_null_where_it_cannot_be_measured(self) -> None:
        files = (self.write(f"{side}.npy", npy(noise("f4", side, 2))) for side in (2, 3))
        self.assertIsNone(self.compare("mismatch", *files, "--flip")["metrics"]["flip_mean"])


unittest.main()
