#include <cstring>

#include "base/names.h"
#include "base/python.h"
#include "replay/native/kernels.h"
#include "replay/native/python_json.h"

namespace lockstep::replay {
namespace {

class PythonKernel : public NativeKernel {
 public:
  PythonKernel(const Replacement& replacement, const Replica& replica)
      : path_(replacement.path),
        replica_(replica),
        key_(python::call("load_kernel", {as_bytes(path_.string()), replacement.image})) {}

  engine::LaunchReport launch(const trace::Launch& launch, uint64_t /*step*/) override {
    try {
      python::call("run_kernel", {as_bytes(key_), as_bytes(to_python(launch, replica_.state))},
                   [&](std::string_view question, uint64_t number, uint64_t offset, MutableByteView bytes) {
                     return answer(launch, question, number, offset, bytes);
                   });
    } catch (const python::Raised& error) {
      const std::string_view type =
          std::string_view(error.what()).substr(0, std::strcspn(error.what(), ":\n"));
      if (type.ends_with("MemoryError")) fail<Unsupported>("{} ran out of memory", path_.string());
      fail<engine::Fault>("{} raised {}", path_.string(), error.what());
    }
    return {};
  }

  void unload() override { python::call("unload_kernel", {as_bytes(key_)}); }

 private:
  std::string answer(const trace::Launch& launch, std::string_view question, uint64_t number, uint64_t offset,
                     MutableByteView bytes) {
    if (question == "locate") return to_python(locate(recorded(number), replica_.state));
    if (question == "variable") return to_python(find_variable(launch, std::string(as_text(bytes))));
    const auto id = static_cast<trace::ResourceId>(number);
    replica_.placement.require_resource(id);
    if (!fits(offset, bytes.size(), replica_.state.live(id).resource.size))
      fail("Python overran resource {}", id);
    if (question == "read") {
      replica_.engine.read(id, offset, bytes);
    } else {
      replica_.engine.write(id, offset, bytes);
    }
    return "null";
  }

  /// The kernel sees the engine's addresses and handles, in its parameters and in memory alike.
  uint64_t recorded(uint64_t word) const {
    const Relocation& relocation = replica_.placement.relocation();
    for (const auto& [handle, object] : replica_.state.objects()) {
      if (relocation.handle(handle).value_or(handle) == word) return handle;
    }
    Bytes bytes(sizeof word);
    store(bytes.data(), word);
    relocation.to_recorded(bytes);
    return load<uint64_t>(bytes.data());
  }

  std::optional<Pointee> find_variable(const trace::Launch& launch, const std::string& name) const {
    for (const trace::ResourceId id :
         replica_.state.variables_of(replica_.state.kernel(launch.kernel).module)) {
      const trace::Resource& variable = replica_.state.live(id).resource;
      if (variable.name == name || demangle(variable.name) == name) return start_of(variable);
    }
    return std::nullopt;
  }

  std::filesystem::path path_;
  const Replica& replica_;
  std::string key_;  ///< By which Python knows the loaded file.
};

}  // namespace

std::unique_ptr<NativeKernel> load_python_kernel(const Replacement& replacement, const Replica& replica) {
  return std::make_unique<PythonKernel>(replacement, replica);
}

}  // namespace lockstep::replay
