// Replays and extracts that start at a checkpoint say what those that walk say.

#include "replay/plan.h"
#include "tests/replay/rig.h"
#include "tools/export/export.h"
#include "tools/extract/extract.h"
#include "trace/check.h"
#include "trace/copy.h"
#include "trace/outline.h"

using namespace lockstep;
using namespace lockstep::test;
using compare::Mode;
using compare::Verdict;

namespace {

/// A counter that each step raises, four steps to a frame. Step `wrong` has a golden that no engine gives.
std::filesystem::path count_up(TraceBuilder& builder, uint32_t steps, uint32_t wrong = 0) {
  const trace::KernelId kernel = add_kernel(builder, increment);
  const trace::ResourceId counter = builder.buffer(first_address, 4);
  uint32_t value = 0;
  for (uint32_t step = 1; step <= steps; ++step) {
    builder.writer().log({"cuLaunchKernel"});
    const trace::ResourceId scratch = builder.buffer(second_address + 4096 * step, 4);
    value += step == wrong ? 5 : 1;
    builder.launch(kernel, pack(first_address, first_address), {{counter, 0, pack(value)}});
    builder.event(trace::DestroyResource{scratch});
    if (step % 4 == 0) builder.next_frame();
  }
  return builder.finish();
}

auto outcome(const replay::Result& result) {
  const uint64_t launch = result.mismatches.empty() ? 0 : result.mismatches[0].launch;
  return std::tuple(result.verdict(), result.steps.checked, result.steps.unchecked, result.skipped,
                    steps_of(result.mismatches), launch, result.shortfalls);
}

}  // namespace

TEST_CASE("a selection gives the same result with checkpoints as without") {
  TraceBuilder plain;
  TraceBuilder marked(trace::Goldens::steps, 0);
  const std::filesystem::path walked = count_up(plain, 20, 10);
  const std::filesystem::path sought = count_up(marked, 20, 10);
  for (const replay::Selection& selection : std::vector<replay::Selection>{
           {{9, 9}}, {{10, 10}}, {{8, 12}}, {{20, 21}}, {{}, {3, 3}}, {{11, 20}, {1, 4}, {.only = {"k"}}}}) {
    for (const Mode mode : {Mode::isolated, Mode::chained}) {
      const replay::Options options{.mode = mode, .selection = selection, .relocate = mode == Mode::chained};
      CHECK(outcome(run(sought, options)) == outcome(run(walked, options)));
    }
  }
  CHECK(run(sought, {.selection = {{9, 9}}}).verdict() == Verdict::pass);
  CHECK(run(sought, {.selection = {{10, 10}}}).mismatches.at(0).launch == 10);
}

TEST_CASE("each step of a recording on hardware passes from a checkpoint, and so does its extract") {
  const std::filesystem::path root = LOCKSTEP_SOURCE;
  const TemporaryFolder folder;
  for (const char* name :
       {"corpora/pointers", "tests/trace/format-2-aliases", "tests/trace/format-2-mipmaps"}) {
    const trace::Reader source(root / (name + std::string(".lockstep")));
    trace::Writer writer(folder / "copy", source.header(), 0);
    writer.set_device(source.device());
    copy_calls(source, writer);
    source.for_each_event([&](const trace::Event& event) {
      copy_event(source, event, writer);
      return true;
    });
    writer.finish(source.ending());
    const trace::Reader copy(folder / "copy");
    REQUIRE(check(copy).health == trace::Health::sound);
    REQUIRE(copy.index().checkpoints.size() == source.totals().steps);
    for (uint64_t step = 2; step <= source.totals().steps; ++step) {
      INFO(name << ", step " << step);
      const replay::Options options{.selection = {{step, step}}};
      CHECK(run(folder / "copy", options).verdict() == Verdict::pass);
      tools::extract(copy, {.steps = {step, step}}, folder / "small");
      CHECK(run(folder / "small").verdict() == Verdict::pass);
    }
  }
}

TEST_CASE("planning, exporting and extracting one step decode a few chunks") {
  TraceBuilder builder(trace::Goldens::steps, 0);
  const trace::Reader reader(count_up(builder, 100));
  const replay::Plan plan = replay::make_plan(reader, {.selection = {{50, 50}}});
  CHECK(std::tuple(plan.start.position.last_step, plan.regions.size(), plan.skipped) ==
        std::tuple(49, 3, 99));
  tools::export_step(reader, {.step = 50, .folder = builder.folder() / "step"});
  CHECK(reader.chunks_decoded() < 10);

  const std::filesystem::path small = builder.folder() / "small";
  tools::extract(reader, {.steps = {50, 50}}, small);
  const uint64_t outline = reader.index().event_chunks.size();
  CHECK(reader.chunks_decoded() - outline < 30);
  CHECK(check(trace::Reader(small)).health == trace::Health::sound);
  CHECK(run(small).verdict() == Verdict::pass);
}

TEST_CASE("a checkpoint hides neither a blind spot nor damage to the events that it stands for") {
  TraceBuilder builder(trace::Goldens::steps, 0);
  SECTION("a blind spot") {
    builder.event(trace::BlindSpot{"cuSomething", "it is not modelled"});
    CHECK(run(count_up(builder, 9), {.selection = {{5, 5}}}).verdict() == Verdict::incomplete);
  }
  SECTION("damage") {
    const std::filesystem::path path = count_up(builder, 9);
    const Bytes whole = read_file(path);
    const std::vector<trace::EventChunk> chunks = trace::Reader(path).index().event_chunks;
    for (const size_t chunk : {1, 7}) {
      Bytes bytes = whole;
      bytes[chunks[chunk].offset + trace::chunk_header_size] ^= 1;
      write_file(path, bytes);
      CHECK_THROWS_AS(run(path, {.selection = {{5, 5}}}), trace::Damaged);
    }
  }
}

TEST_CASE("what lies outside a selection still counts when checkpoints stand for it") {
  TraceBuilder builder(trace::Goldens::steps, 0);
  const trace::ResourceId buffer = builder.buffer(first_address, 4);
  builder.readback(buffer, 0, 4);
  const auto fill = [&](uint64_t number, uint64_t frame) {
    builder.event(trace::Step{.number = number, .frame = frame, .operation = trace::Fill{{buffer}, {4}}});
  };
  for (uint64_t number = 2; number < 9; ++number) fill(number, number);
  replay::Options options{.selection = {{5, 5}}};
  SECTION("a blind spot after the last step") {
    builder.event(trace::BlindSpot{"cuSomething", "it is not modelled"});
    CHECK(run(builder.finish(), options).verdict() == Verdict::incomplete);
  }
  SECTION("an impossible event after it") {
    builder.event(trace::DestroyResource{9});
    CHECK_THROWS_AS(run(builder.finish(), options), trace::Damaged);
  }
  SECTION("a frame that comes again") {
    fill(9, 3);
    CHECK(run(builder.finish(), {.selection = {{}, {3, 3}}}).steps.checked == 2);
  }
  SECTION("a rule's only match, or that it has none") {
    const std::filesystem::path path = builder.finish();
    options.policy = compare::parse_policy("[[rule]]\noperation = 'readback'\n", "policy");
    CHECK(run(path, options).verdict() == Verdict::pass);
    options.policy = compare::parse_policy("[[rule]]\nkernel = 'k'\n", "policy");
    CHECK(run(path, options).verdict() == Verdict::incomplete);
  }
}

TEST_CASE("a checkpoint keeps the bytes that nothing has written, for poison") {
  TraceBuilder builder;
  const std::filesystem::path path = builder.folder() / "verified";
  trace::Writer writer(path, {.knows_writes = true}, 0);
  writer.append(trace::Module{1, writer.put_blob(as_bytes(ptx_kernel("")))});
  writer.append(trace::Kernel{1, 1, "k", {{0, 8}, {8, 8}}});
  writer.append(trace::Resource{.id = 1, .size = 4, .address = first_address});
  writer.append(trace::Contents{.unwritten = {{1, 0, writer.put_blob(pack(-1)).pages[0]}}});
  const trace::Launch launch{.kernel = 1, .parameters = pack(first_address, first_address)};
  writer.append(trace::Step{.number = 1, .operation = launch});
  // The reference wrote zeros here, and this kernel writes nothing.
  writer.append(trace::Step{.number = 2, .operation = launch, .unwritten = {{1, 0, trace::zero_page()}}});
  writer.finish({.complete = true});
  CHECK(run(path, {.selection = {{2, 2}}, .poison = false}).verdict() == Verdict::pass);
  CHECK(run(path, {.selection = {{2, 2}}}).verdict() == Verdict::mismatch);
}

TEST_CASE("skipped launches before a checkpoint still run a native kernel's prep") {
  TraceBuilder builder(trace::Goldens::steps, 0);
  const std::filesystem::path path = count_up(builder, 6);
  // Its prep keeps *b for as long as b is the same, so all launches but the first get a stale value.
  const std::string stale =
      ptx_kernel("ld.global.u32 %r, [kept]; add.u32 %r, %r, 1; st.global.u32 [%a], %r;", R"(
.visible .global .u32 kept;
.visible .global .u32 d4r_prep_blocks = 1;
.visible .global .u32 d4r_prep_key_at = 9;
.visible .entry k_prep(.param .u64 a, .param .u64 b) {
  .reg .b64 %b; .reg .b32 %r;
  ld.param.u64 %b, [b]; ld.global.u32 %r, [%b]; st.global.u32 [kept], %r; ret;
})");
  const std::filesystem::path native = builder.folder() / "native";
  create_directory(native);
  write_file(native / "k.ptx", as_bytes(stale));
  CHECK(run(path, {.selection = {{1, 1}}, .native = native}).verdict() == Verdict::pass);
  CHECK(run(path, {.selection = {{5, 5}}, .native = native}).verdict() == Verdict::mismatch);
}

TEST_CASE("after a fault the next worker starts at a checkpoint, with golden state") {
  TraceBuilder builder(trace::Goldens::steps, 0);
  const trace::KernelId kernel = add_kernel(builder, increment);
  const trace::ResourceId counter = builder.buffer(first_address, 4);
  for (uint32_t step = 1; step <= 6; ++step)
    builder.launch(kernel, pack(first_address, step % 2 == 0 ? 0 : first_address),
                   {{counter, 0, pack(step)}});
  const replay::Result result = run(builder.finish());
  CHECK(steps_of(result.mismatches) == Steps{2, 4, 6});
  CHECK(result.mismatches.back().launch == 6);
  CHECK(result.steps.checked == 6);
}

TEST_CASE("a pointer that dangles at a checkpoint finds the buffer that takes its address") {
  TraceBuilder builder(trace::Goldens::steps, 0);
  const trace::KernelId follow =
      add_kernel(builder, "ld.global.u64 %x, [%b]; mov.u32 %r, 7; st.global.u32 [%x], %r;");
  const trace::ResourceId table = builder.buffer(first_address, 16);
  const trace::ResourceId freed = builder.buffer(second_address, 4);
  builder.upload(table, 0, pack(second_address));
  builder.event(trace::DestroyResource{freed});
  builder.readback(table, 8, 8);
  builder.readback(table, 8, 8);
  const trace::ResourceId again = builder.buffer(second_address, 4);
  builder.launch(follow, pack(first_address, first_address), {{again, 0, pack(7)}});
  builder.buffer(second_address + 4096, 4);
  const replay::Result result = run(builder.finish(), {.selection = {{3, 4}}, .relocate = true});
  CHECK(result.verdict() == Verdict::pass);
  CHECK(result.moved == 2);  // Not the last buffer, which nothing points to.
}

TEST_CASE("a long trace is outlined without being decoded, up to a size") {
  const TemporaryFolder folder;
  trace::Writer writer(folder / "long", {});
  writer.append(trace::Resource{.id = 1, .size = 4, .address = first_address});
  constexpr uint64_t steps = 100'001;
  for (uint64_t number = 1; number <= steps; ++number)
    writer.append(trace::Step{.number = number, .operation = trace::Fill{{1}, {4}}});
  writer.finish({.complete = true});
  const trace::Reader reader(folder / "long");
  trace::make_outline(reader);
  CHECK(reader.chunks_decoded() <= 1);
  trace::make_outline(reader, 1);
  CHECK(reader.chunks_decoded() >= reader.index().event_chunks.size() - 1);
  tools::extract(reader, {.steps = {steps / 2, steps / 2}}, folder / "small");

  uint64_t outlined = 0;
  for_each_outlined_event(trace::Reader(folder / "small"), [&](const trace::Event& event) {
    outlined += std::holds_alternative<trace::Step>(event) ? 1 : 0;
    return true;
  });
  CHECK(outlined == steps);
}
