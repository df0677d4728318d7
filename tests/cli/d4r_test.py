"""`import` and `export --format d4r`."""

import shutil
import struct

from harness import CORPORA, CPU, CUDA_ON_CPU_DRIVER, UPSCALER, LockstepTest

BASE = 0x7F1234500000
COUNT = 20000  # More than a page of words.
ADD = """.version 7.0
.target sm_80
.address_size 64
.visible .entry add(.param .u64 to, .param .u64 from, .param .u32 amount) {
  .reg .b64 %to, %from, %at;
  .reg .b32 %i, %block, %value, %amount;
  ld.param.u64 %to, [to];
  ld.param.u64 %from, [from];
  ld.param.u32 %amount, [amount];
  mov.u32 %i, %tid.x;
  mov.u32 %block, %ctaid.x;
  mad.lo.u32 %i, %block, 100, %i;
  mul.wide.u32 %at, %i, 4;
  add.u64 %to, %to, %at;
  add.u64 %from, %from, %at;
  ld.global.u32 %value, [%from];
  add.u32 %value, %value, %amount;
  st.global.u32 [%to], %value;
  ret;
}
"""
MANIFEST = f"""kernel add
launch {COUNT // 100} 1 1 100 1 1 0
args 20
alloc 0 {BASE:#x} {4 * COUNT + 16}
pointer 0 0 16
alloc 1 {BASE + 0x200000:x} {4 * COUNT}
pointer 8 1 0
"""


def words(values):
    return struct.pack(f"<{len(values)}I", *values)


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class D4rTest(LockstepTest):
    def setUp(self):
        super().setUp()
        self.dumps = self.folder / "dumps"
        self.trace = self.folder / "imported.lockstep"
        self.native = self.kernel("native", ADD)

    def kernel(self, name, text):
        (self.folder / name).mkdir()
        (self.folder / name / "add.ptx").write_text(text)
        return self.folder / name

    def dump(self, number=1, manifest=MANIFEST):
        """As d4r's bridge and its runner write one."""
        folder = self.dumps / f"replay-{number:06}-add"
        (folder / "gpu-output").mkdir(parents=True, exist_ok=True)
        (folder / "manifest.txt").write_bytes(manifest if isinstance(manifest, bytes) else manifest.encode())
        (folder / "args.bin").write_bytes(struct.pack("<QQI", BASE + 16, BASE + 0x200000, number))
        (folder / "alloc-0.bin").write_bytes(words([9] * (COUNT + 4)))
        (folder / "gpu-output/alloc-0.bin").write_bytes(words([9] * 4 + [i + number for i in range(COUNT)]))
        for place in (folder, folder / "gpu-output"):
            (place / "alloc-1.bin").write_bytes(words(range(COUNT)))
        return folder

    def imported(self, *options):
        return self.lockstep("import", self.dumps, "-o", self.trace, *options).stdout

    def replayed(self, *options, code=0, engine=CPU):
        return self.json("replay", self.trace, *engine, *options, code=code)

    def export(self, trace, steps, code=0):
        return self.lockstep("export", trace, "--step", steps, "--format", "d4r", "-o", self.dumps, code=code)

    def test_dumps_replay_with_native_kernels(self):
        self.dump(0)
        self.dump(7)
        self.imported()
        self.lockstep("check", self.trace)
        faulty = self.kernel("faulty", ADD.replace("add.u32 %value", "sub.u32 %value"))
        for engine in (CPU, CUDA_ON_CPU_DRIVER):
            for options in ((), ("--relocate",), ("--mode", "chained")):
                result = self.replayed("--native", self.native, *options, engine=engine)
                self.assertEqual(result["launches"]["native"], 2)
                self.assertIn("the goldens are not NVIDIA's", result["notes"])
                result = self.replayed("--native", faulty, *options, code=1, engine=engine)
                self.assertEqual(result["first_mismatch"]["step"], 2)
        self.assertIn("without code", self.replayed(code=3)["unchecked"][0]["reason"])

    def test_a_native_kernel_must_take_the_whole_block(self):
        self.dump()
        self.imported()
        longer = self.kernel("longer", ADD.replace(".u32 amount)", ".u32 amount, .param .u64 more)"))
        self.assertEqual(self.replayed("--native", longer, code=3)["steps"]["checked"], 0)

    def test_modules_give_code(self):
        self.dump()
        self.imported("--module", self.native)
        self.assertEqual(self.replayed("--relocate")["launches"]["native"], 0)
        other = self.kernel("other", ADD + "// Another version.\n")
        self.refused(
            "import",
            self.dumps,
            "-o",
            self.trace,
            "--module",
            self.native,
            "--module",
            other,
            code=2,
            saying="both",
        )
        short = self.kernel("short", ADD.replace(".u32 amount)", ".u32 amount, .param .u64 more)"))
        self.refused("import", self.dumps, "-o", self.trace, "--module", short, code=2, saying="takes 32")

    def test_what_lacks_contents_never_passes(self):
        harms = {
            "no gpu-output": lambda dump: shutil.rmtree(dump / "gpu-output"),
            "lacks alloc-1.bin": lambda dump: (dump / "gpu-output/alloc-1.bin").unlink(),
            "textures": lambda _: self.dump(1, MANIFEST.replace("pointer 8 1 0", "texture 8")),
            "surfaces": lambda _: self.dump(1, MANIFEST.replace("pointer 8 1 0", "surface 8")),
        }
        idle = self.kernel("idle", ADD.replace("st.global", "// "))
        for saying, harm in harms.items():
            with self.subTest(saying):
                shutil.rmtree(self.dumps, ignore_errors=True)
                harm(self.dump(1))
                self.assertIn(saying, self.imported("--module", self.native))
                for options in ((), ("--native", idle), ("--mode", "chained"), ("--kernel", "add")):
                    self.assertEqual(self.replayed(*options, code=3)["steps"]["checked"], 0)
                self.dump(2)
                self.imported("--module", self.native)
                steps = self.replayed("--kernel", "add", code=3)["steps"]
                self.assertEqual((steps["checked"], steps["unchecked"]), (1, 1))

    def test_manifests_as_windows_saves_them(self):
        text = MANIFEST.replace(f"{BASE:#x}", f"{BASE:#X}").replace("args 20\n", "\n").replace("\n", " \r\n")
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            self.dump(1, text.encode(encoding))
            self.imported()
            self.replayed("--native", self.native)

    def test_pointer_lines_outrank_made_up_addresses(self):
        dump = self.dump(1, MANIFEST.replace(f"{BASE:#x}", "0").replace(f"{BASE + 0x200000:x}", "0"))
        (dump / "args.bin").write_bytes(struct.pack("<QQI", 0, 0, 1))
        self.lockstep("import", dump, "-o", self.trace)
        self.replayed("--native", self.native)

    def test_bad_dumps_are_refused_and_lose_nothing(self):
        self.trace.write_text("earlier")
        for old, new, saying in (
            ("kernel add\n", "", "no 'kernel' line"),
            (" 100 1 1 0", " 100 1 1", "manifest.txt:2: expected 'launch GX"),
            (" 100 1 1 0", " 100 0 1 0", "'0' is not a whole number from 1"),
            ("args 20", "args 24", "has 20 bytes, not 24"),
            ("args 20", "image 3", "'image' is no kind of line"),
            ("args 20", "kernel add", "a second 'kernel'"),
            ("alloc 1", "alloc 0", "a second alloc 0"),
            ("pointer 0 0", "pointer 0 1", "no alloc 1"),
            ("pointer 8", "pointer 16", "byte 16 of the 20"),
            ("pointer 8", "pointer 4", "overlaps"),
            ("pointer 8 1 0", "pointer 8 1 -8", "'-8'"),
            ("pointer 8 1 0", "pointer 8 1 80001", "'80001'"),
            (" 80000", " 80004", "alloc-1.bin has 80000 bytes"),
        ):
            with self.subTest(saying):
                self.dump(1, MANIFEST.replace(old, new))
                self.refused("import", self.dumps, "-o", self.trace, "--force", code=2, saying=saying)
        dump = self.dump()
        self.refused("import", dump, "-o", dump / "alloc-0.bin", code=2, saying="destroy an input")
        self.refused("import", self.native, "-o", self.trace, code=2, saying="neither")
        (self.dumps / "replay-000002-add").mkdir()
        self.refused("import", self.dumps, "-o", self.trace, code=2, saying="replay-000002-add")
        self.assertEqual(self.trace.read_text(), "earlier")

    def test_nvidia_goldens_make_the_round_trip(self):
        self.export(UPSCALER, "12:13")
        first = files_of(self.dumps)
        manifest = (self.dumps / "replay-000012-dense_layer/manifest.txt").read_text().splitlines()
        self.assertEqual(manifest[:3], ["kernel dense_layer", "launch 144 1 1 128 1 1 0", "args 40"])
        self.assertIn("pointer 24 0 294912", manifest)

        self.lockstep("dump", UPSCALER, "--module", 1, "-o", self.folder / "upscaler.fatbin")
        self.imported("--module", self.folder / "upscaler.fatbin")
        self.assertEqual(self.replayed("--relocate")["steps"]["checked"], 2)
        shutil.rmtree(self.dumps)
        self.assertIn("not NVIDIA's", self.export(self.trace, "1:").stdout)
        second = files_of(self.dumps)
        self.assertEqual([first[name] for name in sorted(first)], [second[name] for name in sorted(second)])

    def test_export_gives_no_goldens_with_half_a_launch(self):
        stale = self.dumps / "replay-000009-dilate_motion/gpu-output"
        stale.mkdir(parents=True)
        (stale / "alloc-0.bin").write_text("stale")
        (stale.parent / "lockstep-export.txt").touch()
        self.assertIn("textures and surfaces", self.export(UPSCALER, 9, code=3).stderr)
        self.assertFalse(stale.exists())
        self.assertIn("texture 0\ntexture 8\nsurface 16\n", (stale.parent / "manifest.txt").read_text())
        problems = self.export(CORPORA / "runtime.lockstep", "1:", code=3).stderr
        self.assertIn("through pointers", problems)
        self.assertIn("variable", problems)
        self.assertIn("no launch", self.export(UPSCALER, 1, code=2).stderr)
