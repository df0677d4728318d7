#pragma once

#include <algorithm>
#include <vector>

#include "engine/engine.h"

namespace lockstep::engine {

/// Makes separate ranges of an engine's memory behave as mappings of one allocation. That is all CUDA
/// promises of them: a write through one shows in the others once the operation has finished.
class AliasGroup {
 public:
  /// Make it before the operation, when the `size` bytes at all `places` are equal.
  AliasGroup(Engine& engine, std::vector<trace::Place> places, uint64_t size)
      : engine_(engine), places_(std::move(places)), before_(size) {
    engine_.read(places_.front().resource, places_.front().offset, before_);
  }

  /// Call it after the operation. A byte that changed at any place is copied to all of them.
  void merge() const {
    Bytes merged = before_;
    Bytes now(before_.size());
    for (const trace::Place& place : places_) {
      engine_.read(place.resource, place.offset, now);
      for_each_changed_page(now, [&](uint64_t start, ByteView page) {
        for (uint64_t at = start; at < start + page.size(); ++at) {
          if (now[at] != before_[at]) merged[at] = now[at];
        }
      });
    }
    for_each_changed_page(merged, [&](uint64_t start, ByteView page) {
      for (const trace::Place& place : places_) engine_.write(place.resource, place.offset + start, page);
    });
  }

 private:
  template <class Visit>
  void for_each_changed_page(ByteView contents, const Visit& visit) const {
    for (uint64_t index = 0; index < trace::page_count(contents.size()); ++index) {
      const ByteView page = trace::page_of(contents, index);
      if (!std::ranges::equal(page, trace::page_of(before_, index))) visit(index * trace::page_size, page);
    }
  }

  Engine& engine_;
  std::vector<trace::Place> places_;
  Bytes before_;
};

}  // namespace lockstep::engine
