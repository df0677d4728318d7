"""A hipified tree as it is: how its kernels pair with recorded ones, on `cpu` and in `check`."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness import BUILD, CPU, CUDA_ON_CPU_DRIVER, SOURCE, LockstepTest

HERE = Path(__file__).parent / "tree"
TOOLS = SOURCE / "build/tools"
NVCC = shutil.which("nvcc", path=f"{TOOLS}/cuda/bin:{os.environ['PATH']}:/usr/local/cuda/bin")
HIPIFIED = (HERE / "original.cu").read_text().replace("cuda_bf16", "hip/hip_bf16").replace("__nv_", "__hip_")
SHIFT, NARROW = "_ZN5image5shiftILi3EEEvP6float4", "_Z6narrowP13__nv_bfloat16PK6float4"
COUNT = 'extern "C" __global__ void count(unsigned* out) { out[threadIdx.x] = threadIdx.x + 1; }\n'


class TreeTest(LockstepTest):
    @classmethod
    def setUpClass(cls):
        shared = tempfile.TemporaryDirectory()
        cls.addClassCleanup(shared.cleanup)
        cls.cache = Path(shared.name)
        cls.ptx, cls.trace = cls.cache / "original.ptx", cls.cache / "tree.lockstep"
        os.environ["LOCKSTEP_CACHE"] = shared.name
        subprocess.run([NVCC, "-ptx", "-arch=compute_89", HERE / "original.cu", "-o", cls.ptx], check=True)
        python = os.environ.get("LOCKSTEP_HOST_PYTHON", sys.executable)
        record = [BUILD / "bin/lockstep", "record", "--driver", "cpu", "-o", cls.trace]
        subprocess.run([*record, "--", python, HERE / "program.py", cls.ptx], check=True, capture_output=True)

    def setUp(self):
        super().setUp()
        self.native = self.folder / "ports"

    def put(self, name, text):
        (self.native / name).parent.mkdir(parents=True, exist_ok=True)
        (self.native / name).write_text(text)

    def replay(self, *options, code=0, engine=CPU):
        return self.json("replay", self.trace, *engine, "--native", self.native, *options, code=code)

    def check(self, *options, code=0):
        return self.json(
            "check", self.trace, "--native", self.native, "--native-target", "gfx1201", *options, code=code
        )


class CpuTest(TreeTest):
    def test_one_file_in_a_subfolder_ports_every_kernel(self):
        self.put("src/filters.hip", "#if HIP_VERSION < 60000000\n#error old\n#endif\n" + HIPIFIED)
        self.put("src/filters.cu", "the original, which is not read")
        self.put("main.hip", "int main() { return 0; }\n")
        for engine in (CPU, CUDA_ON_CPU_DRIVER):
            result = self.replay(engine=engine)
            self.assertEqual(result["launches"]["native"], 4)
            self.assertIn("AMD's compiler and hardware were not involved", " ".join(result["notes"]))

        self.lockstep("manifest", self.trace, self.native)
        listed = (self.native / "d4r-kernels.txt").read_text().split()[::2]
        self.assertEqual(set(listed), {SHIFT, NARROW, "count"})

        self.put("src/filters.hip", HIPIFIED.replace("gain[1]", "gain[0]"))
        self.assertEqual(self.replay(code=1)["first_mismatch"]["kernel"], NARROW)
        self.replay("--native-kernels", "count")

    def test_a_file_may_stand_for_the_folder(self):
        self.native = self.ptx
        self.assertEqual(self.replay()["launches"]["native"], 4)

    def test_a_file_that_is_named_after_a_kernel_replaces_that_alone(self):
        self.put("count.hip", HIPIFIED.replace("gain[1]", "gain[0]"))
        result = self.replay()
        self.assertEqual(result["launches"]["native"], 1)
        self.assertIn("is named after count", " ".join(result["notes"]))

    def test_two_ports_of_a_kernel_are_an_error_unless_they_are_one(self):
        self.put("count.cuh", COUNT)
        self.put("a.hip", '#include "count.cuh"\n')
        self.put("b.hip", '#include "count.cuh"\n')
        self.replay()
        self.put("b.hip", COUNT)
        self.refused("replay", self.trace, *CPU, "--native", self.native, code=2, saying="two ports of count")
        self.put("ports.toml", 'exclude = ["b.*"]\n')
        self.replay()

    def test_a_port_that_is_nearly_there_keeps_its_kernel_from_passing(self):
        self.put("all.hip", COUNT + "__global__ void narrow(short* out, const float4* in) {}\n")
        [step] = self.replay(code=3)["unchecked"]
        self.assertRegex(step["reason"], r"no kernel narrow\(__nv_bfloat16.*it has narrow\(short\*.*, count")

        self.put("all.hip", COUNT)
        self.put("more.hip", "__global__ void narrow(short* out) { out[0] = missing; }\n")
        [step] = self.replay(code=3)["unchecked"]
        self.assertRegex(step["reason"], r"more.hip.*missing")
        self.assertNotIn("missing", str(self.replay("--redact", code=3)))

        self.put("more.hip", "#include <absent.h>\nKERNEL(narrow) {}\n")
        self.assertIn("more.hip", self.replay(code=3)["shortfalls"][0])
        self.put("more.hip", "__global__ void narow(short* out) {}\n")
        self.assertRegex(self.replay(code=3)["shortfalls"][0], r"replaces nothing.*narow\(short\*\)")

    def test_no_port_is_left_out_in_silence(self):
        wrong = HIPIFIED.replace("gain[1]", "gain[0]")
        only_narrow = wrong[: wrong.index('extern "C"')]
        for files, code in (
            ({"all.ptx": self.ptx.read_text(), "all.hip": wrong}, 2),
            ({"count.hip": COUNT, "new/all.hip": wrong}, 2),
            ({"count.hip": COUNT, "gfx/more.hip": only_narrow}, 1),
            ({"count.hip": COUNT, "more.hip.cpp": only_narrow}, 3),
            ({"a.hip": COUNT, "a.cu": wrong}, 3),
            ({"a.hip": '#if 0\n#include "b.hip"\n#endif\n' + COUNT, "b.hip": only_narrow}, 3),
        ):
            with self.subTest(list(files)):
                shutil.rmtree(self.native, ignore_errors=True)
                for name, text in files.items():
                    self.put(name, text)
                self.lockstep("replay", self.trace, *CPU, "--native", self.native, code=code)

    def test_the_settings_map_names_and_steer_the_compiler(self):
        self.put("inc/first.h", "constexpr int first = 1;\n")
        body = "{ o[threadIdx.x] = threadIdx.x * STEP + first; }"
        self.put("a.hip", "#include <first.h>\n__global__ void tally(unsigned* o) " + body)
        settings = 'include = ["inc"]\ndefines = ["STEP=1"]\n[kernels]\ncount = "tally"\n'
        self.put("ports.toml", settings)
        self.assertEqual(self.replay()["launches"]["native"], 1)
        self.put("ports.toml", settings.replace("STEP=1", "STEP=2"))
        self.replay(code=1)
        self.put("ports.toml", settings + 'cuont = "tally"\n')
        self.assertIn("names cuont", self.replay(code=3)["shortfalls"][0])
        self.put("ports.toml", settings + 'narrow = "nothing"\n')
        self.assertIn("calls it nothing", self.replay(code=3)["unchecked"][0]["reason"])
        for mistake in (
            'includes = ["inc"]',
            'include = ["absent"]',
            "defines = 3",
            "kernels = 1",
            'flags = "-O3 -DA"',
        ):
            self.put("ports.toml", "\n" + mistake)
            self.refused("replay", self.trace, *CPU, "--native", self.native, code=2, saying="ports.toml:2: ")

    def test_d4rs_flags_and_defines(self):
        variant = "#ifdef D4R_ACCURACY\n#undef ONE\n#define ONE 2\n#endif\n"
        self.put(
            "count.hip", "// d4r-build-flags: -mcumode -DONE=1\n" + variant + COUNT.replace("+ 1", "+ ONE")
        )
        self.replay()
        self.replay("--native-accuracy", code=1)
        self.assertIn("not there", self.replay("--native-fp8", code=3)["shortfalls"][0])

    def test_code_for_amd_alone_costs_only_its_own_launches(self):
        self.put("all.hip", HIPIFIED.replace("= threadIdx.x + 1", "= __builtin_amdgcn_workitem_id_x() + 1"))
        result = self.replay(code=3)
        self.assertEqual(result["launches"]["native"], 3)
        self.assertIn("__builtin_amdgcn_workitem_id_x", result["unchecked"][0]["reason"])

    def test_the_kernels_of_a_file_share_its_own_variables(self):
        kept = HIPIFIED.replace("__constant__", "__device__ int seen;\n__constant__")
        self.put("all.hip", kept.replace("+= Step;", "+= Step, seen = 1;").replace("x + 1;", "x + seen;"))
        self.replay()


class CheckTest(TreeTest):
    def states(self, code=0):
        return {kernel["name"]: kernel for kernel in self.check(code=code)["kernels"]}

    def test_it_tells_what_is_ported_and_what_is_left(self):
        self.put("count.hip", COUNT.replace("{", "{ __shared__ volatile int s[64]; s[threadIdx.x] = 0;"))
        kernels = self.states()
        self.assertEqual(
            [(k["state"], k["share"]) for k in kernels.values()],
            [("left", 0.5), ("left", 0.25), ("ported", 0.25)],
        )
        self.assertEqual(kernels["count"]["code"]["shared_bytes"], 256)
        self.assertGreater(kernels["count"]["code"]["vector_registers"], 0)
        text = self.lockstep(
            "check", self.trace, "--native", self.native, "--native-target", "gfx1201"
        ).stdout
        self.assertIn("PASS 1 of 3 kernels ported for gfx1201, with 25.0% of the launches", text)

    def test_a_hipified_file_fits_and_so_does_its_code_object(self):
        before = set((self.cache / "hip").glob("*"))
        self.put("filters.hip", HIPIFIED.replace("__constant__", "static __constant__"))
        kernels = self.states()
        self.assertEqual({kernel["state"] for kernel in kernels.values()}, {"ported"})
        self.assertIn("__hip_bfloat16", kernels[NARROW]["code"]["name"])

        [cached] = set((self.cache / "hip").glob("*")) - before
        entry = cached.read_bytes()
        (self.native / "filters.hip").unlink()
        (self.native / "all.hsaco").write_bytes(entry[entry.index(b"\x7fELF") :])
        self.assertEqual({kernel["state"] for kernel in self.states().values()}, {"ported"})

    def test_each_misfit_is_named(self):
        bounded = HIPIFIED.replace("void shift", "void __launch_bounds__(32) shift")
        self.put(
            "all.hip", bounded.replace("gain[2]", "gain[3]").replace("uint32_t* out", "uint32_t* out, int n")
        )
        kernels = self.states(code=1)
        self.assertIn("takes 2 parameters", kernels["count"]["problem"])
        self.assertIn("gain has 12 bytes", kernels[NARROW]["problem"])

        self.put("all.hip", bounded.replace("gain", "factor"))
        kernels = self.states(code=1)
        self.assertIn("at most 32 threads", kernels[SHIFT]["problem"])
        self.assertIn("lacks the variable gain", kernels[NARROW]["problem"])
        self.assertEqual(kernels["count"]["state"], "ported")

        self.put(
            "all.hip",
            "// d4r-build-flags: -DN=0\n// d4r-build-flags-gfx12: -DN=65537\n"
            "__device__ unsigned lockstep_shared_bytes = N;\n" + COUNT,
        )
        self.assertIn("65537 of dynamic shared memory", self.states(code=1)["count"]["problem"])

    def test_an_error_in_a_port_fails_and_a_missing_compiler_does_not(self):
        self.put("all.hip", COUNT.replace("+ 1", "+ one"))
        self.assertRegex(self.states(code=1)["count"]["problem"], r"all.hip:1:\d+: error")
        os.environ["LOCKSTEP_HIPRTC"] = str(self.folder / "missing.so")
        self.addCleanup(os.environ.pop, "LOCKSTEP_HIPRTC")
        self.assertEqual(self.states(code=3)["count"]["state"], "unchecked")

    def test_an_empty_folder_is_no_pass(self):
        self.native.mkdir()
        self.assertIn("holds no port", self.check(code=3)["shortfalls"][0])


if __name__ == "__main__":
    if NVCC is None or ("CheckTest" in sys.argv and not (TOOLS / "hip/lib/libhiprtc.so").exists()):
        print("skipped: it needs nvcc, and `check` needs hiprtc; `ci/setup test` installs them")
        sys.exit(77)
    unittest.main()
