#pragma once

#include <map>

#include "engine/engine.h"

namespace lockstep::engine {

/// A GPU lets a kernel write past the end of a buffer, where no recorded resource would show it. So an engine
/// that allocates a range itself leaves room on both sides, and watches the unused memory beside each buffer
/// in it as further buffers, the bands.
///
/// A band is filled with a byte that is not zero and is not its neighbour's, so that a store of zero shows,
/// and so does a copy from one band to the next. Read as any float, the filling is small and finite.
class GuardBands {
 public:
  static constexpr uint64_t band_bytes = 4096;

  explicit GuardBands(Engine& engine) : engine_(engine) {}

  /// The engine has `band_bytes` of memory to spare before and after `range`.
  void add_range(const AddressRange& range);
  void remove_range(uint64_t start) { rooms_.erase(start - band_bytes); }

  /// Call it before the buffer is made. Both do nothing for a band, or outside those ranges.
  void add_buffer(trace::ResourceId id, const AddressRange& buffer);
  void remove_buffer(trace::ResourceId id);

  /// Takes the bands' pages out of a sweep's result, and notes those that have been written.
  std::vector<trace::PageChange> filter(std::vector<trace::PageChange> changes);
  /// As Engine::take_stray_writes().
  bool take_stray_writes();

 private:
  /// Ends of ranges, by their starts.
  using Ranges = std::map<uint64_t, uint64_t>;

  struct Band {
    AddressRange range;
    Hash filling;
  };

  /// The unused memory around `address`, up to the buffers on either side. Empty outside the rooms.
  AddressRange gap_at(uint64_t address) const;
  void watch(const AddressRange& gap);
  void unwatch(const AddressRange& gap);
  void add_band(uint64_t start, uint64_t end);

  /// A trace's ids count up from 1, native engines' from 2^31, and native kernels' down from the highest.
  static constexpr trace::ResourceId first_id = 3U << 30;

  Engine& engine_;
  trace::ResourceId next_id_ = first_id;
  Ranges rooms_;  ///< The ranges, with what is spare around them.
  Ranges buffers_;
  std::map<trace::ResourceId, uint64_t> buffer_starts_;
  std::map<trace::ResourceId, Band> bands_;
  std::map<uint64_t, trace::ResourceId> bands_by_start_;
  std::set<trace::ResourceId> unswept_;  ///< A sweep that does not report one of these found it all zeros.
  std::set<trace::ResourceId> written_;
};

}  // namespace lockstep::engine
