#include "replay/worker.h"

#include <algorithm>

#include "base/serialize.h"
#include "trace/storage/tables.h"

namespace lockstep::replay {
namespace {

// A worker is sent the trace's index, since rebuilding it would take long and might give another. That is
// tens of megabytes for a long trace, so it is not serialized again: the job follows it, and then the index's
// size.

const Worker::Task replaying("replay", [](Worker::Input& input) {
  const ByteView bytes = ByteView(input.job).first(input.job.size() - sizeof(uint64_t));
  const auto index_size = load<uint64_t>(bytes.data() + bytes.size());
  const trace::Reader reader(std::move(input.file.value()), trace::decode_index(bytes.first(index_size)));
  const auto job = deserialize<Job>(bytes.subspan(index_size));
  input.job = Bytes();
  run_job(reader, job, [&](const Message& message) { input.send(serialize(message)); });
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

Message decode_message(ByteView bytes) {
  return deserialize<Message>(bytes);
}

}  // namespace lockstep::replay
