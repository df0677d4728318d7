#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "trace/event.h"

namespace lockstep::engine {

/// Neighbouring pages of a resource. Only the resource's last page may be short.
struct PageRun {
  trace::ResourceId resource = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
};

uint64_t count_pages(std::span<const PageRun> runs);

/// The hash that each page of each resource last had. A page that is not marked dirty still has it.
class PageHistory {
 public:
  /// Gives the hash of each page of the runs, in order.
  using HashRuns = std::function<std::vector<Hash>(std::span<const PageRun>)>;

  /// A new resource is dirty, and is held against zeros.
  void track(trace::ResourceId id, uint64_t size);
  void untrack(trace::ResourceId id) { resources_.erase(id); }

  /// The bytes lie inside a tracked resource.
  void mark_dirty(trace::ResourceId id, uint64_t offset, uint64_t size);
  void mark_all_dirty();

  /// Hashes the dirty pages, and returns those whose hash is new, by resource and page. If `hash_runs`
  /// throws, they stay dirty.
  std::vector<trace::PageChange> sweep(const HashRuns& hash_runs);

 private:
  struct Resource {
    uint64_t size;
    std::vector<Hash> hashes;
    /// One range of bytes covers all that is dirty. It is empty if the end is not past the start.
    uint64_t dirty_start;
    uint64_t dirty_end;
  };

  std::map<trace::ResourceId, Resource> resources_;
};

}  // namespace lockstep::engine
