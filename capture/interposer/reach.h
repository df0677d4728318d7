#pragma once

#include "capture/interposer/memory/resources.h"

namespace lockstep::capture {

/// Predicts which resources a step may write, from the pointers and handles that it is given and those that
/// lie in the memory to which they lead.
///
/// A wrong prediction cannot give a wrong golden: all other memory is swept later, and a change there is a
/// blind spot.
class Reach {
 public:
  explicit Reach(Resources& resources) : resources_(resources) {}

  /// Call it for each new resource, before any page that may point to it is learnt.
  void add_target(const cuda::Memory& memory);
  /// Finds the pointers in pages that a sweep has just found changed.
  void learn(const std::vector<trace::PageChange>& pages);
  /// Finds the pointers in a page that the host has read.
  void learn(trace::ResourceId id, uint32_t page, ByteView bytes);

  /// What the operation may write; nothing if that may be any resource. `variables` are its module's.
  std::optional<ResourceIds> of(const trace::Operation& operation,
                                std::span<const trace::ResourceId> variables);

 private:
  /// The pointers in one page: one word for each resource that it points to.
  struct Pointers {
    std::vector<uint64_t> words;
    bool are_unknown = false;  ///< The page has some, and was not read.
  };

  /// Calls `visit` with each resource that `word` may name.
  template <class Visit>
  void for_each_named(uint64_t word, const Visit& visit) const;
  void learn_in(Context& context, std::span<const trace::PageChange> pages,
                std::span<const cuda::PageSpan> spans);

  Resources& resources_;
  cuda::Granules targets_;
  std::map<trace::ResourceId, std::map<uint32_t, Pointers>> pointers_;
};

}  // namespace lockstep::capture
