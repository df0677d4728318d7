#include <fstream>
#include <map>

#include "engine/cpu/cpu_engine.h"
#include "tests/cpu/conformance/case.h"
#include "tests/support/catch.h"

namespace lockstep::test {

TEST_CASE("every conformance case gives the bits that NVIDIA hardware gave") {
  std::ifstream file(LOCKSTEP_SOURCE_DIR "/tests/cpu/conformance/hardware.txt");
  std::map<std::string, std::string> measured;
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with('#')) measured[line.substr(17)] = line.substr(0, 16);
  }
  const std::vector<Case> cases = all_cases();
  REQUIRE(measured.size() == cases.size());

  const auto engine = engine::cpu::create({});
  for (const Case& test : cases) {
    INFO(test.name);
    CHECK(fmt::format("{:016x}", hash64(run(*engine, test))) == measured[test.name]);
  }
}

}  // namespace lockstep::test
