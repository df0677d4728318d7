#include "replay/native/python_kernel.h"

#include "base/names.h"
#include "base/python.h"
#include "replay/native/python_json.h"

namespace lockstep::replay {
namespace {

class PythonKernel : public NativeKernel {
 public:
  PythonKernel(const Replacement& replacement, engine::Engine& engine, const trace::State& state,
               const Placement& placement)
      : path_(replacement.path),
        engine_(engine),
        state_(state),
        placement_(placement),
        key_(python::call("load_kernel", {as_bytes(path_.string()), replacement.image})) {}

  engine::LaunchReport launch(const trace::Launch& launch) override {
    try {
      python::call("run_kernel", {as_bytes(key_), as_bytes(to_python(launch, state_))},
                   [&](std::string_view question, uint64_t number, uint64_t offset, MutableByteView bytes) {
                     return answer(launch, question, number, offset, bytes);
                   });
    } catch (const python::Raised& error) {
      fail<engine::Fault>("{} raised {}", path_.string(), error.what());
    }
    return {};
  }

  void unload() override { python::call("unload_kernel", {as_bytes(key_)}); }

 private:
  std::string answer(const trace::Launch& launch, std::string_view question, uint64_t number, uint64_t offset,
                     MutableByteView bytes) {
    if (question == "locate") return to_python(locate(recorded(number), state_));
    if (question == "variable") return to_python(find_variable(launch, std::string(as_text(bytes))));
    const auto id = static_cast<trace::ResourceId>(number);
    placement_.require_resource(id);
    if (!fits(offset, bytes.size(), state_.live(id).resource.size)) fail("Python overran resource {}", id);
    if (question == "read") {
      engine_.read(id, offset, bytes);
    } else {
      engine_.write(id, offset, bytes);
    }
    return "null";
  }

  /// The kernel sees the engine's addresses and handles, in its parameters and in memory alike.
  uint64_t recorded(uint64_t word) const {
    const Relocation& relocation = placement_.relocation();
    for (const auto& [handle, object] : state_.objects()) {
      if (relocation.handle(handle).value_or(handle) == word) return handle;
    }
    Bytes bytes(sizeof word);
    store(bytes.data(), word);
    relocation.to_recorded(bytes);
    return load<uint64_t>(bytes.data());
  }

  std::optional<Pointee> find_variable(const trace::Launch& launch, const std::string& name) const {
    for (const trace::ResourceId id : state_.variables_of(state_.kernel(launch.kernel).module)) {
      const trace::Resource& variable = state_.live(id).resource;
      if (variable.name == name || demangle(variable.name) == name) return target_of(variable);
    }
    return std::nullopt;
  }

  std::filesystem::path path_;
  engine::Engine& engine_;
  const trace::State& state_;
  const Placement& placement_;
  std::string key_;  ///< By which Python knows the loaded file.
};

}  // namespace

std::unique_ptr<NativeKernel> load_python_kernel(const Replacement& replacement, engine::Engine& engine,
                                                 const trace::State& state, const Placement& placement) {
  return std::make_unique<PythonKernel>(replacement, engine, state, placement);
}

}  // namespace lockstep::replay
