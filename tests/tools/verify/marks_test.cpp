// --repeat, --poison, and what verification writes into a trace. The cpu engine stands in for the reference.

#include "report/json.h"
#include "report/terminal.h"
#include "tests/replay/rig.h"
#include "tools/verify/verify.h"
#include "trace/check.h"
#include "trace/describe.h"

namespace lockstep::test {
namespace {

using compare::Mode;
using compare::Verdict;

constexpr uint32_t blocks = 16;

/// *a = the block that ran last, so it depends on the order of blocks.
const std::string race = "mov.u32 %r, %ctaid.x; atom.global.exch.b32 %s, [%a], %r;";
/// a[0] = 0, a[1] = 7
const std::string zero_and_seven = "st.global.u32 [%a], 0; st.global.u32 [%a+4], 7;";

void launch_blocks(TraceBuilder& builder, trace::KernelId kernel, const Write& write) {
  builder.step(
      trace::Launch{.kernel = kernel, .grid = {blocks}, .parameters = pack(first_address, second_address)},
      {write});
}

/// Step 2 races, between two steps that do not.
std::filesystem::path racing_trace(TraceBuilder& builder) {
  const auto raced = builder.buffer(first_address, 4);
  const auto other = builder.buffer(second_address, 8);
  const auto steady = builder.kernel(builder.module(ptx_kernel(zero_and_seven)), "k", {8, 8});
  builder.launch(steady, pack(second_address, first_address), {{other, 0, pack(0U, 7U)}});
  launch_blocks(builder, add_kernel(builder, race), {raced, 0, pack(blocks - 1)});
  builder.readback(other, 0, 8);
  return builder.finish();
}

tools::Verification verify(const std::filesystem::path& trace) {
  tools::Verification outcome = tools::verify(trace, {.engine = "cpu"});
  CHECK(trace::check(trace::Reader(trace)).health == trace::Health::sound);
  return outcome;
}

trace::Summary summary_of(const std::filesystem::path& trace) {
  return summarise(trace::Reader(trace));
}

std::string dump_of(const std::filesystem::path& trace) {
  std::string text;
  trace::State state;
  trace::Reader(trace).for_each_event([&](const trace::Event& event) {
    text += describe(event, state) + '\n';
    state.apply(event);
    return true;
  });
  return text;
}

std::filesystem::path port(const TraceBuilder& builder, const std::string& body) {
  std::filesystem::create_directories(builder.folder() / "port");
  write_file(builder.folder() / "port" / "k.ptx", as_bytes(ptx_kernel(body)));
  return builder.folder() / "port";
}

compare::Policy within(int steps) {
  return compare::parse_policy(
      fmt::format("[[rule]]\nsteps = \"2\"\nparameter = 0\ntype = \"u32\"\nmax_steps = {}\n", steps),
      "policy");
}

TEST_CASE("repeating finds the step that varies, though its first run matches") {
  TraceBuilder builder;
  const auto trace = racing_trace(builder);
  CHECK(run(trace).verdict() == Verdict::pass);
  for (const Mode mode : {Mode::isolated, Mode::chained}) {
    const replay::Result result = run(trace, {.mode = mode, .repeat = 6});
    CHECK(steps_of(result.mismatches) == Steps{2});
    CHECK(result.steps.total() == 3);
    REQUIRE(result.flaky.size() == 1);
    CHECK(result.flaky[0].step == 2);
    CHECK(result.flaky[0].mismatched_runs > 0);
    CHECK(result.flaky[0].mismatched_runs < 6);
  }
  const replay::Result tolerated = run(trace, {.repeat = 6, .policy = within(blocks)});
  CHECK(tolerated.verdict() == Verdict::pass);
  CHECK(tolerated.flaky.size() == 1);
}

TEST_CASE("a step that is wrong in the same way each time does not vary, and does not verify") {
  TraceBuilder builder;
  const auto target = builder.buffer(first_address, 8);
  builder.launch(add_kernel(builder, zero_and_seven), pack(first_address, first_address),
                 {{target, 0, pack(0U, 8U)}});
  const auto trace = builder.finish();
  CHECK(run(trace, {.repeat = 3}).flaky.empty());
  const tools::Verification outcome = verify(trace);
  CHECK(outcome.verdict == Verdict::mismatch);
  CHECK(outcome.varying.empty());
  CHECK(run(trace).verdict() == Verdict::mismatch);
}

TEST_CASE("a step that varies on the reference is marked, and passes only under a tolerance") {
  TraceBuilder builder;
  const auto raced = builder.buffer(first_address, 4);
  const auto other = builder.buffer(second_address, 4);
  builder.upload(other, 0, pack(1U));
  launch_blocks(builder, add_kernel(builder, race), {raced, 0, pack(3U)});
  builder.readback(other, 0, 4);
  const auto trace = builder.finish();
  REQUIRE(run(trace).verdict() == Verdict::mismatch);

  const tools::Verification outcome = verify(trace);
  CHECK(outcome.verdict == Verdict::pass);
  CHECK(steps_of(outcome.varying) == Steps{2});
  CHECK(outcome.need_zeros.empty());
  CHECK_THAT(report::to_text(summary_of(trace)), contains("k varies in up to 1 byte"));
  CHECK_THAT(report::to_json(summary_of(trace)), contains("varying_steps"));
  CHECK(summary_of(trace).marks.at(0).varying == Steps{2});
  CHECK_THAT(dump_of(trace), contains("; varies in up to 1 byte"));

  const replay::Result exact = run(trace);
  CHECK(exact.verdict() == Verdict::incomplete);
  CHECK(exact.vary_on_reference == 1);
  REQUIRE(steps_of(exact.unchecked) == Steps{2});
  CHECK(exact.unchecked[0].varies_on_reference->differing_bytes == 1);
  CHECK(run(trace, {.policy = within(blocks)}).verdict() == Verdict::pass);
  CHECK(run(trace, {.policy = within(1)}).verdict() == Verdict::mismatch);

  // Luck is no pass, and the mark is no licence for stray writes.
  const std::string lucky = "st.global.u32 [%a], 3;";
  CHECK(run(trace, {.native = port(builder, lucky)}).verdict() == Verdict::incomplete);
  CHECK(run(trace, {.native = port(builder, lucky + "st.global.u32 [%b], 9;")}).verdict() ==
        Verdict::mismatch);
}

TEST_CASE("a launch that agrees by luck is marked with others of its kernel and shape") {
  TraceBuilder builder;
  const auto raced = builder.buffer(first_address, 4);
  const auto is_calm = builder.buffer(second_address, 4);
  const auto kernel =
      add_kernel(builder,
                 "ld.global.u32 %s, [%b]; sub.u32 %s, 1, %s; mov.u32 %r, %ctaid.x; mul.lo.u32 %r, %r, %s;"
                 "atom.global.exch.b32 %s, [%a], %r;");
  launch_blocks(builder, kernel, {raced, 0, pack(3U)});
  builder.upload(is_calm, 0, pack(1U));
  launch_blocks(builder, kernel, {raced, 0, pack(0U)});
  builder.launch(kernel, pack(first_address, second_address), {});
  const auto trace = builder.finish();
  const tools::Verification outcome = verify(trace);
  CHECK(outcome.verdict == Verdict::pass);
  CHECK(steps_of(outcome.varying) == Steps{1, 3});
  CHECK(steps_of(run(trace).unchecked) == Steps{1, 3});
}

TEST_CASE("with hashes alone, what follows a step that varies cannot be verified") {
  TraceBuilder builder(trace::Goldens::hashes);
  const auto raced = builder.buffer(first_address, 4);
  launch_blocks(builder, add_kernel(builder, race), {raced, 0, pack(3U)});
  builder.readback(raced, 0, 4);
  const auto trace = builder.finish();
  const tools::Verification outcome = verify(trace);
  CHECK(outcome.verdict == Verdict::incomplete);
  CHECK(steps_of(outcome.varying) == Steps{1});
  CHECK(steps_of(run(trace).unchecked) == Steps{1, 2});
}

TEST_CASE("poison shows a zero that was not written, and a read of what nothing wrote") {
  TraceBuilder builder;
  // The second page has nothing but a written zero, so no golden names it.
  const uint64_t start = trace::page_size - 4;
  const auto target = builder.buffer(first_address, 2 * trace::page_size);
  const auto copy = builder.buffer(second_address, 16);
  builder.launch(add_kernel(builder, "st.global.u32 [%a], 7; st.global.u32 [%a+4], 0;"),
                 pack(first_address + start, second_address), {{target, start, pack(7U, 0U)}});
  builder.step(trace::Copy{{target, start, 16, 16}, {copy, 0, 16, 16}, {16}}, {{copy, 0, pack(7U, 0U)}});
  builder.readback(copy, 0, 16);
  const auto trace = builder.finish();

  const replay::Result unverified = run(trace, {.poison = true});
  CHECK(unverified.verdict() == Verdict::incomplete);
  CHECK_FALSE(unverified.poisoned);
  REQUIRE(verify(trace).verdict == Verdict::pass);

  for (const Mode mode : {Mode::isolated, Mode::chained}) {
    for (const bool relocate : {false, true}) {
      const auto poisoned = [&](const std::filesystem::path& native) {
        return run(trace, {.mode = mode, .native = native, .relocate = relocate});
      };
      CHECK(poisoned({}).verdict() == Verdict::pass);

      const auto lazy = port(builder, "st.global.u32 [%a], 7;");
      CHECK(run(trace, {.mode = mode, .native = lazy, .poison = false}).verdict() == Verdict::pass);
      const replay::Result unwritten = poisoned(lazy);
      REQUIRE(unwritten.verdict() == Verdict::mismatch);
      CHECK(unwritten.mismatches[0].step == 1);
      CHECK(unwritten.mismatches[0].poisoned_bytes == 4);
      CHECK(unwritten.mismatches[0].differences[0].first_byte == trace::page_size);

      const auto adding =
          port(builder,
               "ld.global.u32 %r, [%a]; add.u32 %r, %r, 7; st.global.u32 [%a], %r; st.global.u32 [%a+4], 0;");
      CHECK(run(trace, {.mode = mode, .native = adding, .poison = false}).verdict() == Verdict::pass);
      CHECK(poisoned(adding).verdict() == Verdict::mismatch);
    }
  }
  CHECK(run(trace, {.selection = {.steps = {3, 3}}, .poison = true}).verdict() == Verdict::pass);
}

TEST_CASE("a port is not blamed for reading what the recorded kernel reads") {
  // Over poison the first gives another result, and the second faults.
  for (const std::string& body :
       {increment, "ld.global.u64 %x, [%b]; setp.ne.u64 %p, %x, 0; @%p trap;" + increment}) {
    TraceBuilder builder;
    const auto target = builder.buffer(first_address, 4);
    builder.buffer(second_address, 8);
    builder.launch(add_kernel(builder, body), pack(first_address, second_address), {{target, 0, pack(1U)}});
    builder.readback(target, 0, 4);
    const auto trace = builder.finish();
    const tools::Verification outcome = verify(trace);
    CHECK(outcome.verdict == Verdict::pass);
    CHECK(steps_of(outcome.need_zeros) == Steps{1});
    CHECK_THAT(report::to_text(summary_of(trace)),
               contains("k reads memory that nothing has written: step 1"));
    CHECK_THAT(dump_of(trace), contains("; reads memory that nothing has written"));

    for (const Mode mode : {Mode::isolated, Mode::chained}) {
      const replay::Result over_zeros = run(trace, {.mode = mode, .native = port(builder, body)});
      CHECK(over_zeros.verdict() == Verdict::pass);
      CHECK_THAT(to_string(over_zeros.notes.at(0)),
                 contains("the recorded k reads memory that nothing has written"));
    }
    const replay::Result recorded = run(trace, {.poison = true});
    CHECK(steps_of(recorded.mismatches) == Steps{1});
    CHECK(recorded.steps.checked == 2);
    const replay::Result ported = run(trace, {.native = port(builder, body), .poison = true});
    CHECK(ported.mismatches.empty());
    CHECK(steps_of(ported.unchecked) == Steps{1});
    CHECK(run(trace, {.mode = Mode::chained, .poison = true}).verdict() == Verdict::incomplete);
  }
}

/// A verified trace of one launch, which leaves `golden` in a new buffer.
std::filesystem::path verified(TraceBuilder& builder, const std::string& body, const Bytes& golden) {
  const auto target = builder.buffer(first_address, golden.size());
  builder.launch(add_kernel(builder, body), pack(first_address, 0UL), {{target, 0, golden}});
  std::filesystem::path trace = builder.finish();
  REQUIRE(verify(trace).verdict == Verdict::pass);
  return trace;
}

TEST_CASE("a trace with a gap does not know its writes") {
  TraceBuilder builder;
  builder.gap({});
  CHECK_FALSE(run(verified(builder, zero_and_seven, pack(0, 7))).poisoned);
}

TEST_CASE("poison hides no missing store of its own value") {
  TraceBuilder builder;
  const auto trace = verified(builder, "st.global.u32 [%a], 7; st.global.u32 [%a+4], -1;", pack(7, -1));
  CHECK(run(trace, {.native = port(builder, "st.global.u32 [%a], 7;")}).verdict() == Verdict::mismatch);
}

TEST_CASE("a tolerance covers a computed -1, but not poison") {
  TraceBuilder builder;
  const auto trace = verified(builder, zero_and_seven, pack(0, 7));
  const auto policy =
      compare::parse_policy("[[rule]]\nparameter = 0\ntype = \"i32\"\nmax_steps = 1\n", "policy");
  const auto verdict = [&](const std::string& body) {
    return run(trace, {.native = port(builder, body + "st.global.u32 [%a+4], 7;"), .policy = policy})
        .verdict();
  };
  CHECK(verdict("st.global.u32 [%a], -1;") == Verdict::pass);
  CHECK(verdict("") == Verdict::incomplete);
}

TEST_CASE("a port is not blamed for poison that the recorded kernel loads and survives") {
  TraceBuilder builder;
  const auto trace = verified(builder, "red.global.max.s32 [%a], 7;", pack(7));
  CHECK(run(trace, {.native = port(builder, "red.global.max.u32 [%a], 7;")}).verdict() ==
        Verdict::incomplete);
  CHECK(run(trace, {.native = port(builder, "red.global.max.u32 [%a], 8;")}).verdict() == Verdict::mismatch);
}

TEST_CASE("a kernel that faults over poison leaves other buffers poisoned") {
  TraceBuilder builder;
  const auto target = builder.buffer(first_address, 8);
  builder.buffer(second_address, 4);
  const std::string trapping = "ld.global.u32 %r, [%a]; setp.ne.u32 %p, %r, 0; @%p trap;";
  builder.launch(builder.kernel(builder.module(named("check", trapping)), "check", {8, 8}),
                 pack(second_address, 0UL), {});
  builder.launch(add_kernel(builder, zero_and_seven), pack(first_address, 0UL), {{target, 0, pack(0U, 7U)}});
  const auto trace = builder.finish();
  REQUIRE(steps_of(verify(trace).need_zeros) == Steps{1});
  CHECK(run(trace).verdict() == Verdict::pass);
  CHECK(steps_of(run(trace, {.native = port(builder, "st.global.u32 [%a+4], 7;")}).mismatches) == Steps{2});
}

TEST_CASE("a step that needs zeros in one buffer keeps the poison in its output") {
  TraceBuilder builder;
  const auto target = builder.buffer(first_address, 8);
  const auto counter = builder.buffer(second_address, 4);
  const std::string count = "red.global.add.u32 [%b], 1;";
  builder.launch(add_kernel(builder, count + zero_and_seven), pack(first_address, second_address),
                 {{target, 0, pack(0U, 7U)}, {counter, 0, pack(1U)}});
  const auto trace = builder.finish();
  REQUIRE(steps_of(verify(trace).need_zeros) == Steps{1});
  CHECK(run(trace, {.native = port(builder, count + zero_and_seven)}).verdict() == Verdict::pass);
  CHECK(run(trace, {.native = port(builder, count + "st.global.u32 [%a+4], 7;")}).verdict() ==
        Verdict::incomplete);
}

TEST_CASE("poison comes back after a step that needs zeros") {
  TraceBuilder builder;
  const auto target = builder.buffer(first_address, 16);
  const auto counter = builder.kernel(builder.module(named("count", increment)), "count", {8, 8});
  builder.launch(counter, pack(first_address + 8, first_address + 8), {{target, 8, pack(1U)}});
  builder.launch(add_kernel(builder, zero_and_seven), pack(first_address, 0UL), {{target, 0, pack(0U, 7U)}});
  const auto trace = builder.finish();
  REQUIRE(steps_of(verify(trace).need_zeros) == Steps{1});
  const Mode mode = GENERATE(Mode::isolated, Mode::chained);
  CHECK(run(trace, {.mode = mode}).verdict() == Verdict::pass);
  const auto lazy = port(builder, "st.global.u32 [%a+4], 7;");
  CHECK(steps_of(run(trace, {.mode = mode, .native = lazy}).mismatches) == Steps{2});
}

TEST_CASE("a step that varies may add to memory that nothing has written") {
  TraceBuilder builder;
  const auto raced = builder.buffer(first_address, 8);
  launch_blocks(builder, add_kernel(builder, race + "red.global.add.f32 [%a+4], 1.0;"),
                {raced, 0, pack(3U, 16.0F)});
  const auto trace = builder.finish();
  REQUIRE(steps_of(verify(trace).varying) == Steps{1});
  const auto policy =
      compare::parse_policy("[[rule]]\nparameter = 0\ntype = \"u32\"\nmax_steps = 16\n", "policy");
  CHECK(run(trace, {.policy = policy}).verdict() == Verdict::pass);
}

}  // namespace
}  // namespace lockstep::test
