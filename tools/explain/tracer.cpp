#include "tools/explain/tracer.h"

#include <atomic>
#include <mutex>

namespace lockstep::explainer {
namespace {

using engine::Observer;

/// A port's variable is another resource than the recorded one of that name, which it mirrors.
class StageObserver : public Observer {
 public:
  explicit StageObserver(const Stage& stage) : stage_(stage) {}

  void bind_variable(trace::ResourceId id, const std::string& name) override {
    const replay::VariableNames own({name});
    for (const trace::ResourceId recorded : stage_.state().variables_of(stage_.kernel().module)) {
      if (own.find(stage_.state().live(recorded).resource.name) != nullptr) mirrors_[id] = recorded;
    }
  }

 protected:
  trace::ResourceId as_recorded(trace::ResourceId id) const {
    const auto found = mirrors_.find(id);
    return found == mirrors_.end() ? id : found->second;
  }

 private:
  const Stage& stage_;
  std::map<trace::ResourceId, trace::ResourceId> mirrors_;
};

class Surveyor final : public StageObserver {
 public:
  Surveyor(const Stage& stage, const std::optional<Place>& place, Survey& survey)
      : StageObserver(stage), place_(place), survey_(survey) {}

  void begin_launch(const trace::Kernel& kernel, const trace::Launch& launch) override {
    survey_.phases.push_back({kernel.name, launch.grid, launch.block});
  }

  bool needs_block(uint64_t /*block*/) const override { return true; }

  bool access(uint64_t thread, const Access& access) override {
    if (!place_ || !access.writes || as_recorded(access.resource) != place_->resource) return false;
    const uint64_t first = std::max(access.offset, place_->offset);
    const uint64_t end = std::min(access.offset + access.size, place_->offset + place_->size);
    const uint64_t gap = first < end ? 0 : first - end + 1;
    if (gap != 0 && gap >= least_gap_.load(std::memory_order_relaxed)) return true;
    const std::lock_guard lock(mutex_);
    if (gap < least_gap_) {
      least_gap_ = gap;
      survey_.nearest = id_of(thread);
    }
    // Blocks run side by side here, and in order when they are recorded.
    for (uint64_t byte = first; byte < end; ++byte) {
      ThreadId& writer = survey_.writers.try_emplace(byte, id_of(thread)).first->second;
      if (order_of(writer) <= order_of(id_of(thread))) writer = id_of(thread);
    }
    return true;
  }

  void fault(uint64_t thread) override {
    const std::lock_guard lock(mutex_);
    if (!survey_.faulted || order_of(id_of(thread)) < order_of(*survey_.faulted))
      survey_.faulted = id_of(thread);
  }

 private:
  ThreadId id_of(uint64_t thread) const { return {static_cast<uint32_t>(survey_.phases.size() - 1), thread}; }
  std::pair<uint32_t, uint64_t> order_of(const ThreadId& id) const {
    return {id.phase, survey_.phases[id.phase].block_of(id.number)};
  }

  const std::optional<Place>& place_;
  Survey& survey_;
  std::mutex mutex_;
  std::atomic<uint64_t> least_gap_ = UINT64_MAX;
};

/// Passes one phase on to a Recorder.
class PhaseObserver final : public StageObserver {
 public:
  PhaseObserver(const Stage& stage, uint32_t phase, Recorder& recorder)
      : StageObserver(stage), phase_(phase), recorder_(recorder) {}

  void begin_launch(const trace::Kernel& /*kernel*/, const trace::Launch& /*launch*/) override {
    is_on_ = launches_++ == phase_;
  }
  bool needs_block(uint64_t block) const override {
    return is_on_ ? recorder_.needs_block(block) : launches_ <= phase_;
  }

  bool access(uint64_t thread, const Access& access) override {
    Access recorded = access;
    recorded.resource = as_recorded(access.resource);
    if (is_on_) recorder_.access(thread, recorded);
    return is_on_;
  }

  void fault(uint64_t thread) override {
    if (is_on_) recorder_.fault(thread);
  }
  void before(Lanes& lanes) override {
    if (is_on_) recorder_.before(lanes);
  }
  void after(Lanes& lanes) override {
    if (is_on_) recorder_.after(lanes);
  }

 private:
  uint32_t phase_;
  Recorder& recorder_;
  uint32_t launches_ = 0;
  bool is_on_ = false;
};

}  // namespace

std::optional<ThreadId> Survey::writer_of(const Place& place) const {
  const auto found = writers.find(place.byte);
  return found == writers.end() ? std::nullopt : std::optional(found->second);
}

uint32_t Survey::main_phase() const {
  return phases.size() > 1 && phases[0].kernel.ends_with("_prep") ? 1 : 0;
}

Tracer::Tracer(Stage& stage, const replay::Replacement* port, const std::optional<Place>& place)
    : stage_(stage), port_(port), place_(place) {
  if (port != nullptr) {
    stage.load(*port);
  } else {
    stage.load_recorded();
  }
}

std::string Tracer::run(Observer& observer, Observer::Detail detail, uint32_t conditions,
                        std::optional<Sample>& sample, bool* blocks_communicate) {
  // A kernel that has hung need not do so for longer, and one that has not is slower now.
  const std::chrono::milliseconds extra_time =
      detail == Observer::Detail::accesses ? std::chrono::seconds(0) : std::chrono::seconds(20);
  engine::Outcome outcome = dynamic_cast<engine::Observable&>(stage_.engine())
                                .observe(observer, detail, {conditions, extra_time}, [&] {
                                  stage_.launch(port_ != nullptr);
                                  if (place_) sample = stage_.read(*place_);
                                });
  if (blocks_communicate != nullptr) *blocks_communicate = outcome.used_atomics;
  return std::move(outcome.fault);
}

Survey Tracer::survey(uint32_t conditions) {
  Survey survey;
  Surveyor surveyor(stage_, place_, survey);
  survey.fault =
      run(surveyor, Observer::Detail::accesses, conditions, survey.sample, &survey.blocks_communicate);
  return survey;
}

const Listing& Tracer::listing(const Phase& phase) {
  std::unique_ptr<Listing>& listing = listings_[phase.kernel];
  if (!listing) {
    listing = std::make_unique<Listing>(
        port_ != nullptr ? std::string(as_text(port_->image)) : stage_.recorded_ptx(), phase.kernel,
        port_ != nullptr);
  }
  return *listing;
}

Recording Tracer::record(const Phase& phase, const Plan& plan) {
  Recording recording{{.listing = &listing(phase), .phase = phase}};
  Recorder recorder(recording.log, plan.scope, plan.guide);
  PhaseObserver observer(stage_, plan.phase, recorder);
  run(observer, plan.fuses ? Observer::Detail::instructions : Observer::Detail::unfused, plan.conditions,
      recording.sample);
  recording.faulted = recorder.faulted();
  recording.is_cut = recorder.is_full();
  return recording;
}

Recording record_around(Tracer& tracer, const Phase& phase, const std::vector<uint64_t>& threads,
                        Tracer::Plan& plan) {
  for (int level = 0;; ++level) {
    plan.scope.clear();
    for (const uint64_t thread : threads)
      plan.scope.push_back(level == 0   ? phase.block_around(thread)
                           : level == 1 ? phase.warp_around(thread)
                                        : Threads{thread, 1});
    Recording recording = tracer.record(phase, plan);
    if (!recording.is_cut || level == 2) return recording;
  }
}

std::optional<Threads> widest_scope(const Log& log, const std::vector<Threads>& scope, uint64_t thread) {
  const Phase& phase = log.phase;
  const uint64_t size = phase.block.count();
  if (scope.front().count < size) return std::nullopt;
  const uint64_t per_block =
      log.events.size() + log.slots.size() + size * (8 + log.listing->statements().size());
  const uint64_t blocks = std::min(phase.grid.count(), Recorder::most_entries / 2 / per_block);
  if (blocks <= 1) return std::nullopt;
  const uint64_t block = phase.block_of(thread);
  const uint64_t first = std::min(block - std::min(block, blocks / 2), phase.grid.count() - blocks);
  return Threads{first * size, blocks * size};
}

}  // namespace lockstep::explainer
