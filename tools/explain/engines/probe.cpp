#include "tools/explain/engines/probe.h"

#include "base/os/worker.h"
#include "base/serialize.h"
#include "tools/explain/engines/instrument.h"
#include "trace/storage/tables.h"

namespace lockstep::explainer {
namespace {

using namespace std::chrono_literals;

/// Neither is a trace's. An engine that cannot have the address gives another.
constexpr trace::ResourceId log_id = 1U << 31;
constexpr uint64_t log_address = uint64_t{1} << 44;

constexpr std::chrono::milliseconds time_to_prepare = 15min;
/// On top of the time limit. A driver may compile a kernel only as it launches it.
constexpr std::chrono::milliseconds time_to_compile = 1min;

struct Job {
  Bytes index;
  Probe probe;
};

/// A worker sends an empty message as it launches, and then this.
struct Reply {
  std::string problem;
  ProbeResult result;
};

ProbeResult launch(const trace::Reader& reader, Probe probe, const std::function<void()>& launching) {
  Stage stage(reader, probe.setup);
  ProbeResult result{.log = Bytes(probe.log_bytes), .moves = stage.replica().placement.take_moves()};
  if (probe.log_bytes != 0) {
    const uint64_t address = stage.engine().reserve({log_address, probe.log_bytes});
    stage.engine().create_buffer(log_id, address, probe.log_bytes);
    std::string text(as_text(probe.code.value().image));
    for (size_t at = 0; (at = text.find(log_address_mark, at)) != std::string::npos;)
      text.replace(at, log_address_mark.size(), std::to_string(address));
    probe.code->image.assign(text.begin(), text.end());
  }
  if (probe.code) {
    stage.load(*probe.code);
  } else {
    stage.load_recorded();
  }
  launching();
  try {
    stage.launch(probe.code.has_value());
  } catch (const engine::Fault&) {
    return {.faulted = true};
  }
  if (probe.place) result.sample = stage.read(*probe.place);
  if (probe.log_bytes != 0) stage.engine().read(log_id, 0, result.log);
  return result;
}

const Worker::Task probing("probe", [](Worker::Input& input) {
  Job job = deserialize<Job>(input.job);
  Reply reply;
  try {
    const trace::Reader reader(std::move(input.file.value()), trace::decode_index(job.index));
    reply.result = launch(reader, std::move(job.probe), [&] { input.send({}); });
  } catch (const std::exception& error) {
    reply.problem = error.what();
  }
  input.send(serialize(reply));
});

}  // namespace

ProbeResult run_probe(const trace::Reader& reader, const Probe& probe) {
  Worker worker(probing, serialize(Job{trace::encode(reader.index()), probe}), &reader.file());
  Bytes message;
  if (worker.receive(message, time_to_prepare) != Worker::Outcome::message)
    fail<Unsupported>("the engine's process {} before it launched a probe", worker.stop());
  if (message.empty() &&
      worker.receive(message, probe.setup.time_limit + time_to_compile) != Worker::Outcome::message)
    return {.faulted = true};
  Reply reply = deserialize<Reply>(message);
  if (!reply.problem.empty()) throw Unsupported(reply.problem);
  return std::move(reply.result);
}

}  // namespace lockstep::explainer
