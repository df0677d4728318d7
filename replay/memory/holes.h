#pragma once

#include <bitset>
#include <map>
#include <span>

#include "replay/memory/layer.h"

namespace lockstep::replay {

/// What a hole or an unwritten output holds at `offset`: a NaN in every floating-point type, in a pattern
/// that no image has.
uint8_t filler_at(uint64_t offset);

/// The layer for bytes that recorded steps wrote, and that the native engine in their place did not: its
/// intermediates.
///
/// The engine holds filler there, in either mode and whichever steps are selected, so that no later step is
/// handed a golden that the native engine never computed. Filler shows only in what is computed or copied
/// from it, and anything else that is written to a hole is compared as usual.
class Holes : public Layer {
 public:
  using Bits = std::bitset<trace::page_size>;
  using ByteSet = std::map<PageId, Bits>;

  /// With `with_masks`, a byte that the trace's poison masks show to be written counts as changed, even if it
  /// stays zero.
  Holes(const trace::Reader& reader, const trace::State& state, bool with_masks)
      : reader_(reader), state_(state), with_masks_(with_masks) {}

  bool apply(const Window& window, MutableByteView bytes) override;
  /// Also closes the words that no longer hold filler.
  void undo(const Window& window, ByteView golden, MutableByteView actual) override;
  void note_golden(const PageId& page) override { pages_.erase(page); }

  /// The bytes that each of the next steps changes.
  std::vector<ByteSet> changes_of(std::span<const trace::Step> steps) const;

  /// Closes what an event writes. Call it for every event, before the state takes that in. undo() finds the
  /// writes that change nothing; for a step that was not `executed`, they have to be guessed.
  void note(const trace::Event& event, bool executed);
  /// Opens every 32-bit word that `bytes` touch: half a number would be a number that is nearly right.
  void open(const ByteSet& bytes, const std::string& owner);
  void close(const ByteSet& bytes);

  bool covers(const PageId& page) const { return pages_.contains(page); }
  /// The native engine that left a hole in these bytes; empty if there is none.
  std::string owner_of(trace::ResourceId id, uint64_t start, uint64_t end) const;

 private:
  struct PageHoles {
    Bits bits;
    std::string owner;
  };

  Bits difference(const Hash& one, const Hash& other) const;
  const Hash& mask_of(const PageId& page) const;

  const trace::Reader& reader_;
  const trace::State& state_;
  bool with_masks_;
  std::map<PageId, PageHoles> pages_;
  std::map<PageId, Hash> masks_;
};

/// Adds the bytes from `start` up to `end` of a resource.
void add_range(Holes::ByteSet& set, trace::ResourceId id, uint64_t start, uint64_t end);

}  // namespace lockstep::replay
