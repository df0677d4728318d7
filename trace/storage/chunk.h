#pragma once

// A trace file is a preamble, then checksummed chunks. See trace/README.md.

#include <functional>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/file.h"

namespace lockstep::trace {

/// How every trace starts.
constexpr std::string_view magic = "LOCKSTEP";

class Damaged : public Error {
 public:
  using Error::Error;
};

/// A trace that ends before its header does.
class CutOff : public Error {
 public:
  using Error::Error;
};

/// The version written, and the newest that can be read.
constexpr uint32_t format_version = 3;

constexpr uint64_t preamble_size = 24;
constexpr uint64_t chunk_header_size = 24;
constexpr uint64_t tail_size = chunk_header_size + sizeof(uint64_t);

constexpr uint32_t four_letters(std::string_view name) {
  return name[0] | name[1] << 8 | name[2] << 16 | name[3] << 24;
}

/// A reader skips kinds that it does not know.
enum class ChunkKind : uint32_t {
  header = four_letters("HEAD"),
  device = four_letters("DEVC"),
  page = four_letters("PAGE"),
  events = four_letters("EVTS"),
  calls = four_letters("CALL"),
  checkpoint = four_letters("CKPT"),
  ending = four_letters("DONE"),
  index = four_letters("INDX"),
  tail = four_letters("TAIL"),
};

struct Chunk {
  ChunkKind kind{};
  Bytes payload;
};

/// A reader of a version below `oldest_reader` refuses the file.
Bytes make_preamble(uint32_t version = format_version, uint32_t oldest_reader = format_version);

/// Returns the file's version. Throws unless it is a trace that this reader may open.
uint32_t read_preamble(const File& file);

/// Consecutive chunks, made before their place in the file is known.
class ChunkRun {
 public:
  /// Where the next chunk's payload may be written, for add_written().
  MutableByteView room(size_t size);
  /// Adds a chunk whose payload is the first `size` bytes of the last room().
  void add_written(ChunkKind kind, size_t size);
  void add(ChunkKind kind, ByteView payload);
  /// Keeps the memory.
  void clear() { size_ = 0; }

  /// The chunks as they must look at byte `offset` of the file. `placed` is told each one's offset.
  ByteView place(uint64_t offset, const std::function<void(uint64_t)>& placed);

 private:
  Bytes buffer_;
  size_t size_ = 0;
};

struct ChunkHeader {
  ChunkKind kind{};
  uint32_t size = 0;
  uint64_t checksum = 0;

  /// Throws unless the payload has the checksum.
  void verify(ByteView payload) const;
};

/// `bytes` are the chunk_header_size at `offset` of the file. Throws on a wrong checksum.
ChunkHeader parse_chunk_header(ByteView bytes, uint64_t offset);

/// Nothing when the file ends before the chunk does. Throws on a wrong checksum.
std::optional<Chunk> read_chunk(const File& file, uint64_t offset);

/// The payload of the chunk at `offset`. Throws unless a whole chunk of that kind is there.
Bytes read_payload(const File& file, uint64_t offset, ChunkKind kind);

/// One line for an error met in the chunk at `offset`.
std::string describe_damage(const File& file, uint64_t offset, const Error& error);

}  // namespace lockstep::trace
