#include "replay/native/library.h"

#include "base/error.h"
#include "base/os/shared_library.h"
#include "base/os/worker.h"
#include "base/serialize.h"

namespace lockstep::replay {
namespace {

struct Answer {
  std::vector<std::string> patterns;
  std::string problem;
};

void ask(Worker::Input& input) {
  const auto library = deserialize<std::filesystem::path>(input.job);
  Answer answer;
  try {
    for (const char* const* pattern = load_native_engine(library).launches; *pattern != nullptr; ++pattern)
      answer.patterns.emplace_back(*pattern);
  } catch (const Error& error) {
    answer.problem = error.what();
  }
  input.send(serialize(answer));
}

const Worker::Task asking("launch-patterns", ask);

}  // namespace

const lockstep_native_engine& load_native_engine(const std::filesystem::path& library) {
  const auto* engine = static_cast<const lockstep_native_engine*>(
      SharedLibrary(absolute(library).string()).find("lockstep_engine"));
  if (engine == nullptr) fail("it does not export lockstep_engine");
  if (engine->version != LOCKSTEP_ENGINE_VERSION) {
    fail("it is written for version {} of the interface, and this Lockstep has version {}", engine->version,
         LOCKSTEP_ENGINE_VERSION);
  }
  if (engine->launches == nullptr || engine->launches[0] == nullptr) fail("it names no launches");
  if (engine->run == nullptr) fail("it has no function to run");
  return *engine;
}

std::vector<std::string> read_launch_patterns(const std::filesystem::path& library,
                                              std::chrono::milliseconds time_limit) {
  Worker worker(asking, serialize(library));
  Answer answer;
  Bytes bytes;
  switch (worker.receive(bytes, time_limit)) {
    case Worker::Outcome::message: answer = deserialize<Answer>(bytes); break;
    case Worker::Outcome::timed_out: answer.problem = "it ran past the time limit"; break;
    case Worker::Outcome::ended: answer.problem = "its process " + worker.stop(); break;
  }
  if (!answer.problem.empty()) fail("{} does not load: {}", library.string(), answer.problem);
  return answer.patterns;
}

}  // namespace lockstep::replay
