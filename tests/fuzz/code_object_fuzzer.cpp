// AMDGPU code objects, their metadata notes, and offload bundles.

#include "module/binary/code_object.h"
#include "tests/fuzz/harness.h"

namespace lockstep::fuzz {

void test(ByteView input) {
  for (const module::CodeObject& object : module::read_code_objects(input)) {
    for (const module::CodeObject::Kernel& kernel : object.kernels) {
      for (const auto& [offset, size] : kernel.arguments)
        require(fits(offset, size, kernel.kernarg_bytes), "arguments lie in their block");
    }
    for (const module::CodeObject::Variable& variable : object.variables)
      require(variable.initial.size() <= variable.size, "an initial value fits its variable");
  }
  attempt([&] { module::read_code_object(input, "gfx1100:xnack-"); });
}

std::vector<Bytes> make_seeds() {
  return read_source_files("tests/module/fixtures", {".hsaco"});
}

}  // namespace lockstep::fuzz
