// A shim's or a port's failure is blamed only if neither relocation nor the machine can have caused it.

#include "tests/replay/native/native_rig.h"

namespace lockstep::test {
namespace {

using compare::Verdict;

/// *a = b - a
const std::string distance = "sub.u64 %x, %b, %a; st.global.u64 [%a], %x;";

/// One launch of `ptx`, which measures from the first buffer to `to`.
std::filesystem::path measuring(TraceBuilder& builder, uint64_t to,
                                const std::string& ptx = ptx_kernel(distance)) {
  const auto buffer = builder.buffer(first_address, 16);
  builder.buffer(second_address, 16);
  builder.launch(builder.kernel(builder.module(ptx), "k", {8, 8}), pack(first_address, to),
                 {{buffer, 0, pack(to - first_address)}});
  return builder.finish();
}

void check_excused(const replay::Result& result, const std::string& cause) {
  CHECK(result.verdict() == Verdict::incomplete);
  CHECK_THAT(result.unchecked.at(0).reason, contains(cause));
}

}  // namespace

TEST_CASE("a crash under relocation is blamed unless the recorded step depends on placement") {
  TraceBuilder within;
  CHECK(run_on_shim(measuring(within, first_address + 8), "crash:k").verdict() == Verdict::mismatch);
  TraceBuilder across;
  check_excused(run_on_shim(measuring(across, second_address), "crash:k"), "relocation alone changes");
}

TEST_CASE("a port inherits the recorded kernel's dependence on placement") {
  const Natives natives;
  natives.put("k.ptx", ptx_kernel(distance + "st.global.u32 [%a + 8], 1;"));
  const replay::Options options{.native = natives.path(), .relocate = true};
  TraceBuilder within;
  CHECK(run(measuring(within, first_address + 8), options).verdict() == Verdict::mismatch);
  TraceBuilder across;
  check_excused(run(measuring(across, second_address), options), "relocation alone changes");
}

TEST_CASE("where the recorded kernel cannot run on cpu, its port is blamed only if no buffer moved") {
  const Natives natives;
  natives.put("k.ptx", ptx_kernel("st.global.u32 [%a], 1;"));
  TraceBuilder builder;
  builder.variable(builder.module(ptx_kernel("", ".global .u32 v;")), "v", second_address + 4096, pack(0U));
  const auto trace = measuring(builder, first_address + 8, ptx_kernel("barrier.cluster.arrive;" + distance));
  CHECK(run(trace, {.native = natives.path()}).verdict() == Verdict::mismatch);
  check_excused(run(trace, {.native = natives.path(), .relocate = true}), "the cpu engine cannot tell");
}

TEST_CASE("a worker that is killed, or runs out of memory, blames no kernel") {
  TraceBuilder builder;
  const auto trace = measuring(builder, first_address + 8);
  for (const int signal : {SIGKILL, SIGUSR1})
    check_excused(run_on_shim(trace, fmt::format("signal:{}", signal)), "came from outside");
  check_excused(run_on_shim(trace, "no-memory"), "ran out of memory");
}

}  // namespace lockstep::test
