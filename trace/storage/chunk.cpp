#include "trace/storage/chunk.h"

#include <algorithm>
#include <array>

#include "base/hash.h"
#include "base/lfs_pointer.h"

namespace lockstep::trace {
namespace {

// The preamble and a chunk's header both are 16 bytes and their checksum. Seeding it with the offset
// makes a chunk valid only in its own place.
using Sealed = std::array<uint8_t, 24>;

uint64_t checksum(const Sealed& bytes, uint64_t offset) {
  return hash64(ByteView(bytes).first(16), offset);
}

void seal(Sealed& bytes, uint64_t offset) {
  store(&bytes[16], checksum(bytes, offset));
}

bool is_sealed(const Sealed& bytes, uint64_t offset) {
  return load<uint64_t>(&bytes[16]) == checksum(bytes, offset);
}

}  // namespace

Bytes make_preamble(uint32_t version, uint32_t oldest_reader) {
  Sealed preamble{};
  std::ranges::copy(magic, preamble.begin());
  store(&preamble[8], version);
  store(&preamble[12], oldest_reader);
  seal(preamble, 0);
  return {preamble.begin(), preamble.end()};
}

uint32_t read_preamble(const File& file) {
  const std::string name = file.path().string();
  Sealed preamble{};
  file.read_at(0, MutableByteView(preamble).first(std::min(file.size(), preamble_size)));
  if (!as_text(preamble).starts_with(magic))
    fail("{} is {}", name, is_lfs_pointer(file) ? lfs_pointer_advice : "not a Lockstep trace");
  if (file.size() < preamble_size) fail<CutOff>("{} is cut off before its header", name);
  if (!is_sealed(preamble, 0)) fail<Damaged>("{} is damaged at byte 0: wrong checksum", name);
  const auto oldest_reader = load<uint32_t>(&preamble[12]);
  if (oldest_reader > format_version) {
    fail("{} needs a reader of format version {}, and this one reads {}: upgrade Lockstep", name,
         oldest_reader, format_version);
  }
  return load<uint32_t>(&preamble[8]);
}

MutableByteView ChunkRun::room(size_t size) {
  if (size > UINT32_MAX) fail("a chunk of {} bytes is too large", size);
  const size_t start = size_ + chunk_header_size;
  if (buffer_.size() < start + size) buffer_.resize(start + size);
  return MutableByteView(buffer_).subspan(start, size);
}

void ChunkRun::add_written(ChunkKind kind, size_t size) {
  const ByteView payload = room(size);
  store(&buffer_[size_], kind);
  store(&buffer_[size_ + 4], static_cast<uint32_t>(size));
  store(&buffer_[size_ + 8], hash64(payload));
  size_ += chunk_header_size + size;
}

void ChunkRun::add(ChunkKind kind, ByteView payload) {
  std::copy_n(payload.data(), payload.size(), room(payload.size()).data());
  add_written(kind, payload.size());
}

ByteView ChunkRun::place(uint64_t offset, const std::function<void(uint64_t)>& placed) {
  for (size_t at = 0; at < size_; at += chunk_header_size + load<uint32_t>(&buffer_[at + 4])) {
    auto header = load<Sealed>(&buffer_[at]);
    seal(header, offset + at);
    store(&buffer_[at], header);
    if (placed) placed(offset + at);
  }
  return ByteView(buffer_).first(size_);
}

void ChunkHeader::verify(ByteView payload) const {
  if (hash64(payload) != checksum) fail("wrong checksum in a chunk");
}

ChunkHeader parse_chunk_header(ByteView bytes, uint64_t offset) {
  if (!is_sealed(load<Sealed>(bytes.data()), offset)) fail("wrong checksum in a chunk's header");
  return load<ChunkHeader>(bytes.data());
}

std::optional<Chunk> read_chunk(const File& file, uint64_t offset) {
  const uint64_t file_size = file.size();
  if (!fits(offset, chunk_header_size, file_size)) return std::nullopt;
  Sealed bytes{};
  file.read_at(offset, bytes);
  const ChunkHeader header = parse_chunk_header(bytes, offset);
  if (!fits(offset + chunk_header_size, header.size, file_size)) return std::nullopt;
  Chunk chunk{header.kind, Bytes(header.size)};
  file.read_at(offset + chunk_header_size, chunk.payload);
  header.verify(chunk.payload);
  return chunk;
}

Bytes read_payload(const File& file, uint64_t offset, ChunkKind kind) {
  std::optional<Chunk> chunk = read_chunk(file, offset);
  if (!chunk) fail("the file ends inside a chunk");
  if (chunk->kind != kind) fail("a chunk is of the wrong kind");
  return std::move(chunk->payload);
}

std::string describe_damage(const File& file, uint64_t offset, const Error& error) {
  return fmt::format("{} is damaged at byte {}: {}", file.path().string(), offset, error.what());
}

}  // namespace lockstep::trace
