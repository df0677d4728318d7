#include "tests/replay/native/native_rig.h"

namespace lockstep::test {
namespace {

using compare::Mode;
using compare::Verdict;

/// With the parameters of `scale` in the fixture's code object: *values += amount.
std::string scale_ptx(int amount) {
  return fmt::format(
      ".version 8.0\n.target sm_89\n.address_size 64\n"
      ".visible .entry scale(.param .u8 flag, .param .u64 values, .param .align 8 .b8 settings[16], "
      ".param .u32 last) {{ .reg .b64 %a; ld.param.u64 %a, [values]; red.global.add.u32 [%a], {}; ret; }}\n",
      amount);
}

std::filesystem::path scaling(TraceBuilder& builder, const std::vector<uint32_t>& sizes = {1, 8, 16, 4}) {
  const auto buffer = builder.buffer(first_address, 4);
  const auto kernel = builder.kernel(builder.module(scale_ptx(1)), "scale", sizes);
  for (uint32_t count = 1; count <= 32; ++count)
    builder.launch(kernel, pack(0UL, first_address, 0UL, 0UL, 0U), {{buffer, 0, pack(count)}});
  return builder.finish();
}

/// ++**a, with the pointer's halves left in %r and %s.
const std::string follow =
    "ld.global.u32 %r, [%a]; ld.global.u32 %s, [%a+4]; mov.b64 %x, {%r, %s}; red.global.add.u32 [%x], 1;";

/// Steps 1 to 4 count up in one word of a large buffer; the even ones by a kernel named `hard`.
std::filesystem::path alternating(TraceBuilder& builder, const std::string& hard_body = increment) {
  const auto buffer = builder.buffer(first_address, 16 * trace::page_size);
  builder.gap({{buffer, trace::page_size, Bytes(15 * trace::page_size, 7)}});
  const auto easy = add_kernel(builder, increment);
  const auto hard = builder.kernel(builder.module(named("hard", hard_body)), "hard", {8, 8});
  for (uint32_t count = 1; count <= 4; ++count)
    builder.launch(count % 2 == 0 ? hard : easy, pack(first_address, first_address),
                   {{buffer, 0, pack(count)}});
  builder.readback(buffer, 0, 4);
  return builder.finish();
}

}  // namespace

TEST_CASE("a shim is handed code objects, and only its log makes a launch native") {
  TraceBuilder builder;
  const auto trace = scaling(builder);
  const Natives natives;
  natives.put("scale.hsaco", fixture("gfx1201.hsaco"));
  const replay::Options options{.native = natives.path(), .native_target = "gfx1201", .require_native = true};

  SECTION("32 of 32, by name or under a manifest from Windows") {
    const std::string build = GENERATE("d4r", "d4r-windows", "d4r-windows only-launch-log");
    CHECK(run_on_shim(trace, build, options).native_launches() == 32);
    natives.put("d4r-kernels.txt",
                fmt::format("\xef\xbb\xbfscale {:016X}\r\n", replay::identity_of(scale_ptx(1))));
    const replay::Result result = run_on_shim(trace, build, options);
    CHECK(result.verdict() == Verdict::pass);
    CHECK(result.native_launches() == 32);
  }
  SECTION("the key of the compile cache stays the user's") {
    const CompileLog log;
    CHECK(run_on_shim(trace, "d4r " + log.word(), options).native_launches() == 32);
    CHECK(log.text() == "scale plain\n");
  }
  SECTION("a fault in it is found, unless it is switched off") {
    const Natives twins;
    twins.put("twin.ptx", scale_ptx(2));
    const std::string words = "d4r twin:" + (twins / "twin.ptx").string();
    CHECK(run_on_shim(trace, words, options).mismatches.at(0).native);
    const replay::Options none{
        .native = natives.path(), .native_kernels = std::set<std::string>(), .require_native = false};
    CHECK(run_on_shim(trace, words, none).verdict() == Verdict::pass);
  }
  SECTION("each kind of fallback has its reason") {
    const auto reason = [&](const std::string& words) {
      const replay::Result result = run_on_shim(trace, words, options);
      CHECK(result.verdict() == Verdict::incomplete);
      CHECK(result.steps.checked == 32);
      CHECK(result.native_launches() == 0);
      return result.fallbacks.at(0).reason;
    };
    CHECK_THAT(reason(""), contains("log does not say"));
    CHECK(reason("d4r reject-objects") == "the shim says: failed to load scale.hsaco");
    natives.put("d4r-kernels.txt", "scale 0000000000000000");
    CHECK_THAT(reason("d4r"), contains("ptx_identity"));
  }
  SECTION("what does not fit is never handed over") {
    replay::Options other = options;
    other.native_target = "gfx1100";
    CHECK_THAT(run_on_shim(trace, "d4r", other).unchecked.at(0).reason,
               contains("gfx1201") && contains("gfx1100"));
    TraceBuilder narrow;
    CHECK_THAT(run_on_shim(scaling(narrow, {1, 8, 8, 4}), "d4r", options).unchecked.at(0).reason,
               contains("parameter 2 of kernel scale"));
    natives.put("scale.hsaco", "junk");
    CHECK(run_on_shim(trace, "d4r", options).steps.unchecked == 32);
  }
}

TEST_CASE("a kernel that only shares the name of a listed one keeps its own code") {
  TraceBuilder builder;
  const auto buffer = builder.buffer(first_address, 4);
  const auto listed = builder.kernel(builder.module(scale_ptx(1)), "scale", {1, 8, 16, 4});
  const auto namesake = builder.kernel(builder.module(scale_ptx(10)), "scale", {1, 8, 16, 4});
  const Bytes parameters = pack(0UL, first_address, 0UL, 0UL, 0U);
  builder.launch(listed, parameters, {{buffer, 0, pack(1U)}});
  builder.launch(namesake, parameters, {{buffer, 0, pack(11U)}});
  builder.launch(listed, parameters, {{buffer, 0, pack(12U)}});
  const Natives natives;
  natives.put("scale.hsaco", fixture("gfx1201.hsaco"));
  natives.put("d4r-kernels.txt", manifest_line("scale", scale_ptx(1)));
  const Natives twins;
  twins.put("twin.ptx", scale_ptx(1));

  const std::string build = GENERATE("d4r", "d4r-windows");
  const replay::Result result =
      run_on_shim(builder.finish(), build + " twin:" + (twins / "twin.ptx").string(),
                  {.native = natives.path(), .native_target = "gfx1201"});
  CHECK(result.mismatches.empty());
  CHECK(result.native_launches() == 2);
  CHECK_THAT(result.fallbacks.at(0).reason, contains("ptx_identity") && contains("would replace it too"));
}

TEST_CASE("a code object's declared shared memory holds only if the shim runs it") {
  TraceBuilder builder;
  const auto buffer = builder.buffer(first_address, 4);
  const auto kernel = builder.kernel(builder.module(scale_ptx(1)), "scale", {1, 8, 16, 4});
  builder.step(
      trace::Launch{
          .kernel = kernel, .shared_bytes = 96 << 10, .parameters = pack(0UL, first_address, 0UL, 0UL, 0U)},
      {{buffer, 0, pack(1U)}});
  const auto trace = builder.finish();
  const Natives natives;
  natives.put("scale.hsaco", fixture("dynamic_shared.hsaco"));
  const replay::Options options{.native = natives.path(), .native_target = "gfx1201"};
  CHECK(run_on_shim(trace, "d4r", options).verdict() == Verdict::pass);
  CHECK_THAT(run_on_shim(trace, "d4r reject-objects", options).unchecked.at(0).reason,
             contains("98304 bytes"));
}

TEST_CASE("a shim's lacks are worked around, and a stray write is still found") {
  for (const auto& [words, noted] : std::map<std::string, std::string>{
           {"", "fixed addresses"},
           {"only-extra", "kernelParams"},
           {"wrong-hashes", "hashes wrongly"},
           {"unloadable:hash_pages", "hashed on the host"},
           {"fatal:hash_pages", "compiler gave up"},
           {"drop:hash_pages", "dropped kernel hash_pages"},
           {"-cuMemHostAlloc -cuEventCreate", "cuMemHostAlloc"},
           {"-cuMemcpyHtoDAsync_v2 -cuMemcpyDtoHAsync_v2 -cuMemsetD8Async -cuStreamCreate",
            "cuMemcpyHtoDAsync"},
           {"-cuMemcpyHtoD_v2 -cuMemcpyDtoH_v2 -cuMemcpy3D_v2 -cuMemsetD8_v2", "cuMemcpy3D"},
           {"-cuCtxCreate_v2 -cuCtxSynchronize -cuCtxSetCurrent -cuDeviceGetName -cuDeviceGetAttribute",
            "cuCtxCreate"}}) {
    INFO(words);
    TraceBuilder builder;
    const auto buffer = builder.buffer(first_address, 4);
    builder.buffer(second_address, 2 * trace::page_size);
    const auto kernel = add_kernel(builder, increment);
    builder.upload(buffer, 0, pack(1U));
    builder.launch(kernel, pack(first_address, first_address), {{buffer, 0, pack(2U)}});
    builder.launch(kernel, pack(second_address + trace::page_size, first_address), {});
    builder.readback(buffer, 0, 4);
    const replay::Result result = run_on_shim(builder.finish(), words);
    CHECK(result.steps.checked == 4);
    CHECK(steps_of(result.mismatches) == Steps{3});
    CHECK_THAT(all_of(result.ran_on.workarounds), contains(noted));
    if (words.empty()) CHECK_THAT(all_of(result.ran_on.workarounds), !contains("hashed on the host"));
    CHECK(result.kernels.at(0).timed == (words.ends_with("cuEventCreate") ? 0 : 2));
  }
}

TEST_CASE("what a shim cannot do leaves that step unchecked, with the cause named") {
  TraceBuilder builder;
  const auto trace = alternating(builder);
  for (const auto& [words, cause] : std::map<std::string, std::string>{
           {"refuse:hard", "cuLaunchKernel gave CUDA_ERROR_NOT_SUPPORTED (801)"},
           {"unloadable:hard(", "module 2 does not load"},
           {"fatal:hard(", "module 2 does not load: the shim's compiler gave up: Cannot select"},
           {"panic:hard", "the shim panicked at zluda/src/impl/function.rs:9:1: not yet implemented"},
           {"drop:hard", "the driver dropped kernel hard, as ZLUDA does when it cannot parse"}}) {
    INFO(words);
    const replay::Result result = run_on_shim(trace, words);
    CHECK(result.steps.checked == 3);
    CHECK(result.steps.unchecked == 2);
    CHECK(result.on_cpu.empty());
    CHECK_THAT(result.unchecked.at(0).reason, contains(cause));
  }
  CHECK_THAT(run_on_shim(trace, "-cuModuleGetFunction").unchecked.at(0).reason,
             contains("cuModuleGetFunction"));
  CHECK_THAT(run_on_shim(trace, "-cuMemAlloc_v2").unchecked.at(0).reason, contains("cuMemAlloc"));
}

/// Every step gave its golden, and those that ran on cpu are all that keeps the run from passing.
bool is_carried(const replay::Result& result) {
  const auto is_right_on_cpu = [](const compare::StepResult& step) {
    return step.differences.empty() && step.reason.starts_with("it ran on cpu, and not on the shim engine");
  };
  return result.verdict() == Verdict::incomplete && !result.unchecked.empty() &&
         std::ranges::all_of(result.unchecked, is_right_on_cpu);
}

TEST_CASE("a chain runs on cpu what the engine cannot, and keeps the drift") {
  const trace::Goldens goldens =
      GENERATE(trace::Goldens::steps, trace::Goldens::hashes, trace::Goldens::readbacks);
  TraceBuilder builder(goldens);
  const auto trace = alternating(builder);
  // The last of these ends a worker in the middle of the chain.
  const std::string words = GENERATE("refuse:hard", "drop:hard", "fatal:hard(");
  const replay::Result result = run_on_shim(trace, words, {.mode = Mode::chained});
  CHECK(is_carried(result));
  CHECK(result.steps.checked == 3);
  CHECK(result.on_cpu.at(0).kernel == "hard");
  CHECK(result.on_cpu.at(0).launches == 2);
  CHECK(result.kernels.at(1).on_cpu == 2);

  const Natives natives;
  natives.put("k.ptx", ptx_kernel("ld.global.u32 %r, [%b]; add.u32 %r, %r, 11; st.global.u32 [%a], %r;"));
  const replay::Result drifted = run_on_shim(trace, words, {.mode = Mode::chained, .native = natives.path()});
  REQUIRE_FALSE(drifted.mismatches.empty());
  CHECK(drifted.mismatches.back().differences.at(0).actual.at(0) == 24);
}

TEST_CASE("only pages that changed are moved to cpu") {
  TraceBuilder builder;
  const TemporaryFolder folder;
  const auto count = folder / "count";
  CHECK(is_carried(
      run_on_shim(alternating(builder), "refuse:hard downloads:" + count.string(), {.mode = Mode::chained})));
  CHECK(file_size(count) == 16 + 1);
}

TEST_CASE("variables and pointers in memory reach cpu, though the engine cannot load their module") {
  TraceBuilder builder;
  constexpr uint64_t variable_address = 0x7f1280000000;
  const auto table = builder.buffer(first_address, 16);
  const auto target = builder.buffer(second_address, 4);
  const auto loaded = builder.module(named("hard",
                                           "ld.global.u64 %x, [%a]; atom.global.add.u32 %r, [total], 1;"
                                           "st.global.u32 [%x], %r; st.global.u64 [%a+8], %x;",
                                           ".global .u32 total = 5;"));
  const auto total = builder.variable(loaded, "total", variable_address, pack(5U));
  builder.upload(total, 0, pack(40U));
  builder.upload(table, 0, pack(second_address));
  builder.launch(builder.kernel(loaded, "hard", {8, 8}), pack(first_address, 0UL),
                 {{target, 0, pack(40U)}, {total, 0, pack(41U)}, {table, 8, pack(second_address)}});
  builder.launch(
      add_kernel(builder, "ld.global.u64 %x, [%a+8]; ld.global.u32 %r, [%b]; st.global.u32 [%x], %r;"),
      pack(first_address, variable_address), {{target, 0, pack(41U)}});
  const replay::Result result =
      run_on_shim(builder.finish(), GENERATE("unloadable:hard(", "drop:hard"), {.mode = Mode::chained});
  CHECK(is_carried(result));
  CHECK(result.on_cpu.size() == 1);
}

TEST_CASE("a pointer across a page's edge, or just beside it, reaches cpu and comes back") {
  const uint64_t at = trace::page_size - GENERATE(0, 4, 8);
  TraceBuilder builder;
  const auto table = builder.buffer(first_address, 3 * trace::page_size);
  const auto target = builder.buffer(second_address, 4);
  const auto hard = builder.kernel(
      builder.module(named("hard", follow + "st.global.u32 [%a+65536], %r; st.global.u32 [%a+65540], %s;")),
      "hard", {8, 8});
  builder.upload(table, at, pack(second_address));
  builder.launch(hard, pack(first_address + at, 0UL),
                 {{target, 0, pack(1U)}, {table, at + trace::page_size, pack(second_address)}});
  builder.launch(add_kernel(builder, follow), pack(first_address + at + trace::page_size, 0UL),
                 {{target, 0, pack(2U)}});
  CHECK(is_carried(run_on_shim(builder.finish(), "refuse:hard", {.mode = Mode::chained})));
}

TEST_CASE("a chain cannot pass on cpu alone, and breaks where cpu fails too") {
  TraceBuilder builder;
  const replay::Result idle =
      run_on_shim(alternating(builder), "refuse:hard refuse:k", {.mode = Mode::chained});
  CHECK(idle.steps.unchecked == 4);
  CHECK(idle.shortfalls == std::vector<compare::Remark>{"no selected launch ran on the shim engine"});

  TraceBuilder differing;
  const replay::Result unblamed =
      run_on_shim(alternating(differing, ""), "refuse:hard", {.mode = Mode::chained});
  CHECK(unblamed.mismatches.empty());
  CHECK_THAT(unblamed.unchecked.at(0).reason, contains("on cpu it differs"));

  TraceBuilder trapping;
  const replay::Result broken =
      run_on_shim(alternating(trapping, "trap;"), "refuse:hard", {.mode = Mode::chained});
  CHECK(broken.steps.checked == 1);
  CHECK(broken.steps.unchecked == 4);
  CHECK_THAT(broken.unchecked.at(0).reason, contains("cuLaunchKernel") && contains("on cpu, it faulted"));
}

}  // namespace lockstep::test
