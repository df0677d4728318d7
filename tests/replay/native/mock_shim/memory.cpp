// Arrays, their copies, and fills.

#include <set>

#include "cuda/driver.h"
#include "tests/replay/native/mock_shim/mock.h"

namespace mock_shim {
namespace {

using namespace lockstep::cuda;

/// Those of 10:10:10:2, which d4r keeps as floats.
std::set<CUarray> packed_arrays;

template <class Copy>
int copy_with(const std::string& call, const Arguments& x) {
  const Copy& copy = *pointer<Copy>(x[0]);
  const bool from_array = copy.srcMemoryType == CU_MEMORYTYPE_ARRAY;
  const bool to_array = copy.dstMemoryType == CU_MEMORYTYPE_ARRAY;
  if (to_array && asked("hollow-arrays")) return 0;
  const bool from_packed = from_array && packed_arrays.contains(copy.srcArray);
  const bool to_packed = to_array && packed_arrays.contains(copy.dstArray);
  if (!from_packed && !to_packed) return forward(call, x);
  // The other calls succeed, and the texels do not arrive.
  if (call != "cuMemcpy2D_v2" && call != "cuMemcpy2DAsync_v2") return 0;
  const bool splits_texels = copy.WidthInBytes % 4 != 0 || (from_packed && copy.srcXInBytes % 4 != 0) ||
                             (to_packed && copy.dstXInBytes % 4 != 0);
  if (splits_texels || (from_array && to_array && from_packed != to_packed)) return invalid_value;
  return forward(call, x);
}

}  // namespace

int create_array(const std::string& call, const Arguments& x) {
  const bool is_2d = call == "cuArrayCreate_v2";
  const CUarray_format format =
      is_2d ? pointer<CUDA_ARRAY_DESCRIPTOR>(x[1])->Format : pointer<CUDA_ARRAY3D_DESCRIPTOR>(x[1])->Format;
  const bool hip_has_it = format <= CU_AD_FORMAT_FLOAT;
  if (!hip_has_it && !(is_2d && is_d4r())) return invalid_value;
  const int result = forward(call, x);
  if (result != 0) return result;
  packed_arrays.erase(*pointer<CUarray>(x[0]));
  if (format == CU_AD_FORMAT_UNORM_INT_101010_2) packed_arrays.insert(*pointer<CUarray>(x[0]));
  return 0;
}

int copy_box(const std::string& call, const Arguments& x) {
  return call == "cuMemcpy3D_v2" ? copy_with<CUDA_MEMCPY3D>(call, x) : copy_with<CUDA_MEMCPY2D>(call, x);
}

/// ZLUDA passes the count of words to a call that fills bytes.
int fill_rows(const std::string& call, const Arguments& x) {
  if (asked("right-fills")) return forward(call, x);
  return forward(call.ends_with("Async") ? "cuMemsetD2D8Async" : "cuMemsetD2D8_v2", x);
}

}  // namespace mock_shim
