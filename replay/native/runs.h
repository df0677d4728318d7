#pragma once

// Which steps of a trace the native engines of a folder replace. It is decided before anything runs.

#include <filesystem>
#include <map>
#include <memory>

#include "replay/options.h"
#include "trace/reader.h"

namespace lockstep::replay {

/// Consecutive steps that one call of a native engine replaces; the first and the last are launches. A result
/// shows the run as one launch of a kernel with the engine's name, at its last step.
struct NativeRun {
  std::string name;
  std::filesystem::path library;
  Range steps;
  uint64_t launches = 0;
  uint64_t number = 0;      ///< Among the engine's runs, from 1.
  bool selected = false;    ///< To select any of its steps selects them all.
  bool lacks_past = false;  ///< The trace may have left out earlier runs.

  uint64_t size() const { return steps.last - steps.first + 1; }
};

class NativeRuns {
 public:
  NativeRuns() = default;
  /// Throws an Error on a library that cannot be used, and on any if every step's output is to be collected.
  NativeRuns(const trace::Reader& reader, const Options& options, bool collects_outputs);

  /// The names of the native engines that are switched on, whether or not they have a run.
  const std::set<std::string>& engines() const { return engines_; }
  /// By last step.
  const std::map<uint64_t, NativeRun>& all() const { return runs_; }
  /// Null if no run holds the step.
  const NativeRun* holding(uint64_t step) const;

  /// Says what each engine covered, and keeps one that covered nothing from passing.
  void note(const Options& options, compare::Findings& result) const;

  /// For base/serialize.h.
  static auto members(auto& self) {
    return std::tie(self.engines_, self.runs_, self.first_obstacle_, self.widened_);
  }

 private:
  class Finder;

  std::set<std::string> engines_;
  std::map<uint64_t, NativeRun> runs_;
  std::map<std::string, std::string> first_obstacle_;  ///< By engine: why launches that match are no run.
  bool widened_ = false;                               ///< The selection cut a run, and was widened.
};

}  // namespace lockstep::replay
