#pragma once

#include <optional>
#include <set>

#include "trace/event.h"

namespace lockstep::capture {

using ResourceIds = std::set<trace::ResourceId>;

/// The resources that are known to hold what the trace says: those hashed, or made, since the last launch.
class Coverage {
 public:
  bool is_whole() const { return !known_; }
  bool has(trace::ResourceId id) const { return !known_ || known_->contains(id); }

  /// A launch has run, and only these were hashed after it.
  void narrow_to(ResourceIds ids) { known_ = std::move(ids); }
  void add(trace::ResourceId id) {
    if (known_) known_->insert(id);
  }
  void remove(trace::ResourceId id) {
    if (known_) known_->erase(id);
  }
  /// Returns to is_whole() if it now has every resource, of which there are `live`.
  void close_if_all(size_t live) {
    if (known_ && known_->size() == live) known_.reset();
  }

 private:
  std::optional<ResourceIds> known_;
};

}  // namespace lockstep::capture
