#pragma once

#include <deque>

#include "replay/memory/relocation.h"
#include "trace/state.h"

namespace lockstep::tools {

/// Says which resource, address and handle of one run stands for which of another. Variables pair by name,
/// and all else in order of creation.
class Counterparts {
 public:
  enum Side : uint8_t { golden, actual };

  /// Call it for every event of either run.
  void note(Side side, const trace::Event& event);

  /// The other run's resource for `id` of this `side`; 0 if there is none.
  trace::ResourceId of(Side side, trace::ResourceId id) const;
  /// From the golden run's addresses and handles to the other's.
  const replay::Relocation& relocation() const { return relocation_; }
  /// How the first two allocations that should have paired differ; empty if none did.
  const std::string& conflict() const { return conflict_; }

 private:
  void add(Side side, const trace::Resource& resource);
  void pair(const trace::Resource& first, const trace::Resource& second);

  // By side: what waits for the other run to create its counterpart.
  std::array<std::deque<trace::Resource>, 2> unpaired_resources_;
  std::array<std::multimap<std::string, trace::Resource>, 2> unpaired_variables_;
  std::array<std::deque<uint64_t>, 2> unpaired_handles_;
  std::array<std::map<trace::ResourceId, trace::ResourceId>, 2> paired_;
  /// The ends of the golden run's ranges, by start. One stays until its addresses are used again, since
  /// pointers to it may linger in memory.
  std::map<uint64_t, uint64_t> ranges_;
  replay::Relocation relocation_;
  std::string conflict_;
};

}  // namespace lockstep::tools
