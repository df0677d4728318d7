#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compare/metrics/byte_counts.h"
#include "trace/shapes.h"

namespace lockstep::compare {

/// How bytes form an image, where they do.
struct PixelGrid {
  uint64_t pixel_bytes = 0;
  uint64_t row_bytes = 0;
  uint64_t rows = 0;
  Position origin;  ///< The pixel that holds byte 0.

  Position pixel_at(uint64_t byte) const;
};

/// A kernel's parameter, or a field of one, that names a resource.
struct ParameterPointer {
  uint32_t index = 0;   ///< From 0.
  uint32_t offset = 0;  ///< In the parameter block.
  uint64_t target = 0;  ///< The byte of the resource that it points to.
};

/// One reason why a difference is outside the policy.
struct Violation {
  /// The rule's key, as in "min_psnr"; or the name of a check that no rule asks for, such as
  /// "identical", "non_finite" or "own_size".
  std::string limit;
  std::string text;  ///< As in "PSNR 41.2 dB is under 60 dB". It never holds a buffer's contents.
};

/// The bytes behind a difference, from Difference::offset on. If it has a layout, they cover all of that.
/// They are compressed by the page, since they travel from process to process: see compare/evidence.h.
struct Evidence {
  uint64_t bytes = 0;  ///< Of each side.
  std::vector<Bytes> golden;
  std::vector<Bytes> changes;  ///< Golden XOR actual.

  uint64_t size() const { return 2 * bytes; }
};

/// How one resource, readback or file differs from its golden. Each range that a rule covers has a
/// Difference of its own, and the bytes that no rule covers share one.
struct Difference {
  uint32_t resource = 0;
  std::string label;      ///< As in "array 4 (256x144 rgba16f)".
  bool readback = false;  ///< If so, bytes count from the start of what the host received.
  /// In a buffer: the rows that hold the first differing byte. Baselines know `label`, so it is not in there.
  std::optional<trace::Plane> plane;
  /// Those that point into the resource. The one closest below the first differing byte comes first.
  std::vector<ParameterPointer> parameters;

  /// If only hashes differ, this is the start of the first such page.
  uint64_t first_byte = 0;
  uint64_t differing_bytes = 0;
  uint64_t hashed_pages = 0;  ///< Pages that differ from a golden of which only the hash was kept.

  std::optional<Position> pixel;  ///< The first that differs.
  uint64_t differing_pixels = 0;

  /// The pixel, or the aligned word, that holds the first differing byte.
  Bytes golden;
  Bytes actual;

  /// Differing bytes that only the golden step changed, and that only the engine changed.
  /// Metrics::writes counts the same in typed values.
  uint64_t missed_bytes = 0;
  uint64_t extra_bytes = 0;

  uint64_t offset = 0;  ///< The byte at which `layout` and `evidence` start.
  std::optional<image::Layout> layout;
  bool inferred = false;           ///< The layout is a guess, for display. It never makes a step pass.
  std::optional<Metrics> metrics;  ///< Present with a layout. Its positions count from `offset`.
  std::vector<uint32_t> channels;  ///< Those that the rule chose; empty for all.
  std::vector<Rectangle> masks;

  /// As in "f16 layers (line 12)". Empty where no rule applies, so bits must be identical.
  std::string rule;
  std::vector<Violation> violations;
  bool tolerated = false;  ///< Within the policy. If not, and without violations, it could not be judged.
  bool inherited = false;  ///< An exact copy of an error that an earlier step was allowed. It has no rule.

  std::optional<Evidence> evidence;  ///< Only when asked for, and while the budget lasts.

  bool found() const { return differing_bytes != 0 || hashed_pages != 0; }
};

/// Counts bytes, and the pixels of the grid if there is one.
ByteCounts count_bytes(const std::optional<PixelGrid>& grid, ByteView golden, ByteView actual,
                       ThreadPool* pool = nullptr);

/// Adds to `difference` the bytes from `offset` on that are not identical, of which `counts` are the count.
/// Call it in order of offset, and never with part of a pixel.
void add_differing_bytes(Difference& difference, const std::optional<PixelGrid>& grid, uint64_t offset,
                         ByteView golden, ByteView actual, const ByteCounts& counts);

/// For a page of which only the hash is known.
void add_differing_hash(Difference& difference, uint64_t page_offset);

}  // namespace lockstep::compare
