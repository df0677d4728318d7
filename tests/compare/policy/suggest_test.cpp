#include "tools/suggest/suggest.h"

#include <cmath>

#include "tests/compare/policy/stage.h"

using namespace lockstep;
using namespace lockstep::test;

namespace {

tools::Suggestion suggested(Stage& stage, bool force = false) {
  return tools::suggest_policy({&stage.reader()}, {.engine = "cpu"}, force);
}

/// A launch whose noise is a few ulps of its largest values, times `worse`.
void add_layer(Stage& stage, trace::KernelId kernel, uint64_t offset, const std::vector<float>& golden,
               float worse = 1) {
  const float noise = std::ranges::max(golden) * 3e-7F * worse;
  stage.launch(kernel, offset, floats(golden),
               floats(with_noise(golden, noise, std::bit_cast<uint32_t>(noise))));
}

}  // namespace

TEST_CASE("a suggested policy passes the same noise on another input, and fails worse noise") {
  const replay::Options options{.engine = "cpu",
                                .mode = GENERATE(compare::Mode::isolated, compare::Mode::chained)};
  const auto record = [](Stage& stage, float scale, uint32_t seed, float worse) {
    add_layer(stage, stage.float_copier("second"), 8192, {scale, scale / 3});
    add_layer(stage, stage.float_copier("layer"), 64, samples(1000, scale, seed), worse);
    stage.builder.readback(stage.arena, 64, 4000);
  };
  Stage accepted;
  record(accepted, 0.01, 1, 1);
  const tools::Suggestion suggestion = tools::suggest_policy({&accepted.reader()}, options);
  INFO(suggestion.text);
  CHECK(suggestion.rules == 2);
  CHECK(suggestion.verdict == compare::Verdict::pass);
  CHECK_THAT(suggestion.text, contains("inferred") && contains("width = 1000\n") && contains("width = 2\n"));
  Stage other;
  record(other, 70, 2, 1);
  CHECK(outcome(other.run(suggestion.text, options)) == "pass");
  Stage worse;
  record(worse, 0.01, 1, 3);
  CHECK(outcome(worse.run(suggestion.text, options)) == "mismatch min_psnr");
}

TEST_CASE("a suggested range is the tensor's, as far as the trace shows it") {
  Stage stage;
  const auto kernel = stage.float_copier("layer");
  std::vector<float> golden = samples(400, 1);
  SECTION("it starts behind the pointer") {
    std::vector<float> actual = with_noise(golden, 1e-7F);
    actual.insert(actual.begin(), 500, 0);
    golden.insert(golden.begin(), 500, 0);
    stage.launch(kernel, 0, floats(golden), floats(actual));
    CHECK_THAT(suggested(stage).text, contains("offset = 2000\nwidth = 400\n"));
  }
  SECTION("it ends in zeros, and a readback shows where") {
    for (const size_t index : {390, 398, 399}) golden[index] = 0;
    add_layer(stage, kernel, 0, golden);
    stage.builder.readback(stage.arena, 0, 1600);
    CHECK_THAT(suggested(stage).text, contains("width = 400\n"));
  }
  SECTION("launches differ in size") {
    add_layer(stage, kernel, 0, golden);
    add_layer(stage, kernel, 4096, samples(100, 1));
    const tools::Suggestion suggestion = suggested(stage);
    CHECK(suggestion.verdict == compare::Verdict::pass);
    CHECK_THAT(suggestion.text, !contains("width"));
  }
}

TEST_CASE("suggest refuses an error that rounding cannot explain, unless forced") {
  Stage stage;
  std::vector<float> golden = samples(500, GENERATE(1e-4F, 50.0F));
  std::vector<float> actual = golden;
  SECTION("thousands of ulps throughout") {
    for (float& value : actual) value *= 1.0005F;
  }
  SECTION("nothing is written") {
    actual.assign(500, 0);
  }
  SECTION("one value is wrong") {
    actual[7] = golden[8];
  }
  SECTION("beside one that is huge") {
    actual[0] = golden[0] = 1e30F;
    actual[7] = -golden[7];
  }
  stage.launch(stage.float_copier("layer"), 0, floats(golden), floats(actual));
  const tools::Suggestion refused = suggested(stage);
  CHECK(refused.rules == 0);
  CHECK(refused.verdict == compare::Verdict::mismatch);
  CHECK_THAT(refused.refusals.at(0), contains("rounding cannot explain"));
  const tools::Suggestion forced = suggested(stage, true);
  CHECK(forced.verdict == compare::Verdict::pass);
  CHECK(forced.forced.size() == 1);
}

TEST_CASE("suggest accepts only a few integers that are off by one") {
  Stage stage;
  const auto kernel =
      stage.kernel("count", 4, "ld.global.u32 %r, [%from]; add.u32 %r, %r, 0; st.global.u32 [%to], %r;");
  const auto [golden, differing, rules] =
      GENERATE(table<uint32_t, size_t, size_t>({{500, 2, 1}, {500, 16, 0}, {1, 2, 0}}));
  std::vector<uint32_t> actual(16, golden);
  std::fill_n(actual.begin(), differing, golden - 1);
  stage.launch(kernel, 0, bytes_of(std::vector(16, golden)), bytes_of(actual));
  CHECK(suggested(stage).rules == rules);
}

TEST_CASE("one policy is suggested for several traces") {
  Stage first;
  add_layer(first, first.float_copier("layer"), 0, samples(300, 1));
  Stage second;
  add_layer(second, second.float_copier("layer"), 0, samples(600, 1, 5), 10);
  add_layer(second, second.float_copier("extra"), 4096, samples(300, 1));
  CHECK(second.run(suggested(first).text).verdict() == compare::Verdict::mismatch);
  const tools::Suggestion both =
      tools::suggest_policy({&first.reader(), &second.reader()}, {.engine = "cpu"});
  CHECK(both.rules == 2);
  CHECK_THAT(both.text,
             contains("[[rule]]\nkernel = \"layer\"") && contains("optional = true\nkernel = \"extra\""));
  CHECK(outcome(first.run(both.text)) == "pass");
  CHECK(outcome(second.run(both.text)) == "pass");
}

TEST_CASE("suggest says what it cannot accept") {
  Stage stage;
  stage.launch(stage.float_copier("poisoned"), 0, floats({1}), floats({NAN}));
  stage.launch(stage.kernel("crashes", 4, "trap;"), 16, floats({1}), floats({1}));
  stage.launch(stage.copier("untyped"), 32, floats({1}), floats({2}));
  stage.builder.upload(stage.arena, 68, pack(7U));
  stage.launch(stage.float_copier("overruns"), 64, floats({1}), floats({1, 0}));
  const tools::Suggestion suggestion = suggested(stage, true);
  CHECK(suggestion.rules == 0);
  CHECK(suggestion.verdict == compare::Verdict::mismatch);
  REQUIRE(suggestion.refusals.size() == 4);
  CHECK_THAT(suggestion.refusals[0], contains("non-finite"));
  CHECK_THAT(suggestion.refusals[1], contains("faulted"));
  CHECK_THAT(suggestion.refusals[2], contains("type"));
  CHECK_THAT(suggestion.refusals[3], contains("where the reference changes none"));
  CHECK_THAT(suggestion.text, contains("# NOT ACCEPTED: step 2 (poisoned)"));
}
