"""`explain` on a shim that miscompiles. It is a mock: the CPU driver, given other PTX."""

from harness import CORPORA, CPU
from kernels import BOUNDED, CALL, EXCHANGE, LOOP, MATRIX, SCALE, SHUFFLE, SQUARE, ExplainTest

APPROXIMATE = "rcp.approx.ftz.f32 %f1, %x;\nmul.rn.f32 %y, %f1, 0f42C80000;"


class Miscompiles(ExplainTest):
    def test_through_loops_calls_shared_memory_shuffles_and_mma(self) -> None:
        for body, old, new in (
            (LOOP, "fma.rn.f32", "fma.rz.f32"),
            (LOOP, "setp.gt.u32", "setp.ge.u32"),
            (CALL, "mul.rn.f32", "add.rn.f32"),
            (EXCHANGE, "add.s32 %r4", "xor.b32 %r3, %r3, 4; add.s32 %r4"),
            (EXCHANGE, "st.shared.f32 [%r2], %f1", "nanosleep.u32 0"),
            (SHUFFLE, "shfl.sync.bfly", "shfl.sync.down"),
            (
                "shfl.sync.bfly.b32 %r1, %t, 16, 31, -1;\ncvt.rn.f32.u32 %y, %r1;",
                "shfl.sync.bfly",
                "shfl.sync.up",
            ),
            (
                MATRIX,
                "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16",
                "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16",
            ),
            (SCALE, "st.global.f32 [%to], %y", "nanosleep.u32 0"),
        ):
            with self.subTest(old):
                self.record(body, SQUARE)
                self.assert_names(self.explain(*self.shim(old, new)), old)

    def test_the_faults_that_zluda_has(self) -> None:
        for body, old, new in (
            ("mov.b32 %r1, %x;\nadd.u16x2 %r2, %r1, %r1;\nmov.b32 %y, %r2;", "add.u16x2", "add.u32"),
            ("bmsk.clamp.b32 %r1, %t, 7;\ncvt.rn.f32.u32 %y, %r1;", "bmsk.clamp", "bmsk.wrap"),
            (
                "shl.b32 %r1, %t, 4;\ncvt.rn.f32.u32 %f1, %r1;\n"
                "cvt.rn.satfinite.e4m3x2.f32 %h1, %f1, %x;\nmov.b32 %y, {%h1, %h1};",
                "cvt.rn.satfinite.e4m3x2.f32 %h1, %f1, %x;",
                "{ .reg .pred %big; setp.gt.f32 %big, %f1, 464.0; "
                "cvt.rn.satfinite.e4m3x2.f32 %h1, %f1, %x; @%big or.b16 %h1, %h1, 0x7f00; }",
            ),
        ):
            with self.subTest(old):
                self.record(body)
                self.assert_names(self.explain(*self.shim(old, new)), old)

    def test_it_goes_on_past_rounding_to_what_is_wrong(self) -> None:
        self.record(APPROXIMATE)
        rounding = ("rcp.approx.ftz.f32", "rcp.rp.f32")
        result = self.explain(*self.shim(*rounding))
        self.assert_names(result, "rcp.approx", proved=False, kind="rounding")
        place = ("--byte", result["explained"]["place"]["byte"])
        result = self.explain(*self.shim(*rounding, "0f42C80000", "0f42C90000"), *place)
        self.assert_names(result, "mul.rn.f32")
        self.assertEqual([other["kind"] for other in result["passed_over"]], ["rounding"])
        self.assert_names(self.explain(*self.shim("rcp.approx.ftz.f32", "sqrt.rn.f32")), "rcp.approx")

    def test_it_goes_on_past_a_wrong_last_bit_to_what_matters(self) -> None:
        self.record(SCALE)
        slight = ("mul.rn.f32", "mul.rp.f32")
        place = ("--byte", self.explain(*self.shim(*slight))["explained"]["place"]["byte"])
        result = self.explain(*self.shim(*slight, "add.rn.f32", "sub.rn.f32"), *place)
        self.assert_names(result, "add.rn.f32")
        self.assertEqual([other["kind"] for other in result["passed_over"]], ["wrong"])

    def test_a_product_that_is_not_fused_is_rounding(self) -> None:
        self.record("mul.f32 %f1, %x, %x;\nsub.f32 %y, %f1, %x;")
        self.assert_names(
            self.explain(*self.shim("mul.f32", "mul.rn.f32")), "sub.f32", proved=False, kind="rounding"
        )
        self.assert_names(self.explain(*self.shim("mul.f32", "add.f32")), "mul.f32")

    def test_a_value_that_was_never_written(self) -> None:
        self.record(BOUNDED)
        result = self.explain(*self.shim("%g, 100", "%g, 99"))
        self.assertEqual(
            (result["explained"]["written"], result["turn"]["instruction"]), (False, "bra done;")
        )
        self.assert_names(result, "setp.ge.u32 %p1, %g, 100")

    def test_a_lost_barrier_is_only_evidence(self) -> None:
        self.record(EXCHANGE)
        self.assert_names(self.explain(*self.shim("bar.sync 0", "nanosleep.u32 0")), "bar.sync", proved=False)

    def test_a_copy_that_ignores_its_source_size_is_named_and_not_its_barrier(self) -> None:
        self.record(
            "mov.u32 %r1, tile;\nmad.lo.u32 %r2, %t, 4, %r1;\nand.b32 %r3, %t, 4;\n"
            "cp.async.ca.shared.global [%r2], [%from], 4, %r3;\ncp.async.wait_all;\nbar.sync 0;\n"
            "xor.b32 %r4, %t, 1;\nmad.lo.u32 %r5, %r4, 4, %r1;\nld.shared.f32 %y, [%r5];"
        )
        self.assert_names(
            self.explain(*self.shim("[%from], 4, %r3", "[%from], 4")), "cp.async.ca", proved=False
        )

    def test_a_fault(self) -> None:
        self.record(SCALE)
        self.assert_names(self.explain(*self.shim("%to, %g, 4", "%to, %g, 5")), "%to, %g, 4")

    def test_a_port_that_is_right_and_one_that_is_not(self) -> None:
        self.record(SCALE)
        shim = self.shim("fma.rn", "fma.rm")
        native = self.port("add.rn.f32 %y, %f1,", "fma.rn.f32 %y, %f1, 1.0,")[2:]
        self.assertTrue(self.assert_names(self.explain(*shim, *native), "fma.rn")["in_port"])
        self.assertEqual(self.explain(*shim, *self.port("add.rn", "sub.rn")[2:])["compared"], 0)

    def test_a_fault_that_probing_hides_in_5000_lines(self) -> None:
        lines = [f"add.rn.f32 %y, %y, {nth}.5;" for nth in range(5000)]
        self.record("\n".join(["mov.f32 %y, %x;", *lines]), blocks=1)
        pair = "\n".join(lines[3210:3212])
        result = self.explain(*self.shim(pair, lines[3210]))
        self.assertIsNone(result["divergence"])
        self.assertEqual(
            result["span"], {"first_line": self.line_of(pair), "last_line": self.line_of(pair) + 1}
        )
        self.assertLessEqual(result["probes"], 20)

    def test_nothing_is_blamed_on_a_sound_engine(self) -> None:
        self.trace = CORPORA / "denoiser.lockstep"
        result = self.explain(*self.shim(), "--step", 15, "--byte", 40, "--relocate", code=0)
        self.assertEqual((result["divergence"], result["passed_over"]), (None, []))
        self.assertGreater(result["compared"], 1000)

    def test_nothing_is_blamed_if_cpu_misses_the_golden(self) -> None:
        self.record(SCALE)
        saved = self.folder / "other.lockstep"
        self.lockstep("replay", self.trace, *self.shim("add.rn", "sub.rn"), "--save", saved, code=1)
        self.trace = saved
        for options in (CPU, self.shim("mul.rn", "add.rn"), self.port("mul.rn", "add.rn")):
            result = self.explain(*options)
            self.assertIsNone(result["divergence"])
            self.assertIn("the cpu engine itself misses the golden", " ".join(result["notes"]))


class Reproducers(ExplainTest):
    def test_it_holds_one_instruction_and_still_fails(self) -> None:
        self.record(SCALE)
        shim, folder = self.shim("mul.rn.f32", "add.rn.f32"), self.folder / "to send"
        result = self.explain(*shim, "-o", folder)
        self.assertEqual(result["reproducer"]["holds"], "instruction")
        trace, ptx = folder / "reproducer.lockstep", (folder / "reproducer.ptx").read_text()
        found = result["divergence"]
        for text in (found["instruction"], found["expected"], found["actual"], *found["inputs"]):
            self.assertIn(text, ptx)
        self.lockstep("dump", trace, "--module", 1, "--ptx", "-o", self.folder / "inside.ptx")
        for text in (ptx, (self.folder / "inside.ptx").read_text()):
            self.assertNotIn("0f3F000000", text)
            self.assertNotIn("k.cu", text)
        self.assertLess(trace.stat().st_size, 4096)
        self.lockstep("replay", trace, *shim, code=1)
        self.lockstep("replay", trace, *CPU)

        port = self.port("add.rn", "sub.rn")
        self.assertEqual(self.explain(*port, "-o", folder)["reproducer"]["holds"], "step")
        self.assertFalse((folder / "reproducer.ptx").exists())
        self.lockstep("replay", trace, *port, code=1)

    def test_other_files_stay(self) -> None:
        self.record(SCALE)
        (self.folder / "reproducer.ptx").write_text("mine")
        self.refused("explain", self.trace, *CPU, "-o", self.folder, code=2, saying="is not a reproducer")
        self.assertEqual((self.folder / "reproducer.ptx").read_text(), "mine")
        self.refused(
            "explain", self.trace, *CPU, "-o", self.folder / "new", "--redact", code=2, saying="--redact"
        )
