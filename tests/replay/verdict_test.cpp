// What passes, and above all what must not.

#include "tests/replay/rig.h"

using namespace lockstep;
using namespace lockstep::test;
using namespace std::chrono_literals;
using compare::Mode;
using compare::Verdict;
using trace::Goldens;

namespace {

/// Step 1 uploads 10; steps 2 to 4 each add one to the word before, and step 5 reads the last back.
/// The goldens say that step 3 added `third`.
std::filesystem::path counting(TraceBuilder& builder, uint32_t third) {
  const auto buffer = builder.buffer(first_address, 16);
  const auto kernel = add_kernel(builder, increment);
  builder.upload(buffer, 0, pack(10U));
  const std::array values{11U, 11 + third, 12 + third};
  for (uint64_t word = 1; word <= 3; ++word) {
    builder.launch(kernel, pack(first_address + 4 * word, first_address + 4 * word - 4),
                   {{buffer, 4 * word, pack(values[word - 1])}});
    builder.next_frame();
  }
  builder.readback(buffer, 12, 4);
  return builder.finish();
}

/// Step 1 runs `body`, and is said to write 1; step 2 is a sound launch that depends on that.
std::filesystem::path trouble_then_sound_step(TraceBuilder& builder, const std::string& body) {
  const auto buffer = builder.buffer(first_address, 8);
  builder.launch(add_kernel(builder, body), pack(first_address, 0UL), {{buffer, 0, pack(1U)}});
  builder.launch(add_kernel(builder, increment), pack(first_address + 4, first_address),
                 {{buffer, 4, pack(2U)}});
  return builder.finish();
}

}  // namespace

TEST_CASE("a faithful trace passes at every level") {
  TraceBuilder builder(GENERATE(Goldens::steps, Goldens::hashes, Goldens::readbacks));
  const replay::Result result = run(counting(builder, 1), {.relocate = GENERATE(false, true)});
  CHECK(result.verdict() == Verdict::pass);
  CHECK(result.steps.checked == 5);
  CHECK(result.launches() == 3);
}

TEST_CASE("isolated replay blames one step, and chained replay shows the drift") {
  TraceBuilder builder;
  const auto path = counting(builder, 5);
  const replay::Result isolated = run(path);
  REQUIRE(steps_of(isolated.mismatches) == Steps{3});
  CHECK(isolated.mismatches[0].launch == 2);
  CHECK(isolated.mismatches[0].frame == 2);
  const compare::Difference& difference = isolated.mismatches[0].differences.at(0);
  CHECK(difference.first_byte == 8);
  CHECK(difference.differing_bytes == 1);
  CHECK(difference.golden == pack(16U, 0U));
  CHECK(difference.actual == pack(12U, 0U));
  CHECK(difference.parameters.at(0).index == 0);
  CHECK(steps_of(run(path, {.mode = Mode::chained}).mismatches) == Steps{3, 4, 5});
}

TEST_CASE("hashes find the step, and readbacks only the readback") {
  TraceBuilder hashes(Goldens::hashes);
  const auto path = counting(hashes, 5);
  const replay::Result hashed = run(path);
  REQUIRE(steps_of(hashed.mismatches) == Steps{3, 4, 5});
  CHECK(hashed.mismatches[0].differences.at(0).hashed_pages == 1);
  CHECK_THROWS_WITH(run(path, {.mode = Mode::isolated}), contains("only chained"));

  TraceBuilder readbacks(Goldens::readbacks);
  const replay::Result result = run(counting(readbacks, 5));
  CHECK(steps_of(result.mismatches) == Steps{5});
  CHECK(steps_of(result.unchecked) == Steps{1, 2, 3, 4});
}

TEST_CASE("a launch that no readback sees does not pass at the readbacks level") {
  TraceBuilder builder(Goldens::readbacks);
  const auto buffer = builder.buffer(first_address, 4);
  builder.readback(buffer, 0, 4);
  builder.launch(add_kernel(builder, increment), pack(first_address, first_address), {{buffer, 0, pack(7U)}});
  if (GENERATE(false, true)) {
    builder.gap({{buffer, 0, pack(8U)}});
    builder.readback(buffer, 0, 4);
  }
  const replay::Result result = run(builder.finish());
  CHECK(result.verdict() == Verdict::incomplete);
  CHECK(steps_of(result.unchecked) == Steps{2});
}

TEST_CASE("at the readbacks level no selection hides a later readback") {
  TraceBuilder builder(Goldens::readbacks);
  const auto buffer = builder.buffer(first_address, 8);
  builder.launch(add_kernel(builder, increment), pack(first_address, first_address), {{buffer, 0, pack(7U)}});
  builder.readback(buffer, 4, 4);
  builder.readback(buffer, 0, 4);
  CHECK(steps_of(run(builder.finish(), {.selection = {.steps = {1, 2}}}).mismatches) == Steps{3});
}

TEST_CASE("a stray write is found, in a resource that the step does not name") {
  TraceBuilder builder;
  const auto named = builder.buffer(first_address, 512);
  const auto neighbour = builder.buffer(first_address + 512, 3 * trace::page_size);
  builder.launch(add_kernel(builder, increment + "st.global.u32 [%a + 140000], %r;"),
                 pack(first_address, first_address), {{named, 0, pack(1U)}});
  builder.readback(neighbour, 0, 3 * trace::page_size);
  const replay::Result result = run(builder.finish());
  REQUIRE(steps_of(result.mismatches) == Steps{1});
  const compare::Difference& difference = result.mismatches[0].differences.at(0);
  CHECK(difference.resource == neighbour);
  CHECK(difference.first_byte == 140000 - 512);
  CHECK(difference.parameters.empty());
}

TEST_CASE("a difference in an array is a pixel") {
  TraceBuilder builder;
  const auto array = builder.array({{image::ChannelKind::floating, 16, 4}, 200, 100});
  builder.launch(add_kernel(builder, ""), pack(0UL, 0UL),
                 {{array, (90 * 200 + 7) * 8 + 6, pack(1U, 1U, 1U)}});
  const replay::Result result = run(builder.finish());
  const compare::Difference& difference = result.mismatches.at(0).differences.at(0);
  CHECK(std::tie(difference.pixel.value().x, difference.pixel.value().y) == std::tuple(7, 90));
  CHECK(difference.differing_pixels == 2);
  CHECK(difference.differing_bytes == 3);
}

TEST_CASE("a fault or a hang is a finding about one step") {
  TraceBuilder builder;
  const auto path = trouble_then_sound_step(builder, GENERATE("st.global.u32 [%b], 1;", "again: bra again;"));
  const replay::Result isolated = run(path, {.time_limit = 300ms});
  REQUIRE(steps_of(isolated.mismatches) == Steps{1});
  CHECK(isolated.mismatches[0].status == compare::Status::faulted);
  CHECK(isolated.steps.checked == 2);
  CHECK(steps_of(run(path, {.mode = Mode::chained, .time_limit = 300ms}).unchecked) == Steps{2});
}

TEST_CASE("a step that the engine cannot run is unchecked, and breaks only a chain") {
  TraceBuilder builder;
  const auto path = trouble_then_sound_step(builder, GENERATE("frobnicate.b32 %r;", "this is no PTX"));
  const replay::Result isolated = run(path);
  CHECK(isolated.verdict() == Verdict::incomplete);
  CHECK(steps_of(isolated.unchecked) == Steps{1});
  CHECK(steps_of(run(path, {.mode = Mode::chained}).unchecked) == Steps{1, 2});
}

TEST_CASE("what the recorder could not model or finish never passes") {
  TraceBuilder builder;
  const auto buffer = builder.buffer(first_address, 4);
  builder.upload(buffer, 0, pack(1U));
  trace::Ending ending{.complete = true};
  Steps unchecked;
  SECTION("an unmodelled call") {
    builder.step(trace::UnmodelledCall{"cuGraphLaunch"}, {{buffer, 0, pack(2U)}});
    builder.readback(buffer, 0, 4);
    unchecked = {2};
  }
  SECTION("a blind spot") {
    builder.event(trace::BlindSpot{"cuMemMap", "unseen memory"});
    builder.readback(buffer, 0, 4);
    unchecked = {2};
  }
  SECTION("a blind spot at the end") {
    builder.event(trace::BlindSpot{"cuMemMap", "unseen memory"});
  }
  SECTION("a killed program") {
    ending = {.exit_code = 137, .reason = "killed"};
  }
  const replay::Result result = run(builder.finish(ending));
  CHECK(result.verdict() == Verdict::incomplete);
  CHECK(steps_of(result.unchecked) == unchecked);
}

TEST_CASE("a selection skips the rest, and an empty one is an error") {
  TraceBuilder builder;
  const auto path = counting(builder, 5);
  const auto mode = GENERATE(Mode::isolated, Mode::chained);
  const replay::Result after = run(path, {.mode = mode, .selection = {.steps = {4, 5}}});
  CHECK(after.verdict() == Verdict::pass);
  CHECK(std::tie(after.steps.checked, after.skipped) == std::tuple(2, 3));
  CHECK(steps_of(run(path, {.mode = mode, .selection = {.frames = {2, 2}}}).mismatches) == Steps{3});
  CHECK(run(path, {.mode = mode, .selection = {.kernels = {.only = {"k"}}}}).skipped == 2);
  const auto shortfalls = run(path, {.selection = {.steps = {4, 6}}}).shortfalls;
  REQUIRE(shortfalls.size() == 1);
  CHECK(to_string(shortfalls[0]) == "steps 4:6 were asked for, and the trace holds 1:5");
  CHECK_THROWS_WITH(run(path, {.selection = {.steps = {6, 9}}}), contains("selection is empty"));
  CHECK_THROWS_WITH(run(path, {.selection = {.kernels = {.only = {"other"}}}}), contains("matches 'other'"));
}

TEST_CASE("a native kernel runs in place of the recorded one, on the recorded variables") {
  TraceBuilder builder;
  const std::string variable = ".global .u32 total;";
  const auto buffer = builder.buffer(first_address, 4);
  const auto loaded = builder.module(ptx_kernel("trap;", variable));
  const auto total = builder.variable(loaded, "total", second_address, pack(40U));
  builder.launch(builder.kernel(loaded, "k", {8, 8}), pack(first_address, 0UL),
                 {{buffer, 0, pack(40U)}, {total, 0, pack(41U)}});
  const auto path = builder.finish();
  const TemporaryFolder natives;
  const auto run_with = [&](const std::string& file, const std::string& text) {
    write_file(natives / file, as_bytes(text));
    return run(path, {.native = natives.path()});
  };
  const auto adding = [&](const std::string& amount) {
    return ptx_kernel("atom.global.add.u32 %r, [total], " + amount + "; st.global.u32 [%a], %r;", variable);
  };

  const replay::Result right = run_with("k.ptx", "\xef\xbb\xbf" + adding("1"));
  CHECK(right.verdict() == Verdict::pass);
  CHECK(right.native_launches() == 1);
  CHECK(run_with("k.ptx", adding("2")).mismatches.at(0).differences.at(0).resource == total);
  CHECK_THAT(run_with("k.ptx", "nonsense").unchecked.at(0).reason, contains("k.ptx does not load"));
  CHECK_THAT(to_string(run_with("typo.ptx", "").shortfalls.at(0)), contains("typo.ptx"));
  CHECK(run_with("k.ptx", ".version 8.0\n.target sm_89\n.address_size 64\n.entry k(.param .u32 a) { ret; }")
            .verdict() == Verdict::incomplete);
}

TEST_CASE("--require-native fails a run without a native launch") {
  TraceBuilder builder;
  const TemporaryFolder natives;
  CHECK(run(counting(builder, 1), {.native = natives.path(), .require_native = true}).verdict() ==
        Verdict::incomplete);
}
