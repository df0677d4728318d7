// Policies, from the bytes of a file in any encoding.

#include "base/text_file.h"
#include "compare/policy/policy.h"
#include "tests/fuzz/harness.h"

namespace lockstep::fuzz {

void test(ByteView input) {
  const std::string text = read_text_file(scratch_file("policy.toml", input));
  for (const compare::Rule& rule : compare::parse_policy(text, "policy.toml").rules) {
    rule.label();
    compare::Metrics metrics{.differing_values = 1, .max_abs = 1};
    metrics.outliers.resize(compare::metric_options(rule).thresholds.size());
    require(rule.has_limit() || !compare::violations(rule, metrics).empty(), "no limit means identical");
    metrics.non_finite.introduced = 1;
    require(!compare::violations(rule, metrics).empty(), "no rule passes a new NaN");
  }
}

std::vector<Bytes> make_seeds() {
  std::vector<Bytes> seeds = read_source_files("corpora", {"policy.toml"});
  seeds.push_back(as_utf16(seeds[0]));
  seeds.push_back(to_bytes(R"(schema = 1
[[rule]]
operation = ["readback", "copy"]
source_offset = 0x100
variable = 'table*'
frames = "2:5"
steps = 7
type = "f16x3"
offset = 8
width = 4
height = 2
depth = 2
pitch = 32
channels = [0, 2]
mask = [{ x = 0, y = 0, width = 1, height = 1 }]
outliers = { over = 1e-3, max_share = 0.5 }
metric = { function = "metrics.py:hue", min = -1, max = 1 }
[[rule]]
name = """images"""
file = "*.exr"
optional = true
channels = "rgb"
peak = 2.5
min_ssim = 0.9
)"));
  return seeds;
}

}  // namespace lockstep::fuzz
