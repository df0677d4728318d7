import contextlib
import io
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

BENCH = Path(__file__).resolve().parents[2] / "bench"
sys.path.insert(0, str(BENCH))

import mutate  # noqa: E402
from mutation.corpus import kernels_of  # noqa: E402
from mutation.mutator import Mutation, mutations  # noqa: E402
from mutation.survivors import Explanation, explain  # noqa: E402

PTX = """.entry other() { add.s32 %r1, %r1, 1; }
.entry k(.param .u64 p)
{
  { cvt.rn.f16.f32 %rs1, %f1;}
  setp.lt.s32 %p1, %r1, 7;
  // bar.sync 0;
  bar.sync 0;
  @%p1 st.global.u16 [%rd1+2], %rs1;
  add.rn.f32 %f1, %f1, 0f3F800000;
}
.entry later() {
  add.s32 %r1, %r1, 1;
}"""


class MutationTest(unittest.TestCase):
    def test_a_mutation_changes_one_line_of_its_kernel_and_names_it(self):
        found = list(mutations(PTX, "k"))
        self.assertEqual(
            [str(one) for one in found],
            [
                "line 4: cvt.rn.f16.f32 %rs1, %f1; becomes cvt.rz.f16.f32 %rs1, %f1;",
                "line 5: setp.lt.s32 %p1, %r1, 7; becomes setp.le.s32 %p1, %r1, 7;",
                "line 5: setp.lt.s32 %p1, %r1, 7; becomes setp.lt.s32 %p1, %r1, 8;",
                "line 7: bar.sync 0; is dropped",
                "line 8: st.global.u16 [%rd1+2], %rs1; is dropped",
                "line 9: add.rn.f32 %f1, %f1, 0f3F800000; becomes sub.rn.f32 %f1, %f1, 0f3F800000;",
                "line 9: add.rn.f32 %f1, %f1, 0f3F800000; becomes add.rz.f32 %f1, %f1, 0f3F800000;",
                "line 9: add.rn.f32 %f1, %f1, 0f3F800000; becomes add.rn.f32 %f1, %f1, 0f3F800001;",
                "line 9: add.rn.f32 %f1, %f1, 0f3F800000; becomes add.rn.f32 %f1, %f1, 0f3F880000;",
            ],
        )
        for one in found:
            pairs = enumerate(zip(PTX.split("\n"), one.apply(PTX).split("\n"), strict=True), 1)
            self.assertEqual([number for number, (old, new) in pairs if old != new], [one.line])

    def test_only_a_harmless_mutant_has_an_explanation(self):
        with tempfile.TemporaryDirectory() as folder:
            [kernel] = [one for one in kernels_of("denoiser", Path(folder)) if one.name == "convolve"]
            del kernel.steps[1:]
            found = list(mutations(kernel.ptx, kernel.name))
            store = next(one for one in found if one.kind == "dropped store")
            rounding = next(one for one in found if one.new.startswith("cvt.rz.f16"))
            self.assertEqual(explain(kernel, store), Explanation.NONE)
            self.assertEqual(explain(kernel, rounding), Explanation.WITHIN_POLICY)
            same = Mutation(store.kind, store.line, store.old, store.old)
            self.assertEqual(explain(kernel, same), Explanation.SAME_MEMORY)
            kernel.ptx = same.apply(kernel.ptx, f"{store.old} bra SKIP; membar.cta; SKIP:")
            skipped = Mutation(store.kind, store.line, "membar.cta;", store.new)
            self.assertEqual(explain(kernel, skipped), Explanation.NEVER_RUNS)

    def test_no_mutant_of_a_sample_passes_without_an_explanation(self):
        printed = io.StringIO()
        arguments = ["mutate", "--count", "30", "buffers", "runtime", "surfaces", "denoiser"]
        with mock.patch.object(sys, "argv", arguments), contextlib.redirect_stdout(printed):
            code = mutate.main()
        self.assertEqual(code, 0, printed.getvalue())
        self.assertIn("19 of 19 kernels pass as their own ports", printed.getvalue())
        self.assertIn("| all | 30 |", printed.getvalue())
