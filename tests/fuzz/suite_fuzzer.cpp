// A gate's suites.

#include "tests/fuzz/harness.h"
#include "tools/gate/suite.h"

namespace lockstep::fuzz {

void test(ByteView input) {
  const gate::Suite suite = gate::load_suite(scratch_file("suite.toml", input));
  suite.inputs();
  for (const gate::SuiteRun& run : suite.runs) {
    require(!run.options.engine.empty(), "a run names its engine");
  }
}

std::vector<Bytes> make_seeds() {
  std::vector<Bytes> seeds = read_source_files("corpora", {"suite.toml"});
  seeds.push_back(to_bytes(R"([defaults]
engine = ["cpu", "shim"]
library = "./libcuda.so.1"
time_limit = 1.5
[[run]]
name = "both"
trace = ["a.lockstep", "b.lockstep"]
policy = ["a.toml", "b.toml"]
mode = ["isolated", "chained"]
native = "kernels"
steps = "2:"
repeat = 3
poison = true
known_failure = "drift"
error_margin = 0.1
)"));
  return seeds;
}

}  // namespace lockstep::fuzz
