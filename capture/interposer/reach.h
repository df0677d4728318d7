#pragma once

#include "capture/interposer/memory/resources.h"

namespace lockstep::capture {

/// Foresees which resources a step may write, from the pointers and handles that it is given and those that
/// lie in the memory to which they lead.
///
/// Nothing rests on its being right: all other memory is swept later, and a change there is a blind spot.
class Reach {
 public:
  explicit Reach(Resources& resources) : resources_(resources) {}

  /// Call it for each new resource, before any page that may point to it is learnt.
  void add_target(const cuda::Memory& memory);
  /// Finds the pointers in pages that a sweep has just found changed.
  void learn(const std::vector<trace::PageChange>& pages);
  /// The same for a page that the host has read.
  void learn(trace::ResourceId id, uint32_t page, ByteView bytes);

  /// Nothing if it may be any. `variables` are those of a launch's module.
  std::optional<ResourceIds> of(const trace::Operation& operation,
                                std::span<const trace::ResourceId> variables);

 private:
  /// Those of one page: for each resource that it points to, a word that does.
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
