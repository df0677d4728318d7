// What a recording holds.

#include <algorithm>

#include "tests/capture/recorded.h"

namespace lockstep::test {
namespace {

using namespace trace;

std::vector<uint64_t> numbers(const std::vector<Step>& steps) {
  std::vector<uint64_t> found(steps.size());
  std::ranges::transform(steps, found.begin(), &Step::number);
  return found;
}

TEST_CASE("copies, fills and launches become steps") {
  const Goldens level = GENERATE(Goldens::steps, Goldens::hashes, Goldens::readbacks);
  const Recorded run("basic", {.goldens = level});
  CHECK(run.outcome.ending == Ending{.complete = true});
  CHECK(run.warnings.empty());
  CHECK(run.reader->device().origin == (is_on_gpu() ? Origin::nvidia : Origin::cpu));
  REQUIRE(numbers(run.steps) == std::vector<uint64_t>{1, 2, 3, 4, 5});

  CHECK(std::get<Copy>(run.steps[0].operation).to.offset == page_size);
  CHECK(run.word_copied(run.steps[0]) == 5);
  const Bytes& parameters = std::get<Launch>(run.steps[1].operation).parameters;
  REQUIRE(parameters.size() == 16);
  CHECK(load<uint64_t>(parameters.data()) == 3);
  CHECK(load<uint64_t>(&parameters[8]) == run.all<Resource>().at(0).address + page_size);
  CHECK(std::get<Fill>(run.steps[2].operation).value == 0xabcd);
  CHECK(std::get<Fill>(run.steps[2].operation).extent.width == 4);
  CHECK(run.word_copied(run.steps[4]) == 8);
  CHECK(run.steps[4].changes.empty());

  const Bytes eight{8};
  const Bytes filled{0xcd, 0xab, 0xcd, 0xab};
  if (level == Goldens::readbacks) {
    for (const Step& step : run.steps) CHECK(step.changes.empty());
  } else {
    CHECK(run.steps[1].changes == std::vector<PageChange>{{1, 1, hash_page(eight)}});
    CHECK(run.steps[2].changes == std::vector<PageChange>{{1, 2, hash_page(filled)}});
    CHECK(run.steps[3].changes == std::vector<PageChange>{{1, 0, hash_page(eight)}});
  }
  CHECK(run.reader->has_page(hash_page(filled)) == (level == Goldens::steps));
}

TEST_CASE("every call is logged, and none of the recorder's own") {
  const Recorded run("basic");
  REQUIRE(run.calls.size() == 13);
  CHECK(run.calls[0].name == "cuInit");
  CHECK(run.calls.at(run.steps.at(1).call - 1).name == "cuLaunchKernel");
  const Call& fill = run.calls.at(run.steps.at(2).call - 1);
  CHECK(fill.name == "cuMemsetD16_v2");
  CHECK(fill.arguments ==
        std::vector<uint64_t>{run.all<Resource>().at(0).address + 2 * page_size, 0xabcd, 2});
  CHECK(run.calls[11].result != 0);
}

TEST_CASE("new memory is zero, even where old data lay") {
  const Recorded run("reused_memory", {.goldens = Goldens::readbacks});
  CHECK(run.word_copied(run.steps.at(1)) == 0);
}

TEST_CASE("every way to launch gives the same step") {
  const Recorded run("launch_forms");
  REQUIRE(run.steps.size() == 4);
  REQUIRE(run.all<Kernel>().size() == 1);
  CHECK(run.all<Kernel>()[0].parameters == std::vector<Parameter>{{0, 4}, {8, 8}});
  for (uint32_t i = 0; i < 3; ++i) {
    const auto& launch = std::get<Launch>(run.steps[i].operation);
    CHECK(load<uint64_t>(launch.parameters.data()) == 1);
    REQUIRE(launch.attributes.size() == 1);
    CHECK(launch.attributes[0].value == 1024);
    CHECK(launch.shared_bytes == (i == 1 ? 16 : 0));
    CHECK(run.word_written(run.steps[i]) == i + 1);
  }
  CHECK(run.steps[2].stream == reinterpret_cast<uintptr_t>(cuda::CU_STREAM_PER_THREAD));
  CHECK(run.state_before(0).modules().empty());
}

TEST_CASE("a module that is used is stored, with all its variables") {
  const Recorded run("variables");
  REQUIRE(run.all<Module>().size() == 1);
  CHECK_THAT(std::string(as_text(run.reader->read_blob(run.all<Module>()[0].image))), contains(".entry add"));
  const State state = run.state_before(1);
  std::map<std::string, uint32_t> values;
  for (const auto& [id, variable] : state.resources())
    values[variable.resource.name] = run.word_in(variable.page(0));
  CHECK(values == std::map<std::string, uint32_t>{{"counter", 7}, {"unasked", 9}});
  CHECK(run.word_written(run.steps.at(0)) == 0);
  CHECK(run.word_written(run.steps.at(1)) == 8);
  CHECK(run.state_before(0).resources().empty());
}

TEST_CASE("each of the runtime's libraries gets its own variables, whenever it is first used") {
  const Recorded run("runtime_images");
  std::map<std::string, ModuleId> owners;
  for (const Resource& variable : run.all<Resource>()) owners[variable.name] = variable.module;
  CHECK(owners == std::map<std::string, ModuleId>{
                      {"at_once", 1}, {"overtaken", 2}, {"overtaking", 3}, {"counter", 4}, {"unasked", 4}});
  for (size_t step = 0; step < 3; ++step) CHECK(run.word_written(run.steps.at(step)) == 0);
  // Four images, and the values 5, 7 and 9: nothing of the library that never ran.
  CHECK(run.reader->totals().pages == 7);
}

TEST_CASE("surfaces get tagged handles unless asked not to") {
  const bool tag = GENERATE(true, false);
  const Recorded run("surfaces", {.tag_handles = tag});
  const Object surface = run.all<Object>().at(0);
  CHECK(is_tagged(surface.handle) == tag);
  CHECK(load<uint64_t>(std::get<Launch>(run.steps.at(0).operation).parameters.data()) == surface.handle);
  CHECK(run.word_in(run.steps[0].changes.at(0).hash, 5) == 42);
  CHECK(run.word_copied(run.steps.at(1), 3) == 42);
  CHECK(run.all<DestroyObject>().at(0).handle == surface.handle);
}

TEST_CASE("--frames keeps step numbers, and the state at its start") {
  const Goldens level = GENERATE(Goldens::steps, Goldens::hashes, Goldens::readbacks);
  const Recorded run("frames", {.goldens = level, .frames = {2, 3}, .frame_end = "pres*"});
  CHECK(run.outcome.ending.complete);
  REQUIRE(numbers(run.steps) == std::vector<uint64_t>{4, 5, 6, 7, 8, 9});
  CHECK(run.steps[2].frame == 2);
  CHECK(run.steps[2].ends_frame);
  CHECK(run.steps[3].frame == 3);
  CHECK_FALSE(run.steps[3].ends_frame);
  const State state = run.state_before(4);
  CHECK(run.word_in(state.live(1).page(0)) == 10);
  CHECK(run.word_in(state.live(1).page(1)) == 1);
}

TEST_CASE("--kernel keeps matching launches, and the state before each") {
  const Goldens level = GENERATE(Goldens::steps, Goldens::hashes);
  const Recorded run("frames", {.goldens = level, .kernels = {.only = {"add"}}});
  REQUIRE(numbers(run.steps) == std::vector<uint64_t>{2, 5, 8, 11});
  CHECK(run.all<Kernel>().size() == 1);
  const State state = run.state_before(8);
  CHECK(run.word_in(state.live(1).page(0)) == 20);
  CHECK(run.word_in(state.live(1).page(1)) == 3);
  CHECK(run.steps[2].changes == std::vector<PageChange>{{1, 0, hash_page(Bytes{30})}});
}

TEST_CASE("a pattern that matches nothing is warned about") {
  const Recorded run("frames", {.frame_end = "absent", .kernels = {.only = {"missing"}}});
  REQUIRE(run.warnings.size() == 2);
  CHECK_THAT(run.warnings[0], contains("'absent'"));
  CHECK_THAT(run.warnings[1], contains("'missing'"));
}

TEST_CASE("copies of pinned memory hold what the stream saw") {
  const Recorded run("pinned_copies", {.goldens = GENERATE(Goldens::steps, Goldens::readbacks)});
  CHECK(run.outcome.ending.complete);
  REQUIRE(run.steps.size() == 10);
  for (uint32_t round = 0; round < 3; ++round) {
    CHECK(run.word_copied(run.steps[3 * round + 1]) == round + 1);
    CHECK(run.word_copied(run.steps[3 * round + 2]) == round + 1);
  }
  CHECK(run.word_copied(run.steps[9]) == 3);
}

TEST_CASE("more pages and calls than the rings hold all arrive") {
  const Recorded run("flood");
  const Step& upload = run.steps.at(0);
  REQUIRE(upload.changes.size() == 1100);
  CHECK(run.word_in(upload.changes.back().hash) == 1099 * page_size / 4 + 1);
  CHECK(std::get<Copy>(upload.operation).host_data.pages.back() == upload.changes.back().hash);
  CHECK(run.calls.size() == 100006);
}

TEST_CASE("steps from many threads are kept apart") {
  const Recorded run("threads");
  REQUIRE(run.steps.size() == 80);
  for (const Step& step : run.steps) {
    const bool is_launch = std::holds_alternative<Launch>(step.operation);
    CHECK((is_launch ? run.word_written(step) : run.word_copied(step)) == 6);
    CHECK(run.calls.at(step.call - 1).name == (is_launch ? "cuLaunchKernel" : "cuMemcpyDtoH_v2"));
  }
  CHECK(std::ranges::max(run.calls, {}, &Call::thread).thread == 5);
}

TEST_CASE("a context takes its resources and modules with it") {
  const Recorded run("contexts");
  CHECK(run.warnings.empty());
  REQUIRE(run.steps.size() == 3);
  CHECK(run.word_written(run.steps[1]) == 0x02020202);
  CHECK(run.word_written(run.steps[2]) == 3);
  CHECK(run.state_before(3).resources().size() == 3);
  CHECK(run.state_before(0).resources().empty());
  CHECK(run.state_before(0).modules().empty());
}

TEST_CASE("a call that is not modelled is a step of its own, named once", "[cpu]") {
  const Recorded run("unmodelled_step");
  REQUIRE(run.steps.size() == 3);
  CHECK(std::get<UnmodelledCall>(run.steps[1].operation).name == "cuLaunchKernelEx");
  CHECK(run.word_written(run.steps[1]) == 12);
  REQUIRE(run.warnings.size() == 1);
  CHECK_THAT(run.warnings[0], contains("cuLaunchKernelEx"));
}

// NVIDIA's driver refuses an attribute that it does not know.
TEST_CASE("a launch attribute is recorded, passed over, or makes the step unmodelled", "[cpu]") {
  const Recorded run("launch_attributes");
  REQUIRE(run.steps.size() == 4);
  CHECK(std::get<Launch>(run.steps[0].operation).cooperative);
  CHECK(std::get<Launch>(run.steps[1].operation).cluster == Dim3{1, 1, 1});
  CHECK_FALSE(std::get<Launch>(run.steps[2].operation).cooperative);
  CHECK(std::get<UnmodelledCall>(run.steps[3].operation).name == "cuLaunchKernelEx");
  CHECK_THAT(run.warnings.at(0), contains("launch attribute 1000"));
}

TEST_CASE("what the host wrote to pinned memory is an input, and what a kernel wrote a golden") {
  const Recorded run("pinned_parameter");
  CHECK(run.all<Resource>().back().memory == MemoryKind::host);
  CHECK(run.word_in(run.all<Contents>().back().pages.at(0).hash) == 1);
  CHECK(run.word_written(run.steps.at(0)) == 2);
}

TEST_CASE("without goldens, exposed memory is read back after each launch") {
  const Recorded run("pinned_parameter", {.goldens = Goldens::readbacks});
  REQUIRE(run.steps.size() == 2);
  CHECK(run.steps[0].changes.empty());
  CHECK(run.word_copied(run.steps[1]) == 2);
}

TEST_CASE("a launch that is captured is no step") {
  const Recorded run("stream_capture");
  CHECK(run.steps.size() == 2);
  CHECK(run.all<BlindSpot>().empty());
}

TEST_CASE("the readbacks level does not wait for a stream", "[.][gpu]") {
  const Recorded run("held_stream", {.goldens = Goldens::readbacks});
  CHECK(run.outcome.ending.complete);
  REQUIRE(run.steps.size() == 3);
  CHECK(run.word_copied(run.steps[1]) == 1);
}

}  // namespace
}  // namespace lockstep::test
