#pragma once

// Records a scenario, on the CPU driver or the one that LOCKSTEP_TEST_DRIVER names, and reads the trace.

#include "capture/recorder/record.h"
#include "tests/cuda/test_driver.h"
#include "tests/support/catch.h"
#include "trace/check.h"
#include "trace/state.h"

namespace lockstep::test {

inline bool is_on_gpu() {
  return driver_library() == "libcuda.so.1";
}

/// Fills in what `options` leaves empty.
inline capture::Options options_for(const std::string& scenario, const std::filesystem::path& output,
                                    capture::Options options = {}) {
  options.output = output;
  if (options.command.empty()) {
    options.command = {support_folder().parent_path().parent_path() / "tests" / "capture_scenarios",
                       scenario};
  }
  if (options.driver.empty() && !is_on_gpu()) options.driver = "cpu";
  return options;
}

class Recorded {
 public:
  explicit Recorded(const std::string& scenario, capture::Options options = {}) {
    options.warn = [&](const std::string& text) { warnings.push_back(text); };
    const capture::Outcome whole = capture::record(options_for(scenario, folder_ / "trace", options));
    REQUIRE(whole.traces.size() == 1);
    outcome = whole.traces[0];
    INFO(outcome.ending.reason);
    REQUIRE(outcome.ending.exit_code != 9);
    reader.emplace(folder_ / "trace");
    const trace::CheckResult checked = trace::check(*reader);
    INFO(checked.problem);
    REQUIRE(checked.health != trace::Health::damaged);
    reader->for_each_event([&](const trace::Event& event) {
      events.push_back(event);
      return true;
    });
    reader->for_each_call([&](const trace::Call& call) { calls.push_back(call); });
    steps = all<trace::Step>();
  }

  template <class Kind>
  std::vector<Kind> all() const {
    std::vector<Kind> found;
    for (const trace::Event& event : events) {
      if (const auto* wanted = std::get_if<Kind>(&event)) found.push_back(*wanted);
    }
    return found;
  }

  /// The state just before the step of that number; with 0, at the end.
  trace::State state_before(uint64_t number) const {
    trace::State state;
    for (const trace::Event& event : events) {
      const auto* step = std::get_if<trace::Step>(&event);
      if (step != nullptr && step->number == number) break;
      state.apply(event);
    }
    return state;
  }

  uint32_t word_in(const Hash& page, size_t index = 0) const {
    Bytes bytes((index + 1) * 4);
    reader->read_page(page, bytes);
    return load<uint32_t>(&bytes[index * 4]);
  }

  /// The first word of the only page that `step` changed.
  uint32_t word_written(const trace::Step& step) const {
    REQUIRE(step.changes.size() == 1);
    return word_in(step.changes[0].hash);
  }

  uint32_t word_copied(const trace::Step& step, size_t index = 0) const {
    return word_in(std::get<trace::Copy>(step.operation).host_data.pages.at(0), index);
  }

  capture::Trace outcome;
  std::vector<std::string> warnings;
  std::optional<trace::Reader> reader;
  std::vector<trace::Event> events;
  std::vector<trace::Step> steps;
  std::vector<trace::Call> calls;

 private:
  TemporaryFolder folder_;
};

}  // namespace lockstep::test
