#include "capture/recorder/receiver.h"

#include <algorithm>

#include "base/error.h"
#include "base/os/library_names.h"
#include "cuda/calls.h"
#include "module/image.h"
#include "module/ptx/syntax.h"

namespace lockstep::capture {

trace::Origin origin_of(const std::filesystem::path& library, const std::string& device_name) {
  if (device_name == "Lockstep CPU") return trace::Origin::cpu;
  const bool translated = device_name.find("ZLUDA") != std::string::npos;
  return library_names::is_installed_by_nvidia(library) && !translated ? trace::Origin::nvidia
                                                                       : trace::Origin::other;
}

Receiver::Receiver(Channel& channel, trace::Writer& writer, const Options& options,
                   std::filesystem::path driver)
    : channel_(channel), writer_(writer), options_(options), driver_(std::move(driver)) {}

bool Receiver::receive() {
  // Flushing at every pause would cut the trace into chunks too small to compress.
  constexpr std::chrono::milliseconds flush_interval{200};
  const bool received = receive_messages();
  if (std::chrono::steady_clock::now() - flushed_ > flush_interval) flush();
  return received;
}

void Receiver::flush() {
  return_slots();
  writer_.flush();
  flushed_ = std::chrono::steady_clock::now();
  steps_flushed_ = writer_.totals().steps;
  pages_flushed_ = writer_.totals().pages;
}

void Receiver::secure_steps() {
  // A full disk then costs the steps of at most a sixteenth of the pages written, for a few more chunks.
  const trace::Totals& totals = writer_.totals();
  if (totals.steps != steps_flushed_ && totals.pages - pages_flushed_ > totals.pages / 16) flush();
}

bool Receiver::receive_messages() {
  // Read before the calls are taken, so that a step's call is logged ahead of it.
  const uint64_t end = channel_.message_bytes_written.load(std::memory_order_acquire);
  const bool had_calls = receive_calls();
  uint64_t position = channel_.message_bytes_read;
  if (position == end) return had_calls;
  if (end - position > Channel::message_bytes) fail("the program overwrote the recorder's memory");

  while (position != end) {
    const uint64_t offset = position % Channel::message_bytes;
    const uint64_t size = std::min(end - position, Channel::message_bytes - offset);
    unparsed_.insert(unparsed_.end(), channel_.messages + offset, channel_.messages + offset + size);
    position += size;
  }
  channel_.message_bytes_read = end;

  ByteView rest = unparsed_;
  while (rest.size() >= sizeof(uint64_t) &&
         fits(sizeof(uint64_t), load<uint64_t>(rest.data()), rest.size())) {
    const ByteView encoded = rest.subspan(sizeof(uint64_t), load<uint64_t>(rest.data()));
    auto message = decode<Message>(encoded);
    std::visit([&](auto& content) { handle(content); }, message);
    rest = rest.subspan(sizeof(uint64_t) + encoded.size());
  }
  unparsed_.erase(unparsed_.begin(), unparsed_.end() - static_cast<ptrdiff_t>(rest.size()));
  return true;
}

bool Receiver::receive_calls() {
  const uint64_t first = channel_.calls_read;
  uint64_t position = first;
  for (;; ++position) {
    LoggedCall& logged = channel_.calls[position % Channel::call_slots];
    if (std::atomic_ref(logged.number).load(std::memory_order_acquire) != position + 1) break;
    call_.name = call_name(logged.id);
    call_.thread = logged.thread;
    call_.time_ns = logged.time_ns;
    call_.result = logged.result;
    call_.arguments.clear();
    if (logged.id < std::size(cuda::calls)) {
      for (const char width : cuda::calls[logged.id].arguments) {
        const uint64_t word = logged.arguments[call_.arguments.size()];
        call_.arguments.push_back(width == 'w' ? word : static_cast<uint32_t>(word));
      }
    }
    writer_.log(call_);
    if (logged.result != 0 && call_.name == "cuGetExportTable") export_table_refused_ = true;
  }
  channel_.calls_read = position;
  return position != first;
}

void Receiver::receive_remains() {
  receive();
  const uint64_t end = std::min(channel_.calls_written.load(), channel_.calls_read + Channel::call_slots);
  while (channel_.calls_read < end) {
    // Holds the place, so that later steps still point at their calls.
    writer_.log({.name = "(cut off)"});
    ++channel_.calls_read;
    receive_calls();
  }
  if (!held_.is_holding()) return;
  EventMessage spot{trace::BlindSpot{
      "memory left unswept", "the recording ended before a sweep of what its last steps could not reach"}};
  handle(spot);
}

void Receiver::warn(const std::string& text) {
  if (warned_.insert(text).second && options_.warn) options_.warn(text);
}

std::vector<CallId> Receiver::calls_in_flight() const {
  std::vector<CallId> ids;
  for (const ThreadSlot& thread : channel_.threads) {
    if (const CallId marked = thread.in_flight; marked != 0) ids.push_back(marked - 1);
  }
  return ids;
}

std::string Receiver::call_name(CallId id) const {
  if (id < std::size(cuda::calls)) return cuda::calls[id].symbol;
  const auto& name = channel_.unknown_names[(id - std::size(cuda::calls)) % max_unknown_calls];
  return {name, std::ranges::find(name, '\0')};
}

ByteView Receiver::next_slots(uint64_t count) const {
  const uint64_t first = slots_lent_ % Channel::page_slots;
  if (!fits(first, count, Channel::page_slots)) fail("a message from the program is damaged");
  return {channel_.pages[first], count * trace::page_size};
}

void Receiver::lend_slot(const Hash& hash, ByteView page) {
  writer_.lend_page(hash, page);
  // The program waits only when most of the ring is taken, so it never waits for these few.
  if (++slots_lent_ - slots_returning_ >= Channel::page_slots / 32) return_slots();
}

void Receiver::return_slots() {
  if (std::exchange(slots_returning_, slots_lent_) == slots_lent_) return;
  writer_.when_written([&read = channel_.pages_read, end = slots_lent_] { read = end; });
}

trace::Blob Receiver::take_blob(BlobId id) {
  auto node = blobs_.extract(id);
  return node ? std::move(node.mapped()) : trace::Blob{};
}

void Receiver::handle(EventMessage& message) {
  if (auto* loaded = std::get_if<trace::Module>(&message.event)) {
    loaded->image = take_blob(message.blob);
  } else if (auto* step = std::get_if<trace::Step>(&message.event)) {
    auto* copy = std::get_if<trace::Copy>(&step->operation);
    if (copy != nullptr && message.blob != 0) copy->host_data = take_blob(message.blob);
  } else if (const auto* spot = std::get_if<trace::BlindSpot>(&message.event)) {
    warn(fmt::format("{}: {}; no later step can be checked", spot->call, spot->reason));
  }
  held_.append(std::move(message.event));
}

void Receiver::handle(const Pages& pages) {
  secure_steps();
  const ByteView slots = next_slots(pages.hashes.size());
  for (size_t i = 0; i < pages.hashes.size(); ++i) lend_slot(pages.hashes[i], trace::page_of(slots, i));
}

void Receiver::handle(const BlobPart& part) {
  secure_steps();
  const ByteView bytes = next_slots(trace::page_count(part.size)).first(part.size);
  trace::Blob& blob = blobs_[part.blob];
  if (part.is_image) {
    if (blob.size == 0) image_.clear();
    image_.insert(image_.end(), bytes.begin(), bytes.end());
  }
  blob.size += bytes.size();
  for (uint64_t i = 0; i < trace::page_count(bytes.size()); ++i) {
    const ByteView page = trace::page_of(bytes, i);
    lend_slot(blob.pages.emplace_back(trace::hash_page(page)), page);
  }
}

void Receiver::handle(const VariableQuery& query) {
  const Bytes& image = query.image.empty() ? image_ : query.image;
  Bytes answer;
  try {
    encode(VariableNames{module::variable_names(image, query.architecture), ""}, answer);
    if (answer.size() > sizeof channel_.answer.bytes) fail("it has too many");
  } catch (const Error& error) {
    answer.clear();
    encode(VariableNames{{}, error.what()}, answer);
  }
  channel_.answer.write(answer);
  ++channel_.queries_answered;
}

void Receiver::handle(const LayoutQuery& query) {
  KernelLayout layout;
  try {
    const auto [entry, is_new] = layouts_.try_emplace(hash128(image_));
    const std::optional<std::string> ptx = is_new ? module::find_ptx(image_) : std::nullopt;
    if (ptx) {
      for (const module::ptx::Function& function : module::ptx::parse(*ptx).functions) {
        if (!function.is_kernel) continue;
        std::vector<trace::Parameter>& parameters = entry->second[function.name];
        for (const module::ptx::Variable& parameter : function.parameters)
          parameters.push_back({parameter.offset, static_cast<uint32_t>(parameter.size)});
      }
    }
    if (!entry->second.contains(query.kernel)) fail("its module has no PTX for it that can be read");
    layout.parameters = entry->second.at(query.kernel);
  } catch (const Error& error) {
    layout.error = error.what();
  }
  Bytes answer;
  encode(layout, answer);
  channel_.answer.write(answer);
  ++channel_.queries_answered;
}

void Receiver::handle(const trace::Device& device) {
  device_ = device;
  device_.origin = origin_of(driver_, device.name);
  writer_.set_device(device_);
}

}  // namespace lockstep::capture
