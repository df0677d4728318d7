#include "tools/extract/extract.h"

#include "tests/replay/rig.h"
#include "trace/check.h"

namespace lockstep::test {
namespace {

using compare::Verdict;
using trace::page_size;

constexpr uint64_t third_address = 0x7f1280000000;
constexpr uint64_t variable_address = 0x7f12c0000000;

struct Extract {
  Extract(const std::filesystem::path& source, const tools::ExtractOptions& options) {
    tools::extract(trace::Reader(source), options, path);
    CHECK(trace::check(trace::Reader(path)).health == trace::check(trace::Reader(source)).health);
  }

  bool holds(const Bytes& page) const { return trace::Reader(path).has_page(trace::hash_page(page)); }

  TemporaryFolder folder;
  std::filesystem::path path = folder / "small.lockstep";
};

TEST_CASE("an extract keeps what pointers in memory lead to, and nothing else") {
  TraceBuilder builder;
  const auto table = builder.buffer(first_address, 2 * page_size);
  const auto target = builder.buffer(second_address, 64);
  const auto other = builder.buffer(third_address, 64);
  const auto unused = builder.module(ptx_kernel("", ".global .u32 v;"));
  builder.variable(unused, "v", variable_address, pack(77U));
  const auto follow = add_kernel(builder,
                                 "ld.global.v2.u32 {%r, %s}, [%b]; mov.b64 %x, {%r, %s};"
                                 "ld.global.u32 %r, [%x]; st.global.u32 [%a], %r;");
  const auto straddle = add_kernel(builder,
                                   "ld.global.u32 %r, [%b]; ld.global.u32 %s, [%b+4]; mov.b64 %x, {%r, %s};"
                                   "ld.global.u32 %r, [%x]; st.global.u32 [%a], %r;");
  const bool across_pages = GENERATE(false, true);
  const uint64_t at = across_pages ? page_size - 4 : 8;
  builder.upload(target, 0, pack(42U));
  builder.upload(other, 0, pack(43U));
  builder.upload(table, at, pack(second_address));
  builder.launch(across_pages ? straddle : follow, pack(first_address, first_address + at),
                 {{table, 0, pack(42U)}});
  const auto source = builder.finish();

  const Extract small(source, {.steps = {4, 4}});
  CHECK(run(small.path).verdict() == Verdict::pass);
  CHECK(run(small.path, {.relocate = true}).verdict() == Verdict::pass);
  CHECK(trace::Reader(small.path).totals().modules == 1);
  CHECK(small.holds(pack(42U)));
  CHECK_FALSE(small.holds(pack(43U)));
  CHECK_FALSE(small.holds(pack(77U)));
  CHECK(Extract(source, {.steps = {4, 4}, .all_memory = true}).holds(pack(43U)));
}

TEST_CASE("a stray write of zeros shows in an extract that lacks its victim's data") {
  TraceBuilder builder;
  const auto own = builder.buffer(first_address, 256);
  const auto victim = builder.buffer(first_address + 512, 256);
  const auto kernel = add_kernel(builder, increment + "st.global.u32 [%a+512], 0;");
  builder.upload(victim, 0, pack(7U));
  builder.launch(kernel, pack(first_address, first_address + 4), {{own, 0, pack(1U)}});
  const Extract small(builder.finish(), {.steps = {2, 2}});
  CHECK_FALSE(small.holds(pack(7U)));
  CHECK(run(small.path).mismatches.at(0).differences.at(0).resource == victim);
}

TEST_CASE("an extract keeps numbers, variables and the policy's verdict, also when extracted again") {
  TraceBuilder builder;
  const auto buffer = builder.buffer(first_address, 64);
  const auto code =
      builder.module(ptx_kernel("ld.global.u32 %r, [v]; add.u32 %r, %r, 1; st.global.u32 [v], %r; add.u32 "
                                "%r, %r, 1; st.global.u32 [%a], %r;",
                                ".global .u32 v = 10;"));
  const auto variable = builder.variable(code, "v", variable_address, pack(10U));
  const auto kernel = builder.kernel(code, "k", {8, 8});
  for (uint32_t value = 11; value <= 14; ++value, builder.next_frame())
    builder.launch(kernel, pack(first_address, uint64_t{0}),
                   {{variable, 0, pack(value)}, {buffer, 0, pack(value)}});
  const auto source = builder.finish();
  const Extract middle(source, {.frames = {2, 3}});
  const Extract small(middle.path, {.steps = {3, 3}});

  const compare::StepResult step = run(small.path).mismatches.at(0);
  CHECK((step.step == 3 && step.frame == 3 && step.launch == 3 && step.differences.size() == 1));

  const std::string limit = "\ntype = 'u32'\nmax_abs = 1\n";
  const std::string lenient = "[[rule]]\nparameter = 0" + limit;
  for (const auto& [rules, verdict] : std::vector<std::pair<std::string, Verdict>>{
           {lenient, Verdict::pass},
           {"[[rule]]\nsteps = 4\n" + lenient, Verdict::pass},
           {"[[rule]]\nframes = 3\n" + lenient, Verdict::mismatch},
           {"[[rule]]\nsteps = 5\n" + lenient, Verdict::incomplete},
           {fmt::format("[[rule]]\nparameter = 1{}{}", limit, lenient), Verdict::incomplete}}) {
    CAPTURE(rules);
    const compare::Policy policy = compare::parse_policy("schema = 1\n" + rules, "p");
    CHECK(run(source, {.selection = {.steps = {3, 3}}, .policy = policy}).verdict() == verdict);
    CHECK(run(small.path, {.policy = policy}).verdict() == verdict);
  }
}

TEST_CASE("an extract keeps the marks on steps, and the masks before them") {
  TraceBuilder builder;
  const auto buffer = builder.buffer(first_address, 64);
  const Hash mask = builder.writer().put_blob(Bytes(64, 0xff)).pages.front();
  builder.event(trace::Contents{.unwritten = {{buffer, 0, mask}}});
  builder.event(trace::Step{.number = 7,
                            .operation = trace::Fill{.to = {buffer, 0, 4, 4}, .extent = {4}},
                            .label = "pass/blur",
                            .varies = trace::Variation{3}});
  const Extract small(builder.finish(), {.steps = {7, 7}});
  std::vector<trace::Event> events;
  trace::Reader(small.path).for_each_event([&](const trace::Event& event) {
    return events.push_back(event), true;
  });
  CHECK(std::get<trace::Contents>(events.at(1)).unwritten.at(0).hash == mask);
  CHECK(std::get<trace::Step>(events.at(2)).label == "pass/blur");
  CHECK(std::get<trace::Step>(events.at(2)).varies.value().differing_bytes == 3);
}

TEST_CASE("what keeps a trace from passing keeps its extract from it") {
  const int flaw = GENERATE(0, 1, 2);
  TraceBuilder builder;
  const auto buffer = builder.buffer(first_address, 64);
  if (flaw == 0) builder.event(trace::BlindSpot{"cuOdd", "it is odd"});
  builder.upload(buffer, 0, pack(1U));
  builder.upload(buffer, 0, pack(2U));
  builder.upload(buffer, 0, pack(3U));
  if (flaw == 1) builder.event(trace::BlindSpot{"cuOdd", "it is odd"});
  const auto source = builder.finish({.complete = flaw != 2, .reason = flaw == 2 ? "killed" : ""});
  CHECK(run(Extract(source, {.steps = {2, 2}}).path).verdict() == Verdict::incomplete);
}

TEST_CASE("without step goldens, an extract must start where the trace does") {
  TraceBuilder builder(trace::Goldens::hashes);
  const auto buffer = builder.buffer(first_address, 64);
  const auto kernel = add_kernel(builder, increment);
  for (uint32_t value = 1; value <= 3; ++value)
    builder.launch(kernel, pack(first_address, first_address), {{buffer, 0, pack(value)}});
  const auto source = builder.finish();
  CHECK(run(Extract(source, {.steps = {1, 2}}).path).steps.checked == 2);
  CHECK_THROWS_WITH(Extract(source, {.steps = {2, 2}}), contains("lacks the state before step 2"));
}

}  // namespace
}  // namespace lockstep::test
