// Fatbins and cubins.

#include "module/binary/cubin.h"
#include "module/image.h"
#include "tests/fuzz/harness.h"

namespace lockstep::fuzz {

void test(ByteView input) {
  attempt([&] { module::ptx_for_interpreter(input, 89); });
  attempt([&] { module::ptx_for_gpu(input, 90); });
  for (const uint32_t architecture : {89, 90}) attempt([&] { module::variable_names(input, architecture); });
  for (const module::Code& code : module::unpack(input)) {
    if (code.kind != module::CodeKind::cubin) continue;
    module::cubin_architecture(code.bytes);
    module::cubin_kernel_names(code.bytes);
    module::cubin_variable_names(code.bytes);
  }
}

std::vector<Bytes> make_seeds() {
  return read_source_files("tests/module/fixtures", {".fatbin", ".cubin"});
}

}  // namespace lockstep::fuzz
