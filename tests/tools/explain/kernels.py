"""Small kernels, recorded on the CPU driver, and the ways to get them wrong."""

import os
import sys
from pathlib import Path
from typing import Any
from unittest import mock

from harness import BUILD, CPU, LockstepTest

SHIM = ("--engine", "shim", "--library", BUILD / "tests/tools/explain/libmiscompiling_driver.so")
Json = dict[str, Any]

# A body gets its thread's number in %t and %g, its input in %x and its output's address in %to. It sets %y.
FRAME = """\
.version 8.1
.target sm_89
.address_size 64
.file 1 "/src/k.cu"
.file 2 "/opt/cuda/include/cuda_fp16.hpp"
FUNCTIONS
.visible .entry k(.param .u64 in, .param .u64 out)
{
.reg .b64 %from, %to;
.reg .b32 %t, %g, %n;
.reg .b32 %r<16>;
.reg .b16 %h<4>;
.reg .f32 %x, %y;
.reg .f32 %f<16>;
.reg .pred %p<4>;
.shared .align 16 .b8 tile[256];
.loc 1 3 1
ld.param.u64 %from, [in];
ld.param.u64 %to, [out];
mov.u32 %t, %tid.x;
mov.u32 %g, %ctaid.x;
mov.u32 %n, %ntid.x;
mad.lo.s32 %g, %g, %n, %t;
mad.wide.s32 %from, %g, 4, %from;
mad.wide.s32 %to, %g, 4, %to;
ld.global.f32 %x, [%from];
.loc 1 5 1
BODY
.loc 1 9 1
st.global.f32 [%to], %y;
done:
ret;
}
"""

SCALE = "mul.rn.f32 %f1, %x, 0f40400000;\n.loc 1 6 1\nadd.rn.f32 %y, %f1, 0f3F000000;"

LOOP = """\
mov.f32 %y, %x;
and.b32 %r1, %t, 3;
again:
setp.gt.u32 %p1, %r1, 4;
@%p1 bra out_of_it;
fma.rn.f32 %y, %y, 0f3F400000, %x;
add.s32 %r1, %r1, 1;
bra again;
out_of_it:"""

SQUARE = """\
.func (.param .b32 square) helper(.param .b32 side)
{
.reg .f32 %a, %b;
ld.param.f32 %a, [side];
mul.rn.f32 %b, %a, %a;
st.param.f32 [square], %b;
ret;
}"""
CALL = """\
{
.param .b32 argument;
.param .b32 result;
st.param.f32 [argument], %x;
call.uni (result), helper, (argument);
ld.param.f32 %f1, [result];
}
sub.rn.f32 %y, %f1, %x;"""

# Each thread takes the value of one in the other warp.
EXCHANGE = """\
mov.u32 %r1, tile;
mad.lo.s32 %r2, %t, 4, %r1;
mul.rn.f32 %f1, %x, 0f40A00000;
st.shared.f32 [%r2], %f1;
bar.sync 0;
xor.b32 %r3, %t, 32;
shl.b32 %r3, %r3, 2;
add.s32 %r4, %r1, %r3;
ld.shared.f32 %y, [%r4];"""

SHUFFLE = """\
mul.rn.f32 %f1, %x, %x;
shfl.sync.bfly.b32 %f2, %f1, 5, 31, -1;
add.rn.f32 %y, %f2, %x;"""

MATRIX = """\
cvt.rn.f16x2.f32 %r1, %x, %x;
mov.f32 %f1, 0f3F800000;
mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%y, %f2, %f3, %f4}, {%r1, %r1, %r1, %r1}, {%r1, %r1}, \
{%f1, %f1, %f1, %f1};"""

BOUNDED = "setp.ge.u32 %p1, %g, 100;\n@%p1 bra done;\nneg.f32 %y, %x;"


class ExplainTest(LockstepTest):
    def record(self, body: str, functions: str = "", blocks: int = 2, goldens: str = "steps") -> None:
        """Step 1 of `self.trace` uploads, and step 2 launches blocks of 64 threads."""
        self.ptx = FRAME.replace("FUNCTIONS", functions).replace("BODY", body)
        self.trace, module = self.folder / "k.lockstep", self.folder / "k.ptx"
        module.write_text(self.ptx)
        program = (sys.executable, "-S", Path(__file__).with_name("launch.py"), module, blocks, 64)
        self.lockstep(
            "record", "-o", self.trace, "--driver", "cpu", "--goldens", goldens, "--no-verify", "--", *program
        )

    def line_of(self, text: str, ptx: str | None = None) -> int:
        ptx = ptx or self.ptx
        return ptx.count("\n", 0, ptx.index(text)) + 1

    def port(self, *edits: str) -> tuple[object, ...]:
        """The options for the kernel as a port, with each old text replaced by the new one after it."""
        self.ported = self.ptx
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            self.assertIn(old, self.ported)
            self.ported = self.ported.replace(old, new)
        (self.folder / "native").mkdir(exist_ok=True)
        (self.folder / "native/k.ptx").write_text(self.ported)
        return (*CPU, "--native", self.folder / "native")

    def shim(self, *mistakes: str) -> tuple[object, ...]:
        """The options for a shim that compiles each old text as the new one after it."""
        environment = mock.patch.dict(os.environ, LOCKSTEP_TEST_MISCOMPILE="\x1f".join(mistakes))
        environment.start()
        self.addCleanup(mock.patch.stopall)
        return SHIM

    def explain(self, *options: object, code: int = 1) -> Json:
        result: Json = self.json("explain", self.trace, *options, code=code)
        return result

    def assert_names(
        self, result: Json, instruction: str, *, proved: bool = True, kind: str = "wrong"
    ) -> Json:
        divergence: Json = result["divergence"]
        self.assertIsNotNone(divergence, result["notes"])
        self.assertIn(instruction, divergence["instruction"])
        self.assertEqual((divergence["proved"], divergence["kind"]), (proved, kind))
        return divergence
