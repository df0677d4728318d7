#include "tools/gate/schedule.h"

#include <algorithm>
#include <random>

#include "base/file.h"
#include "tests/support/catch.h"

namespace lockstep::test {
namespace {

TEST_CASE("a run with Python kernels is divided on cpu, but not on hip") {
  const TemporaryFolder ports;
  write_file(ports / "present.py", {});
  const std::string engine = GENERATE("cpu", "hip");
  const gate::SuiteRun run{.trace = LOCKSTEP_SOURCE_DIR "/corpora/upscaler.lockstep",
                           .options = {.engine = engine, .native = ports.path()}};
  CHECK(gate::workload_of(run).divisible == (engine == "cpu"));
}

TEST_CASE("every step is in exactly one piece, and no shard gets much more than its share") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const auto shards = static_cast<uint32_t>(1 + random() % 9);
    std::vector<gate::Workload> runs(1 + random() % 6);
    uint64_t total = 0;
    uint64_t largest_unit = 0;
    for (gate::Workload& run : runs) {
      run.divisible = random() % 3 != 0;
      for (uint64_t number = 1 + random() % 4, end = 5 + random() % 80; number < end;
           number += 1 + random() % 3)
        run.steps.push_back({number, 1 + random() % 100});
      total += run.cost();
      largest_unit = std::max(largest_unit, run.divisible ? 100 : run.cost());
    }

    std::vector<uint64_t> loads(shards);
    const std::vector<gate::Piece> pieces = schedule(runs, shards);
    bool each_once = true;
    for (size_t run = 0; run < runs.size(); ++run) {
      for (const gate::Workload::Step& step : runs[run].steps) {
        int owners = 0;
        for (const gate::Piece& piece : pieces) {
          if (piece.run != run || !piece.steps.contains(step.number)) continue;
          ++owners;
          loads.at(piece.shard - 1) += step.cost;
          each_once &= runs[run].divisible || piece.parts == 1;
        }
        each_once &= owners == 1;
      }
    }
    CAPTURE(trial);
    REQUIRE(each_once);
    REQUIRE(std::ranges::max(loads) <= total / shards + largest_unit);
  }
}

}  // namespace
}  // namespace lockstep::test
