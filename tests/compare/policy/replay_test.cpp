// Replay under a policy.

#include "compare/evidence.h"
#include "compare/policy/rule_match.h"
#include "compare/result_builder.h"
#include "tests/compare/policy/stage.h"

using namespace lockstep;
using namespace lockstep::test;
using compare::Difference;
using replay::Result;
using trace::Goldens;

namespace {

const std::string output_rule = "[[rule]]\nkernel = 'layer'\nparameter = 0\ntype = 'f32'\n";
const std::string tolerant = output_rule + "max_abs = 0.3\n";

replay::Options chained() {
  return {.mode = compare::Mode::chained};
}

/// `layer` writes four floats at byte 64 of the arena, the second 0.25 too high.
void add_drifting_layer(Stage& stage) {
  stage.launch(stage.copier("layer"), 64, floats({1, 2, 3, 4}), floats({1, 2.25, 3, 4}));
}

}  // namespace

TEST_CASE("only a rule with a type and a limit tolerates anything") {
  Stage stage;
  add_drifting_layer(stage);
  CHECK(outcome(stage.run("")) == "mismatch identical");
  CHECK(outcome(stage.run(output_rule)) == "mismatch identical");
  CHECK(outcome(stage.run("[[rule]]\nmax_abs = 1")) == "mismatch identical");
  CHECK(outcome(stage.run(output_rule + "max_abs = 0.24")) == "mismatch max_abs");
  CHECK(outcome(stage.run(tolerant + "frames = '2:'")) == "mismatch identical");
  CHECK(outcome(stage.run(tolerant + "steps = 2")) == "pass");
  CHECK(outcome(stage.run("[[rule]]\nparameter_offset = 0\ntype = 'f32'\nmax_abs = 1")) == "pass");
  CHECK(outcome(stage.run("[[rule]]\nparameter_offset = 8\ntype = 'f32'\nmax_abs = 1")) ==
        "mismatch identical");
  CHECK(outcome(stage.run("[[rule]]\nresource = 1\noffset = 68\nwidth = 1\ntype = 'f32'\nmax_abs = 1")) ==
        "pass");
  CHECK(outcome(stage.run(tolerant + "width = 1")) == "mismatch identical");
  CHECK(outcome(stage.run(tolerant + "offset = 8")) == "mismatch identical");
  CHECK(outcome(stage.run(tolerant + "width = 1\nheight = 2\npitch = 8")) == "mismatch padding");
  CHECK(outcome(stage.run(output_rule + "width = 4\nmax_abs = 0.1\n" + tolerant)) == "mismatch max_abs");

  const Result result = stage.run(tolerant);
  CHECK(outcome(result) == "pass");
  CHECK(result.policy == "test.toml");
  CHECK(result.steps.tolerated == 1);
  CHECK(result.kernels.at(0).worst.max_abs == 0.25);
  const Difference& difference = result.tolerated.at(0).differences.at(0);
  CHECK(difference.rule == "the rule at line 1");
  CHECK(difference.offset == 64);
  CHECK(difference.metrics->worst.at(0).at.x == 1);
}

TEST_CASE("metrics cover the declared range, or else what changed") {
  Stage stage;
  add_drifting_layer(stage);
  const auto measured = [&](const std::string& more) {
    return *stage.run(tolerant + more).tolerated.at(0).differences.at(0).metrics;
  };
  CHECK(measured("").values == 4);
  CHECK(measured("").mean_abs == 0.0625);
  CHECK(measured("").peak == 4);
  CHECK(measured("width = 20000").values == 20000);
  CHECK(measured("whole = true").values == Stage::arena_size / 4);
}

TEST_CASE("a rule that does not fit, or matches nothing, is no pass even for identical bits") {
  Stage stage;
  stage.launch(stage.copier("layer"), Stage::arena_size - 8, floats({1, 2}), floats({1, 2}));
  CHECK(outcome(stage.run(tolerant + "width = 2")) == "pass");
  const Result misfit = stage.run(tolerant + "width = 3");
  CHECK(outcome(misfit) == "incomplete");
  CHECK_THAT(misfit.unchecked.at(0).reason, contains("line 1 does not fit buffer 1"));

  const Result unused = stage.run("\n[[rule]]\nkernel = 'lyer'\ntype = 'f32'\n");
  CHECK(outcome(unused) == "incomplete");
  CHECK_THAT(to_string(unused.shortfalls.at(0)), contains("line 2 of test.toml matches nothing"));
  CHECK(outcome(stage.run(tolerant + output_rule)) == "incomplete");
  const Result optional = stage.run("[[rule]]\nkernel = 'lyer'\noptional = true");
  CHECK(outcome(optional) == "pass");
  CHECK_THAT(to_string(optional.notes.back()), contains("matches nothing"));
  CHECK(stage.run(tolerant, {.selection = {.steps = {1, 1}}}).shortfalls.empty());
  CHECK(stage.run(tolerant + "[[rule]]\nfile = '*.exr'").shortfalls.empty());
}

TEST_CASE("a stray write is outside any tolerance") {
  Stage stage;
  const auto other = stage.builder.buffer(Stage::arena_address + Stage::arena_size, 16);
  const auto kernel = stage.kernel("layer", 4, fmt::format("st.global.u32 [%to+{}], 1;", Stage::arena_size));
  stage.launch(kernel, 0, {}, floats({0}));
  const Result result = stage.run("[[rule]]\ntype = 'f32'\nmax_abs = 1");
  CHECK(outcome(result) == "mismatch identical");
  CHECK(result.mismatches.at(0).differences.at(0).resource == other);
  CHECK(result.mismatches.at(0).differences.at(0).extra_bytes == 1);
}

TEST_CASE("an inferred type is shown, with missed and extra writes, but passes nothing") {
  Stage stage;
  stage.launch(stage.float_copier("layer"), 64, floats({1, 2, 0, 4}), floats({1, 0, 3, 4.5}));
  const Result result = stage.run("[[rule]]\nmax_abs = 100\noptional = true");
  CHECK(outcome(result) == "mismatch identical");
  const Difference& difference = result.mismatches.at(0).differences.at(0);
  CHECK(difference.inferred);
  CHECK(difference.layout->element == image::Element::f32);
  CHECK(difference.metrics->max_abs == 3);
  CHECK(difference.metrics->writes->missed == 1);
  CHECK(difference.metrics->writes->extra == 1);
}

TEST_CASE("a differing hash is unchecked under a tolerance") {
  Stage stage(Goldens::hashes);
  add_drifting_layer(stage);
  CHECK(outcome(stage.run("")) == "mismatch identical");
  CHECK(outcome(stage.run(output_rule)) == "mismatch identical");
  CHECK(outcome(stage.run(tolerant + "offset = 65536")) == "mismatch identical");
  const Result result = stage.run(tolerant);
  CHECK(outcome(result) == "incomplete");
  CHECK_THAT(result.unchecked.at(0).reason, contains("only its hash"));
}

TEST_CASE("with only readbacks, a rule must name them") {
  Stage stage(Goldens::readbacks);
  add_drifting_layer(stage);
  stage.builder.readback(stage.arena, 64, 16);
  const std::string rule = "[[rule]]\noperation = 'readback'\ntype = 'f32'\n";
  CHECK(outcome(stage.run(tolerant)) == "mismatch identical");
  CHECK(outcome(stage.run(rule + "max_abs = 0.3\nsource_offset = 64")) == "pass");
  CHECK(outcome(stage.run(rule + "max_abs = 0.3\nsource_offset = 0")) == "mismatch identical");
  CHECK(outcome(stage.run(rule + "max_abs = 0.2")) == "mismatch max_abs");
}

TEST_CASE("the unused rest of a buffer that is read back dilutes nothing") {
  Stage stage(Goldens::readbacks);
  add_drifting_layer(stage);
  stage.builder.readback(stage.arena, 0, Stage::arena_size);
  const std::string rule = "[[rule]]\noperation = 'readback'\ntype = 'f32'\nmax_mean_abs = 0.01\n";
  CHECK(outcome(stage.run(rule)) == "mismatch max_mean_abs");
  CHECK(outcome(stage.run(rule + "whole = true")) == "pass");
}

TEST_CASE("uploaded values in a readback never make a mean pass") {
  Stage stage(Goldens::readbacks);
  stage.builder.upload(stage.arena, 0, floats(std::vector<float>(4096, 1)));
  add_drifting_layer(stage);
  stage.builder.readback(stage.arena, 0, 16384);
  const std::string rule = "[[rule]]\noperation = 'readback'\ntype = 'f32'\nmax_mean_abs = 0.01\n";
  CHECK_THAT(stage.run(rule).unchecked.back().reason, contains("needs a declared range"));
}

TEST_CASE("a rule with no limit needs no type, and leaves nothing to a looser one") {
  Stage stage;
  add_drifting_layer(stage);
  CHECK(outcome(stage.run("[[rule]]\nkernel = 'layer'\n" + tolerant)) == "mismatch identical");

  const compare::Policy policy = compare::parse_policy("[[rule]]\ntype = 'u8'\n[[rule]]\nmin_psnr = 40", "p");
  const auto matches = match_rules(policy, {.operation = compare::Operation::launch,
                                            .size = 8,
                                            .layout = image::Layout{image::Element::f16, 4, 1}});
  REQUIRE(matches.size() == 1);
  CHECK_FALSE(matches[0].is_lenient());
}

TEST_CASE("a misspelt name in a list is no pass") {
  Stage stage;
  add_drifting_layer(stage);
  const Result result =
      stage.run("[[rule]]\nkernel = ['layer', 'lyaer']\nparameter = 0\ntype = 'f32'\nmax_abs = 1");
  REQUIRE(result.shortfalls.size() == 1);
  CHECK_THAT(to_string(result.shortfalls[0]), contains("'lyaer'"));
}

TEST_CASE("isolated replay says that a rule for readbacks saw no drift") {
  Stage stage;
  add_drifting_layer(stage);
  stage.builder.readback(stage.arena, 64, 16);
  const Result result = stage.run(tolerant + "[[rule]]\noperation = 'readback'\ntype = 'f32'\nmax_abs = 0.1");
  CHECK_THAT(to_string(result.notes.back()), contains("--mode chained"));
}

TEST_CASE("rules match variables by name, and will not choose among a struct's pointers") {
  const compare::Target target{.operation = compare::Operation::launch,
                               .variable = "weights",
                               .size = 64,
                               .pointers = {{0, 0, 0}, {0, 8, 32}}};
  const auto claimed = [&](const std::string& rule) {
    const compare::Policy policy = compare::parse_policy("[[rule]]\ntype = 'f32'\n" + rule, "p");
    std::string text;
    for (const compare::RuleMatch& match : match_rules(policy, target)) {
      text += match.problem.empty() ? fmt::format("{}-{}", match.offset, match.end()) : match.problem;
    }
    return text;
  };
  CHECK(claimed("variable = 'wei*'") == "0-64");
  CHECK(claimed("variable = 'bias'").empty());
  CHECK(claimed("parameter_offset = 0") == "0-32");
  CHECK(claimed("parameter_offset = 8") == "32-64");
  CHECK_THAT(claimed("parameter = 0"), contains("choose one with 'parameter_offset'"));
}

TEST_CASE("pointers are mapped back before measuring, and relocation's doing is no mismatch") {
  Stage stage;
  const std::string policy = "[[rule]]\nparameter = 0\ntype = 'u32'\nmax_steps = 1";
  const auto kernel = [&](const std::string& address) {
    return stage.kernel("layer", 4, address + "st.global.u64 [%to], %from; st.global.u32 [%to+8], 6;");
  };
  const uint64_t target = Stage::arena_address + 4096;
  SECTION("a stored pointer") {
    stage.builder.launch(kernel("ld.global.u32 %r, [%from];"), pack(Stage::arena_address, target, 4UL),
                         {{stage.arena, 0, pack(target, 5U)}});
    const Result result = stage.run(policy, {.relocate = true});
    CHECK(outcome(result) == "pass");
    CHECK(result.tolerated.at(0).differences.at(0).differing_bytes == 1);
  }
  SECTION("a word that may be a number") {
    stage.builder.launch(kernel("add.u64 %from, %from, 1 << 30;"), pack(Stage::arena_address, target, 4UL),
                         {{stage.arena, 0, pack(target + (1 << 30), 5U)}});
    CHECK(outcome(stage.run(policy)) == "pass");
    CHECK(outcome(stage.run(policy, {.relocate = true})) == "incomplete");
  }
}

TEST_CASE("isolated replay restores golden state after a tolerated step") {
  Stage stage;
  add_drifting_layer(stage);
  stage.builder.launch(stage.copier("reader"),
                       pack(Stage::arena_address + 128, Stage::arena_address + 64, 16UL),
                       {{stage.arena, 128, floats({1, 2, 3, 4})}});
  CHECK(outcome(stage.run(tolerant)) == "pass");
  const Result result = stage.run(tolerant, chained());
  CHECK(outcome(result) == "mismatch identical");
  CHECK(result.mismatches.at(0).kernel == "reader");
  CHECK(result.mismatches.at(0).differences.at(0).first_byte == 134);
}

TEST_CASE("in a chain, tolerated drift is judged once") {
  Stage stage;
  add_drifting_layer(stage);
  const auto other = stage.copier("other");
  SECTION("a neighbour in the page is not blamed for it") {
    stage.launch(other, 80, floats({5}), floats({5}));
    stage.launch(other, 60, floats({6}), floats({6}));
    const Result result = stage.run(tolerant, chained());
    CHECK(outcome(result) == "pass");
    CHECK(result.steps.tolerated == 1);
    CHECK(stage.run("", chained()).steps.mismatched == 3);
  }
  SECTION("nor can it hide behind it") {
    stage.launch(other, 80, floats({5}), floats({5.25}));
    CHECK(outcome(stage.run(tolerant, chained())) == "mismatch identical");
  }
  SECTION("a value that is changed again is judged again, whole") {
    stage.launch(other, 68, floats({8}), floats({9}));  // The byte that differed stays as it was.
    CHECK(outcome(stage.run(tolerant, chained())) == "mismatch identical");
  }
  SECTION("a declared range is measured with all its drift") {
    stage.launch(other, 64, floats({7}), floats({7}));
    const std::string rule = "[[rule]]\nkernel = 'other'\nparameter = 0\ntype = 'f32'\nmax_abs = 0.1\n";
    CHECK(outcome(stage.run(tolerant + rule, chained())) == "pass");
    CHECK(outcome(stage.run(tolerant + rule + "width = 4", chained())) == "mismatch max_abs");
  }
  SECTION("but only if the step changes that range") {
    stage.launch(other, 48, floats({7}), floats({7}));
    const std::string rule = "[[rule]]\nkernel = 'other'\nparameter = 0\ntype = 'f32'\nmax_abs = 0.1\n";
    CHECK(outcome(stage.run(tolerant + rule + "offset = 16\nwidth = 4", chained())) == "pass");
  }
  SECTION("copies and readbacks inherit it, unless a rule names them") {
    const auto copy = stage.builder.buffer(0x7f5600000000, 16);
    stage.builder.step(trace::Copy{.from = {stage.arena, 64}, .to = {copy, 0}, .extent = {16}},
                       {{copy, 0, floats({1, 2, 3, 4})}});
    stage.builder.readback(copy, 0, 16);
    const Result result = stage.run(tolerant, chained());
    CHECK(outcome(result) == "pass");
    REQUIRE(result.tolerated.size() == 3);
    CHECK(result.tolerated[2].differences.at(0).inherited);
    CHECK(outcome(stage.run(tolerant + "[[rule]]\noperation = 'readback'\ntype = 'f32'\nmax_abs = 0.1",
                            chained())) == "mismatch max_abs");
    CHECK(stage.run(output_rule + "max_abs = 0.1", chained()).steps.mismatched == 3);
  }
  SECTION("a copy inherits new drift beside what it brought before") {
    const trace::Copy copy{.from = {stage.arena, 64}, .to = {stage.arena, 128}, .extent = {16}};
    stage.builder.step(copy, {{stage.arena, 128, floats({1, 2, 3, 4})}});
    stage.launch(stage.copier("layer"), 76, floats({5}), floats({5.25}));
    stage.builder.step(copy, {{stage.arena, 128, floats({1, 2, 3, 5})}});
    CHECK(outcome(stage.run(tolerant, chained())) == "pass");
  }
  SECTION("a copy that is not faithful inherits nothing") {
    stage.builder.step(trace::Copy{.from = {stage.arena, 64}, .to = {stage.arena, 128}, .extent = {16}},
                       {{stage.arena, 128, floats({1, 2.125, 3, 4})}});
    CHECK(outcome(stage.run(tolerant, chained())) == "mismatch identical");
  }
}

TEST_CASE("a readback is held against its own golden, though its step changes a page that has drifted") {
  const auto page_of = [](float value) { return floats(std::vector<float>(trace::page_size / 4, value)); };
  Stage stage;
  stage.launch(stage.copier("layer"), 0, page_of(1), page_of(1.25));
  stage.builder.step(trace::Copy{.from = {stage.arena, 0},
                                 .extent = {trace::page_size},
                                 .host_data = stage.builder.writer().put_blob(page_of(2))},
                     {{stage.arena, 0, page_of(2)}});
  const Result result =
      stage.run("[[rule]]\nkernel = 'layer'\nparameter = 0\ntype = 'f32'\nmax_abs = 0.5", chained());
  const std::vector<Difference>& differences = result.mismatches.at(0).differences;
  const auto readback = std::ranges::find_if(differences, &Difference::readback);
  REQUIRE(readback != differences.end());
  CHECK_FALSE(readback->tolerated);
  CHECK(readback->golden == floats({2, 2}));
}

TEST_CASE("large outputs that differ step after step are each held against their own golden") {
  // The last page is short, and a byte's value says which step and page it belongs to.
  constexpr uint64_t size = 33 * trace::page_size + 800;
  Stage stage(Goldens::steps, size);
  const auto layer = stage.kernel(
      "layer", 16,
      "{ .reg .b64 %a, %b; ld.global.v2.b64 {%a, %b}, [%from]; st.global.v2.b64 [%to], {%a, %b}; }");
  for (uint8_t step = 1; step <= 4; ++step) {
    Bytes golden;
    Bytes actual;
    for (uint8_t page = 0; golden.size() < size; ++page) {
      golden.resize(std::min(size, golden.size() + trace::page_size), 40 * step + page);
      actual.resize(golden.size(), golden.back() + 1);
    }
    if (step == 4) actual[20 * trace::page_size + 5] -= 41;  // As the golden was before.
    stage.launch(layer, 0, golden, actual);
  }
  for (const compare::Mode mode : {compare::Mode::chained, compare::Mode::isolated}) {
    const Result result =
        stage.run("[[rule]]\nkernel = 'layer'\nparameter = 0\ntype = 'u8'\nmax_abs = 1", {.mode = mode});
    REQUIRE(result.tolerated.size() == 3);
    for (const compare::StepResult& step : result.tolerated) {
      CHECK(step.differences.at(0).metrics->mean_abs == 1);
      CHECK(step.differences.at(0).metrics->writes->golden == size);
    }
    REQUIRE(result.mismatches.size() == 1);
    const compare::Metrics& last = *result.mismatches[0].differences.at(0).metrics;
    CHECK(last.max_abs == 40);
    CHECK(last.worst.at(0).at.x == 20 * trace::page_size + 5);
    CHECK(last.writes->missed == (mode == compare::Mode::isolated ? 1 : 0));
    CHECK(result.pages.goldens == 4 * trace::page_count(size));
  }
}

TEST_CASE("a difference that cannot be measured counts the bytes of every page that has a golden") {
  // Of these goldens the trace keeps only the zeros.
  Stage stage(Goldens::hashes);
  Bytes golden(Stage::arena_size);
  golden.back() = 1;
  Bytes actual(Stage::arena_size);
  for (const uint64_t page : {0, 1, 2, 3}) std::fill_n(&actual[page * trace::page_size + 9], 1 << page, 7);
  stage.launch(stage.copier("layer"), 0, golden, actual);
  const Result result = stage.run("", chained());
  const Difference& difference = result.mismatches.at(0).differences.at(0);
  CHECK(difference.first_byte == 9);
  CHECK(difference.differing_bytes == 1 + 2 + 4);
  CHECK(difference.hashed_pages == 1);
}

TEST_CASE("evidence is followed by zeros, whatever its memory held before") {
  Scratch memory;
  const Bytes large(3 * trace::page_size, 9);
  unpack_evidence(compare::pack_evidence(large, large, nullptr), memory, nullptr);
  const Bytes golden{1, 2};
  const Bytes actual{1, 3};
  const auto sides =
      unpack_evidence(compare::pack_evidence(golden, actual, nullptr), memory, nullptr, trace::page_size + 1);
  for (auto [side, expected] : {std::pair(sides.golden, golden), std::pair(sides.actual, actual)}) {
    expected.resize(trace::page_size + 1);
    CHECK(std::ranges::equal(side.first(expected.size()), expected));
  }
}

TEST_CASE("an array is measured with no policy, and reports get a grid, evidence and progress") {
  const trace::Reader reader(LOCKSTEP_SOURCE_DIR "/corpora/upscaler.lockstep");
  std::vector<uint64_t> done;
  const uint64_t pair = 2UL * 128 * 72 * 4;
  const Result result =
      replay::replay(reader,
                     {.engine = "cpu",
                      .selection = {.kernels = {.only = {"dilate_motion"}}},
                      .native = LOCKSTEP_SOURCE_DIR "/corpora/upscaler/faulty"},
                     {.progress = [&](const compare::StepResult&, uint64_t count,
                                      uint64_t total) { done.push_back(10 * total + count); },
                      .evidence_budget = pair + 1});
  CHECK(done == std::vector<uint64_t>{41, 42, 43, 44});
  const Difference& difference = result.mismatches.at(0).differences.at(0);
  CHECK(to_string(*difference.layout) == "128x72 rg16f");
  CHECK_FALSE(difference.inferred);
  CHECK(difference.metrics->differing_pixels == 72);
  CHECK(difference.metrics->box == compare::Box{{127, 0}, {127, 71}});
  CHECK(difference.metrics->writes->missed == difference.metrics->differing_values);
  CHECK(difference.evidence->size() == pair);
  Scratch memory;
  const compare::UnpackedEvidence sides = unpack_evidence(*difference.evidence, memory, nullptr);
  CHECK(compare::count_bytes({sides.golden, sides.actual}).differing == difference.differing_bytes);
  CHECK_FALSE(result.mismatches.at(1).differences.at(0).evidence);
  REQUIRE(result.grid.cells.size() == 4);
  CHECK(result.grid.cells[0].status == compare::Status::differed);
  CHECK(result.grid.cells[0].step == 9);
}

TEST_CASE("the grid of a long run stays small and keeps its worst step") {
  Result result;
  compare::ResultBuilder builder(result);
  for (uint64_t step = 1; step <= 40000; ++step) {
    builder.add({.step = step,
                 .frame = step,
                 .operation = compare::Operation::fill,
                 .status = step == 7 ? compare::Status::faulted : compare::Status::matched});
  }
  CHECK(result.grid.frames_per_column == 4);
  CHECK(result.grid.cells.size() == 10000);
  CHECK(result.grid.cells[1].status == compare::Status::faulted);
  CHECK(result.grid.cells[1].step == 7);
  CHECK(result.grid.cells[1].steps == 4);
}
