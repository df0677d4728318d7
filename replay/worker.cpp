#include "replay/worker.h"

#include <algorithm>
#include <exception>
#include <mutex>
#include <utility>

#include "base/serialize.h"
#include "trace/storage/tables.h"

namespace lockstep::replay {
namespace {

// A worker is sent the trace's index, since rebuilding it would take long and might give another. That is
// tens of megabytes for a long trace, so it is not serialized again: the job follows it, and then the index's
// size.

// Made beforehand for terminate_worker().
const Worker::Input* current_input = nullptr;
Bytes out_of_memory;
std::terminate_handler previous_handler = nullptr;
/// Held for a message with all its attachments, and for good once the worker is ending.
std::recursive_mutex sending;

/// Running out of memory where nothing can catch it is no crash of a kernel's.
[[noreturn]] void terminate_worker() {
  sending.lock();
  try {
    if (const std::exception_ptr error = std::current_exception()) std::rethrow_exception(error);
  } catch (const std::bad_alloc&) {
    current_input->send(out_of_memory);
  } catch (...) {
    previous_handler();
  }
  std::abort();
}

/// The pages of evidence. Each follows its message as it is, since MessagePack is decoded byte by byte.
std::vector<Bytes*> attachments_of(Message& message) {
  std::vector<Bytes*> pages;
  auto* done = std::get_if<message::StepDone>(&message);
  if (done == nullptr) return pages;
  for (compare::Difference& difference : done->step.differences) {
    if (!difference.evidence) continue;
    for (std::vector<Bytes>* side : {&difference.evidence->golden, &difference.evidence->changes}) {
      for (Bytes& page : *side) pages.push_back(&page);
    }
  }
  return pages;
}

void send_message(const Worker::Input& input, Message message) {
  std::vector<Bytes> attachments;
  for (Bytes* page : attachments_of(message)) attachments.push_back(std::exchange(*page, {}));
  const Bytes bytes = serialize(message);
  const std::lock_guard lock(sending);
  input.send(bytes);
  for (const Bytes& page : attachments) input.send(page);
}

const Worker::Task replaying("replay", [](Worker::Input& input) {
  const ByteView bytes = ByteView(input.job).first(input.job.size() - sizeof(uint64_t));
  const auto index_size = load<uint64_t>(bytes.data() + bytes.size());
  const trace::Reader reader(std::move(input.file.value()), trace::decode_index(bytes.first(index_size)));
  const auto job = deserialize<Job>(bytes.subspan(index_size));
  input.job = Bytes();
  current_input = &input;
  out_of_memory = serialize(
      Message(message::Ended{message::Ended::Cause::own_error, "the engine's process ran out of memory"}));
  previous_handler = std::set_terminate(terminate_worker);
  run_job(reader, job, [&](Message message) { send_message(input, std::move(message)); });
});

}  // namespace

Worker start_worker(const trace::Reader& reader, const Job& job) {
  Bytes bytes = trace::encode(reader.index());
  const uint64_t index_size = bytes.size();
  const Bytes serialized = serialize(job);
  bytes.resize(index_size + serialized.size() + sizeof index_size);
  std::ranges::copy(serialized, &bytes[index_size]);
  store(&bytes[index_size + serialized.size()], index_size);
  return {replaying, bytes, &reader.file()};
}

Worker::Outcome receive_message(Worker& worker, Message& message, std::chrono::milliseconds limit) {
  Bytes bytes;
  Worker::Outcome outcome = worker.receive(bytes, limit);
  if (outcome != Worker::Outcome::message) return outcome;
  message = deserialize<Message>(bytes);
  for (Bytes* page : attachments_of(message)) {
    if (outcome == Worker::Outcome::message) outcome = worker.receive(*page, limit);
  }
  return outcome;
}

}  // namespace lockstep::replay
