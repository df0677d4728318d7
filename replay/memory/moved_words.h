#pragma once

#include "replay/memory/layer.h"
#include "replay/memory/relocation.h"

namespace lockstep::replay {

/// The layer that gives pointers and handles in memory the engine's values. Memory has no types, so to take
/// a word for a pointer is a guess.
class MovedWords : public Layer {
 public:
  explicit MovedWords(const Relocation& relocation) : relocation_(relocation) {}

  bool apply(const Window& window, MutableByteView bytes) override;
  void undo(const Window& window, ByteView golden, MutableByteView actual) override;
  /// As apply(), for the host's side of an upload to `target`.
  void apply_to_upload(const trace::Copy& upload, const trace::Resource& target, MutableByteView bytes);

  /// Whether words in the resource were relocated only because their values were addresses.
  bool holds_guesses(trace::ResourceId id) const { return guessed_.contains(id) && !confirmed_.contains(id); }
  /// Call it when a kernel has followed the resource's pointers and matched its golden.
  void confirm_guesses(trace::ResourceId id) { confirmed_.insert(id); }
  /// The new resource `id` starts as a copy of `alias`.
  void inherit(trace::ResourceId id, trace::ResourceId alias);
  void forget(trace::ResourceId id);

 private:
  const Relocation& relocation_;
  std::set<trace::ResourceId> guessed_;
  std::set<trace::ResourceId> confirmed_;
};

}  // namespace lockstep::replay
