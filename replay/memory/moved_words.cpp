#include "replay/memory/moved_words.h"

#include <atomic>

#include "compare/chunks.h"
#include "replay/memory/boxes.h"

namespace lockstep::replay {

bool MovedWords::holds_moved(const Window& window, ByteView recorded) const {
  if (!relocation_.may_alter(window.resource)) return false;
  std::atomic<bool> found = false;
  compare::for_each_chunk(&pool_, recorded.size(), compare::chunk_bytes, [&](uint64_t start, uint64_t end) {
    // The chunk's last word reaches into the next.
    const uint64_t size = std::min(end + sizeof(uint32_t), recorded.size()) - start;
    if (!found && relocation_.finds_moved(recorded.subspan(start, size))) found = true;
  });
  return found;
}

bool MovedWords::apply(const Window& window, MutableByteView bytes) {
  if (!holds_moved(window, bytes)) return false;
  relocation_.to_engine(bytes);
  has_rewritten_ |= window.resource.kind == trace::ResourceKind::buffer;
  return true;
}

bool MovedWords::undo(const Window& window, ByteView golden, MutableByteView actual) {
  if (!holds_moved(window, golden)) return false;
  relocation_.match_golden(actual, golden);
  return true;
}

void MovedWords::apply_to_upload(const trace::Copy& upload, const trace::Resource& target,
                                 MutableByteView bytes) {
  if (!relocation_.may_alter(target)) return;
  for_each_aligned_row(upload.to, upload.extent, [&](uint64_t offset, uint64_t size) {
    if (relocation_.to_engine(bytes.subspan(offset, size)) != 0) has_rewritten_ = true;
  });
}

}  // namespace lockstep::replay
