// A shard's result, and the reports that are made from it. An input is its JSON, or else the share in its
// `state` alone, since no mutation of that would get past the checksum.

#include "base/nesting.h"
#include "base/serialize.h"
#include "report/suite.h"
#include "tests/fuzz/harness.h"
#include "tools/gate/gate.h"
#include "tools/gate/state.h"

namespace lockstep::fuzz {
namespace {

/// Each of two shards has a part of the same run.
gate::Share sample_share(uint32_t index) {
  compare::Difference typed{.label = "buffer 1", .parameters = {{}}, .differing_bytes = 2, .pixel = {{}}};
  typed.golden = typed.actual = Bytes(8, 1);
  typed.layout = {image::Element::f16, 4, 2, 2};
  typed.metrics = {.values = 16, .step_histogram = {15, 1}, .outliers = {{}}, .box = {{}}, .worst = {{}}};
  typed.channels = {0, 1};
  typed.violations = {{"max_abs", "too far"}};
  const compare::StepResult step{
      .step = index,
      .frame = 1,
      .operation = compare::Operation::launch,
      .kernel = "_Z1kPf",
      .launch = index,
      .native = true,
      .status = compare::Status::differed,
      .differences = {typed, {.differing_bytes = 1, .golden = {1}, .actual = {2}}}};
  replay::Result result{{.steps = {1, 1}, .kernels = {{step.kernel, {1, 1}}}}, {.engine = "cpu"}};
  result.notes = {"a note", compare::NoNativeLaunch(), compare::OutOfRange()};
  result.mismatches = {step};
  result.grid = {{{step.kernel, true}}, {{0, 1, step.status, index, 1}}};
  return {
      .result = {"suite.toml", {index, 2}, {{.name = "run", .part = index, .parts = 2, .result = result}}},
      .positions = {0},
      .margins = {{}},
      .total_runs = 1};
}

std::string json_of(const gate::Share& share) {
  return R"({"schema": 1, "state": )" + gate::encode_share(share) + "}";
}

gate::Share parse_share(std::string_view text) {
  refuse_deep_nesting(text, "the share");
  return deserialize<gate::Share>(as_bytes(text), Encoding::json);
}

}  // namespace

void test(ByteView input) {
  static const std::string other = scratch_file("2.json", as_bytes(json_of(sample_share(2))));
  const std::string json =
      as_text(input).starts_with('{') ? std::string(as_text(input)) : json_of(parse_share(as_text(input)));
  const gate::SuiteResult suite = gate::merge({scratch_file("1.json", as_bytes(json)), other}).result;
  report::to_text(suite, {}, {});
  report::to_json(suite, {}, "");
  report::to_junit(suite);
  report::to_markdown(suite, {});
}

std::vector<Bytes> make_seeds() {
  return {serialize(sample_share(1), Encoding::json), to_bytes(json_of(sample_share(1)))};
}

}  // namespace lockstep::fuzz
