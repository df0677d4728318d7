"""Compiling ports' sources: through compile_port, and for their bits through `replay`."""

import os
import re
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

from harness import COMPILE_PORT, CPU, LockstepTest, missing_compiler

HERE = Path(__file__).parent
WRONG, UNSUPPORTED, UNAVAILABLE = 1, 2, 3

HOST_CODE = """#include "hip/hip_runtime.h"
#include <hipblas/hipblas.h>
#include <vector>
#include "buffer.h"
#define BOTH __host__ __device__
#define LAUNCHER(T) void launch(T* p) { hipLaunchKernelGGL(scale<T>, 1, 1, 0, 0, Buffer<T>{p}); }
static hipblasHandle_t handle;
const std::vector<int> sizes{1, 2};
struct Timer { hipEvent_t start; std::vector<float> times; Timer() : times{} { hipEventCreate(&start); } };
typedef struct { FILE* file; } Log;
constexpr int twice(int a) { return 2 * a; }
BOTH inline int factor() { return twice(21); }
template <class T>
__global__ void scale(Buffer<T> buffer) { buffer.at(threadIdx.x) *= factor(); }
LAUNCHER(float)
static __global__ void clear(int* p) { *p = 0; }
hipError_t check(const Timer& timer) {
#ifdef QUIET
  if (timer.times.empty()) {
#else
  if (printf("}\\n") > 0) {
#endif
    clear<<<1, 1>>>(nullptr);
  }
  return hipSuccess;
}
int main() { return check(Timer()); }
"""
BUFFER = """#pragma once
#include <string>
template <class T>
struct Buffer {
  T* data;
  __device__ T& at(int i) const { return data[i]; }
  void allocate(size_t count) { hipMalloc(&data, count); }
  std::string name() const;
};
"""
SCALE, CLEAR = "_Z5scaleIfEv6BufferIT_E", "clearPi"

STANDARD_HEADERS = """#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>
#include <hip/hip_bf16.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_vector_types.h>
using namespace std;
static_assert(std::is_same_v<std::make_unsigned_t<int16_t>, std::uint16_t> && UINT16_MAX == USHRT_MAX);
static_assert(numeric_limits<int8_t>::min() == -128 && numeric_limits<float>::max() == FLT_MAX);
static_assert(std::is_signed<float>::value && !std::is_integral_v<float> && offsetof(int2, y) == 4);
static_assert(sizeof(float3) == 12 && alignof(double4) == 32 && warpSize == 32 && N == 4);
extern "C" __global__ void all(float4* v, __hip_bfloat16* b, hip_bfloat16* old, half* h, _Float16* f) {
  HIP_DYNAMIC_SHARED(float, shared)
  std::array<float, 2> pair{INFINITY, M_PI};
  std::swap(pair[0], pair[1]);
  assert(v != NULL);
  v[hipThreadIdx_x] = -(v[1] * 2 + float4{std::clamp(std::move(pair)[0], 0.0f, 1.0f)}) / v[2];
  b[0] = __shfl_xor(b[1], 1) * __float2bfloat16(std::sqrt(2) + pow(shared[0], 2.0) + min(shared[1], 1));
  old[0] = old[1] + hip_bfloat16(shared[__ballot(1) & 1]);
  h[0] = __shfl_down_sync(~0ull, h[1], 1);
  f[0] = f[1] * f[2] + 1 + f[3] * 0.5f;
  __syncwarp();
  printf("%f", unsafeAtomicAdd(shared, atomicMax(shared, 1.0f)));
}
"""


class CompilerTest(LockstepTest):
    target = "cpu"

    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, LOCKSTEP_CACHE=str(self.folder / "cache")))

    def put(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)
        return self.folder / name

    def tool(self, *arguments, code=0):
        done = subprocess.run([COMPILE_PORT, *arguments], capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, code, done.stderr)
        self.assertEqual(len(done.stderr.splitlines()), int(code != 0), done.stderr)
        return done.stderr if code else done.stdout.splitlines()

    def compile(self, text, *words, name="port.hip", code=0):
        """The image, or the message of a failure."""
        said = self.tool(self.target, self.put(name, text), self.folder / "image", *words, code=code)
        if code:
            return said
        self.amd_only = dict(line.split(" ", 1) for line in said)
        return (self.folder / "image").read_text(encoding="latin-1")


class TextTest(CompilerTest):
    """These need no compiler."""

    def test_names_from_each_compiler_compare_equal(self):
        module = "9cdbfbb6_4_s_cu__Z1fv"
        groups = (
            ("_Z1kP6float45uint2", "_Z1kP15HIP_vector_typeIfLj4EES_IjLj2EE"),
            ("_Z1kP6float45uint3",),
            ("_Z1kI6uchar4EvT_", "_Z1kI15HIP_vector_typeIhLj4EEEvT_"),
            ("_Z1kP13__nv_bfloat16", "_Z1kP14__hip_bfloat16", "_Z1kP12hip_bfloat16"),
            ("_Z1kP14__nv_bfloat162", "_Z1kP15__hip_bfloat162"),
            ("_Z1kyPl", "_Z1kP13__hip_texturePx", "_Z1kP13__hip_surfacePl"),
            ("_Z1aPi", "_ZL1aPi.intern.1f", f"__nv_static_22__{module}__ZN33_GLOBAL__N__{module}1aEPi"),
            ("v", "_ZL1v.static.1f", "_ZN12_GLOBAL__N_11vE", f"__nv_static_22__{module}_v"),
            ("_ZN1nL1cE", f"_ZN31_INTERNAL_{module}1n1cE"),
        )
        spellings = [set(self.tool("names", *group)) for group in groups]
        self.assertEqual([len(names) for names in spellings], [1] * len(groups), spellings)
        self.assertEqual(len(set.union(*spellings)), len(groups))

    def test_kernels_are_found_in_a_broken_file_and_its_includes(self):
        self.put("sub/a.h", '#include "a.h"\n#if A\n#include "b.h"\n#endif\n// __global__ void no() {}')
        self.put("sub/b.h", "#define KERNEL extern __global__\nKERNEL void __launch_bounds__(64) b(int);")
        includes = '#include "sub/a.h"\n#include "absent.h"\n'
        source = self.put("port.hip", includes + "__global__ void a() { {\ntemplate <> __global__ void c<1>(")
        self.assertEqual(self.tool("kernels", source), ["a", "b", "c"])
        self.assertEqual([Path(path).name for path in self.tool("includes", source)], ["a.h", "b.h"])

    def test_a_missing_compiler_is_named_with_its_remedy(self):
        os.environ |= dict.fromkeys(("LOCKSTEP_NVRTC", "LOCKSTEP_HIPRTC"), str(self.folder / "absent.so"))
        self.assertRegex(self.compile("", code=UNAVAILABLE), "no NVRTC.*absent.so.*LOCKSTEP_NVRTC")
        self.target = "gfx1201"
        self.assertRegex(self.compile("", code=UNAVAILABLE), "no hiprtc.*absent.so.*LOCKSTEP_HIPRTC")


class EitherCompiler:
    def test_standard_and_hip_headers(self):
        self.assertIn(
            "all",
            self.compile(
                STANDARD_HEADERS, "-DN=4", "-D", "T=float", "-mllvm", "-amdgpu-early-inline-all=true"
            ),
        )

    def test_host_code_is_no_obstacle_and_templates_are_instantiated(self):
        self.put("buffer.h", BUFFER)
        image = self.compile(HOST_CODE, SCALE, "_Z5otherIiEvv", "_Z5scaleILi3EEvv")
        self.assertIn(SCALE, image)
        self.assertIn(CLEAR, image)

    def test_an_error_in_device_code_is_never_dropped(self):
        self.put("buffer.h", BUFFER.replace("data[i]", "data[j]"))
        self.assertRegex(self.compile(HOST_CODE, SCALE, code=WRONG), r"^buffer.h:6:.*error: .*\bj\b")

    def test_an_unknown_target(self):
        self.target = {"cpu": "sm_10", "gfx1201": "gfx1199"}[self.target]
        self.assertIn(f"cannot compile for {self.target}", self.compile("", code=UNAVAILABLE))

    def test_a_missing_part_of_the_standard_library_is_no_fault(self):
        text = "#include <vector>\n__global__ void k(std::tuple<int> t) {}"
        self.assertIn("it needs std::tuple", self.compile(text, code=UNSUPPORTED))


class AmdTest(EitherCompiler, CompilerTest):
    target = "gfx1201"


class PtxTest(EitherCompiler, CompilerTest):
    def test_what_kernels_may_depend_on_is_never_dropped(self):
        kernel = "\nvoid host() { hipFree(0); }\n__global__ void k(int* p) {\nBODY\n}"
        self.put("loop.inc", "if (*p) { *p = typo; }")
        trait = "template <class> struct Size { static const int value = 1; };\n"
        for before, body in (
            (
                trait + "template <> struct Size<int> { static const int value = typo; };",
                "*p = Size<int>::value;",
            ),
            ("constexpr int f(long) { return 1; }\nconstexpr int f(int) { return typo; }", "*p = f(1);"),
            ("struct Block { int a; typo b; void host() {} };", "*p = sizeof(Block);"),
            ('static_assert(sizeof(long) == 4, "typo");', ""),
            ("#define HD __device__\nHD int unused() { return typo; }", ""),
            ("#include <typo.h>", ""),
            ("", '#include "loop.inc"'),
        ):
            with self.subTest(before + body):
                self.assertIn("typo", self.compile(before + kernel.replace("BODY", body), code=WRONG))

    def test_what_needs_amd_costs_only_the_kernels_that_reach_it(self):
        ptx = self.compile(
            """using Half8 = _Float16 __attribute__((ext_vector_type(8)));
            extern "C" __device__ float __ockl_thing(float);
            __device__ float first(Half8 halves) { return halves[0]; }
            __device__ __noinline__ float inverse(float a) { return __builtin_amdgcn_rcpf(a); }
            template <bool fast> __device__ float pick(float a) { return fast ? inverse(a) : 1 / a; }
            extern "C" {
            __global__ void plain(float* p) { *p = pick<false>(*p); }
            __global__ void builtin(float* p) { *p = pick<true>(*p); }
            __global__ void vector(float* p) { *p = first({}); }
            __global__ void library(float* p) { *p = __ockl_thing(*p); }
            __global__ void operand(float* p) { asm("v_mov_b32 %0, 1" : "=v"(*p)); }
            __global__ void waits() { asm volatile("s_waitcnt lgkmcnt(0)"); }
            __global__ void wide(int* p) { *p = __shfl_xor(*p, 32); }
            __global__ void narrow(int* p) { *p = __shfl_xor(*p, 1, 32); }
            }""",
            "-mwavefrontsize64",
        )
        assembly = "AMD's inline assembly"
        needs = {"builtin": "__builtin_amdgcn_rcpf", "vector": "ext_vector_type", "library": "__ockl_thing"}
        self.assertEqual(
            self.amd_only, needs | {"operand": assembly, "waits": assembly, "wide": "-mwavefrontsize64"}
        )
        self.assertNotRegex(ptx, r"s_waitcnt|lockstep_needs|\.extern")

        text = "typedef float F4 __attribute__((ext_vector_type(4)));\n__global__ void k(F4* p) {}"
        self.assertIn("it needs ext_vector_type", self.compile(text, code=UNSUPPORTED))
        self.compile(
            "#include <rocwmma/rocwmma.hpp>\nusing namespace rocwmma;\n__global__ void k() { fill(); }"
        )
        self.assertEqual(self.amd_only, {"_Z1kv": "rocwmma"})
        self.compile("__global__ void k() { __syncthread(); }", code=WRONG)

    def test_contraction_is_on_until_it_is_turned_off(self):
        kernel = "__global__ void k(float* p, half* h) { *p = p[1] * p[2] + p[3]; *h = h[1] * h[2]; }"
        pragma = "#pragma clang fp contract(off)\n"
        for text, flags, fuses in (
            (kernel, (), True),
            (f"#ifdef EXACT\n{pragma}#endif\n{kernel}", (), True),
            (pragma + kernel, (), False),
            ('#define EXACT _Pragma("clang fp contract(off)")\nEXACT\n' + kernel, (), False),
            (kernel, ("-ffp-contract=off",), False),
        ):
            ptx = self.compile(text, *flags)
            self.assertEqual(("fma.rn.f32" in ptx, "mul.f16" in ptx), (fuses, fuses))
        self.assertIn("fma.rn.ftz.f32", self.compile(kernel, "-ffast-math"))

    def test_a_cu_file_is_cuda_until_it_includes_hip(self):
        text = """#ifdef ROCM
        #include <hip/hip_runtime.h>
        #endif
        __global__ void k(float4* p) { *p = float4{1}; }
        #if defined(__HIP__) && !defined(__CUDA_ARCH__)
        __global__ void in_hip() {}
        #endif"""
        for flags, ones in (((), 1), (("-DROCM",), 4)):
            ptx = self.compile(text, *flags, name="port.cu")
            self.assertEqual("in_hip" in ptx, bool(flags))
            first, *rest = re.search(r"st.global.v4.\w+\s.*{(.*)}", ptx)[1].split(", ")
            self.assertEqual(1 + rest.count(first), ones)

    def test_line_information_names_the_users_files(self):
        self.put("inc/add.h", "__device__ void add(int* p) {\n  ++*p;\n}")
        ptx = self.compile("#include <add.h>\n__global__ void k(int* p) { add(p); }", "-Iinc")
        files = re.findall(r'\.file\s+\d+ "(.*)"', ptx)
        paths = {Path(name.encode().decode("unicode_escape").encode("latin-1").decode()) for name in files}
        self.assertEqual(paths, {self.folder.resolve() / name for name in ("port.hip", "inc/add.h")})

    def test_the_cache_is_never_stale(self):
        self.put("far/number.h", "#define NUMBER 11")
        for include in ("#include <number.h>", "#define NAME <number.h>\n#include NAME"):
            text = include + "\n__global__ void k(int* p) { *p = NUMBER; }"
            (self.folder / "number.h").unlink(missing_ok=True)
            self.assertIn(", 11;", self.compile(text, "-Ifar"))
            for number in (22, 33):
                self.put("number.h", f"#define NUMBER {number}")
                self.assertIn(f", {number};", self.compile(text, "-Ifar"))
        self.assertEqual(len(list((self.folder / "cache/ptx").iterdir())), 3)


class BitsTest(CompilerTest):
    """api.cu against what it gave on an H200, when nvcc had built it."""

    def mismatched(self, name, text):
        self.put(f"ports/{name}", text)
        options = ("--native", self.folder / "ports", "--no-perturb")
        result = self.json("replay", HERE / "api.lockstep", *CPU, *options, code=None)
        self.assertEqual((result["launches"]["native"], result["steps"]["unchecked"]), (13, 0), result)
        return [kernel["name"] for kernel in result["kernels"] if kernel["mismatched"]]

    def test_as_cuda(self):
        self.assertEqual(self.mismatched("api.cu", (HERE / "api.cu").read_text()), [])

    def test_as_hip_but_for_what_hip_means_otherwise(self):
        text = re.sub(
            r"<(?:cuda_)?(\w*(?:groups|16|runtime)\.h)>", r"<hip/hip_\1>", (HERE / "api.cu").read_text()
        )
        [name] = self.mismatched("api.hip", text.replace("cuda", "hip").replace("__nv_", "__hip_"))
        self.assertIn("half_roundings", name)


if __name__ == "__main__":
    target = {"TextTest": None, "AmdTest": "gfx1201"}.get(sys.argv[1].split(".")[0], "cpu")
    if reason := target and missing_compiler(target):
        print(f"skipped: {reason}")
        sys.exit(77)
    unittest.main()
