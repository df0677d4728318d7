"""Past a limit, or given a small file that claims much, commands say why they refuse, under a 2 GiB cap."""

import os
import re
import resource
import struct
import subprocess
import zlib

from harness import BUILD, CORPORA, CPU, SOURCE, UPSCALER, LockstepTest

MIB = 1 << 20
GIB = 1 << 30
SMALL = CORPORA / "pointers.lockstep"
PTX = ".version 8.0\n.target sm_89\n.address_size 64\n"


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (2 * GIB, 2 * GIB))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def png(width, height):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 16, 6, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(9))) + chunk(b"IEND", b"")


def exr(width, height, compression=3, tile=None):
    window = struct.pack("<4i", 0, 0, width - 1, height - 1)
    attributes = [
        ("channels", "chlist", b"R\0" + struct.pack("<4i", 2, 0, 1, 1) + b"\0"),
        ("compression", "compression", bytes([compression])),
        ("dataWindow", "box2i", window),
        ("displayWindow", "box2i", window),
        ("lineOrder", "lineOrder", b"\0"),
        ("pixelAspectRatio", "float", struct.pack("<f", 1)),
        ("screenWindowCenter", "v2f", bytes(8)),
        ("screenWindowWidth", "float", struct.pack("<f", 1)),
    ] + ([("tiles", "tiledesc", struct.pack("<IIB", tile, tile, 0))] if tile else [])
    header = b"".join(f"{n}\0{t}\0".encode() + struct.pack("<i", len(v)) + v for n, t, v in attributes)
    return b"\x76\x2f\x31\x01" + struct.pack("<i", 0x202 if tile else 2) + header + b"\0" + b"\1" * 20000


def exr_claiming(kind, start=b""):
    """Also with the claim hidden in an attribute of which OpenEXR reads less than its size says."""
    claim = b"a\0" + kind + b"\0" + struct.pack("<i", 8 + 4 * 18000**2) + start
    hidden = b"b\0int\0" + struct.pack("<ii", 4 + len(claim), 0) + claim
    return [("a.exr", exr(4, 4)[:8] + first + exr(4, 4)[8:], "cut off") for first in (claim, hidden)]


def npy(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


def fatbin(flags, unpacked_size):
    entry = struct.pack("<HHIQ6I3Q", 1, 0x101, 64, 64, 64, 0, 0, 89, 0, 0, flags, 0, unpacked_size)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 128) + entry + bytes(64)


class Capped(LockstepTest):
    def capped(self, *arguments, code):
        """What it printed, and the most memory that it held."""
        command = [BUILD / "bin/lockstep", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, **pipes, text=True, errors="replace", preexec_fn=cap) as process:
            said = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        self.assertEqual(process.returncode, code, said[:2000])
        self.assertNotIn("bad_alloc", said)
        return said, usage.ru_maxrss << 10

    def declines(self, *arguments, saying, code=2):
        """Without first taking the memory that was claimed."""
        with self.subTest(arguments=arguments, saying=saying):
            said, peak = self.capped(*arguments, code=code)
            self.assertIn(saying, said[:4000])
            self.assertLess(peak, 400 * MIB)

    def file(self, name, contents=b"", size=None):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        if size:
            os.truncate(path, size)
        return path


class Ordinary(Capped):
    def test_commands_work_under_the_cap(self):
        trace = self.folder / "trace"
        self.capped(
            "record",
            "-o",
            trace,
            "--driver",
            "cpu",
            "--",
            BUILD / "tests/end_to_end/programs/bin/pools",
            code=0,
        )
        for command in ("info", "check", "dump"):
            self.capped(command, UPSCALER, code=0)
        self.capped("replay", trace, *CPU, code=0)
        self.capped("replay", UPSCALER, *CPU, "--frames", 1, "--report", self.folder / "report", code=0)
        self.capped("extract", UPSCALER, "--steps", "20:21", "-o", self.folder / "small", code=0)
        self.capped("export", UPSCALER, "--step", 20, "-o", self.folder / "step", code=0)
        self.capped("diff", SMALL, SMALL, code=0)
        suite = self.file("suite.toml", f"[[run]]\ntrace = '{SMALL}'\nengine = 'cpu'\n")
        self.capped("gate", suite, "--shard", "1/1", "--json", self.folder / "shard.json", code=0)
        self.capped("merge", self.folder / "shard.json", code=0)

    def test_frames_of_8k_are_compared_under_the_cap(self):
        size = 7680 * 4320 * 8
        frames = self.file("golden", size=size), self.file("actual", b"\1", size)
        self.capped("compare", *frames, "--format", "rgba16f", "--size", "7680x4320", code=1)

    def test_every_limit_is_in_the_manual(self):
        units = {"10": "KiB", "20": "MiB", "30": "GiB", "40": "TiB"}
        manual = (SOURCE / "docs/limits.md").read_text()
        limits = re.findall(r"uint64_t (\w+) = (.*);", (SOURCE / "base/limits.h").read_text())
        self.assertGreater(len(limits), 10)
        for name, value in limits:
            size = re.fullmatch(r"uint64_t\{(\d+)\} << (\d+)", value)
            shown = f"{size[1]} {units[size[2]]}" if size else f"{int(value.replace(chr(39), '')):,}"
            self.assertRegex(manual, rf"\| {shown} \| `{name}` \|")


class Traces(Capped):
    def setUp(self):
        super().setUp()
        subprocess.run([BUILD / "tests/make_huge_traces", self.folder], check=True)

    def test_a_terabyte_is_read_but_not_replayed_on_the_cpu(self):
        trace = self.folder / "terabyte"
        self.declines("check", trace, code=0, saying="")
        self.declines("replay", trace, *CPU, code=3, saying="cannot allocate 1099511627776 bytes")
        self.declines("diff", trace, trace, code=0, saying="")
        self.declines("extract", trace, "--steps", 1, "-o", self.folder / "small", code=0, saying="")
        self.declines("export", trace, "--step", 1, "-o", self.folder / "out", code=3, saying="over 16 GiB")

    def test_past_a_limit_a_trace_is_damaged(self):
        for name, saying in (
            ("past-terabyte", "the limits are"),
            ("past-module", "over the size limit"),
            ("long-name", "may have 256 KiB"),
        ):
            self.declines("check", self.folder / name, saying=saying)
            self.declines("replay", self.folder / name, *CPU, saying=saying)

    def test_no_room_is_made_for_pages_that_are_not_there(self):
        self.declines("replay", self.folder / "missing-pages", *CPU, saying="lacks the page")

    def test_info_unpacks_no_more_than_a_file_could_hold(self):
        for name in ("module", "many-modules", "missing-pages"):
            self.declines("info", self.folder / name, code=0, saying="too much for a file of its size")

    def test_the_list_of_unmodelled_calls_is_cut_short(self):
        trace = self.folder / "many-calls"
        self.assertEqual(self.json("info", trace)["unmodelled"], [str(call) for call in range(1000)])
        self.capped("replay", trace, *CPU, code=3)

    def test_what_cannot_fit_says_how_much_it_needs(self):
        saying = "needs 2048 MiB of memory, and ulimit -v allows 2048 MiB"
        self.declines("replay", self.folder / "module", *CPU, code=3, saying=saying)
        for name in ("upload", "readback"):
            trace = self.folder / name
            self.declines("check", trace, code=0, saying="")
            self.declines("replay", trace, *CPU, code=3, saying="cannot allocate")
            self.declines(
                "export", trace, "--step", 1, "-o", self.folder / f"{name}s", code=3, saying="over 16 GiB"
            )

    def test_ptx(self):
        for body, saying in (
            (".global .b8 a[1099511627777];", "larger than 2^40 bytes"),
            (".global .b8 a[1099511627776]; .entry k() { ret; }", "cannot allocate"),
            (".global .b8 a[2][549755813888] = {{1}, {1}};", "take too much memory"),
            (".global .b8 a" + "[1]" * 33 + ";", "more than 32 dimensions"),
            (".entry k(.param .b8 p[1048577]) { ret; }", "more than 2^20 bytes"),
            (".entry k() { .local .b8 a[1000000000]; ret; }", "does not fit"),
            (".entry k() { .shared .b8 a[1000000000]; ret; }", "does not fit"),
            (".entry k() " + "{" * 100000, "nested more than 100 deep"),
            (".global .u32 a = " + "(" * 100000, "nested more than 100 deep"),
            (".global .u32 a = " + "-" * 100000, "nested more than 100 deep"),
            (".global .u32 a = " + "1?" * 100000, "nested more than 100 deep"),
        ):
            native = self.file("native/k.ptx", PTX + body).parent
            self.declines("replay", self.folder / "kernel", *CPU, "--native", native, code=3, saying=saying)
        self.file("native/k.ptx", PTX + ".entry k() { .reg .b64 %r<4000000000>; mov.b64 %r3999999999, 0; }")
        self.declines(
            "replay", self.folder / "kernel", *CPU, "--native", native, code=0, saying="chosen by name"
        )


class Files(Capped):
    def test_images(self):
        for name, contents, saying in (
            ("a.png", png(30000, 30000), "claims 30000x30000 pixels"),
            ("a.png", png(2**31 - 1, 1), "claims 2147483647x1 pixels"),
            ("a.png", png(4, 4)[:33] + struct.pack(">I", GIB) + b"iTXt", "cut off"),
            *exr_claiming(b"string"),
            *exr_claiming(b"preview", struct.pack("<II", 18000, 18000)),
            ("a.exr", exr(1000001, 1), "exceeds the maximum"),
            ("a.exr", exr(1000000, 4000), "unpack to over 8 GiB"),
            ("a.exr", exr(1000000, 1000), "do not fit in memory"),
            ("a.exr", exr(1000000, 256, compression=9), "cannot read"),
            ("a.exr", exr(1000000, 1000000, tile=1), "cannot read"),
            ("a.exr", exr(16384, 16384, tile=16384), "cannot read"),
            ("a.npy", npy((100000, 100000)), "needs 40000000000 bytes of values, and it has 0"),
            ("a.npy", npy((2**40, 2**40)), "more values than can exist"),
            ("a.npy", b"\x93NUMPY\2\0\xff\xff\xff\xff", "claims a header"),
        ):
            image = self.file(name, contents)
            self.declines("compare", image, image, saying=saying)
        raw = self.file("raw", b"1234")
        self.declines(
            "compare", raw, raw, "--format", "r32f", "--size", "999999x999999", saying="has 4 bytes"
        )

    def test_nesting(self):
        suite = self.file("suite.toml", f"[[run]]\ntrace = '{SMALL}'\nengine = 'cpu'\n")
        saying = "deep:2: it is nested more than 32 levels deep"
        for toml in (
            "a = " + "[" * 10**6,
            "a = " + "{a = " * 10**6,
            "a." * 10**6 + "a = 1",
            "[" + "'a'." * 10**6,
        ):
            deep = self.file("deep", "\n" + toml)
            self.declines("replay", SMALL, *CPU, "--policy", deep, saying=saying)
            self.declines("gate", deep, saying=saying)
        deep = self.file("deep", "\n" + "[" * 10**7)
        self.declines("gate", suite, "--baseline", deep, saying=saying)
        self.declines("merge", deep, saying=saying)

    def test_a_large_file_in_place_of_text(self):
        large = self.file("native/d4r-kernels.txt", size=10 * GIB)
        saying = "has 10737418240 bytes, and such a file may have 16 MiB"
        self.declines("replay", SMALL, *CPU, "--policy", large, saying=saying)
        self.declines("replay", SMALL, *CPU, "--native", large.parent, saying=saying)
        self.declines("gate", large, saying=saying)
        self.declines("merge", large, saying="may have 1024 MiB")

    def test_a_suite_that_multiplies_out(self):
        names = str([f"{n}" for n in range(20000)])
        suite = self.file("suite.toml", f"[[run]]\nengine = 'cpu'\ntrace = {names}\npolicy = {names}\n")
        self.declines("gate", suite, saying="more than 100000 runs")

    def test_dumps_and_their_modules(self):
        arguments = self.file("dump/args.bin")
        command = ("import", arguments.parent, "-o", self.folder / "trace")
        self.file("dump/alloc-0.bin", b"1234")
        start = "kernel k\nlaunch 1 1 1 1 1 1 0\n"
        for size, saying in (
            (2**40, "has 4 bytes, but the manifest says"),
            (2**40 + 1, "not a whole number"),
        ):
            self.file("dump/manifest.txt", f"{start}alloc 0 0x7f0000000000 {size}\n")
            self.declines(*command, saying=saying)
        self.file("dump/manifest.txt", start)
        lz4, zstd = 0x2000, 0x8000
        for image, saying in (
            (fatbin(lz4, GIB), "is damaged"),
            (fatbin(zstd, GIB), "is damaged"),
            (fatbin(zstd, 2**63), "claims to unpack to more than 1 GiB"),
        ):
            self.declines(*command, "--module", self.file("k.fatbin", image), saying=saying)
        self.declines(
            *command, "--module", self.file("k.fatbin", size=3 * GIB), saying="that a module may have"
        )
        self.declines(
            *command, "--module", self.file("k.fatbin", size=2 * GIB), saying="out of memory: ulimit -v"
        )
        os.truncate(arguments, 10 * GIB)
        self.declines(*command, saying="too large for parameters")
