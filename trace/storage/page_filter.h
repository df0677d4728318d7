#pragma once

// Reorders a page's bytes so that they compress better, and faster. See trace/README.md.

#include "trace/page.h"

namespace lockstep::trace {

/// Filtered bytes fall into this many equal parts, one for each byte of a 32-bit word.
constexpr size_t filtered_parts = 4;

struct PageFilter {
  enum class Layout : uint8_t {
    plain,
    planes,  ///< A plane for each byte of a 32-bit word.
    /// A plane for each byte of a word, or of a texel of `distance` bytes if longer. Stored as a SparsePage.
    sparse_planes,
  };

  Layout layout = Layout::plain;
  uint8_t distance = 0;  ///< Each byte is stored minus the byte this far before it; 0 for no delta.
};

/// Chooses from a sample of the page, so that the page itself is compressed only once.
PageFilter choose_filter(ByteView page);

/// Both take whole pages that do not overlap, and a layout with planes. They throw on a texel
/// size that the format lacks.
void apply_filter(PageFilter filter, ByteView page, MutableByteView filtered);
void undo_filter(PageFilter filter, ByteView filtered, MutableByteView page);

}  // namespace lockstep::trace
