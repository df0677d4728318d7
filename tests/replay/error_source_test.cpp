// A chain says where each mismatch comes from, and still counts it.

#include "tests/replay/rig.h"

namespace lockstep::test {
namespace {

using compare::ErrorSource;
using Sources = std::vector<ErrorSource>;
using enum ErrorSource;

/// *a = b
const std::string store_b = "st.global.u64 [%a], %b;";

Sources sources_of(const replay::Result& result) {
  Sources sources;
  for (const compare::StepResult& step : result.mismatches) sources.push_back(step.source);
  return sources;
}

}  // namespace

TEST_CASE("a step that makes an error is told from one that reads it, and from one beside it") {
  const auto goldens = GENERATE(trace::Goldens::steps, trace::Goldens::hashes);
  TraceBuilder builder(goldens);
  const auto first = builder.buffer(first_address, 64);
  const auto second = builder.buffer(second_address, 64);
  const auto stores = add_kernel(builder, store_b);
  builder.launch(stores, pack(first_address, 0x0201UL), {{first, 0, pack(0x0403UL)}});
  builder.launch(stores, pack(first_address + 8, 5UL), {{first, 8, pack(5UL)}});
  builder.launch(add_kernel(builder, increment), pack(second_address, first_address),
                 {{second, 0, pack(0x0404U)}});
  // It mends a part of the old error, and then makes another in the same page.
  builder.upload(first, 0, pack(uint8_t{7}));
  builder.launch(stores, pack(first_address + 16, 8UL), {{first, 16, pack(9UL)}});
  builder.readback(first, 0, 8);
  const auto trace = builder.finish();

  const replay::Result result = run(trace, {.mode = compare::Mode::chained});
  CHECK(result.steps.mismatched == 6);
  if (goldens == trace::Goldens::hashes) {
    CHECK(sources_of(result) == Sources{own, unknown, inputs, unknown, unknown, inputs});
    return;
  }
  CHECK(sources_of(result) == Sources{own, earlier, inputs, earlier, own, inputs});
  CHECK(result.steps.sources.inherited() == 4);
  CHECK(sources_of(run(trace)) == Sources{unknown, unknown});
}

TEST_CASE("an error that is made again after the page was reset is the step's own") {
  TraceBuilder builder;
  const auto buffer = builder.buffer(first_address, 64);
  const auto stores = add_kernel(builder, store_b);
  builder.launch(stores, pack(first_address, 1UL), {{buffer, 0, pack(2UL)}});
  builder.gap({{buffer, 0, pack(0UL)}});
  builder.launch(stores, pack(first_address, 1UL), {{buffer, 0, pack(2UL)}});
  const Sources sources = sources_of(run(builder.finish(), {.mode = compare::Mode::chained}));
  REQUIRE(sources.size() == 2);
  CHECK(sources[1] != earlier);
  CHECK(sources[1] != inputs);
}

TEST_CASE("the counts of a difference add up over the parts that threads take") {
  constexpr uint64_t size = (2 << 20) + 13;
  Bytes golden(size, 1);
  std::fill_n(golden.begin(), 300000, 0);
  TraceBuilder builder;
  const auto buffer = builder.buffer(first_address, size);
  builder.launch(add_kernel(builder, store_b), pack(first_address + 8, 0x0100UL), {{buffer, 0, golden}});
  const replay::Result result = run(builder.finish());
  const compare::Difference& difference = result.mismatches.at(0).differences.at(0);
  CHECK(difference.first_byte == 9);
  CHECK(difference.differing_bytes == size - 300000 + 1);
  CHECK(difference.missed_bytes == size - 300000);
  CHECK(difference.extra_bytes == 1);
}

}  // namespace lockstep::test
