#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "trace/event.h"
#include "trace/metadata.h"

namespace lockstep::trace {

/// Writes a trace, compressing on all cores. One thread calls it.
///
/// Chunks reach the file in the order given, so a file cut anywhere holds no event without its pages,
/// provided that pages are put before the event that names them. A failure on another thread (a full
/// disk, a page that is not what its hash says) is thrown by a later call.
class Writer {
 public:
  /// The least distance between checkpoints, roughly, in bytes of events. With 0, each step has one.
  static constexpr uint64_t usual_spacing = 2 << 20;

  /// `path` is an OutputFile's draft. The header is written without_secrets().
  Writer(const std::filesystem::path& path, Header header, uint64_t checkpoint_spacing = usual_spacing);
  /// Without finish(), the trace reads as cut off.
  ~Writer();

  void set_device(const Device& device);
  void log(const Call& call);
  void append(const Event& event);

  /// Copies and stores a page of at most page_size bytes, unless it is known or all zero. Waits while
  /// the compressors are far behind.
  void put_page(const Hash& hash, ByteView bytes);
  /// As put_page(), with no copy: `bytes` must stay as they are until a later when_written() has called back,
  /// or the writer is destroyed.
  void lend_page(const Hash& hash, ByteView bytes);
  /// Calls `done`, on any thread, once every page given so far is in the file; never after a failure.
  void when_written(std::function<void()> done);
  /// Takes what Reader::stored_page() gave.
  void put_stored_page(Bytes payload);
  bool has_page(const Hash& hash) const;
  Blob put_blob(ByteView bytes);

  /// Sends buffered pages, calls and events towards the file. Throws if anything has failed so far.
  void flush();
  void finish(const Ending& ending);

  const Totals& totals() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace lockstep::trace
