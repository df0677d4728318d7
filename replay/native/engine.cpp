#include "replay/native/engine.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <exception>

#include "replay/native/library.h"
#include "replay/native/pairing/port_file.h"
#include "replay/native/staging.h"
#include "replay/native/tree.h"

namespace lockstep::replay {
namespace {

using Clock = std::chrono::steady_clock;

/// Our own modules and buffers count up from here, far from a trace's and from those of native kernels.
constexpr uint32_t first_own_id = uint32_t{1} << 31;

}  // namespace

/// One call of the library, and the functions that it calls back. No exception passes through its code.
class NativeEngine::Call : public lockstep_run {
 public:
  Call(NativeEngine& owner, std::span<const trace::Step> recorded, const Launcher& launcher)
      : lockstep_run{}, owner_(owner), launcher_(launcher) {
    for (const trace::Step& step : recorded) steps_.push_back(describe(step));
    steps = steps_.data();
    step_count = steps_.size();
    frame = recorded.back().frame;
    engine = owner.engine_name_.c_str();
    history = owner.history_;
    map = [](lockstep_run* run, uint64_t name, uint64_t size, uint32_t flags) {
      return guarded(run, [&](Call& call) { return call.stage(name, size, flags); });
    };
    variable = [](lockstep_run* run, const char* name) {
      return guarded(run, [&](Call& call) { return call.find_variable(name); });
    };
    launch = [](lockstep_run* run, const char* kernel, const uint32_t* grid, const uint32_t* block,
                uint32_t shared_bytes, const void* parameters, uint32_t size) {
      return guarded(run, [&](Call& call) {
        const auto* bytes = static_cast<const uint8_t*>(parameters);
        call.launch_kernel(kernel, {.grid = {grid[0], grid[1], grid[2]},
                                    .block = {block[0], block[1], block[2]},
                                    .shared_bytes = shared_bytes,
                                    .parameters = Bytes(bytes, bytes + size)});
        return 1;
      });
    };
  }

  Work make(const lockstep_native_engine& library) {
    const Clock::time_point start = Clock::now();
    const char* refusal = nullptr;
    try {
      refusal = library.run(this);
    } catch (const std::bad_alloc&) {
      fail<Unsupported>("it ran out of memory");
    } catch (const std::exception& error) {
      fail<engine::Fault>("it threw an exception: {}", error.what());
    }
    Work work{.seconds = std::chrono::duration<double>(Clock::now() - start - staging_time_).count()};
    work.used_device = used_device_;
    owner_.history_ = history;
    if (fault_) std::rethrow_exception(fault_);
    for (Staging& staging : stagings_) staging.take_back();
    if (!problem_.empty()) throw Unsupported(problem_);
    if (refusal != nullptr) fail<Unsupported>("it declines: {}", refusal);
    for (const Staging& staging : stagings_) {
      staging.inspect();
      if (staging.is_output()) work.outputs.push_back(staging.output());
    }
    if (work.outputs.empty()) fail<Unsupported>("it declares no output");
    return work;
  }

 private:
  /// Returns what `action` does, or zero from the first failure on.
  template <class Action>
  static auto guarded(lockstep_run* run, const Action& action) -> decltype(action(std::declval<Call&>())) {
    Call& call = *static_cast<Call*>(run);
    if (call.fault_ || !call.problem_.empty()) return {};
    try {
      return action(call);
    } catch (const engine::Fault&) {
      call.fault_ = std::current_exception();
    } catch (const std::exception& error) {
      call.problem_ = error.what();
    }
    return {};
  }

  lockstep_place describe(const trace::Place& place) const {
    if (place.on_host()) return {};
    return {name_for_library(owner_.replica_.state.live(place.resource).resource), place.offset,
            place.row_pitch, place.slice_pitch};
  }

  lockstep_step describe(const trace::Step& step) {
    lockstep_step described{};
    const auto set_target = [&](const trace::Place& to, const trace::Extent& extent) {
      described.to = describe(to);
      described.width = extent.width;
      described.height = extent.height;
      described.depth = extent.depth;
    };
    if (const auto* copy = std::get_if<trace::Copy>(&step.operation)) {
      described.kind = copy->from.on_host() ? LOCKSTEP_UPLOAD : LOCKSTEP_COPY;
      described.from = describe(copy->from);
      set_target(copy->to, copy->extent);
      if (copy->from.on_host())
        described.data = data_.emplace_back(owner_.replica_.reader.read_blob(copy->host_data)).data();
    } else if (const auto* fill = std::get_if<trace::Fill>(&step.operation)) {
      described.kind = LOCKSTEP_FILL;
      set_target(fill->to, fill->extent);
      described.value = fill->value;
      described.value_bytes = fill->value_size;
    } else {
      const auto& recorded = std::get<trace::Launch>(step.operation);
      const trace::Kernel& kernel = owner_.replica_.state.kernel(recorded.kernel);
      modules_.insert(kernel.module);
      described = {LOCKSTEP_LAUNCH,
                   kernel.name.c_str(),
                   data_.emplace_back(recorded.parameters).data(),
                   static_cast<uint32_t>(recorded.parameters.size()),
                   {recorded.grid.x, recorded.grid.y, recorded.grid.z},
                   {recorded.block.x, recorded.block.y, recorded.block.z},
                   recorded.shared_bytes};
    }
    return described;
  }

  const lockstep_memory* stage(uint64_t name, uint64_t size, uint32_t flags) {
    const Clock::time_point start = Clock::now();
    const Staging& added =
        stagings_.emplace_back(name, size, flags, first_own_id + stagings_.size(), owner_.replica_);
    for (const Staging& other : stagings_) {
      if (&other != &added && other.is_output() && added.is_output() && other.overlaps(added))
        fail("its output at {:#x} overlaps another", name);
    }
    used_device_ |= (flags & LOCKSTEP_DEVICE) != 0;
    staging_time_ += Clock::now() - start;
    return &added.view();
  }

  uint64_t find_variable(const std::string& name) const {
    for (const trace::ModuleId module : modules_) {
      for (const trace::ResourceId id : owner_.replica_.state.variables_of(module)) {
        const trace::Resource& resource = owner_.replica_.state.live(id).resource;
        if (resource.name == name) return resource.address;
      }
    }
    fail("it asks for the variable {}, which the run's modules do not have", name);
  }

  void launch_kernel(const std::string& name, const trace::Launch& asked) const {
    if (owner_.module_ == 0)
      fail("it launches {}, but has no device code for the {} engine", name, owner_.engine_name_);
    const auto found = owner_.device_code_.kernels.find(name);
    if (found == owner_.device_code_.kernels.end()) fail("its device code has no kernel {}", name);
    if (!found->second) fail("its device code does not give the parameters of {}", name);
    const std::vector<trace::Parameter>& layout = *found->second;
    const uint64_t needed = layout.empty() ? 0 : uint64_t{layout.back().offset} + layout.back().size;
    if (asked.parameters.size() < needed)
      fail("it gives {} {} bytes of parameters, and {} are needed", name, asked.parameters.size(), needed);
    trace::Launch trimmed = asked;
    trimmed.parameters.resize(needed);  // A struct may end in padding.
    launcher_(name, [&] {
      owner_.replica_.engine.launch({.module = owner_.module_, .name = name, .parameters = layout}, trimmed);
    });
  }

  NativeEngine& owner_;
  const Launcher& launcher_;
  std::vector<lockstep_step> steps_;
  std::deque<Bytes> data_;  ///< What `steps_` point to.
  std::set<trace::ModuleId> modules_;
  std::deque<Staging> stagings_;
  Clock::duration staging_time_{};
  bool used_device_ = false;
  std::string problem_;
  std::exception_ptr fault_;
};

NativeEngine::NativeEngine(std::filesystem::path library, uint32_t ordinal, const Options& options,
                           const Replica& replica)
    : library_(std::move(library)), engine_name_(options.engine), replica_(replica) {
  const std::filesystem::path file = device_code_of(library_, options.engine);
  if (file.empty()) return;
  PortFile port;
  try {
    const PortSettings settings = read_port_settings(options.native, file.parent_path());
    const auto target = [&] { return replica.engine.describe().architecture; };
    port = std::move(read_port_files({{file, {}}}, options, settings, target).at(file));
    for (const auto& [kernel, builtin] : port.amd_only) throw Unsupported(needs_amd(kernel, builtin));
    if (port.code.problem.empty())
      device_code_ = replica.engine.load_native(first_own_id + ordinal, file, port.code.image);
  } catch (const Error& error) {
    port.code.problem = does_not_load(file, error.what());
  }
  if (!port.code.problem.empty()) throw Unsupported(port.code.problem);
  module_ = first_own_id + ordinal;
}

NativeEngine::Work NativeEngine::run(std::span<const trace::Step> steps, const Launcher& launcher) {
  return Call(*this, steps, launcher).make(load_native_engine(library_));
}

}  // namespace lockstep::replay
