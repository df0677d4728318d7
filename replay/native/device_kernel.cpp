#include <algorithm>
#include <array>

#include "replay/native/kernels.h"

namespace lockstep::replay {
namespace {

/// Our own modules and resources count down from here, far from a trace's.
constexpr uint32_t highest_id = UINT32_MAX;
constexpr uint32_t prep_threads = 128;
constexpr int most_post_phases = 8;

uint32_t or_else(uint32_t value, uint32_t otherwise) {
  return value != 0 ? value : otherwise;
}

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
  DeviceKernel(const Replacement& replacement, const trace::Kernel& recorded, const Replica& replica,
               VariableHistory& history)
      : engine_(replica.engine),
        recorded_(recorded),
        module_(highest_id - recorded.id),
        contents_(engine_.load_native(module_, replacement.path, replacement.image)),
        variables_(replica, history, recorded.module, module_, contents_.variables, highest_id) {}

  /// Throws an Error unless the file keeps to the conventions.
  void read_conventions(bool has_recorded_code) {
    if (!has_recorded_code) adopt_layout();
    if (!has_phase("")) fail("it has no kernel {}", recorded_.name);
    block_z_ = setting("block_z");
    grid_x_ = setting("grid_x");
    shared_bytes_ = variable(shared_bytes_variable);
    if (has_phase("_prep")) read_prep();
    for (int number = 1; number <= most_post_phases && has_phase(fmt::format("_post{}", number)); ++number) {
      const auto field = [&](const char* name) { return setting(fmt::format("post{}_{}", number, name)); };
      posts_.push_back(
          {fmt::format("_post{}", number),
           field("grid_x"),
           field("grid_y"),
           {or_else(field("block_x"), 32), or_else(field("block_y"), 1), or_else(field("block_z"), 1)}});
    }
  }

  engine::LaunchReport launch(const trace::Launch& launch, uint64_t step) override {
    trace::Launch main = launch;
    main.block.z = or_else(block_z_, launch.block.z);
    apply_shared_bytes(shared_bytes_, main);
    if (grid_x_ != 0) main.grid = {grid_x_};
    variables_.around(step, [&] {
      prepare(launch);
      run("", main);
      for (const Post& post : posts_) {
        const bool inherits = post.grid_x == 0 && post.grid_y == 0;
        run(post.suffix, {.grid = {or_else(post.grid_x, main.grid.x), or_else(post.grid_y, main.grid.y),
                                   inherits ? main.grid.z : 1},
                          .block = post.block,
                          .parameters = launch.parameters});
      }
    });
    return report_;
  }

  bool runs_on_engine() const override { return true; }

  void note_launched(const trace::Launch& launch) override {
    if (leaves_state(launch)) prepared_.add(key_of(launch));
  }

  bool leaves_state(const trace::Launch& launch) const override {
    return key_offset_ && !prepared_.has(key_of(launch));
  }

  void warm_up(const trace::Launch& launch, uint64_t step) override {
    variables_.around(step, [&] { prepare(launch); });
    note_launched(launch);
  }

  void unload() override { engine_.unload_module(module_); }

 private:
  struct Post {
    std::string suffix;
    uint32_t grid_x = 0;  ///< 0 inherits, as does the next.
    uint32_t grid_y = 0;
    trace::Dim3 block;
  };

  /// A kernel that was imported without code has one block of parameters. Any layout that fills it will do.
  void adopt_layout() {
    const auto found = contents_.kernels.find(recorded_.name);
    if (found == contents_.kernels.end() || !found->second) return;
    const uint64_t own = engine::parameter_bytes(*found->second);
    const uint64_t dumped = engine::parameter_bytes(recorded_.parameters);
    if (!engine::fills_arguments(own, dumped))
      fail("{} takes {} bytes of parameters, but its dump has {}", recorded_.name, own, dumped);
    recorded_.parameters = *found->second;
  }

  /// Every phase gets the recorded parameters, so this also holds its layout against theirs.
  bool has_phase(const std::string& suffix) const {
    const auto found = contents_.kernels.find(recorded_.name + suffix);
    if (found == contents_.kernels.end()) return false;
    if (found->second) engine::require_layout(found->first, *found->second, recorded_.parameters);
    return true;
  }

  /// The value of d4r_NAME; 0 if there is no such variable.
  uint32_t setting(const std::string& short_name) { return variable("d4r_" + short_name).value_or(0); }

  std::optional<uint32_t> variable(const std::string& name) {
    if (std::ranges::count(contents_.variables, name) == 0) return std::nullopt;
    std::array<uint8_t, sizeof(uint32_t)> bytes{};
    const uint64_t size = engine_.bind_variable(highest_id, module_, name).size;
    if (size == bytes.size()) engine_.read(highest_id, 0, bytes);
    engine_.destroy_resource(highest_id);
    if (size != bytes.size()) fail("{} has {} bytes, and must be a 32-bit integer", name, size);
    return load<uint32_t>(bytes.data());
  }

  void read_prep() {
    prep_blocks_ = setting("prep_blocks");
    if (prep_blocks_ == 0) fail("it has {}_prep, but d4r_prep_blocks is missing or 0", recorded_.name);
    prepared_ = PreparedKeys(setting("prep_key_slots"));
    if (const uint32_t at = setting("prep_key_at"); at != 0) {
      key_offset_ = at - 1;
    } else if (const uint32_t offset = setting("prep_key_offset"); offset != 0) {
      key_offset_ = offset;
    }
  }

  uint64_t key_of(const trace::Launch& launch) const {
    if (!key_offset_) return 0;
    if (!fits(*key_offset_, sizeof(uint64_t), launch.parameters.size())) {
      fail<Unsupported>("the prep key of {}, at byte {}, lies outside its {} bytes of parameters",
                        recorded_.name, *key_offset_, launch.parameters.size());
    }
    return load<uint64_t>(&launch.parameters[*key_offset_]);
  }

  void prepare(const trace::Launch& launch) {
    report_ = {};
    if (prep_blocks_ == 0 || prepared_.has(key_of(launch))) return;
    run("_prep", {.grid = {prep_blocks_}, .block = {prep_threads}, .parameters = launch.parameters});
  }

  void run(const std::string& suffix, const trace::Launch& launch) {
    engine_.launch({recorded_.id, module_, recorded_.name + suffix, recorded_.parameters}, launch);
    const engine::LaunchReport phase = engine_.last_launch();
    if (phase.seconds) report_.seconds = report_.seconds.value_or(0) + *phase.seconds;
    for (const std::string& instruction : phase.approximations) {
      if (std::ranges::count(report_.approximations, instruction) == 0)
        report_.approximations.push_back(instruction);
    }
  }

  engine::Engine& engine_;
  trace::Kernel recorded_;
  trace::ModuleId module_;
  engine::NativeModule contents_;
  SharedVariables variables_;

  uint32_t block_z_ = 0;  ///< 0 keeps the recorded one, as does the next.
  uint32_t grid_x_ = 0;
  std::optional<uint32_t> shared_bytes_;
  uint32_t prep_blocks_ = 0;  ///< 0 if it has no prep.
  std::optional<uint32_t> key_offset_;
  std::vector<Post> posts_;

  PreparedKeys prepared_;
  engine::LaunchReport report_;  ///< Of the phases of the current launch.
};

}  // namespace

std::unique_ptr<NativeKernel> load_device_kernel(const Replacement& replacement,
                                                 const IdentifiedKernel& recorded, const Replica& replica,
                                                 VariableHistory& history) {
  auto kernel = std::make_unique<DeviceKernel>(replacement, recorded.kernel, replica, history);
  try {
    kernel->read_conventions(recorded.has_code);
  } catch (const Error&) {
    kernel->unload();
    throw;
  }
  return kernel;
}

}  // namespace lockstep::replay
