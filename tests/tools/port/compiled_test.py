"""What `lockstep port` writes compiles and fits the trace, and fails until it is filled in."""

import unittest

from harness import CORPORA, CPU, SOURCE
from program import NAMES
from recorded import RecordedTest

COMPILERS = [SOURCE / "build/tools" / name for name in ("hip", "cuda")]
BODY = "  out0[blockIdx.x * 32 + threadIdx.x] += 2;\n"


@unittest.skipUnless(all(path.exists() for path in COMPILERS), "`ci/setup test` installs the compilers")
class CompiledTest(RecordedTest):
    def test_empty_ports_pass_check_and_fail_replay_and_the_gate(self) -> None:
        ports = self.folder / "ports"
        self.lockstep("port", self.trace, "-o", ports)
        self.lockstep("check", self.trace, "--native", ports, "--native-target", "gfx1201")
        options = (*CPU, "--native", ports, "--policy", ports / "policy.toml")
        kernels = self.json("replay", self.trace, *options, code=1)["kernels"]
        failed = {kernel["name"]: (kernel["native"], kernel["mismatched"]) for kernel in kernels}
        self.assertEqual(failed, dict.fromkeys(NAMES, (2, 2)))
        self.lockstep("gate", ports / "suite.toml", code=1)

    def test_a_port_that_is_filled_in_passes_the_gate(self) -> None:
        ports = self.folder / "ports"
        for kernel, file in (("scale<1>", "scale_1.hip"), ("present", "present.hip")):
            self.lockstep("port", self.trace, "-o", ports, "--kernel", kernel)
            self.lockstep("gate", ports / "suite.toml", code=1)
            (ports / file).write_text((ports / file).read_text().replace(") {\n}", ") {\n" + BODY + "}"))
            self.lockstep("gate", ports / "suite.toml")

    def test_structs_of_textures_and_surfaces(self) -> None:
        trace, ports = CORPORA / "upscaler.lockstep", self.folder / "ports"
        self.lockstep("port", trace, "-o", ports, "--kernel", "dilate_motion")
        self.lockstep("check", trace, "--native", ports, "--native-target", "gfx1201")
        self.lockstep("replay", trace, *CPU, "--native", ports, "--steps", 9, code=1)
