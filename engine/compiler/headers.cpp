#include "engine/compiler/headers.h"

#include <array>

#include "base/parse.h"
#include "engine/compiler/tokens.h"

namespace lockstep::engine::compiler {
namespace {

struct Embedded {
  const char* name;
  const char* text;
};

constexpr Embedded embedded[] = {
#include "compiler/device_headers.inc"
};

struct Aliases {
  HeaderKind kind;
  std::string_view header;  ///< In device/.
  std::string_view names;
};

constexpr std::array aliases{
    Aliases{HeaderKind::standard, "runtime.h",
            "assert.h cassert cfloat climits cmath cstddef cstdio cstdlib cstring float.h limits.h math.h "
            "stdbool.h stddef.h stdio.h stdlib.h string.h"},
    Aliases{HeaderKind::standard, "integers.h", "cinttypes cstdint inttypes.h stdint.h"},
    Aliases{HeaderKind::standard, "standard.h", "algorithm array bit limits type_traits utility"},
    Aliases{HeaderKind::sdk, "runtime.h",
            "cuda.h cuda_runtime.h cuda_runtime_api.h device_functions.h device_launch_parameters.h "
            "math_constants.h vector_functions.h vector_types.h"},
    Aliases{HeaderKind::sdk, "hip_runtime.h",
            "hip/device_functions.h hip/hip_common.h hip/hip_ext.h hip/hip_math_constants.h "
            "hip/hip_runtime.h hip/hip_runtime_api.h hip/hip_texture_types.h hip/hip_vector_types.h "
            "hip/hip_version.h hip/math_functions.h"},
    Aliases{HeaderKind::sdk, "half.h", "cuda_fp16.h hip/hip_fp16.h"},
    Aliases{HeaderKind::sdk, "bfloat16.h", "cuda_bf16.h hip/hip_bf16.h"},
    Aliases{HeaderKind::sdk, "old_bfloat16.h", "hip/hip_bfloat16.h"},
    Aliases{HeaderKind::sdk, "groups.h",
            "cooperative_groups.h cooperative_groups/reduce.h hip/hip_cooperative_groups.h"},
};

constexpr std::string_view host_headers =
    // C.
    "complex.h ctype.h errno.h fenv.h locale.h setjmp.h signal.h stdarg.h stdatomic.h time.h wchar.h "
    // Operating systems.
    "alloca.h arpa/* dirent.h dlfcn.h execinfo.h fcntl.h getopt.h glob.h immintrin.h libgen.h linux/* "
    "malloc.h "
    "memory.h netdb.h netinet/* pthread.h sched.h semaphore.h strings.h sys/* unistd.h windows.h "
    // The GPU vendors' host libraries.
    "cublas* cuda_gl_interop.h cuda_profiler_api.h cudnn* cufft* cufile.h curand.h cusolver* cusparse* "
    "hip/hip_gl_interop.h hip/hip_profile.h hip/hiprtc.h hipblas* hipDNN.h hipfft* hiprand.h "
    "hiprand/hiprand.h "
    "hipsolver* hipsparse* miopen/* nccl.h nvml.h nvrtc.h nvToolsExt* nvtx3/* rccl.h rccl/* rocblas.h "
    "rocblas/* "
    "rocfft* rocm_smi/* rocsolver* rocsparse* roctracer/* roctx.h "
    // Others.
    "benchmark/* fmt/* GL/* GLFW/* gtest/* mpi.h nanobind/* omp.h opencv2/* pybind11/* Python.h";

constexpr std::string_view device_libraries =
    "ATen/* c10/* cooperative_groups/* cub/* cuComplex.h cuda/* cuda_awbarrier.h cuda_fp4.h cuda_fp8.h "
    "cuda_pipeline.h curand_kernel.h hip/* hipcub/* hiprand/* hiprand_kernel.h mma.h rocprim/* rocrand/* "
    "rocwmma/* thrust/* torch/*";

}  // namespace

std::vector<Header> own_headers() {
  std::vector<Header> headers;
  for (const auto& [name, text] : embedded) headers.push_back({name, text});
  for (const auto& [kind, header, names] : aliases) {
    for (const std::string& name : split(names, ' ')) {
      std::string text = name.starts_with("hip/") ? "#include \"lockstep/hip_runtime.h\"\n" : "";
      headers.push_back({name, text.append("#include \"lockstep/").append(header).append("\"\n")});
    }
  }
  return headers;
}

HeaderKind kind_of_header(std::string_view name) {
  for (const Aliases& row : aliases) {
    if (is_listed(name, row.names)) return row.kind;
  }
  const bool is_of_cpp = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string_view::npos;
  if (is_of_cpp || is_listed(name, host_headers)) return HeaderKind::host;
  return is_listed(name, device_libraries) ? HeaderKind::device_library : HeaderKind::unknown;
}

std::string_view header_implied_by(std::string_view word) {
  const auto has = [word](std::string_view part) { return word.find(part) != std::string_view::npos; };
  if (word == "_Float16") return "lockstep/float16.h";
  if (word == "hip_bfloat16") return "lockstep/old_bfloat16.h";
  if (is_listed(word, "__* make_* nv_*") && has("bfloat16")) return "lockstep/bfloat16.h";
  if (is_listed(word, "__* make_* half half2") && has("half")) return "lockstep/half.h";
  if (word == "cooperative_groups") return "lockstep/groups.h";
  if (word == "std") return "lockstep/standard.h";
  const bool is_of_integers =
      is_listed(word, "int* uint*") ? word.ends_with("_t") : is_listed(word, "INT* UINT* SIZE_MAX");
  return is_of_integers ? "lockstep/integers.h" : "";
}

}  // namespace lockstep::engine::compiler
