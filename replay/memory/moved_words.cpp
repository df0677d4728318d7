#include "replay/memory/moved_words.h"

#include "replay/memory/boxes.h"

namespace lockstep::replay {

bool MovedWords::apply(const Window& window, MutableByteView bytes) {
  if (!relocation_.may_alter(window.resource)) return false;
  if (relocation_.to_engine(bytes) != 0 && window.resource.kind == trace::ResourceKind::buffer)
    has_rewritten_ = true;
  return true;
}

void MovedWords::undo(const Window& window, ByteView golden, MutableByteView actual) {
  if (relocation_.may_alter(window.resource)) relocation_.match_golden(actual, golden);
}

void MovedWords::apply_to_upload(const trace::Copy& upload, const trace::Resource& target,
                                 MutableByteView bytes) {
  if (!relocation_.may_alter(target)) return;
  for_each_aligned_row(upload.to, upload.extent, [&](uint64_t offset, uint64_t size) {
    if (relocation_.to_engine(bytes.subspan(offset, size)) != 0) has_rewritten_ = true;
  });
}

}  // namespace lockstep::replay
