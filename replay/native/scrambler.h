#pragma once

#include "engine/common/perturbable.h"
#include "engine/engine.h"

namespace lockstep::replay {

/// For a launch whose outputs hold its results already, so that a kernel which stores nothing looks right.
/// It finds the bytes that the recorded kernel sets whatever they held, and runs a kernel with those
/// inverted.
class Scrambler {
 public:
  /// `recorded` changes nothing as memory is now.
  Scrambler(engine::Perturbable& engine, const engine::Conditions& conditions, std::function<void()> recorded)
      : engine_(engine), conditions_(conditions), recorded_(std::move(recorded)) {}

  /// Looks for such bytes in one more buffer.
  void search(trace::ResourceId id, uint64_t size);
  bool has_found_any() const { return !masks_.empty(); }
  engine::Outcome attempt(const std::function<void()>& kernel) const;

 private:
  /// Runs the recorded kernel, and narrows the buffer's mask to whole `unit`s in which it changed a byte.
  /// Returns whether it put everything back.
  bool probe(trace::ResourceId id, size_t unit);
  Bytes read(trace::ResourceId id) const;
  engine::Engine& memory() const { return dynamic_cast<engine::Engine&>(engine_); }

  engine::Perturbable& engine_;
  engine::Conditions conditions_;
  std::function<void()> recorded_;
  std::map<trace::ResourceId, Bytes> masks_;  ///< The bits to invert, from the start of each buffer.
};

}  // namespace lockstep::replay
