#include "tests/replay/native/native_rig.h"

namespace lockstep::test {
namespace {

using compare::Verdict;

/// Gives the second word of the variable.
std::string reading(const std::string& name, const std::string& declaration) {
  return ptx_kernel("ld.u32 %r, [" + name + "+4]; st.global.u32 [%a], %r;", declaration);
}

std::string table(const std::string& space, const std::string& values, const std::string& name = "v") {
  return fmt::format(".{} .align 4 .u32 {}[] = {{{}}};", space, name, values);
}

Verdict verdict_of(const std::filesystem::path& trace, const std::string& port, const Range& steps = {}) {
  const Natives natives;
  natives.put("k.ptx", port);
  return run(trace, {.selection = {.steps = steps}, .native = natives.path()}).verdict();
}

}  // namespace

TEST_CASE("a port's initial values are its own until the host writes the variable, even with the same") {
  const std::string space = GENERATE("const", "global");
  TraceBuilder builder(trace::Goldens::steps, 1);
  const auto out = builder.buffer(first_address, 8);
  const auto module = builder.module(reading("v", table(space, "1, 2")));
  const auto variable = builder.variable(module, "v", second_address, pack(1U, 2U));
  const auto kernel = builder.kernel(module, "k", {8, 8});
  builder.launch(kernel, pack(first_address, 0UL), {{out, 0, pack(2U)}});
  builder.upload(variable, 0, pack(1U, 2U));
  builder.launch(kernel, pack(first_address + 4, 0UL), {{out, 4, pack(2U)}});
  const auto trace = builder.finish();

  CHECK(verdict_of(trace, reading("v", table(space, "1, 2"))) == Verdict::pass);
  CHECK(verdict_of(trace, reading("v", table(space, "7, 2"))) == Verdict::pass);
  CHECK(verdict_of(trace, reading("v", table(space, "1, 3")), {1, 1}) == Verdict::mismatch);
  CHECK(verdict_of(trace, reading("v", table(space, "1, 3")), {3, 3}) == Verdict::pass);
  CHECK(verdict_of(trace, reading("v", table(space, "1, 2, 3")), {3, 3}) == Verdict::incomplete);
}

TEST_CASE("a table that nothing writes may have another size") {
  TraceBuilder builder(GENERATE(trace::Goldens::steps, trace::Goldens::readbacks));
  const auto out = builder.buffer(first_address, 4);
  const auto module = builder.module(reading("v", table("const", "1, 2")));
  builder.variable(module, "v", second_address, pack(1U, 2U));
  builder.launch(builder.kernel(module, "k", {8, 8}), pack(first_address, 0UL), {{out, 0, pack(2U)}});
  builder.readback(out, 0, 4);
  const auto trace = builder.finish();
  CHECK(verdict_of(trace, reading("v", table("const", "1, 2, 3"))) == Verdict::pass);
  CHECK(verdict_of(trace, reading("v", table("const", "1, 3, 3"))) == Verdict::mismatch);
}

TEST_CASE("a variable that the port writes is judged with its initial value") {
  const auto counting = [](const std::string& values) {
    return ptx_kernel("red.global.add.u32 [v], 1;", table("global", values));
  };
  TraceBuilder builder;
  const auto module = builder.module(counting("5, 9"));
  const auto variable = builder.variable(module, "v", second_address, pack(5U, 9U));
  const auto kernel = builder.kernel(module, "k", {8, 8});
  for (const uint32_t value : {6U, 7U}) builder.launch(kernel, pack(0UL, 0UL), {{variable, 0, pack(value)}});
  const auto trace = builder.finish();
  CHECK(verdict_of(trace, counting("5, 9")) == Verdict::pass);
  CHECK(verdict_of(trace, counting("0, 9")) == Verdict::mismatch);
  CHECK(verdict_of(trace, counting("5, 8")) == Verdict::mismatch);
  CHECK(verdict_of(trace, counting("0, 0"), {2, 2}) == Verdict::pass);
}

TEST_CASE("a compiler's strings are not paired, even where the trace cannot tell who wrote a variable") {
  const std::string name = GENERATE("$str$1", "__unnamed_1", "_$_str");
  TraceBuilder builder;
  const auto out = builder.buffer(first_address, 4);
  const auto module = builder.module("");
  builder.variable(module, name, second_address, pack(1U, 5U));
  builder.launch(builder.kernel(module, "k", {8, 8}), pack(first_address, 0UL), {{out, 0, pack(2U)}});
  const auto trace = builder.finish();
  CHECK(verdict_of(trace, reading(name, table("global", "1, 2", name))) == Verdict::pass);
  CHECK(verdict_of(trace, reading(name, table("global", "1, 2, 3", name))) == Verdict::pass);
}

}  // namespace lockstep::test
