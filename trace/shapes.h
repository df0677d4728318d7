#pragma once

// The rows of buffers. They are only ever shown: no verdict depends on them.

#include <map>
#include <set>

#include "trace/event.h"

namespace lockstep::trace {

class Reader;

/// Rows of bytes in a buffer.
struct Plane {
  uint64_t offset = 0;
  uint64_t row_bytes = 0;  ///< 0 if only the pitch is known.
  uint64_t rows = 0;
  uint64_t pitch = 0;

  /// The padding after each row counts.
  bool holds(uint64_t byte) const { return byte >= offset && pitch != 0 && (byte - offset) / pitch < rows; }
  friend auto operator<=>(const Plane&, const Plane&) = default;
};

/// As in "72 rows of 480 bytes, pitch 512, from byte 36864".
std::string describe(const Plane& plane);

/// Nothing unless the buffer was allocated with a pitch, and has several rows.
std::optional<Plane> allocated_plane(const Resource& resource);

/// Finds planes in pitched allocations, 2D copies and fills, and 2D textures. An output is mostly copied only
/// after it was written, so this reads ahead: some thousand steps around those that it is asked about.
class Shapes {
 public:
  explicit Shapes(const Reader& reader) : reader_(reader) {}

  /// The largest plane that holds that byte. Steps must be asked about in order.
  std::optional<Plane> at(const Resource& resource, uint64_t byte, uint64_t step);

 private:
  void read_around(uint64_t step);
  void add(const Place& place, const Extent& extent);

  const Reader& reader_;
  uint64_t last_read_ = 0;
  uint64_t reads_ = 0;
  std::map<ResourceId, std::set<Plane>> planes_;  ///< Not validated.
};

}  // namespace lockstep::trace
