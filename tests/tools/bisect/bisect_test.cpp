#include "tools/bisect/bisect.h"

#include <fmt/core.h>

#include "replay/check/outputs.h"
#include "tests/replay/rig.h"
#include "trace/copy.h"

namespace lockstep::test {
namespace {

using compare::Verdict;
using tools::Culprit;
using Strings = std::vector<std::string>;
using Errors = std::map<int, std::string>;

constexpr int kernels = 16;
const std::string noise = "add.f32 %f, %f, 0.0078125;";
const std::string ruin = "add.f32 %f, %f, 5.0;";
const std::string strain = "add.f32 %f, %f, 0.625;";

/// The output may be off by 1. Nothing else has a rule.
const char* const output_rule = "[[rule]]\noperation = 'readback'\ntype = 'f32'\nmax_abs = 1\n";

/// The same error in the frames whose values lie from `low` to `high`.
std::string between(int low, int high, const std::string& error) {
  return fmt::format("setp.gt.f32 %p, %f, {}.0; setp.lt.and.f32 %p, %f, {}.0, %p; @%p {}", low, high, error);
}

std::string adder(int nth, const Errors& errors, const std::string& otherwise) {
  std::string text =
      ptx_kernel(".reg .f32 %f; ld.global.f32 %f, [%b]; add.f32 %f, %f, 1.0;" +
                 (errors.contains(nth) ? errors.at(nth) : otherwise) + "st.global.f32 [%a], %f;");
  return text.replace(text.find(" k("), 3, fmt::format(" k{}(", nth));
}

/// Frame F uploads 100 F. Kernels k0 to k15 each add 1, from word to word of one page; the sum is read back.
/// The goldens are exact, so `recorded` errors are the engine's.
struct Pipeline {
  explicit Pipeline(const Errors& recorded = {}, const std::string& otherwise = "",
                    trace::Goldens goldens = trace::Goldens::steps, bool complete = true)
      : builder(goldens) {
    const trace::ResourceId arena = builder.buffer(first_address, 4096);
    for (int nth = 0; nth < kernels; ++nth)
      builder.kernel(builder.module(adder(nth, recorded, otherwise)), fmt::format("k{}", nth), {8, 8});
    for (int frame = 1; frame <= 3; ++frame, builder.next_frame()) {
      float value = 100.0F * static_cast<float>(frame);
      builder.upload(arena, 0, pack(value));
      for (uint64_t nth = 1; nth <= kernels; ++nth) {
        builder.launch(nth, pack(first_address + 4 * nth, first_address + 4 * nth - 4),
                       {{arena, 4 * nth, pack(++value)}});
      }
      builder.readback(arena, 4 * kernels, 4);
    }
    path = builder.finish({.complete = complete});
    judge_by(output_rule);
  }

  void judge_by(const std::string& rules) {
    options.policy = compare::parse_policy("schema = 1\n" + rules, "p");
  }

  Pipeline& port(const Errors& errors, const std::string& otherwise = noise) {
    options.native = native.path();
    for (int nth = 0; nth < kernels; ++nth)
      write_file(native / fmt::format("k{}.ptx", nth), as_bytes(adder(nth, errors, otherwise)));
    return *this;
  }

  /// Also runs each culprit's reproducer.
  tools::Bisection bisect() const {
    tools::Bisection result = tools::bisect(trace::Reader(path), options);
    for (const Culprit& culprit : result.culprits) {
      replay::Options again = options;
      again.mode = culprit.reproducer.mode;
      if (again.mode == compare::Mode::chained && !result.between_outputs)
        again = replay::judging_outputs(again);
      again.selection.steps = culprit.reproducer.steps;
      again.native_kernels = culprit.reproducer.native;
      CHECK(replay::replay(trace::Reader(path), again).verdict() == Verdict::mismatch);
    }
    return result;
  }

  TraceBuilder builder;
  TemporaryFolder native;
  std::filesystem::path path;
  replay::Options options{.engine = "cpu"};
};

Strings culprits(const tools::Bisection& result) {
  Strings names;
  for (const Culprit& culprit : result.culprits) names.push_back(culprit.name);
  return names;
}

const compare::StepResult& first_bad(const tools::Bisection& result) {
  return result.culprits.at(0).first_bad.value();
}

TEST_CASE("noise between outputs passes, though it shares their page") {
  Pipeline pipeline;
  const tools::Bisection result = pipeline.port({}).bisect();
  CHECK(result.verdict() == Verdict::pass);
  CHECK(result.probes.size() == 1);

  SECTION("but a readback inherits no tolerance from steps that were not judged") {
    pipeline.judge_by("");
    CHECK(pipeline.bisect().verdict() == Verdict::mismatch);
  }
  SECTION("and does inherit one from a step that was within its rule") {
    pipeline.judge_by("[[rule]]\nkernel = 'k15'\nparameter = 0\ntype = 'f32'\nwidth = 1\nmax_abs = 1\n");
    CHECK(pipeline.bisect().verdict() == Verdict::pass);
  }
  SECTION("a rule can make an output of any step") {
    const std::string rule =
        "[[rule]]\nkernel = 'k7'\nparameter = 0\ntype = 'f32'\nwidth = 1\nmax_abs = 0.25\n";
    pipeline.port({{3, strain}}).judge_by(output_rule + rule);
    CHECK(pipeline.bisect().between_outputs);
    pipeline.judge_by(output_rule + rule + "output = true\n");
    const tools::Bisection as_output = pipeline.bisect();
    CHECK(culprits(as_output) == Strings{"k3"});
    CHECK(!as_output.between_outputs);
  }
  SECTION("a selection with no output is no pass") {
    pipeline.options.selection.steps = {2, 9};
    CHECK(pipeline.bisect().verdict() == Verdict::incomplete);
  }
}

TEST_CASE("a step that breaks the policy fails a bisection, though no output shows it") {
  const auto blamed = [](const Pipeline& pipeline) {
    const tools::Bisection result = pipeline.bisect();
    CHECK(result.verdict() == Verdict::mismatch);
    CHECK(result.between_outputs);
    return culprits(result);
  };
  const auto stray = [](const std::string& value) { return "st.global.f32 [%a+1024], " + value + ";"; };
  SECTION("its own rule") {
    const std::string rules =
        std::string(output_rule) +
        "[[rule]]\nkernel = 'k7'\nparameter = 0\ntype = 'f32'\nwidth = 1\nmax_abs = 0.25\n";
    Pipeline ported;
    ported.port({{7, strain}}).judge_by(rules);
    CHECK(blamed(ported) == Strings{"k7"});
    Pipeline recorded({{7, strain}}, noise);
    recorded.judge_by(rules);
    CHECK(blamed(recorded) == Strings{"k7"});
  }
  SECTION("a NaN among noise") {
    CHECK(blamed(Pipeline().port({{5, stray("0f7FC00000")}})) == Strings{"k5"});
  }
  SECTION("any difference, where there is no policy") {
    Pipeline pipeline;
    pipeline.port({{5, stray("1.0")}}, "").judge_by("");
    CHECK(blamed(pipeline) == Strings{"k5"});
  }
}

TEST_CASE("one native culprit in noise takes about log2 n replays") {
  const tools::Bisection result = Pipeline().port({{11, ruin}}).bisect();
  CHECK(result.verdict() == Verdict::mismatch);
  CHECK(culprits(result) == Strings{"k11"});
  CHECK(first_bad(result).step == 13);
  // The run itself, no native kernel, four halvings, the culprit alone, the rest, and the culprit's launches.
  CHECK(result.probes.size() <= 9);
  for (const tools::Probe& probe : result.probes) {
    if (probe.native.size() == 8) CHECK(probe.steps == Range{10, 18});
  }
}

TEST_CASE("the first bad launch is the one that matters, not the first inexact one") {
  const tools::Bisection result = Pipeline().port({{4, noise + between(300, 400, ruin)}}).bisect();
  CHECK(culprits(result) == Strings{"k4"});
  CHECK(first_bad(result).launch == 3);
  CHECK(first_bad(result).frame == 3);
}

TEST_CASE("two native culprits") {
  const tools::Bisection apart = Pipeline().port({{2, between(300, 400, ruin)}, {13, ruin}}).bisect();
  CHECK(culprits(apart) == Strings{"k2", "k13"});
  CHECK(apart.culprits[0].together_with.empty());

  const tools::Bisection together = Pipeline().port({{2, strain}, {13, strain}}).bisect();
  CHECK(culprits(together) == Strings{"k2", "k13"});
  CHECK(together.culprits[0].together_with == Strings{"k13"});
  CHECK(together.culprits[1].first_bad->step == 15);
}

TEST_CASE("a native kernel that faults between outputs is a culprit") {
  const tools::Bisection result = Pipeline().port({{6, "trap;"}, {9, ruin}}).bisect();
  CHECK(culprits(result) == Strings{"k6", "k9"});
  CHECK(first_bad(result).status == compare::Status::faulted);
}

TEST_CASE("a replay keeps the engine's own drift, where a culprit needs it") {
  CHECK(culprits(Pipeline({{1, strain}}).port({{1, strain}, {12, strain}}, "").bisect()) == Strings{"k12"});
}

TEST_CASE("a run that fails with no native kernel says so") {
  const tools::Bisection result = Pipeline({{5, ruin}}).port({{9, ruin}}).bisect();
  CHECK(result.verdict() == Verdict::mismatch);
  CHECK(result.fails_without_native);
  CHECK(culprits(result).empty());
}

TEST_CASE("incomplete replays prove nothing") {
  const std::string unknown = "frobnicate.b32 %r;";
  const tools::Bisection broken = Pipeline().port({{3, unknown}, {9, ruin}}).bisect();
  CHECK(broken.verdict() == Verdict::incomplete);
  CHECK(culprits(broken).empty());

  const tools::Bisection needed = Pipeline({{3, unknown}}).port({{9, ruin}}).bisect();
  CHECK(culprits(needed) == Strings{"k9"});
  CHECK(needed.suspects == Strings{"k3"});

  // Its recorded code does not run, so only the search over starts can blame it.
  const tools::Bisection only = Pipeline({{9, unknown}}).port({{9, ruin}}).bisect();
  CHECK(culprits(only) == Strings{"k9"});
  CHECK(only.culprits[0].proof == Culprit::Proof::starting);
}

TEST_CASE("without native kernels the search is over the start") {
  const tools::Bisection one = Pipeline({{10, noise + between(200, 400, ruin)}}, noise).bisect();
  CHECK(culprits(one) == Strings{"k10"});
  CHECK(first_bad(one).frame == 2);
  CHECK(one.probes.size() <= 2 + 5 + 1);

  CHECK(culprits(Pipeline({{3, between(100, 200, ruin)}, {8, between(300, 400, ruin)}}).bisect()) ==
        Strings{"k3", "k8"});

  const tools::Bisection together = Pipeline({{3, strain}, {8, strain}}).bisect();
  CHECK(culprits(together) == Strings{"k3"});
  CHECK(together.suspects == Strings{"k8"});

  Pipeline both({{3, ruin}, {8, ruin}}, noise);
  both.judge_by(output_rule +
                std::string("[[rule]]\nparameter = 0\ntype = 'f32'\nwidth = 1\nmax_abs = 0.5\n"));
  const tools::Bisection backed = both.bisect();
  CHECK(culprits(backed) == Strings{"k3", "k8"});
  CHECK(backed.culprits[0].proof == Culprit::Proof::isolation);
}

TEST_CASE("recorded kernels are switched off by running them on cpu") {
  const auto inexact = [](const std::string& error) { return "\n//inexact " + error + "\n"; };
  const auto bisect = [&](const Errors& errors) {
    Pipeline pipeline(errors, inexact(noise));
    pipeline.options.engine = "cuda";
    pipeline.options.library = INEXACT_DRIVER;
    return pipeline.bisect();
  };
  const tools::Bisection together = bisect({{3, inexact(strain)}, {8, inexact(strain)}});
  REQUIRE(culprits(together) == Strings{"k3", "k8"});
  CHECK(together.culprits[0].together_with == Strings{"k8"});
  CHECK(together.culprits[1].together_with == Strings{"k3"});
  CHECK(together.culprits[1].first_bad->step == 10);
  CHECK(together.suspects.empty());

  const tools::Bisection alone = bisect({{10, inexact(ruin)}});
  CHECK(culprits(alone) == Strings{"k10"});
  CHECK(alone.suspects.empty());

  // An error that cpu makes too cannot be switched off, and so clears no kernel.
  const tools::Bisection shared = bisect({{13, ruin}});
  CHECK(culprits(shared) == Strings{"k13"});
  CHECK(shared.suspects == Strings{"k14", "k15"});
}

TEST_CASE("a stray write to exposed memory is an output") {
  TraceBuilder builder;
  const auto target = builder.buffer(first_address, 4);
  builder.event(trace::Resource{
      .id = target + 1, .size = 4, .address = second_address, .memory = trace::MemoryKind::host});
  builder.launch(add_kernel(builder, increment), pack(first_address, second_address),
                 {{target, 0, pack(1U)}});
  builder.readback(target, 0, 4);
  const trace::Reader reader(builder.finish());
  const TemporaryFolder native;
  write_file(native / "k.ptx", as_bytes(ptx_kernel(increment + "st.global.u32 [%b], 9;")));
  CHECK(culprits(tools::bisect(reader, {.engine = "cpu", .native = native.path()})) == Strings{"k"});
}

TEST_CASE("a port is not blamed for varying as the reference does") {
  const auto storing = [](int value) { return fmt::format("st.global.f32 [%a], {}.0;", value); };
  TraceBuilder builder;
  const auto target = builder.buffer(first_address, 4);
  builder.launch(add_kernel(builder, storing(10)), pack(first_address, first_address),
                 {{target, 0, pack(10.0F)}});
  builder.readback(target, 0, 4);
  const auto marked = builder.folder() / "marked";
  const trace::Reader source(builder.finish());
  trace::Writer writer(marked, source.header());
  writer.set_device(source.device());
  source.for_each_event([&](trace::Event event) {
    auto* step = std::get_if<trace::Step>(&event);
    if (step != nullptr && step->number == 1) step->varies = {4, 1.0};
    trace::copy_event(source, event, writer);
    return true;
  });
  writer.finish(source.ending());

  const TemporaryFolder native;
  const auto bisect = [&](int value) {
    write_file(native / "k.ptx", as_bytes(ptx_kernel(storing(value))));
    return tools::bisect(trace::Reader(marked), {.engine = "cpu", .native = native.path()});
  };
  CHECK(culprits(bisect(11)).empty());
  CHECK(bisect(11).suspects == Strings{"k"});
  CHECK(culprits(bisect(50)) == Strings{"k"});
}

TEST_CASE("a trace that was cut off never passes, but can be bisected") {
  const auto bisect = [](const Errors& recorded, const Errors& ported) {
    Pipeline pipeline(recorded, noise, trace::Goldens::steps, false);
    return (ported.empty() ? pipeline : pipeline.port(ported)).bisect();
  };
  CHECK(bisect({}, {}).verdict() == Verdict::incomplete);
  CHECK(culprits(bisect({{5, ruin}}, {})) == Strings{"k5"});
  CHECK(culprits(bisect({}, {{2, strain}, {13, strain}})) == Strings{"k2", "k13"});
}

TEST_CASE("native kernels are switched in traces without step goldens too") {
  for (const trace::Goldens goldens : {trace::Goldens::hashes, trace::Goldens::readbacks}) {
    Pipeline pipeline({}, "", goldens);
    pipeline.port({{7, between(200, 400, ruin)}});
    CHECK(culprits(pipeline.bisect()) == Strings{"k7"});
  }
  Pipeline hashes({{7, ruin}}, "", trace::Goldens::hashes);
  hashes.judge_by("");
  CHECK(culprits(hashes.bisect()) == Strings{"k7"});
}

}  // namespace
}  // namespace lockstep::test
