#include "capture/interposer/sender.h"

#include <algorithm>
#include <thread>

#include "base/os/this_process.h"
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

/// Before `size` bytes are written at `position` of a ring. In its first lap, maps the pieces that they
/// enter.
template <class Ring>
void map_ahead(const Ring& ring, uint64_t position, uint64_t size) {
  constexpr uint64_t piece = 256 << 10;
  static_assert(sizeof ring % piece == 0);
  const uint64_t first = round_up(position, piece);
  const uint64_t end = std::min<uint64_t>(round_up(position + size, piece), sizeof ring);
  if (first < end) map_pages(reinterpret_cast<const uint8_t*>(&ring) + first, end - first);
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
  map_ahead(channel.calls, position * sizeof call, sizeof call);
  LoggedCall& slot = channel.calls[position % Channel::call_slots];
  slot.id = call.id;
  slot.thread = call.thread;
  slot.time_ns = call.time_ns;
  slot.result = call.result;
  std::ranges::copy(call.arguments, slot.arguments);
  std::atomic_ref(slot.number).store(position + 1, std::memory_order_release);
  return position + 1;
}

template <class Content>
void Sender::encode_and_send(const Content& message) {
  // Other threads have gone on unrecorded, so what this one has seen since is no golden.
  if (channel_.stalled) throw Stalled();
  if (send_in_place(message)) return;
  encoded_.resize(sizeof(uint64_t));
  encode(message, encoded_);
  store<uint64_t>(encoded_.data(), encoded_.size() - sizeof(uint64_t));
  send_encoded();
}

void Sender::send(const Message& message) {
  encode_and_send(message);
}

void Sender::send(const StepMessage& message) {
  encode_and_send(message);
}

template <class Content>
bool Sender::send_in_place(const Content& message) {
  const uint64_t position = channel_.message_bytes_written.load(std::memory_order_relaxed);
  const uint64_t offset = position % Channel::message_bytes;
  const uint64_t taken = std::max(offset, position - channel_.message_bytes_read);
  if (!fits(taken, sizeof(uint64_t), Channel::message_bytes)) return false;
  const MutableByteView room{channel_.messages + offset, Channel::message_bytes - taken};
  const uint64_t size = sizeof(uint64_t) + encode_into(message, room.subspan(sizeof(uint64_t)));
  if (size > room.size()) return false;
  store<uint64_t>(room.data(), size - sizeof(uint64_t));
  map_ahead(channel_.messages, position, size);
  channel_.message_bytes_written.store(position + size, std::memory_order_release);
  return true;
}

void Sender::send_encoded() {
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
  map_ahead(channel_.pages, pages_written_ * trace::page_size, count * trace::page_size);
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

QueryId Sender::ask(const Message& query) {
  send(query);
  channel_.lobby->doorbell.ring();
  return ++last_query_;
}

ByteView Sender::answer() {
  require_of_recorder(channel_, [&] { return channel_.queries_answered == last_query_; });
  return channel_.answer.read();
}

QueryId Sender::ask_ahead(ByteView image, uint32_t architecture) {
  if (image.size() > Channel::message_bytes / 2 || channel_.queries_answered != last_query_) return 0;
  map_ahead(channel_.messages, channel_.message_bytes_written, image.size());
  return ask(VariableQuery{architecture, {image.begin(), image.end()}});
}

VariableNames Sender::ask_for_variables(uint32_t architecture, QueryId ahead) {
  if (ahead == 0 || ahead != last_query_) ask(VariableQuery{architecture});
  return decode<VariableNames>(answer());
}

KernelLayout Sender::ask_for_layout(ByteView image, const std::string& kernel) {
  send_blob(image, true);
  ask(LayoutQuery{kernel});
  return decode<KernelLayout>(answer());
}

}  // namespace lockstep::capture
