#pragma once

#include "tools/gate/result.h"
#include "tools/gate/suite.h"

namespace lockstep::gate {

/// "I/N". Throws an Error.
Shard parse_shard(const std::string& text);

/// What a run is thought to cost.
struct Workload {
  struct Step {
    uint64_t number = 0;
    uint64_t cost = 0;
  };

  std::vector<Step> steps;
  bool divisible = false;

  uint64_t cost() const;
};

/// From the trace alone, so that every machine finds the same. One that cannot be read costs nothing.
Workload workload_of(const SuiteRun& run);

/// A run, or some of its steps.
struct Piece {
  size_t run = 0;
  uint32_t shard = 1;
  uint32_t part = 1;
  uint32_t parts = 1;
  Range steps;
};

/// Puts every step of every run in exactly one piece, and evens out the shards' costs. In order of run and
/// part.
std::vector<Piece> schedule(const std::vector<Workload>& runs, uint32_t shards);

}  // namespace lockstep::gate
