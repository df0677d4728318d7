#include "replay/worker.h"

#include "base/serialize.h"
#include "trace/storage/tables.h"

namespace lockstep::replay {
namespace {

const Worker::Task replaying("replay", [](Worker::Input& input) {
  auto [index, job] = deserialize<std::pair<Bytes, Job>>(std::exchange(input.job, {}));
  const trace::Reader reader(std::move(input.file.value()), trace::decode_index(std::exchange(index, {})));
  run_job(reader, job, [&](const Message& message) { input.send(serialize(message)); });
});

}  // namespace

Worker start_worker(const trace::Reader& reader, const Job& job) {
  // The index goes along, since a worker that rebuilt it would take long, and might find another.
  const Bytes index = trace::encode(reader.index());
  return {replaying, serialize(std::tie(index, job)), &reader.file()};
}

Message decode_message(ByteView bytes) {
  return deserialize<Message>(bytes);
}

}  // namespace lockstep::replay
