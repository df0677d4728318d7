#include "capture/interposer/sender.h"

#include <algorithm>
#include <thread>

#include "base/this_process.h"
#include "capture/interposer/time_limit.h"

namespace lockstep::capture {
namespace {

/// False if the recorder went away first.
template <class Condition>
bool wait_for_recorder(Channel& channel, const Condition& done) {
  while (!done()) {
    if (!channel.closed && !channel.lobby->recorder.is_held()) channel.closed = true;
    if (channel.closed) return false;
    channel.lobby->doorbell.ring();
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
  return true;
}

template <class Condition>
void require_of_recorder(Channel& channel, const Condition& done) {
  if (!wait_for_recorder(channel, done)) throw RecorderGone();
}

}  // namespace

std::string ask_for_channel(Lobby& lobby) {
  using State = Lobby::Request::State;
  const auto pause = [&] {
    if (lobby.closed || !lobby.recorder.is_held()) throw RecorderGone();
    lobby.doorbell.ring();
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  };
  for (;; pause()) {
    for (Lobby::Request& request : lobby.requests) {
      if (State free = State::free; !request.state.compare_exchange_strong(free, State::claimed)) continue;
      request.process = process_id();
      request.program = program_id();
      request.state = State::asked;
      while (request.state != State::answered) pause();
      std::string name = request.channel;
      request.state = State::free;
      return name;
    }
  }
}

uint64_t log_call(Channel& channel, const LoggedCall& call) noexcept {
  if (channel.closed.load(std::memory_order_relaxed)) return 0;
  const uint64_t position = channel.calls_written.fetch_add(1, std::memory_order_relaxed);
  if (!wait_for_recorder(channel, [&] { return position - channel.calls_read < Channel::call_slots; }))
    return 0;
  LoggedCall& slot = channel.calls[position % Channel::call_slots];
  slot.id = call.id;
  slot.thread = call.thread;
  slot.time_ns = call.time_ns;
  slot.result = call.result;
  std::ranges::copy(call.arguments, slot.arguments);
  std::atomic_ref(slot.number).store(position + 1, std::memory_order_release);
  return position + 1;
}

void Sender::send(const Message& message) {
  // Other threads have gone on unrecorded, so what this one has seen since is no golden.
  if (channel_.stalled) throw Stalled();
  encoded_.resize(sizeof(uint64_t));
  encode(message, encoded_);
  store<uint64_t>(encoded_.data(), encoded_.size() - sizeof(uint64_t));

  uint64_t position = channel_.message_bytes_written.load(std::memory_order_relaxed);
  for (ByteView rest = encoded_; !rest.empty();) {
    const uint64_t offset = position % Channel::message_bytes;
    const uint64_t size =
        std::min({rest.size(), Channel::message_bytes - offset, Channel::message_bytes / 4});
    require_of_recorder(
        channel_, [&] { return position + size - channel_.message_bytes_read <= Channel::message_bytes; });
    std::memcpy(channel_.messages + offset, rest.data(), size);
    position += size;
    channel_.message_bytes_written.store(position, std::memory_order_release);
    rest = rest.subspan(size);
  }
}

MutableByteView Sender::reserve(uint64_t pages) {
  // In pieces, so that the recorder compresses one while the next is filled.
  const uint64_t first = pages_written_ % Channel::page_slots;
  const uint64_t count = std::min({pages, Channel::page_slots - first, Channel::page_slots / 8});
  require_of_recorder(channel_,
                      [&] { return pages_written_ + count - channel_.pages_read <= Channel::page_slots; });
  return {channel_.pages[first], count * trace::page_size};
}

void Sender::send_pages(std::vector<Hash> hashes) {
  pages_written_ += hashes.size();
  send(Pages{std::move(hashes)});
  if (pages_written_ - channel_.pages_read >= Channel::page_slots / 8) channel_.lobby->doorbell.ring();
}

BlobId Sender::send_blob(ByteView bytes, bool is_image) {
  const BlobId id = ++last_blob_;
  while (!bytes.empty()) {
    const MutableByteView room = reserve(trace::page_count(bytes.size()));
    const size_t size = std::min(room.size(), bytes.size());
    std::memcpy(room.data(), bytes.data(), size);
    pages_written_ += trace::page_count(size);
    send(BlobPart{id, size, is_image});
    bytes = bytes.subspan(size);
    if (!bytes.empty()) channel_.lobby->doorbell.ring();
  }
  return id;
}

ByteView Sender::ask(const Message& query) {
  send(query);
  ++queries_;
  require_of_recorder(channel_, [&] { return channel_.queries_answered == queries_; });
  return channel_.answer.read();
}

VariableNames Sender::ask_for_variables(uint32_t architecture) {
  return decode<VariableNames>(ask(VariableQuery{architecture}));
}

KernelLayout Sender::ask_for_layout(ByteView image, const std::string& kernel) {
  send_blob(image, true);
  return decode<KernelLayout>(ask(LayoutQuery{kernel}));
}

}  // namespace lockstep::capture
