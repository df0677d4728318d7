// What ZLUDA and HIP cannot do must be neither blamed on a kernel nor passed.

#include "tests/replay/native/native_rig.h"

namespace lockstep::test {
namespace {

using compare::Mode;
using compare::Verdict;

const Bytes both_first = pack(first_address, first_address);

std::string with_static_shared(uint32_t bytes, const std::string& declarations = "") {
  return ptx_kernel(
      fmt::format(".shared .align 4 .b8 room[{}]; st.shared.u32 [room], 1; {}", bytes, increment),
      declarations);
}

std::string with_store_at(int offset, int value) {
  return fmt::format("add.s64 %x, %a, {}; st.global.u32 [%x], {}; {}", offset, value, increment);
}

/// One launch that counts to 1.
std::filesystem::path launching(TraceBuilder& builder, const std::string& ptx, trace::Launch launch) {
  const auto buffer = builder.buffer(first_address, 4);
  launch.kernel = builder.kernel(builder.module(ptx), "k", {8, 8});
  launch.parameters = both_first;
  builder.step(launch, {{buffer, 0, pack(1U)}});
  return builder.finish();
}

/// Steps 1 to 3 launch the kernels `one`, `two` and `three` of three modules. The second has a variable,
/// which step 4 reads back.
std::filesystem::path three_modules(TraceBuilder& builder) {
  const auto buffer = builder.buffer(first_address, 4);
  std::vector<trace::KernelId> kernels;
  trace::ResourceId variable = 0;
  for (const std::string name : {"one", "two", "three"}) {
    const auto loaded =
        builder.module(named(name, increment, name == "two" ? ".global .u32 total = 5;" : ""));
    if (name == "two") variable = builder.variable(loaded, "total", second_address, pack(5U));
    kernels.push_back(builder.kernel(loaded, name, {8, 8}));
  }
  for (uint32_t count = 1; count <= 3; ++count)
    builder.launch(kernels[count - 1], both_first, {{buffer, 0, pack(count)}});
  builder.readback(variable, 0, 4);
  return builder.finish();
}

}  // namespace

TEST_CASE("only the modules of the steps that run are compiled") {
  TraceBuilder builder;
  const auto trace = three_modules(builder);
  const auto compiled = [&](const replay::Options& options) {
    const CompileLog log;
    CHECK(run_on_shim(trace, log.word(), options).verdict() == Verdict::pass);
    return log.text();
  };
  CHECK(compiled({}) == "two plain\none plain\nthree plain\n");
  CHECK(compiled({.selection = {.kernels = {.only = {"one"}}}}) == "one plain\n");
  CHECK(compiled({.selection = {.steps = {3, 4}}}) == "three plain\n");
  CHECK(compiled({.mode = Mode::chained, .selection = {.steps = {3, 4}}}) == "three plain\n");
  // Step 2 is skipped, and runs all the same.
  CHECK(compiled({.mode = Mode::chained, .selection = {.kernels = {.only = {"*e"}}}}) ==
        "two plain\none plain\nthree plain\n");
  CHECK(compiled({.selection = {.kernels = {.only = {"*e"}}}}) == "one plain\nthree plain\n");
}

TEST_CASE("a module that loads empty leaves its launches unchecked, and its variables usable") {
  const auto [image, cause] = GENERATE(table<std::string, std::string>(
      {{fixture("sample.cubin"), "module 1 loads empty: it has no PTX"},
       {ptx_kernel("call: .callprototype _ (); " + increment, ".global .u32 total;"), "dropped kernel k"}}));
  TraceBuilder builder;
  const auto buffer = builder.buffer(first_address, 4);
  const auto loaded = builder.module(image);
  const auto total = builder.variable(loaded, "total", second_address, pack(0U));
  builder.upload(total, 0, pack(7U));
  builder.launch(builder.kernel(loaded, "k", {8, 8}), both_first, {{buffer, 0, pack(1U)}});
  builder.readback(total, 0, 4);
  const replay::Result result = run_on_shim(builder.finish(), "");
  CHECK(result.steps.checked == 2);
  CHECK(steps_of(result.unchecked) == Steps{2});
  CHECK_THAT(result.unchecked.at(0).reason, contains(cause));
}

TEST_CASE("a debug build of ZLUDA is named as the cause") {
  TraceBuilder builder;
  const replay::Result result = run_on_shim(three_modules(builder), "debug");
  CHECK(result.verdict() == Verdict::incomplete);
  CHECK(result.mismatches.empty());
  CHECK_THAT(result.engine_problem, contains("debug build of ZLUDA") && contains("use a release build"));
}

TEST_CASE("a block beyond the launch bounds is refused, and a kernel that faults is blamed") {
  TraceBuilder builder;
  const auto trace = launching(builder, ptx_kernel("st.global.u32 [%a], 1;"), {.block = {64}});
  CHECK(run_on_shim(trace, "").verdict() == Verdict::pass);
  const replay::Result refused = run_on_shim(trace, "bounds:k");
  CHECK(refused.mismatches.empty());
  CHECK_THAT(refused.unchecked.at(0).reason, contains("at most 1 threads, not 64"));
  CHECK(run_on_shim(trace, "crash:k").mismatches.at(0).status == compare::Status::faulted);
  TraceBuilder trapping;
  CHECK(run_on_shim(launching(trapping, ptx_kernel("trap;"), {}), "").verdict() == Verdict::mismatch);
}

TEST_CASE("static and dynamic shared memory together must fit the device") {
  const std::string ptx = with_static_shared(32768);
  // A program asks for more than this device has, and need not use it.
  const std::vector<trace::FunctionAttribute> limit{{8, 64 << 10}};
  TraceBuilder fitting;
  CHECK(run_on_shim(launching(fitting, ptx, {.shared_bytes = 32768, .attributes = limit}), "").verdict() ==
        Verdict::pass);

  TraceBuilder builder;
  const auto trace = launching(builder, ptx, {.shared_bytes = 32769, .attributes = limit});
  const replay::Result result = run_on_shim(trace, "");
  CHECK(result.mismatches.empty());
  CHECK_THAT(result.unchecked.at(0).reason, contains("65537 bytes of shared memory") &&
                                                contains("has 65536") && contains("lockstep_shared_bytes"));

  const Natives natives;
  natives.put("k.ptx", with_static_shared(40000, ".global .u32 lockstep_shared_bytes = 0;"));
  CHECK(run_on_shim(trace, "", {.native = natives.path()}).verdict() == Verdict::pass);
}

TEST_CASE("a write just outside a buffer never passes, each time that it is made") {
  const std::string words = GENERATE("", "drop:hash_pages");
  const auto [offset, value] = GENERATE(table<int, int>({{-4096, 9}, {-4, 0}, {4, 0}, {4096, 9}}));
  TraceBuilder builder;
  // Its addresses are then the middle of a larger range.
  if (GENERATE(false, true))
    builder.event(trace::DestroyResource{builder.buffer(first_address - 65536, 131072)});
  const auto buffer = builder.buffer(first_address, 4);
  const auto stray = add_kernel(builder, with_store_at(offset, value));
  const auto sound = add_kernel(builder, increment);
  uint32_t count = 0;
  for (const auto kernel : {stray, stray, sound})
    builder.launch(kernel, both_first, {{buffer, 0, pack(++count)}});
  const replay::Result result = run_on_shim(builder.finish(), words);
  CHECK(result.mismatches.empty());
  CHECK(steps_of(result.unchecked) == Steps{1, 2});
  CHECK_THAT(result.unchecked.at(0).reason, contains("wrote just outside"));
}

TEST_CASE("without step goldens, a write just outside a buffer shows at the next readback") {
  const int offset = GENERATE(0, 4);
  TraceBuilder builder(trace::Goldens::readbacks);
  const auto buffer = builder.buffer(first_address, 4);
  builder.launch(add_kernel(builder, with_store_at(offset, 0)), both_first, {{buffer, 0, pack(1U)}});
  builder.readback(buffer, 0, 4);
  CHECK(run_on_shim(builder.finish(), "").verdict() == (offset == 0 ? Verdict::pass : Verdict::incomplete));
}

TEST_CASE("a chain does not pass when a selected launch ran on cpu") {
  TraceBuilder builder;
  const auto trace = three_modules(builder);
  replay::Options options;
  options.mode = Mode::chained;
  options.selection.kernels.only = {"*e"};
  CHECK(run_on_shim(trace, "drop:two", options).verdict() == Verdict::pass);
  CHECK(run_on_shim(trace, "drop:one", options).verdict() == Verdict::incomplete);
}

TEST_CASE("a port gets the dynamic shared memory that it declares") {
  const uint32_t declared = GENERATE(0, 60000);
  TraceBuilder builder;
  const auto trace = launching(builder, ptx_kernel(increment), {.shared_bytes = 16});
  const Natives natives;
  natives.put("k.ptx",
              ptx_kernel(fmt::format("mov.u32 %r, %dynamic_smem_size; sub.u32 %r, %r, {}; add.u32 %r, %r, 1;"
                                     "st.global.u32 [%a], %r;",
                                     declared),
                         fmt::format(".global .u32 lockstep_shared_bytes = {};", declared)));
  const replay::Options options{.native = natives.path()};
  CHECK(run(trace, options).verdict() == Verdict::pass);
  CHECK(run_on_shim(trace, "", options).verdict() == Verdict::pass);
  const replay::Options on_driver{.library = LOCKSTEP_BUILD_DIR "/lib/lockstep/cpu/libcuda.so.1",
                                  .native = natives.path()};
  CHECK(replay::replay(trace::Reader(trace), on_driver).verdict() == Verdict::pass);
}

TEST_CASE("normalized and packed arrays work on d4r, whoever hashes them") {
  using image::ChannelKind;
  const image::TexelFormat format =
      GENERATE(image::TexelFormat{ChannelKind::unorm, 8, 4}, image::TexelFormat{ChannelKind::snorm, 8, 4},
               image::TexelFormat{ChannelKind::unorm, 10, 4});
  TraceBuilder builder;
  const auto array = builder.array({format, 4, 4, 0, trace::ArrayShape::surface});
  builder.upload(array, 20, pack(0x11223344U, 0x55667788U));
  builder.readback(array, 16, 16);
  const auto trace = builder.finish();
  for (const char* words : {"d4r", "d4r drop:hash_pages"})
    CHECK(run_on_shim(trace, words).verdict() == Verdict::pass);
  for (const auto& [words, cause] : std::map<std::string, std::string>{
           {"", "the shim cannot create an array of " + to_string(format)},
           {"d4r -cuMemcpy2D_v2", format.bits == 10 ? "images are broken" : ""},
           {"d4r hollow-arrays", "images are broken"}}) {
    const replay::Result result = run_on_shim(trace, words);
    CHECK(result.mismatches.empty());
    CHECK(result.steps.unchecked == (cause.empty() ? 0 : 2));
    if (!cause.empty()) CHECK_THAT(result.unchecked.at(0).reason, contains(cause));
  }
}

}  // namespace lockstep::test
