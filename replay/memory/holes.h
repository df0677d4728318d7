#pragma once

#include <bitset>
#include <map>
#include <set>
#include <span>

#include "replay/memory/poison.h"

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

  Holes(const trace::Reader& reader, const trace::State& state, const Poison& poison)
      : reader_(reader), state_(state), poison_(poison) {}

  bool apply(const Window& window, MutableByteView bytes) override;
  /// Also closes the words that no longer hold filler.
  bool undo(const Window& window, ByteView golden, MutableByteView actual) override;
  bool needs_golden(const trace::Resource&) const override { return !pages_.empty(); }
  void note_golden(const PageId& page) override { pages_.erase(page); }

  /// The bytes that each of the next steps changes. Under poison, that includes a first write of zero.
  std::vector<ByteSet> changes_of(std::span<const trace::Step> steps) const;

  /// Closes what an event writes. Call it for every event, before the state takes that in. undo() finds the
  /// writes that change nothing; for a step that was not `executed`, they have to be guessed.
  void note(const trace::Event& event, bool executed);
  /// Opens every 32-bit word that `bytes` touch: half a number would be a number that is nearly right.
  void open(const ByteSet& bytes, const std::string& owner);
  void close(const ByteSet& bytes);

  /// A step of a run points here, so in an arena a tensor starts here.
  void note_tensor(trace::ResourceId id, uint64_t offset) { tensors_.insert({id, offset}); }
  /// Where the tensor that holds this byte ends, at the latest.
  uint64_t tensor_end(trace::ResourceId id, uint64_t offset) const;

  bool empty() const { return pages_.empty(); }
  bool covers(const PageId& page) const { return pages_.contains(page); }
  /// The native engine that left a hole in these bytes; empty if there is none.
  std::string owner_of(trace::ResourceId id, uint64_t start, uint64_t end) const;

 private:
  struct PageHoles {
    Bits bits;
    std::string owner;
  };

  Bits difference(const Hash& one, const Hash& other) const;

  const trace::Reader& reader_;
  const trace::State& state_;
  const Poison& poison_;
  std::map<PageId, PageHoles> pages_;
  std::set<std::pair<trace::ResourceId, uint64_t>> tensors_;
};

/// Adds the bytes from `start` up to `end` of a resource.
void add_range(Holes::ByteSet& set, trace::ResourceId id, uint64_t start, uint64_t end);

}  // namespace lockstep::replay
