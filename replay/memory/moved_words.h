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

  /// Whether it has ever rewritten a word of a buffer or an upload.
  bool has_rewritten() const { return has_rewritten_; }

 private:
  const Relocation& relocation_;
  bool has_rewritten_ = false;
};

}  // namespace lockstep::replay
