"""The cpu engine gives the bits that NVIDIA hardware gave for the conformance corpus."""

import ctypes
from random import Random

from case import kernels, module_text
from gpu import Gpu
from harness import CORPORA, CPU, CUDA_ON_CPU_DRIVER, LockstepTest
from run import SETS, cases_of
from sets.images import Maker

FOLDER = CORPORA / "conformance"


class Conformance(LockstepTest):
    def test_every_set_replays(self):
        for name in SETS:
            with self.subTest(name):
                trace, policy = FOLDER / f"{name}.lockstep", FOLDER / f"{name}.toml"
                info = self.json("info", trace)
                self.assertEqual(info["device"]["origin"], "nvidia")
                recorded = {kernel["name"] for kernel in info["kernels"]}
                self.assertEqual(recorded, set(kernels(cases_of(name))), "record the set again")
                options = ("--policy", policy) if policy.exists() else ()
                result = self.json("replay", trace, *CPU, *options)
                self.assertEqual(result["steps"]["checked"], info["steps"])
                notes = [note for kernel in result["kernels"] for note in kernel["approximations"]]
                self.assertEqual([note for note in notes if "outside sm_90" in note], [])

    def test_a_slice_without_weight_hides_its_infinity(self):
        """The committed set has no such read. An H200 gave this word under `record --fresh 9 images`."""
        ctypes.CDLL(str(CUDA_ON_CPU_DRIVER[-1]))
        name = "tex.level.3d.v4.f32.f32 float32x4 linear clamp flags 2 linear levels"
        case = next(case for case in Maker(Random(9), 4).levels() if case.name == name)
        [(_, _, output)] = Gpu(read_back=True).run([case])
        self.assertEqual(memoryview(output).cast("I")[5521], 0xC2FF69A1)

    def test_a_slightly_different_instruction_fails(self):
        for name, kernel, old, new in [
            ("fusing", "f32_mul_add", "mul.f32", "mul.rn.f32"),
            ("approximate", "rcp_approx_f32", "rcp.approx", "rcp.rn"),
            ("conversions", "cvt_rn_f16_f32", "cvt.rn", "cvt.rz"),
        ]:
            with self.subTest(name):
                native = self.folder / name
                native.mkdir()
                ptx = module_text({kernel: kernels(cases_of(name))[kernel]})
                arguments = (
                    "replay",
                    FOLDER / f"{name}.lockstep",
                    *CPU,
                    "--native",
                    native,
                    "--kernel",
                    kernel,
                )
                for text, code in [(ptx, 0), (ptx.replace(old, new), 1)]:
                    (native / f"{kernel}.ptx").write_text(text)
                    self.json(*arguments, "--require-native", code=code)
