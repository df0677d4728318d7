#include <algorithm>
#include <array>

#include "replay/native/kernels.h"
#include "replay/native/phases.h"

namespace lockstep::replay {
namespace {

/// Our own modules and resources count down from here, far from a trace's.
constexpr uint32_t highest_id = UINT32_MAX;

/// The keys for which `_prep` has run. A key is nearly always the address of some weights, and nothing here
/// notices when other weights come to lie there: neither does d4r, and that fault has to show.
class PreparedKeys {
 public:
  explicit PreparedKeys(uint32_t slots = 0) : slots_(slots) {}

  bool has(uint64_t key) const { return key != 0 && (slots_ == 0 ? key == last_ : kept_.contains(key)); }

  void add(uint64_t key) {
    last_ = key;
    if (key != 0 && kept_.size() < slots_) kept_.insert(key);
  }

 private:
  uint32_t slots_;
  uint64_t last_ = 0;
  std::set<uint64_t> kept_;
};

class DeviceKernel final : public NativeKernel {
 public:
  DeviceKernel(LoadedFile& file, const std::string& name, const IdentifiedKernel& recorded,
               engine::Engine& engine)
      : engine_(engine),
        file_(file),
        recorded_(recorded.kernel),
        phases_(file.contents, name, recorded,
                [this](const std::string& variable) { return read_setting(variable); }),
        prepared_(phases_.key_slots()) {}

  engine::LaunchReport launch(const trace::Launch& launch, uint64_t step) override {
    file_.variables.around(step, [&] {
      prepare(launch);
      for (const Phases::Phase& phase : phases_.after_prep(launch)) run(phase);
    });
    return report_;
  }

  bool runs_on_engine() const override { return true; }

  void note_launched(const trace::Launch& launch) override {
    if (leaves_state(launch)) prepared_.add(key_of(launch));
  }

  bool leaves_state(const trace::Launch& launch) const override {
    return phases_.key_offset() && !prepared_.has(key_of(launch));
  }

  void warm_up(const trace::Launch& launch, uint64_t step) override {
    file_.variables.around(step, [&] { prepare(launch); });
    note_launched(launch);
  }

 private:
  std::optional<uint32_t> read_setting(const std::string& name) {
    if (std::ranges::count(file_.contents.variables, name) == 0) return std::nullopt;
    std::array<uint8_t, sizeof(uint32_t)> bytes{};
    const uint64_t size = engine_.bind_variable(highest_id, file_.module, name).size;
    if (size == bytes.size()) engine_.read(highest_id, 0, bytes);
    engine_.destroy_resource(highest_id);
    require_setting(name, size);
    return load<uint32_t>(bytes.data());
  }

  uint64_t key_of(const trace::Launch& launch) const {
    const std::optional<uint32_t> offset = phases_.key_offset();
    if (!offset) return 0;
    if (!fits(*offset, sizeof(uint64_t), launch.parameters.size())) {
      fail<Unsupported>("the prep key of {}, at byte {}, lies outside its {} bytes of parameters",
                        recorded_.name, *offset, launch.parameters.size());
    }
    return load<uint64_t>(&launch.parameters[*offset]);
  }

  void prepare(const trace::Launch& launch) {
    report_ = {};
    if (const auto prep = phases_.prep(launch); prep && !prepared_.has(key_of(launch))) run(*prep);
  }

  void run(const Phases::Phase& phase) {
    engine_.launch({recorded_.id, file_.module, phase.kernel, phases_.parameters()}, phase.launch);
    const engine::LaunchReport report = engine_.last_launch();
    if (report.seconds) report_.seconds = report_.seconds.value_or(0) + *report.seconds;
    for (const std::string& instruction : report.approximations) {
      if (std::ranges::count(report_.approximations, instruction) == 0)
        report_.approximations.push_back(instruction);
    }
  }

  engine::Engine& engine_;
  LoadedFile& file_;
  trace::Kernel recorded_;
  Phases phases_;
  PreparedKeys prepared_;
  engine::LaunchReport report_;  ///< Of the phases of the current launch.
};

}  // namespace

LoadedFile::LoadedFile(const Replacement& replacement, const trace::Kernel& first, const Replica& replica,
                       VariableHistory& history)
    : module(highest_id - first.id),
      contents(replica.engine.load_native(module, replacement.path, replacement.image)),
      variables(replica, history, first.module, module, contents.variables, highest_id) {}

std::unique_ptr<NativeKernel> load_device_kernel(LoadedFile& file, const std::string& name,
                                                 const IdentifiedKernel& recorded, engine::Engine& engine) {
  return std::make_unique<DeviceKernel>(file, name, recorded, engine);
}

}  // namespace lockstep::replay
