#pragma once

#include "replay/executor.h"
#include "tools/explain/result.h"

namespace lockstep::explainer {

/// Some bytes of a resource.
struct Sample {
  uint64_t offset = 0;
  Bytes bytes;

  /// The place must lie inside.
  Value at(const Place& place) const;
};

/// An engine that holds the golden inputs of one launch, ready to run it. Where the trace keeps only hashes,
/// the engine first runs the earlier steps, which must match.
class Stage {
 public:
  /// Plain data, so that a worker can be sent it.
  struct Setup {
    uint64_t step = 0;
    std::string engine;
    std::string library;
    bool relocate = false;
    bool allow_gfx_override = false;
    std::optional<bool> poison;
    std::chrono::milliseconds time_limit{};

    Setup on_cpu() const {
      return {.step = step, .engine = "cpu", .poison = poison, .time_limit = time_limit};
    }
  };

  /// On cpu, buffers and handles go where `moves` say that another stage has them. Throws Unsupported if the
  /// step is no launch, or its inputs cannot be had.
  Stage(const trace::Reader& reader, const Setup& setup, replay::Moves moves = {});

  const trace::Reader& reader() const { return reader_; }
  engine::Engine& engine() { return *engine_; }
  replay::Replica& replica() { return executor_->replica(); }
  /// From before the step.
  const trace::State& state() const { return executor_->state(); }
  const trace::Step& step() const { return step_; }
  const trace::Kernel& kernel() const {
    return state().kernel(std::get<trace::Launch>(step_.operation).kernel);
  }
  /// That of the recorded kernel's module; empty if it has none.
  std::string recorded_ptx() const;

  /// Gives the stage its one replacement for the recorded kernel, which must have the recorded name.
  void load(const replay::Replacement& replacement);
  /// Compiles the recorded kernel ahead of its launch.
  void load_recorded() { replica().modules.require(kernel()); }
  void launch(bool replaced);

  /// What the engine holds there, with pointers as they were recorded.
  Sample read(const Place& place);
  /// The hash of the page with the place's first byte, as the step left it on the reference.
  const Hash& golden_hash(const Place& place) const;
  /// Nothing if the trace keeps only hashes.
  std::optional<Sample> golden(const Place& place) const;
  /// What a handle of the engine's refers to; null if nothing.
  const trace::Resource* behind_handle(uint64_t handle) const;

 private:
  std::unique_ptr<engine::Engine> start_engine(const Setup& setup);
  void run_earlier(const trace::Event& event);
  const Hash& golden_hash(trace::ResourceId id, uint32_t page) const;

  const trace::Reader& reader_;
  replay::Moves moves_;
  replay::Options options_;
  replay::Plan plan_;
  const replay::NativeFolder no_natives_;
  std::unique_ptr<engine::Engine> engine_;
  std::unique_ptr<replay::Executor> executor_;
  trace::Step step_;
  trace::Launch launch_;  ///< With the engine's addresses.
  std::unique_ptr<replay::VariableHistory> variables_;
  std::unique_ptr<replay::LoadedFile> file_;
  std::unique_ptr<replay::NativeKernel> replacement_;
};

}  // namespace lockstep::explainer
