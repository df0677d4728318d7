// Modules whose PTX is not what ran. The cpu engine stands in for the reference.

#include "tools/verify/ptx_trial.h"

#include "module/linking.h"
#include "replay/module_code.h"
#include "report/portability.h"
#include "tests/replay/rig.h"
#include "tools/verify/verify.h"

namespace lockstep::test {
namespace {

using compare::Verdict;
using trace::PtxTrial;

/// The goldens say that each kernel stores 7.
const std::string right = "st.global.u32 [%a], 7;";
const std::string wrong = "st.global.u32 [%a], 8;";
const std::string wild = "st.global.u32 [%a+4096], 7;";

Bytes cubin() {
  return read_file(LOCKSTEP_SOURCE_DIR "/tests/module/fixtures/sample.cubin");
}

/// A trace from an sm_90 GPU, which ran cubins. Each kernel has a module of its own, with PTX for sm_89.
class Recording {
 public:
  explicit Recording(trace::Goldens goldens = trace::Goldens::steps) : builder_(goldens) {
    builder_.writer().set_device({trace::Origin::nvidia, "A GPU", "sm_90"});
    buffer_ = builder_.buffer(first_address, 64);
  }

  /// With an empty `body` the module has no PTX.
  Recording& launch(const std::string& name, const std::string& body, PtxTrial trial = PtxTrial::untried,
                    const trace::Owner& owner = {}) {
    const Bytes image = body.empty() ? cubin() : module::make_fatbin(cubin(), 90, named(name, body));
    ++last_id_;
    builder_.event(trace::Module{last_id_, builder_.writer().put_blob(image), owner});
    builder_.event(trace::Kernel{last_id_, last_id_, name, {{0, 8}, {8, 8}}, 0, trial});
    builder_.launch(last_id_, pack(first_address + 4 * last_id_, first_address),
                    {{buffer_, 4 * last_id_, pack(7U)}});
    return *this;
  }

  std::filesystem::path finish() {
    builder_.readback(buffer_, 0, 64);
    return builder_.finish();
  }

 private:
  TraceBuilder builder_;
  trace::ResourceId buffer_ = 0;
  uint32_t last_id_ = 0;
};

tools::PtxTrials trials_of(const std::filesystem::path& path, const std::set<uint64_t>& unsteady = {}) {
  return tools::try_nearest_ptx(trace::Reader(path), {.engine = "cpu"}, unsteady, {});
}

TEST_CASE("other PTX is blamed for a difference or a fault only once it has matched on the reference") {
  const std::string body = GENERATE(wrong, wild);
  const auto goldens = GENERATE(trace::Goldens::steps, trace::Goldens::hashes, trace::Goldens::readbacks);
  CHECK(run(Recording(goldens).launch("k", body).finish()).verdict() == Verdict::incomplete);
  CHECK(run(Recording(goldens).launch("k", body, PtxTrial::differed).finish()).verdict() ==
        Verdict::incomplete);
  CHECK(run(Recording(goldens).launch("k", body, PtxTrial::matched).finish()).verdict() == Verdict::mismatch);
}

TEST_CASE("a trial judges each kernel by itself, and not by a step that is unsteady") {
  Recording recording;
  const auto path = recording.launch("a", wild)
                        .launch("b", right)
                        .launch("c", wrong)
                        .launch("d", "")
                        .launch("e", wrong)
                        .finish();
  CHECK(trials_of(path, {5}) == tools::PtxTrials{{{1, "a"}, PtxTrial::differed},
                                                 {{2, "b"}, PtxTrial::matched},
                                                 {{3, "c"}, PtxTrial::differed}});
}

TEST_CASE("a trial gets only the launched kernels, under a header that the GPU and its driver accept") {
  const Bytes image = module::make_fatbin(
      cubin(), 90, ".version 9.2\n.target sm_120\n.entry launched() { ret; }\n.entry unused() { ret; }\n");
  const auto text_for = [&](const char* driver) {
    return replay::code_for_trial(image, {trace::Origin::nvidia, "A GPU", "sm_90", driver}, {"launched"}).ptx;
  };
  CHECK_THAT(text_for("CUDA 13.0"),
             contains(".version 9.0\n.target sm_90\n.entry launched") && !contains("unused"));
  CHECK_THAT(text_for("CUDA 12.8"), contains(".version 8.7\n"));
  CHECK_THAT(text_for("CUDA 13.4"), contains(".version 9.2\n"));
  CHECK_THAT(text_for(""), contains(".version 9.2\n"));
}

TEST_CASE("without step goldens, a trial learns nothing from what may be inherited") {
  const auto mixed = [](trace::Goldens goldens) {
    return trials_of(Recording(goldens).launch("a", right).launch("b", wrong).launch("c", right).finish());
  };
  CHECK(mixed(trace::Goldens::hashes) ==
        tools::PtxTrials{{{1, "a"}, PtxTrial::matched}, {{2, "b"}, PtxTrial::differed}});
  CHECK(mixed(trace::Goldens::readbacks).empty());
  CHECK(trials_of(Recording(trace::Goldens::readbacks).launch("a", right).finish()).size() == 1);
}

TEST_CASE("verifying writes the trial into the trace") {
  Recording recording(GENERATE(trace::Goldens::steps, trace::Goldens::hashes));
  const auto path = recording.launch("k", right).finish();
  CHECK(summarise(trace::Reader(path)).kernels.at(0).ptx_match == trace::PtxMatch::untried);
  CHECK(tools::verify(path, {.engine = "cpu"}).verdict == Verdict::pass);
  CHECK(summarise(trace::Reader(path)).kernels.at(0).ptx_match == trace::PtxMatch::matched);
}

TEST_CASE("the share that can leave NVIDIA comes with a remedy for each owner") {
  const trace::Owner own{trace::Owner::Kind::program, "scan"};
  Recording recording;
  recording.launch("a", right, PtxTrial::matched, own)
      .launch("_Z1bIiEvPT_", "", {}, own)
      .launch("c", "", {}, own);
  recording.launch("d", wrong, PtxTrial::differed, {trace::Owner::Kind::library, "libcusparse.so.12"});
  recording.launch("e", right, {}, {trace::Owner::Kind::run_time});
  const report::Sentences lines =
      report::describe_portability(summarise(trace::Reader(recording.finish())), false);
  REQUIRE(lines.size() == 4);
  CHECK(lines[0] == "1 of 5 launches (20%) can leave NVIDIA");
  CHECK_THAT(lines[1],
             contains("2 launches of your own code in scan (b and 1 more): no PTX. Build with -arch=sm_90"));
  CHECK_THAT(lines[2], contains("1 launch of the library libcusparse.so.12 (d)") && contains("a port"));
  CHECK_THAT(lines[3], contains("loaded at run time (e)") && contains("--verify"));
}

TEST_CASE("no memory is restored for a launch that cannot run") {
  const std::string image = GENERATE(std::string(as_text(cubin())), ptx_kernel("frobnicate.b32 %r;"));
  TraceBuilder builder;
  const auto buffer = builder.buffer(first_address, 4);
  const auto kernel = builder.kernel(builder.module(image), "k", {8, 8});
  for (uint32_t count = 1; count <= 50; ++count)
    builder.launch(kernel, pack(first_address, first_address), {{buffer, 0, pack(count)}});
  builder.readback(buffer, 0, 4);
  const replay::Result result = run(builder.finish());
  CHECK(result.steps.unchecked == 50);
  CHECK(result.steps.checked == 1);
  CHECK(result.pages.inputs + result.pages.goldens < 10);
}

TEST_CASE("a read past a texture's allocation is unchecked, and no mismatch") {
  const auto verdict_at = [](int texel) {
    TraceBuilder builder;
    const auto target = builder.buffer(first_address, 4);
    const auto texels = builder.buffer(second_address, 8);
    builder.upload(texels, 0, pack(7U, 7U));
    const uint64_t handle = trace::tag_handle(1, 1);
    const trace::LinearView view{
        .format = {image::ChannelKind::unsigned_integer, 32, 1}, .width = 2, .declared_width = 4};
    builder.event(
        trace::Object{handle, texels, trace::Sampler{.flags = trace::Sampler::read_as_integer}, view});
    const std::string body = fmt::format(
        "mov.u32 %s, {}; tex.1d.v4.u32.s32 {{%r, _, _, _}}, [%b, {{%s}}]; st.global.u32 [%a], %r;", texel);
    builder.launch(add_kernel(builder, body), pack(first_address, handle), {{target, 0, pack(7U)}});
    return run(builder.finish()).verdict();
  };
  CHECK(verdict_at(1) == Verdict::pass);
  CHECK(verdict_at(2) == Verdict::incomplete);
  CHECK(verdict_at(4) == Verdict::mismatch);  // Outside the declared size a GPU reads 0.
}

}  // namespace
}  // namespace lockstep::test
