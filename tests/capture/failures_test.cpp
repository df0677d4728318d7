// Programs, drivers and recorders that go wrong.

#include <csignal>
#include <cstring>

#include "capture/message.h"
#include "capture/recorder/receiver.h"
#include "cuda/calls.h"
#include "tests/capture/recorded.h"

namespace lockstep::test {
namespace {

using namespace trace;

capture::Options on_future_driver() {
  return {.driver = support_folder().parent_path().parent_path() / "tests" / "libfuture_driver.so"};
}

size_t files_in(const TemporaryFolder& folder) {
  return std::distance(std::filesystem::directory_iterator(folder.path()), {});
}

TEST_CASE("a killed program keeps its finished steps") {
  const auto [scenario, signal] = GENERATE(std::pair("killed", SIGKILL), std::pair("interrupted", SIGTERM));
  const Recorded run(scenario);
  CHECK_FALSE(run.reader->ending().complete);
  CHECK(run.reader->ending().exit_code == 128 + signal);
  CHECK(run.word_written(run.steps.at(0)) == 1);
}

TEST_CASE("a killed program keeps every launch, over several laps of the ring") {
  const Recorded run("killed_in_flood", {.goldens = Goldens::readbacks});
  CHECK(run.outcome.ending.exit_code == 128 + SIGKILL);
  REQUIRE(run.steps.size() == 5000);
  size_t intact = 0;
  for (uint32_t index = 0; index < run.steps.size(); ++index) {
    const Step& step = run.steps[index];
    const Bytes& block = std::get<Launch>(step.operation).parameters;
    const std::vector<uint32_t> words(1000, index);
    if (block.size() == 4000 && std::memcmp(block.data(), words.data(), block.size()) == 0 &&
        step.number == index + 1 && run.calls.at(step.call - 1).name == "cuLaunchKernel") {
      ++intact;
    }
  }
  CHECK(intact == 5000);
}

TEST_CASE("the call that crashed is named") {
  const Recorded run("crash_in_call");
  CHECK_FALSE(run.reader->ending().complete);
  CHECK(run.reader->ending().calls_in_flight == std::vector<std::string>{"cuMemcpyHtoD_v2"});
  CHECK(run.steps.size() == 1);
}

TEST_CASE("a program killed under a wrapper that succeeds is incomplete") {
  const std::string program = options_for("killed", "").command[0];
  const Recorded run("", {.command = {"sh", "-c", "exec 2>/dev/null; \"$0\" killed; true", program}});
  CHECK_THAT(run.outcome.ending.reason, contains("killed"));
  CHECK(Recorded("", {.command = {"sh", "-c", "\"$0\" basic; true", program}}).outcome.ending.complete);
}

TEST_CASE("a kernel that faults ends the recording") {
  const Recorded run("fault", {.goldens = GENERATE(Goldens::steps, Goldens::readbacks)});
  CHECK_FALSE(run.reader->ending().complete);
  CHECK(run.reader->ending().exit_code == 0);
  CHECK_THAT(run.reader->ending().reason, contains("kernel add") && contains("ILLEGAL_ADDRESS"));
}

TEST_CASE("a call that the table lacks works, is logged, and is a blind spot") {
  const Recorded run("unknown_name", on_future_driver());
  CHECK(run.calls.back().name == "cuFutureSum");
  CHECK(run.all<BlindSpot>().at(0).call == "cuFutureSum");
  CHECK(Recorded("unknown_name_unused", on_future_driver()).events.empty());
}

TEST_CASE("after a wait for a value that is yet to come, no step is waited for") {
  const Recorded run("unmet_wait");
  CHECK(run.outcome.ending.complete);
  CHECK_THAT(run.all<BlindSpot>().at(0).reason, contains("yet to be written"));
  CHECK(run.steps.back().changes.empty());
}

TEST_CASE("a launch carries the limits that were set") {
  const Recorded run("limits");
  CHECK(std::get<Launch>(run.steps.at(0).operation).limits == Limits{4096, 16 << 20});
}

TEST_CASE("older and newer ABIs of a modelled call do not reach its hook") {
  const Recorded run("other_versions", on_future_driver());
  CHECK(run.outcome.ending.complete);
  CHECK(run.calls.at(1).name == "cuMemAlloc");
  CHECK(run.calls.at(3).name == "cuMemAlloc");
  CHECK(run.all<BlindSpot>().at(0).reason == "what it does is not modelled");
}

TEST_CASE("a recording that fails leaves the old trace alone") {
  const TemporaryFolder folder;
  write_file(folder / "trace", as_bytes("old"));

  SECTION("no CUDA call") {
    const capture::Outcome outcome =
        capture::record(options_for("", folder / "trace", {.command = {"sh", "-c", "exit 4"}}));
    CHECK(outcome.traces.empty());
    CHECK(outcome.exit_code == 4);
  }
  SECTION("bad input") {
    const auto record_with = [&](const capture::Options& changed) {
      capture::record(options_for("basic", folder / "trace", changed));
    };
    CHECK_THROWS_WITH(record_with({.command = {folder / "absent"}}), contains("cannot run"));
    CHECK_THROWS_WITH(record_with({.frames = {1, 2}}), contains("--frame-end"));
    CHECK_THROWS_AS(record_with({.driver = folder / "absent.so"}), Unavailable);
    CHECK_THROWS_WITH(record_with({.driver = support_folder() / "interposer"}), contains("interposer"));
    CHECK_THROWS_WITH(capture::record(options_for("basic", folder / "absent" / "trace")),
                      contains("no such folder"));
  }
  CHECK(as_text(read_file(folder / "trace")) == "old");
  CHECK(files_in(folder) == 1);
}

TEST_CASE("only allow-listed variables are stored") {
  ::setenv("D4R_KEPT", "1", 1);
  ::setenv("SECRET_CUDA_TOKEN", "2", 1);
  const Recorded run("basic");
  std::string stored;
  for (const std::string& variable : run.reader->header().environment) stored += variable + "\n";
  CHECK_THAT(stored, contains("D4R_KEPT=1") && !contains("SECRET") && !contains("LOCKSTEP_"));
}

TEST_CASE("only NVIDIA's own driver gives NVIDIA's goldens") {
  CHECK(capture::origin_of("/usr/lib/libcuda.so.580.178.04", "NVIDIA H100") == Origin::nvidia);
  CHECK(capture::origin_of("/opt/shim/libcuda.so.1", "NVIDIA GeForce RTX 4090") == Origin::other);
  CHECK(capture::origin_of("/opt/libcuda.so.580.1", "AMD Radeon [ZLUDA]") == Origin::other);
  CHECK(capture::origin_of("/opt/libcuda.so.580.1", "Lockstep CPU") == Origin::cpu);
}

TEST_CASE("a step is encoded in place as its message is, and never past the room given") {
  const Step step{.number = 3, .operation = Launch{.kernel = 1, .parameters = {1, 2, 3}}, .label = "range"};
  Bytes expected;
  capture::encode<capture::Message>(capture::EventMessage{step, 7}, expected);
  constexpr uint8_t untouched = 0xee;
  Bytes room;
  for (size_t size = 0; size <= expected.size(); ++size) {
    room.assign(expected.size(), untouched);
    CHECK(capture::encode_into(capture::StepMessage{step, 7}, {room.data(), size}) == expected.size());
    CHECK(Bytes(room.data() + size, room.data() + room.size()) == Bytes(room.size() - size, untouched));
  }
  CHECK(room == expected);
}

TEST_CASE("a message that is cut short is refused") {
  Bytes encoded;
  capture::encode<capture::Message>(capture::EventMessage{Kernel{1, 2, "name", {{0, 8}}}}, encoded);
  const auto decoded = std::get<capture::EventMessage>(capture::decode<capture::Message>(encoded));
  CHECK(std::get<Kernel>(decoded.event).name == "name");
  for (size_t size = 0; size < encoded.size(); ++size) {
    CHECK_THROWS_AS(capture::decode<capture::Message>(ByteView(encoded).first(size)), Error);
  }
}

}  // namespace
}  // namespace lockstep::test
