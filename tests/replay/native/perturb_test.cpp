// Ports that give the golden in the cpu engine's usual run, and would not on every GPU.

#include "tests/replay/native/native_rig.h"

namespace lockstep::test {
namespace {

using compare::Verdict;

constexpr uint32_t threads = 64;
constexpr uint32_t blocks = 2;
constexpr uint32_t count = threads * blocks;
constexpr uint64_t size = count * sizeof(uint32_t);
// Side by side: a buffer of zeros, the input, another of zeros, and the output.
constexpr uint64_t input = first_address + size;
constexpr uint64_t output = first_address + 3 * size;

/// %t is the thread's number in its block, and %i in the grid. %o and %n point to its output and input, %m to
/// its word of `s`, and %r holds its input.
std::string kernel(const std::string& body) {
  return ptx_kernel(
      R"(.reg .b32 %t, %i, %m, %u, %v; .reg .b64 %o, %n;
    mov.u32 %t, %tid.x; mov.u32 %i, %ctaid.x; mad.lo.u32 %i, %i, 64, %t;
    mad.wide.u32 %o, %i, 4, %a; mad.wide.u32 %n, %i, 4, %b; mov.u32 %m, s; mad.lo.u32 %m, %t, 4, %m;
    ld.global.u32 %r, [%n];)" +
          body,
      ".shared .align 4 .u32 s[64]; .shared .align 4 .u32 next[64];"
      ".extern .shared .align 4 .u32 dynamic[];"
      ".extern .func (.param .b64 p) malloc(.param .b64 n); .extern .func free(.param .b64 p);"
      ".func (.param .b32 t) take_ticket() { .reg .b32 %r; atom.shared.add.u32 %r, [next], 1;"
      "st.param.b32 [t], %r; ret; }");
}

Bytes words(const std::function<uint32_t(uint32_t)>& at) {
  Bytes bytes(size);
  for (uint32_t i = 0; i < count; ++i) store(&bytes[i * sizeof(uint32_t)], at(i));
  return bytes;
}

/// A launch whose input i is i + 1.
struct Example {
  std::string recorded;
  std::function<uint32_t(uint32_t)> golden;
  trace::Goldens goldens = trace::Goldens::steps;
  bool has_code = true;

  replay::Result with_port(const std::string& body, replay::Options options = {}) const {
    TraceBuilder builder(goldens);
    builder.buffer(first_address, size);
    const auto in = builder.buffer(input, size);
    builder.buffer(input + size, size);
    const auto out = builder.buffer(output, size);
    builder.upload(in, 0, words([](uint32_t i) { return i + 1; }));
    builder.step(
        trace::Launch{.kernel = builder.kernel(builder.module(has_code ? kernel(recorded) : ""), "k", {8, 8}),
                      .grid = {blocks},
                      .block = {threads},
                      .shared_bytes = 4,
                      .parameters = pack(output, input)},
        {{out, 0, words(golden)}});
    builder.readback(out, 0, size);
    const Natives natives;
    natives.put("k.ptx", kernel(body));
    options.native = natives.path();
    return run(builder.finish(), options);
  }
};

const std::string put = "st.global.u32 [%o], %r;";
const std::string add_and_put = "add.u32 %r, %r, %u;" + put;
const Example copying{put, [](uint32_t i) { return i + 1; }};

/// The port passes only unperturbed, unless the recorded kernel is the same.
void check_exposed(const Example& sound, const std::string& port, const std::string& cause) {
  INFO(port);
  CHECK(sound.with_port(port, {.perturb = false}).verdict() == Verdict::pass);
  const replay::Result result = sound.with_port(port);
  REQUIRE(result.verdict() == Verdict::mismatch);
  CHECK_THAT(result.mismatches.at(0).reason, contains(cause));

  const replay::Result alike = Example{port, sound.golden}.with_port(port);
  CHECK(alike.verdict() == Verdict::pass);
  CHECK_THAT(all_of(alike.notes), contains("the recorded kernel k"));
}

void check_sound(const Example& example, const std::string& port) {
  INFO(port);
  const replay::Result result = example.with_port(port);
  CHECK(result.verdict() == Verdict::pass);
  CHECK(result.runs == 1);
  CHECK_THAT(all_of(result.notes), !contains("kernel k"));
}

/// Each thread gives the input of the thread of its block whose number `pick` leaves in %u.
std::string passing_on(const std::string& pick, const std::string& barrier) {
  return "st.shared.u32 [%m], %r;" + barrier + pick +
         "mov.u32 %m, s; mad.lo.u32 %m, %u, 4, %m; ld.shared.u32 %r, [%m];" + put;
}

const std::string from_first = "mov.u32 %u, 0;";
const Example broadcast{passing_on(from_first, "bar.sync 0;"),
                        [](uint32_t i) { return i / threads * threads + 1; }};

}  // namespace

TEST_CASE("a port meets junk in all memory that it has not set") {
  check_exposed(copying, "ld.shared.u32 %u, [%m];" + add_and_put, "shared memory");
  check_exposed(copying, "ld.shared.u32 %u, [dynamic];" + add_and_put, "shared memory");
  check_exposed(copying, ".local .u32 l; ld.local.u32 %u, [l];" + add_and_put, "local memory");
  check_exposed(copying, add_and_put, "registers");
  check_exposed(copying, "@!%p " + put, "registers");
  check_exposed(
      copying,
      ".param .b64 n; .param .b64 p; st.param.b64 [n], 4; call (p), malloc, (n); ld.param.b64 %x, [p];"
      "ld.u32 %u, [%x]; st.param.b64 [n], %x; call free, (n);" +
          add_and_put,
      "malloc");
  // A maximum ignores NaNs.
  check_exposed(copying, "max.f32 %r, %r, %u;" + put, "registers");
}

TEST_CASE("a port meets other orders of blocks, warps and lanes") {
  check_sound(broadcast, broadcast.recorded);
  check_exposed(broadcast, passing_on(from_first, "bar.warp.sync -1;"), "order of warps");

  for (const uint32_t lane : {0, 31}) {
    const std::string pick = fmt::format("and.b32 %u, %t, 32; or.b32 %u, %u, {};", lane);
    const Example in_warp{passing_on(pick, "bar.warp.sync -1;"),
                          [=](uint32_t i) { return i / 32 * 32 + lane + 1; }};
    check_sound(in_warp, in_warp.recorded);
    check_exposed(in_warp, passing_on(pick, ""), "lanes");
  }

  // The second block reads what the first has written. The atomic keeps the usual run from racing.
  check_exposed(copying,
                "red.global.add.u32 [%a], 0; setp.ge.u32 %p, %i, 64; @%p ld.global.u32 %r, [%o+-256];"
                "@%p add.u32 %r, %r, 64;" +
                    put,
                "blocks");
}

TEST_CASE("a port that is right only in another order fails too") {
  const std::string from_last = "mov.u32 %u, 63;";
  const Example example{passing_on(from_last, "bar.sync 0;"),
                        [](uint32_t i) { return (i / threads + 1) * threads; }};
  CHECK(example.with_port(passing_on(from_last, "bar.warp.sync -1;")).verdict() == Verdict::mismatch);
}

TEST_CASE("a port that updates memory without an atomic loses an update") {
  const std::string first_lanes = "and.b32 %u, %t, 31; setp.eq.u32 %p, %u, 0;";
  const Example counting{first_lanes + "@%p red.global.add.u32 [%a], 1;",
                         [](uint32_t i) { return i == 0 ? 4 : 0; }};
  check_sound(counting, counting.recorded);
  const std::string add_one = "@%p ld.global.u32 %r, [%a]; add.u32 %r, %r, 1; @%p st.global.u32 [%a], %r;";
  CHECK(counting.with_port(first_lanes + add_one).verdict() == Verdict::mismatch);

  const std::string first_threads = "setp.eq.u32 %p, %t, 0;";
  const Example by_block{first_threads + "@%p red.global.add.u32 [%a], 1;",
                         [](uint32_t i) { return i == 0 ? 2 : 0; }};
  CHECK(by_block.with_port(first_threads + add_one).verdict() == Verdict::mismatch);
}

TEST_CASE("blocks that are out of step may not update memory without an atomic either") {
  // The second block is late, so no update is lost in any order that is tried.
  const std::string late =
      "setp.ge.u32 %p, %i, 64; @%p st.shared.u32 [%m], 0; @%p st.shared.u32 [%m], 0; bar.sync 0;"
      "setp.ne.u32 %p, %t, 0; @%p ret;";
  const std::string add_one = "ld.global.u32 %r, [%a]; add.u32 %r, %r, 1; st.global.u32 [%a], %r;";
  const Example counting{late + "red.global.add.u32 [%a], 1;", [](uint32_t i) { return i == 0 ? 2 : 0; }};
  // The atomic keeps the usual run from racing.
  check_exposed(counting, late + "atom.global.add.u32 %u, [%a+4], 0;" + add_one, "without an atomic");
  check_sound(counting, late + "L: atom.global.cas.b32 %u, [%a+4], 0, 1; setp.ne.u32 %p, %u, 0; @%p bra L;" +
                            add_one + "atom.global.exch.b32 %v, [%a+4], 0;");
  check_sound(counting,
              late + "red.global.add.u32 [%a+4], 0; ld.global.u32 %r, [%a]; st.global.u32 [%a], 2;");
}

TEST_CASE("a port needs a barrier between setting a shared counter and atomics on it") {
  const auto tickets = [](const std::string& barrier) {
    return "setp.eq.u32 %p, %t, 0; @%p st.shared.u32 [next], 0;" + barrier +
           "atom.shared.add.u32 %r, [next], 1;" + put;
  };
  const Example example{tickets("bar.sync 0;"), [](uint32_t i) { return i % threads; }};
  CHECK(example.with_port(example.recorded).verdict() == Verdict::pass);
  check_exposed(example, tickets(""), "no barrier lies between");

  // A plain store releases the lock.
  check_sound(copying,
              "st.shared.u32 [s], 0; bar.sync 0; L: atom.shared.exch.b32 %u, [s], 1; setp.ne.u32 %p, %u, 0;"
              "@%p bra L;" +
                  put + "st.shared.u32 [s], 0;");
}

TEST_CASE("the lanes of each warp of a small grid run apart") {
  const std::string pick = "and.b32 %u, %t, 32;";
  const Example in_warp{passing_on(pick, "bar.warp.sync -1;"), [](uint32_t i) { return i / 32 * 32 + 1; }};
  check_exposed(in_warp, passing_on(pick, "setp.lt.u32 %p, %i, 96; @%p bar.warp.sync -1;"), "lanes");
}

TEST_CASE("a port must wait for its asynchronous copies") {
  const auto copy = [](const std::string& wait) {
    return "cp.async.ca.shared.global [%m], [%n], 4; cp.async.commit_group;" + wait +
           "ld.shared.u32 %r, [%m];" + put;
  };
  check_sound(copying, copy("cp.async.wait_group 0;"));
  check_sound(copying, copy("cp.async.wait_all;"));
  check_exposed(copying, copy("cp.async.wait_group 1;"), "asynchronous");
}

TEST_CASE("a port stays inside the allocation that its pointer names") {
  check_exposed(copying, "ld.global.u32 %u, [%n+4];" + put, "lands at byte 0 of buffer 3");
  check_exposed(copying, "ld.global.u32 %u, [%n+-4];" + put, "lands at byte 508 of buffer 1");
  check_exposed(copying, "st.global.u32 [%b+512], 0;" + put, "a store through a pointer to buffer 2");
  check_exposed(copying, "st.shared.u64 [next], %b; ld.shared.u64 %x, [next]; ld.u32 %u, [%x+512];" + put,
                "a load through a pointer to buffer 2");
  check_exposed(copying, "st.shared.u32 [%m+4], 0; st.shared.u32 [next], 0;" + put, "out of bounds");
  check_exposed(copying, "st.shared.u32 [%m+4], 0; st.shared.u32 [dynamic], 0;" + put, "out of bounds");

  check_sound(copying, "sub.u64 %x, %n, %o; add.u64 %x, %o, %x; ld.global.u32 %r, [%x];" + put);
  check_sound(
      copying,
      "sub.u64 %x, %n, %o; shr.s64 %x, %x, 2; mad.lo.s64 %x, %x, 4, %o; ld.global.u32 %r, [%x];" + put);
  check_sound(copying,
              ".local .u64 l; add.u64 %x, %n, 512; st.local.u64 [l], %x; ld.local.u64 %x, [l];"
              "ld.global.u32 %r, [%x+-512];" +
                  put);
}

TEST_CASE("a port must store results that its output holds already") {
  const std::string get = "ld.global.u32 %r, [%b];";
  const auto verdict = [&](const std::string& store, const std::string& port) {
    TraceBuilder builder;
    const auto both = builder.buffer(first_address, 8);
    builder.upload(both, 0, pack(0x107U, 0x107U));
    builder.launch(add_kernel(builder, get + store), pack(first_address, first_address + 4), {});
    const Natives natives;
    natives.put("k.ptx", ptx_kernel(get + port));
    return run(builder.finish(), {.native = natives.path()}).verdict();
  };
  for (const char* store : {"st.global.u32 [%a], %r;", "st.global.u8 [%a], 7;"}) {
    const std::string all = std::string(store) + "st.global.u8 [%a], 7;";
    CHECK(verdict(all, store) == Verdict::pass);
    CHECK(verdict(all, "") == Verdict::mismatch);
  }
  // What is stored back as it was loaded is no result.
  CHECK(verdict("st.global.u32 [%b], %r;", "") == Verdict::pass);
}

TEST_CASE("a port may go backwards from a pointer to the end of a buffer, where another starts") {
  TraceBuilder builder;
  const auto first = builder.buffer(first_address, 8);
  builder.buffer(first_address + 8, 8);
  builder.launch(add_kernel(builder, "st.global.u32 [%a+4], 1;"), pack(first_address, first_address + 8),
                 {{first, 4, pack(1U)}});
  const Natives natives;
  natives.put("k.ptx", ptx_kernel("st.global.u32 [%b+-4], 1;"));
  CHECK(run(builder.finish(), {.native = natives.path()}).verdict() == Verdict::pass);
}

TEST_CASE("the recorded kernel's faults excuse only the same ones of its port") {
  const Example reads_on{"ld.global.u32 %u, [%n+4];" + put, copying.golden};
  CHECK(reads_on.with_port("ld.global.u32 %u, [%n+-4];" + put).verdict() == Verdict::mismatch);
  CHECK(reads_on.with_port("ld.global.u32 %u, [%n+64];" + put).verdict() == Verdict::mismatch);
  CHECK(Example{add_and_put, copying.golden}.with_port("ld.shared.u32 %u, [%m];" + add_and_put).verdict() ==
        Verdict::mismatch);

  // Nothing lies behind the output.
  const Example faults{"ld.global.u32 %u, [%o+4];" + put, copying.golden};
  const replay::Result alike = faults.with_port(faults.recorded);
  CHECK(alike.verdict() == Verdict::incomplete);
  CHECK_THAT(alike.unchecked.at(0).reason, contains("the recorded kernel faults"));
  CHECK(faults.with_port("trap;").verdict() == Verdict::mismatch);
}

TEST_CASE("the order of atomics that the recorded kernel depends on hides no race") {
  // The first thread's input, plus the thread's place in the order of arrival.
  const auto append = [](const std::string& barrier) {
    return "st.shared.u32 [%m], %r; st.shared.u32 [next], 0; bar.sync 0; add.u32 %r, %r, 1; st.shared.u32 "
           "[%m], %r;" +
           barrier + "ld.shared.u32 %r, [s]; atom.shared.add.u32 %u, [next], 1;" + add_and_put;
  };
  const Example example{append("bar.sync 0;"), [](uint32_t i) { return i + 2; }};
  const replay::Result sound = example.with_port(example.recorded);
  CHECK(sound.verdict() == Verdict::pass);
  CHECK_THAT(all_of(sound.notes), contains("the recorded kernel k changes with another order of atomics"));
  CHECK(example.with_port(append("bar.warp.sync -1;")).verdict() == Verdict::mismatch);

  // Lanes that have run apart do not join again inside a function.
  const std::string called =
      ".param .b32 p; st.shared.u32 [next], 0; bar.sync 0; ld.shared.u32 %u, [%m];"
      "call (p), take_ticket; ld.param.b32 %u, [p]; sub.u32 %r, %r, %t;" +
      add_and_put;
  const Example tickets{
      "st.shared.u32 [next], 0; bar.sync 0; atom.shared.add.u32 %u, [next], 1;"
      "sub.u32 %r, %r, %t;" +
          add_and_put,
      copying.golden};
  CHECK(tickets.with_port(called).verdict() == Verdict::pass);
}

TEST_CASE("a port may wait for other threads and blocks") {
  check_sound(copying,
              "red.global.add.u32 [%a+508], 1; L: ld.volatile.global.u32 %u, [%a+508];"
              "setp.lt.u32 %p, %u, 128; @%p bra L;" +
                  put);
  check_sound(copying,
              "st.shared.u32 [s], 0; bar.sync 0; L: atom.shared.exch.b32 %u, [s], 1; setp.ne.u32 %p, %u, 0;"
              "@%p bra L;" +
                  put + "st.volatile.shared.u32 [s], 0;");
}

TEST_CASE("a perturbed port is judged at every golden level, in a chain, and by the policy") {
  Example example = broadcast;
  const std::string racy = passing_on(from_first, "bar.warp.sync -1;");
  for (const trace::Goldens goldens :
       {trace::Goldens::steps, trace::Goldens::hashes, trace::Goldens::readbacks}) {
    example.goldens = goldens;
    CHECK(example.with_port(example.recorded, {.mode = compare::Mode::chained}).verdict() == Verdict::pass);
    CHECK(example.with_port(racy, {.mode = compare::Mode::chained}).verdict() == Verdict::mismatch);
  }

  // Its lowest bit is junk.
  const std::string noisy = "and.b32 %u, %u, 1;" + add_and_put;
  const auto policy =
      compare::parse_policy("[[rule]]\nkernel = 'k'\nparameter = 0\ntype = 'u32'\nmax_abs = 1\n", "");
  const replay::Result result = copying.with_port(noisy, {.policy = policy});
  CHECK(result.verdict() == Verdict::pass);
  CHECK(result.steps.tolerated == 1);
}

TEST_CASE("without the recorded code, a race is the port's fault and an overrun is in doubt") {
  Example example = broadcast;
  example.has_code = false;
  check_sound(example, example.recorded);
  CHECK(example.with_port(passing_on(from_first, "bar.warp.sync -1;")).verdict() == Verdict::mismatch);
  CHECK(example.with_port("ld.global.u32 %u, [%n+4];" + example.recorded).verdict() == Verdict::incomplete);
  CHECK(example.with_port("st.global.u32 [%b+512], 1;" + example.recorded).verdict() == Verdict::mismatch);
}

}  // namespace lockstep::test
