#pragma once

#include "replay/memory/layer.h"
#include "replay/memory/relocation.h"

namespace lockstep::replay {

/// The layer that gives pointers and handles in memory the engine's values. Memory has no types, so to take
/// a word for a pointer is a guess.
class MovedWords : public Layer {
 public:
  MovedWords(const Relocation& relocation, ThreadPool& pool) : relocation_(relocation), pool_(pool) {}

  bool apply(const Window& window, MutableByteView bytes) override;
  bool undo(const Window& window, ByteView golden, MutableByteView actual) override;
  bool needs_golden(const trace::Resource& resource) const override {
    return relocation_.may_alter(resource);
  }
  /// As apply(), for the host's side of an upload to `target`.
  void apply_to_upload(const trace::Copy& upload, const trace::Resource& target, MutableByteView bytes);

  /// Whether it has ever rewritten a word of a buffer or an upload.
  bool has_rewritten() const { return has_rewritten_; }

 private:
  /// Few windows do, and unlike rewriting, looking can be shared among threads.
  bool holds_moved(const Window& window, ByteView recorded) const;

  const Relocation& relocation_;
  ThreadPool& pool_;
  bool has_rewritten_ = false;
};

}  // namespace lockstep::replay
