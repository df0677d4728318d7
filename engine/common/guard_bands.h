#pragma once

#include <map>

#include "engine/engine.h"

namespace lockstep::engine {

/// A GPU lets a kernel write past the end of an allocation, where no recorded resource would show it. So an
/// engine that allocates a range itself leaves room on both sides, and watches that as two more buffers.
class GuardBands {
 public:
  static constexpr uint64_t band_bytes = 4096;

  explicit GuardBands(Engine& engine) : engine_(engine) {}

  /// The engine has `band_bytes` of memory to spare before and after `range`.
  void add(const AddressRange& range);
  /// Does nothing for a range that has no bands.
  void remove(uint64_t start);

  /// Takes the bands' pages out of a sweep's result, and remembers them.
  std::vector<trace::PageChange> filter(std::vector<trace::PageChange> changes);
  /// As Engine::take_stray_writes().
  bool take_stray_writes();

 private:
  /// A trace's ids count up from 1, native engines' from 2^31, and native kernels' down from the highest.
  static constexpr trace::ResourceId first_id = 3U << 30;

  Engine& engine_;
  trace::ResourceId next_id_ = first_id;
  std::map<uint64_t, trace::ResourceId> lower_bands_;  ///< By range. The upper band has the next id.
  std::map<trace::ResourceId, uint64_t> addresses_;
  std::set<trace::ResourceId> written_;
};

}  // namespace lockstep::engine
