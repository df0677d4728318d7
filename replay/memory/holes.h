#pragma once

#include <bitset>
#include <map>
#include <span>

#include "trace/reader.h"
#include "trace/state.h"

namespace lockstep::replay {

/// What a hole or an unwritten output holds at `offset`: a NaN in every floating-point type, in a pattern
/// that no image has.
uint8_t filler_at(uint64_t offset);

/// The bytes that recorded steps wrote and the native engine in their place did not: its intermediates.
///
/// The engine holds filler there, in either mode and whichever steps are selected, so no golden stands in for
/// them. overlay() puts it in and hide() takes it out before comparing. So it shows only in what is computed
/// or copied from it, and anything else that is written to a hole is compared as usual.
class Holes {
 public:
  using Page = std::pair<trace::ResourceId, uint32_t>;
  using Bits = std::bitset<trace::page_size>;
  using ByteSet = std::map<Page, Bits>;

  /// `with_masks` also counts the first write to a byte, which the trace must know of.
  Holes(const trace::Reader& reader, const trace::State& state, bool with_masks)
      : reader_(reader), state_(state), with_masks_(with_masks) {}

  /// The bytes that each of the next steps changes.
  std::vector<ByteSet> changes_of(std::span<const trace::Step> steps) const;

  /// Closes what an event writes. Call it for every event, before the state takes that in. hide() finds the
  /// writes that change nothing; for a step that was not `executed`, they have to be guessed.
  void note(const trace::Event& event, bool executed);
  /// Opens every 32-bit word that `bytes` touch: half a number would be a number that is nearly right.
  void open(const ByteSet& bytes, const std::string& owner);
  void close(const ByteSet& bytes);
  void close(const Page& page) { pages_.erase(page); }

  bool covers(const Page& page) const { return pages_.contains(page); }
  /// The native engine that left a hole in these bytes; empty if there is none.
  std::string owner_of(trace::ResourceId id, uint64_t start, uint64_t end) const;

  /// `bytes` are the page's.
  void overlay(const Page& page, MutableByteView bytes) const;
  void hide(const Page& page, ByteView golden, MutableByteView actual);

 private:
  struct ResourceHoles {
    Bits bits;
    std::string owner;
  };

  Bits difference(const Hash& one, const Hash& other) const;
  const Hash& mask_of(const Page& page) const;

  const trace::Reader& reader_;
  const trace::State& state_;
  bool with_masks_;
  std::map<Page, ResourceHoles> pages_;
  std::map<Page, Hash> masks_;
};

/// Adds the bytes from `start` up to `end` of a resource.
void add_range(Holes::ByteSet& set, trace::ResourceId id, uint64_t start, uint64_t end);

}  // namespace lockstep::replay
