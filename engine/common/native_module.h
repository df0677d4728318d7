#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "trace/event.h"

namespace lockstep::engine {

/// What a file of native kernels defines.
struct NativeModule {
  /// By name, each with its parameters where the file tells them. Hidden ones are left out.
  std::map<std::string, std::optional<std::vector<trace::Parameter>>> kernels;
  /// Those that Engine::bind_variable() finds.
  std::vector<std::string> variables;
};

/// Of PTX or a cubin. Throws an Error on anything else.
NativeModule list_native_module(ByteView image);

/// Throws Unsupported, naming the first difference, unless `name` takes the recorded parameters.
void require_layout(const std::string& name, const std::vector<trace::Parameter>& parameters,
                    const std::vector<trace::Parameter>& recorded);

/// Where the last parameter ends.
uint64_t parameter_bytes(const std::vector<trace::Parameter>& parameters);

/// Whether parameters of `size` bytes are all of a block of `arguments` bytes, but for padding at its end.
constexpr bool fills_arguments(uint64_t size, uint64_t arguments) {
  return size <= arguments && arguments <= round_up(size, sizeof(uint64_t));
}

/// One pointer into `block` for each parameter, as launch calls take them.
std::vector<void*> split_parameters(const trace::Kernel& kernel, const Bytes& block);

}  // namespace lockstep::engine
