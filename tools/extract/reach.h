#pragma once

#include <map>
#include <set>

#include "trace/reader.h"
#include "trace/state.h"

namespace lockstep::tools {

/// The modules and the memory that some steps may use, found without executing them.
///
/// A launch reaches all of each resource that its parameters name or its golden changes, and its module's
/// variables. Unless its PTX shows that it follows no pointer in memory, it also reaches whatever those point
/// to.
class Reach {
 public:
  /// With `all_memory`, every launch reaches every live resource.
  static Reach of(const trace::Reader& reader, const Range& steps, bool all_memory);

  bool has_module(trace::ModuleId id) const { return modules_.contains(id); }
  bool has_page(const trace::Resource& resource, uint32_t page) const;

 private:
  class Finder;
  /// Names a resource. Aliases share a key, and so do the levels of a mipmap.
  using Key = std::pair<uint32_t, trace::ResourceId>;
  static Key key_of(const trace::Resource& resource);
  void add_pages(const Key& key, uint64_t first, uint64_t end);

  std::set<trace::ModuleId> modules_;
  /// Disjoint ranges of pages, as first and end, since one fill may span millions.
  std::map<Key, std::map<uint64_t, uint64_t>> runs_;
};

}  // namespace lockstep::tools
