#pragma once

#include <map>

#include "replay/memory/buffers.h"
#include "replay/memory/layer.h"

namespace lockstep::replay {

/// Both sides of a page, when it differed.
struct SeenPage {
  Hash hash;  ///< Of `golden`.
  SharedPage golden;
  SharedPage actual;  ///< With the layers undone. Empty once the engine may hold something else.

  /// Nothing unless the golden has this hash.
  SharedPage golden_if(const Hash& wanted) const { return hash == wanted ? golden : SharedPage(); }
  /// Whether each byte in which the two differ was just so then, on both sides.
  bool explains(ByteView golden_now, ByteView actual_now) const;
};

/// The pages that differed when they were last compared, as many as fit a share of memory. They spare
/// decompressing a golden again, and tell an old difference from a new one.
class LastSeen {
 public:
  LastSeen();

  /// All empty if the page is not here.
  const SeenPage& find(const PageId& page) const;
  void keep(const PageId& page, SeenPage seen);
  void forget(const PageId& page) { pages_.erase(page); }
  void forget_resource(trace::ResourceId id) { erase_pages_of(id, pages_); }
  void forget_actual(const PageId& page);

 private:
  std::map<PageId, SeenPage> pages_;
  size_t most_pages_;
  SeenPage none_;
};

}  // namespace lockstep::replay
