#include "trace/storage/chunk_stream.h"

#include <algorithm>

#include "base/hash.h"

namespace lockstep::trace {

ByteView ChunkStream::bytes_at(uint64_t offset, uint64_t size) {
  constexpr uint64_t piece = 1 << 20;
  if (!fits(offset - buffered_from_, size, buffer_.size())) {
    buffer_.resize(std::min(std::max(size, piece), size_ - offset));
    buffered_from_ = offset;
    file_.read_at(offset, buffer_);
  }
  return ByteView(buffer_).subspan(offset - buffered_from_, size);
}

std::optional<ChunkStream::View> ChunkStream::next() {
  if (!fits(offset_, chunk_header_size, size_)) return std::nullopt;
  const ChunkHeader header = parse_chunk_header(bytes_at(offset_, chunk_header_size), offset_);
  if (!fits(offset_ + chunk_header_size, header.size, size_)) return std::nullopt;
  const View chunk{header.kind, offset_, header.checksum, bytes_at(offset_ + chunk_header_size, header.size)};
  header.verify(chunk.payload);
  offset_ += chunk_header_size + header.size;
  return chunk;
}

}  // namespace lockstep::trace
