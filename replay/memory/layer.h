#pragma once

#include <utility>

#include "replay/memory/window.h"

namespace lockstep::replay {

using PageId = std::pair<trace::ResourceId, uint32_t>;

/// Erases a resource's entries from a map whose keys are pages.
template <class Map>
void erase_pages_of(trace::ResourceId id, Map& pages) {
  pages.erase(pages.lower_bound({id, 0}), pages.upper_bound({id, UINT32_MAX}));
}

/// One way in which an engine's memory differs from golden state on purpose. A layer changes bytes on the way
/// in, and undoes that before they are compared.
class Layer {
 public:
  virtual ~Layer() = default;

  /// Turns golden bytes into those that the engine is to hold. Returns false if it surely changed none.
  virtual bool apply(const Window& window, MutableByteView bytes) = 0;
  /// After a step, puts the golden back wherever `actual` holds what this layer would have put there. All
  /// else stays, since it is the engine's own doing. Returns false if it surely changed nothing.
  virtual bool undo(const Window& window, ByteView golden, MutableByteView actual) = 0;
  /// Whether undo() may look at the golden. Unless some layer does, it gets none.
  virtual bool needs_golden(const trace::Resource& resource) const = 0;
  /// In place of undo(), for a page that is not read because it has the golden's hash.
  virtual void note_golden(const PageId& /*page*/) {}
};

}  // namespace lockstep::replay
