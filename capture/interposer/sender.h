#pragma once

#include <stdexcept>

#include "capture/channel.h"
#include "capture/message.h"

namespace lockstep::capture {

/// Not an Error, so that code which recovers from errors does not swallow it.
class RecorderGone : public std::runtime_error {
 public:
  RecorderGone() : std::runtime_error("the recorder is gone") {}
};

/// The name of a new Channel for this process; empty if the recorder has none. Throws RecorderGone.
std::string ask_for_channel(Lobby& lobby);

/// Adds a call to the log and returns its position, or 0 if the recorder is gone. Safe on many threads.
uint64_t log_call(Channel& channel, const LoggedCall& call) noexcept;

/// Numbers the queries from 1. 0 means none.
using QueryId = uint64_t;

/// The program's end of the Channel's messages and pages. One thread at a time. Each function waits while
/// a ring is full, and throws RecorderGone if nobody will empty it.
class Sender {
 public:
  explicit Sender(Channel& channel) : channel_(channel) {}

  Channel& channel() const { return channel_; }
  /// Safe on any thread.
  uint64_t pages_written() const { return pages_written_; }

  void send(const Message& message);
  void send(const StepMessage& message);
  BlobId send_blob(ByteView bytes, bool is_image = false);
  /// Has the recorder look for an image's variables while the program goes on. Asks nothing, and returns 0,
  /// if the image is large or the last query is still open: most images are never used.
  QueryId ask_ahead(ByteView image, uint32_t architecture);
  /// The variables of the image sent last. `ahead` is what ask_ahead() returned for that image, or 0.
  VariableNames ask_for_variables(uint32_t architecture, QueryId ahead);
  /// For a driver that cannot tell a kernel's parameters.
  KernelLayout ask_for_layout(ByteView image, const std::string& kernel);

  /// Room in the page ring for between 1 and `pages` pages, to be filled and then passed on by send_pages.
  MutableByteView reserve(uint64_t pages);
  void send_pages(std::vector<Hash> hashes);

 private:
  /// Encodes straight into the ring. False if the message would wrap around its end, or has to wait for room.
  template <class Content>
  bool send_in_place(const Content& message);
  template <class Content>
  void encode_and_send(const Content& message);
  void send_encoded();
  QueryId ask(const Message& query);
  /// Waits for the answer to the last query. Each overwrites the one before.
  ByteView answer();

  Channel& channel_;
  Bytes encoded_;
  std::atomic<uint64_t> pages_written_ = 0;
  QueryId last_query_ = 0;
  BlobId last_blob_ = 0;
};

}  // namespace lockstep::capture
