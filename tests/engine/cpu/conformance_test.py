"""The cpu engine gives the bits that NVIDIA hardware gave for the conformance corpus."""

import ctypes
import re
import tempfile
from functools import cache
from pathlib import Path
from random import Random

from case import kernels, module_text
from gpu import Gpu
from harness import CORPORA, CPU, CUDA_ON_CPU_DRIVER, LockstepTest
from run import SETS, cases_of
from sets.hopper import await_phase
from sets.images import Maker

FOLDER = CORPORA / "conformance"


@cache
def kernels_of(name):
    return kernels(cases_of(name))


def ptx_of(name, kernel):
    return module_text({kernel: kernels_of(name)[kernel]})


class Conformance(LockstepTest):
    def test_every_set_replays(self):
        for name in SETS:
            with self.subTest(name):
                trace, policy = FOLDER / f"{name}.lockstep", FOLDER / f"{name}.toml"
                info = self.json("info", trace)
                self.assertEqual(info["device"]["origin"], "nvidia")
                recorded = {kernel["name"] for kernel in info["kernels"]}
                self.assertEqual(recorded, set(kernels_of(name)), "record the set again")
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

    def as_ports(self, name, texts, *options, code=0):
        """Replays the kernels of a set for which `texts` has a port."""
        native = Path(tempfile.mkdtemp(dir=self.folder))
        for kernel, text in texts.items():
            (native / f"{kernel}.ptx").write_text(text)
        selection = ("--kernel", *texts) if len(texts) == 1 else ()
        trace = FOLDER / f"{name}.lockstep"
        return self.json("replay", trace, *CPU, "--native", native, *selection, *options, code=code)

    def test_sound_asynchronous_kernels_pass_their_trials(self):
        for name, pattern in [("warpgroups", "wgmma_(in|before)"), ("hopper", "cp_async|elect|mbarrier")]:
            with self.subTest(name):
                texts = {k: ptx_of(name, k) for k in kernels_of(name) if re.match(pattern, k)}
                result = self.as_ports(name, texts)
                self.assertEqual(sum(kernel["native"] for kernel in result["kernels"]), len(texts))
                self.assertNotIn("recorded kernel", str(result["notes"]))

    def test_a_port_must_wait_for_asynchronous_work(self):
        wait = "wgmma.wait_group.sync.aligned 0;"
        # The part of B that the loop's last product reads.
        clear = "setp.eq.u32 %p0, %thread, 127; @%p0 st.shared.v4.b32 [room+16480], {0, 0, 0, 0};"
        commit = "cp.async.bulk.commit_group;"
        for name, kernel, old, new in [
            ("warpgroups", "wgmma_in_a_loop", wait, clear + wait),
            ("hopper", "cp_async_bulk_to_shared", await_phase("wait", 0), "bar.sync 0;"),
            ("hopper", "cp_async_bulk_to_global", commit, f"{commit} @%p0 st.shared.u32 [room+48], 0;"),
        ]:
            with self.subTest(kernel):
                port = {kernel: ptx_of(name, kernel).replace(old, new)}
                self.as_ports(name, port, "--no-perturb")
                self.assertIn("asynchronous", str(self.as_ports(name, port, code=1)))

    def test_a_slightly_different_instruction_fails(self):
        for name, kernel, old, new in [
            ("fusing", "f32_mul_add", "mul.f32", "mul.rn.f32"),
            ("approximate", "rcp_approx_f32", "rcp.approx", "rcp.rn"),
            ("conversions", "cvt_rn_f16_f32", "cvt.rn", "cvt.rz"),
            ("warpgroups", "wgmma_m64n32k32_f32_e4m3_e4m3_wide", "e4m3.e4m3 ", "e4m3.e5m2 "),
        ]:
            with self.subTest(kernel):
                ptx = ptx_of(name, kernel)
                self.as_ports(name, {kernel: ptx})
                self.as_ports(name, {kernel: ptx.replace(old, new)}, code=1)
