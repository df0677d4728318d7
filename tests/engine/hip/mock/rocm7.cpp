// ROCm 7.1. Its linker cannot compile: for NAME.spv it hands out NAME.hsaco from the folders of twins.

#include <algorithm>

#include "base/file.h"
#include "tests/engine/hip/mock/device.h"

namespace lockstep::mock {
namespace {

struct Link {
  Bytes code;
};

Handles<Link> links;

}  // namespace

const int version = 70'125'424;

HIP_CALL hipLinkCreate(unsigned option_count, int* /*options*/, void** /*values*/, void** link) {
  return guarded(__func__, [&](Device&) {
    require(option_count == 0, "CUDA's options are not HIP's");
    *link = links.add({});
  });
}

HIP_CALL hipLinkAddData(void* link, int type, void* data, size_t size, const char* name,
                        unsigned option_count, int* /*options*/, void** /*values*/) {
  return guarded(__func__, [&](Device&) {
    require(type == hipJitInputSpirv && option_count == 0, "it takes SPIR-V, without CUDA's options");
    const std::string_view input(static_cast<const char*>(data), size);
    require(input.starts_with("\x03\x02\x23\x07") || input.starts_with("__CLANG_OFFLOAD_BUNDLE__"),
            "it is not SPIR-V", hipErrorInvalidImage);
    const auto code = find_twin(std::filesystem::path(name).replace_extension(".hsaco").string());
    require(code.has_value(), "it has no twin", hipErrorNotSupported);
    links[link].code = read_file(*code);
  });
}

HIP_CALL hipLinkComplete(void* link, void** code, size_t* size) {
  return guarded(__func__, [&](Device&) {
    *code = links[link].code.data();
    *size = links[link].code.size();
    require(*size != 0, "nothing was added");
  });
}

HIP_CALL hipLinkDestroy(void* link) {
  return guarded(__func__, [&](Device&) {
    std::ranges::fill(links[link].code, 0);  // The code goes with its linker.
    links.remove(link);
  });
}

}  // namespace lockstep::mock
