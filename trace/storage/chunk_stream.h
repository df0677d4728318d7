#pragma once

#include <optional>

#include "trace/storage/chunk.h"

namespace lockstep::trace {

/// Goes through a file's chunks in order. It reads in large pieces, for a trace may hold millions of small
/// chunks.
class ChunkStream {
 public:
  struct View {
    ChunkKind kind{};
    uint64_t offset = 0;
    uint64_t checksum = 0;  ///< Of the payload.
    ByteView payload;       ///< Valid until the next call.
  };

  explicit ChunkStream(const File& file, uint64_t offset = preamble_size)
      : file_(file), size_(file.size()), offset_(offset) {}

  /// Nothing when the file ends before the chunk does. Throws on a wrong checksum.
  std::optional<View> next();
  /// Where the chunk starts that next() will return, or has failed on.
  uint64_t offset() const { return offset_; }

 private:
  ByteView bytes_at(uint64_t offset, uint64_t size);

  const File& file_;
  uint64_t size_;
  uint64_t offset_;
  Bytes buffer_;
  uint64_t buffered_from_ = 0;
};

}  // namespace lockstep::trace
