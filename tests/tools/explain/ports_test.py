"""`explain` for ports on cpu."""

import subprocess

from harness import CORPORA, CPU
from kernels import BOUNDED, CALL, EXCHANGE, LOOP, MATRIX, SCALE, SHUFFLE, SQUARE, ExplainTest


class EditedPorts(ExplainTest):
    def test_it_names_the_thread_the_values_and_both_source_lines(self) -> None:
        self.record(SCALE)
        port = self.port("mul.rn.f32 %f1, %x, 0f40400000", ".loc 1 77 1\nmul.rn.f32 %f1, %x, 0f40800000")
        result = self.explain(*port, "--byte", 4 * 70)
        writer = result["writer"]
        self.assertEqual((writer["block"], writer["thread"]), ([1, 0, 0], [6, 0, 0]))
        self.assertEqual(
            (writer["instruction"], writer["source"]), ("st.global.f32 [%to], %y;", "/src/k.cu:9")
        )
        self.assertEqual(writer["ptx_line"], self.line_of("st.global", self.ported))
        found = self.assert_names(result, "mul.rn.f32 %f1, %x, 0f40800000;")
        # Thread 70 has the input 8.
        self.assertEqual(
            (found["inputs"], found["expected"], found["actual"]),
            (["0x41000000"], "0x41c00000", "0x42000000"),
        )
        self.assertEqual((found["source"], found["recorded"]["source"]), ("/src/k.cu:77", "/src/k.cu:5"))
        self.assertEqual(
            [one["instruction"].split(".")[0] for one in result["feeders"]], ["ld", "mul", "add"]
        )
        self.assertEqual(
            result["feeders"][0]["origin"], {"resource": 1, "byte": 280, "step": 1, "step_name": "upload"}
        )

    def test_through_loops_calls_shared_memory_shuffles_and_mma(self) -> None:
        for body, old, new in (
            (LOOP, "0f3F400000", "0f3F400001"),
            (LOOP, "setp.gt.u32", "setp.ge.u32"),
            (LOOP, "%r1, %r1, 1", "%r1, %r1, 2"),
            (CALL, "mul.rn.f32", "add.rn.f32"),
            (EXCHANGE, "0f40A00000", "0f40A80000"),
            (EXCHANGE, "st.shared.f32 [%r2], %f1", "nanosleep.u32 0"),
            (SHUFFLE, "mul.rn.f32", "mul.rz.f32"),
            (SHUFFLE, "%f1, 5", "%f1, 6"),
            (MATRIX, "cvt.rn.f16x2", "cvt.rz.f16x2"),
        ):
            with self.subTest(new):
                self.record(body, SQUARE)
                self.assert_names(self.explain(*self.port(old, new)), new)

    def test_harmless_edits_are_not_blamed(self) -> None:
        self.record(SCALE)
        harmless = ("%x, 0f40400000", "0f40400000, %x", "mov.u32 %n, %ntid.x", "mov.u32 %n, 64")
        self.assert_names(self.explain(*self.port(*harmless, "add.rn", "sub.rn")), "sub.rn")

    def test_an_edit_that_only_shares_a_vector_with_the_value_is_not_proved(self) -> None:
        self.record(
            "add.rn.f32 %f1, %x, 0f3F800000;\nmul.rn.f32 %f2, %x, 0f40400000;\n"
            ".shared .align 8 .b8 pairs[512];\nmov.u32 %r1, pairs;\nmad.lo.u32 %r1, %t, 8, %r1;\n"
            "st.shared.v2.f32 [%r1], {%f1, %f2};\nld.shared.v2.f32 {%f3, %y}, [%r1];"
        )
        port = self.port("0f3F800000", "0f40A00000", "0f40400000", "0f40800000")
        found = self.explain(*port)["divergence"]
        self.assertTrue(found["instruction"].startswith("mul") or not found["proved"], found)

    def test_a_source_file_may_have_any_name(self) -> None:
        self.record(SCALE)
        port = self.port("/src/k.cu", r"/src/gr\303\266.cu", "add.rn", "sub.rn")
        self.assertEqual(self.explain(*port)["divergence"]["source"], "/src/grö.cu:6")

    def test_an_added_instruction_and_a_removed_one(self) -> None:
        self.record(SCALE + "\nneg.f32 %y, %y;")
        added = self.port("neg.f32", "setp.eq.u32 %p1, %g, 9;\n@%p1 sqrt.rn.f32 %y, %y;\nneg.f32")
        self.assertEqual(self.assert_names(self.explain(*added), "sqrt.rn")["thread"], [9, 0, 0])
        self.assertFalse(
            self.assert_names(self.explain(*self.port("neg.f32 %y, %y;", "")), "neg.f32")["in_port"]
        )

    def test_a_value_that_was_never_written(self) -> None:
        self.record(BOUNDED)
        result = self.explain(*self.port("%g, 100", "%g, 99"))
        self.assertFalse(result["explained"]["written"])
        self.assertEqual((result["writer"]["thread"], result["writer"]["in_port"]), ([35, 0, 0], False))
        self.assertEqual((result["turn"]["guard"], result["turn"]["instruction"]), ("@%p1", "bra done;"))
        self.assert_names(result, "setp.ge.u32 %p1, %g, 99")

    def test_a_value_that_should_not_have_been_written(self) -> None:
        self.record(BOUNDED)
        self.assert_names(self.explain(*self.port("setp.ge", "setp.gt")), "setp.gt")
        self.assert_names(self.explain(*self.port("@%p1 bra done;", "")), "bra done")

    def test_a_trace_of_hashes(self) -> None:
        self.record(SCALE, goldens="hashes")
        self.assert_names(self.explain(*self.port("add.rn", "sub.rn")), "sub.rn")


class OtherPorts(ExplainTest):
    def test_a_rewritten_kernel_gets_only_evidence(self) -> None:
        subprocess.run([CORPORA / "denoiser/plant", self.folder / "native", "one-ulp"], check=True)
        self.trace = CORPORA / "denoiser.lockstep"
        options = (*CPU, "--native", self.folder / "native", "--step", 76)
        result = self.explain(*options)
        found = self.assert_names(result, "add.u16 %half, %half, 1;", proved=False)
        self.assertEqual(int(found["actual"], 16) - int(found["expected"], 16), 1)
        self.assertIn(
            "the best evidence, and no proof", self.lockstep("explain", self.trace, *options, code=1).stdout
        )

    def test_a_kernel_that_was_compiled_again(self) -> None:
        self.record(LOOP)
        renamed = ("%r1", "%r7", "%x", "%in", "%y", "%out", "%g", "%all", "%to", "%there")
        self.assert_names(
            self.explain(*self.port(*renamed, "0f3F400000", "0f3F480000")), "0f3F480000", proved=False
        )

    def test_what_first_made_a_nan(self) -> None:
        self.record("sqrt.rn.f32 %f1, %x;\nmov.b32 %r1, %f1;\nmov.b32 %f2, %r1;\nadd.rn.f32 %y, %f2, %x;")
        result = self.explain(*self.port("sqrt.rn.f32 %f1, %x", "neg.f32 %f3, %x;\nsqrt.rn.f32 %f1, %f3"))
        self.assertEqual(result["non_finite"]["instruction"], "sqrt.rn.f32 %f1, %f3;")

    def test_a_race_names_both_accesses_and_the_barrier(self) -> None:
        self.record(EXCHANGE)
        result = self.explain(*self.port("bar.sync 0;", ""))
        load, store = result["race"]
        self.assertEqual((load["instruction"][:9], store["instruction"][:9]), ("ld.shared", "st.shared"))
        self.assertEqual(load["thread"][0] ^ store["thread"][0], 32)
        self.assert_names(result, "bar.sync", kind="race")

    def test_a_race_that_only_another_order_shows(self) -> None:
        self.record(EXCHANGE.replace("xor.b32 %r3, %t, 32", "and.b32 %r3, %t, 31"))
        result = self.explain(*self.port("bar.sync 0;", "bar.warp.sync -1;"))
        self.assertEqual([access["instruction"][:2] for access in result["race"]], ["ld", "st"])
        self.assert_names(result, "bar.warp.sync", kind="race")

    def test_unset_memory_names_the_load(self) -> None:
        self.record("mov.f32 %f1, 0f00000000;\nadd.rn.f32 %y, %f1, %x;")
        result = self.explain(*self.port("mov.f32 %f1, 0f00000000", "ld.shared.f32 %f1, [tile+8]"))
        self.assert_names(result, "ld.shared.f32 %f1, [tile+8]", kind="unset")

    def test_a_fault_has_its_source_line_and_its_cause(self) -> None:
        self.record(SCALE)
        inlined = ".loc 2 400 1, function_name name, inlined_at 1 9 1\nst.global"
        result = self.explain(*self.port("%to, %g, 4", "%to, %g, 5", "st.global", inlined))
        self.assertEqual((result["fault"]["source"], result["fault"]["thread"]), ("/src/k.cu:9", [1, 0, 0]))
        self.assert_names(result, "%to, %g, 5")
