#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "base/file.h"
#include "trace/event.h"
#include "trace/metadata.h"
#include "trace/storage/chunk.h"
#include "trace/storage/index.h"

namespace lockstep::trace {

/// Whether the index at the end of a file is believed, or rebuilt from the chunks.
enum class Trust : uint8_t { index, scan };

/// An open trace. Whatever is read is checked first, and damage throws Damaged. Safe on many threads.
class Reader {
 public:
  /// Rebuilds the index when the file has none.
  explicit Reader(const std::filesystem::path& path, Trust trust = Trust::index);
  /// Reads the file as another process's Reader does, whose index this is, even if it has grown since.
  Reader(File file, Index index);
  Reader(Reader&&) noexcept;
  ~Reader();

  const File& file() const { return file_; }
  uint32_t version() const { return version_; }
  const Header& header() const { return header_; }
  const Index& index() const { return index_; }
  const Device& device() const { return index_.device; }
  const Totals& totals() const { return index_.totals; }
  /// If the file is cut off or damaged, the ending is not complete and gives that as its reason.
  const Ending& ending() const { return index_.ending; }
  /// Empty unless rebuilding the index stopped at damage. What precedes the damage can be read.
  const std::string& damage() const { return damage_; }

  /// Visits events in order while `visit` returns true. trace/seek.h starts in the middle.
  void for_each_event(const std::function<bool(const Event&)>& visit, size_t first_chunk = 0) const;
  /// The events of one of index().event_chunks.
  std::vector<Event> read_events(const EventChunk& chunk) const;
  void for_each_call(const std::function<void(const Call&)>& visit) const;
  /// Visits the calls in one of index().call_chunks.
  void for_each_call_in(uint64_t chunk, const std::function<void(const Call&)>& visit) const;
  /// How many chunks of events and calls have been decoded since it was opened: the cost of reading.
  uint64_t chunks_decoded() const;
  /// Likewise, how many pages read_page() has decompressed.
  uint64_t pages_decompressed() const;

  /// The Position::digest of the first `chunks` chunks of events; nothing if one is missing or damaged.
  std::optional<uint64_t> digest_of_events(uint64_t chunks) const;
  /// Checks every chunk's checksum, decompressing nothing.
  void verify_checksums() const;

  bool has_page(const Hash& hash) const;
  /// Fills `into`, of at most page_size bytes, with the start of the page.
  void read_page(const Hash& hash, MutableByteView into) const;
  /// The page as the file stores it, still compressed. The page of zeros is never stored.
  Bytes stored_page(const Hash& hash) const;
  Bytes read_blob(const Blob& blob) const;

 private:
  struct Cache;

  uint64_t page_offset(const Hash& hash) const;
  Bytes read_counted(uint64_t offset, ChunkKind kind) const;

  File file_;
  uint32_t version_ = 0;
  Header header_;
  Index index_;
  std::string damage_;
  std::unique_ptr<Cache> cache_;
};

}  // namespace lockstep::trace
