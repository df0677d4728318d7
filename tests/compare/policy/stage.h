#pragma once

// Traces in which a test states both sides: the golden of a launch, and what the engine will write.

#include <fmt/core.h>

#include <random>

#include "compare/policy/rule_check.h"
#include "replay/replay.h"
#include "tests/support/catch.h"
#include "tests/support/trace_builder.h"

namespace lockstep::test {

template <class Value>
Bytes bytes_of(const std::vector<Value>& values) {
  Bytes bytes(values.size() * sizeof(Value));
  std::memcpy(bytes.data(), values.data(), bytes.size());
  return bytes;
}

inline Bytes floats(const std::vector<float>& values) {
  return bytes_of(values);
}

/// Spread evenly from -scale to scale.
inline std::vector<float> samples(size_t count, float scale, uint32_t seed = 1) {
  std::mt19937 random(seed);
  std::vector<float> values(count);
  for (float& value : values) value = scale * (static_cast<float>(random()) * 0x1p-31F - 1);
  return values;
}

inline std::vector<float> with_noise(std::vector<float> values, float most, uint32_t seed = 2) {
  std::ranges::transform(values, samples(values.size(), most, seed), values.begin(), std::plus());
  return values;
}

class Stage {
 public:
  static constexpr uint64_t arena_address = 0x7f1200000000;
  static constexpr uint64_t arena_size = 4 * trace::page_size;

  explicit Stage(trace::Goldens goldens = trace::Goldens::steps, uint64_t size = arena_size)
      : builder(goldens),
        arena(builder.buffer(arena_address, size)),
        source_(builder.buffer(source_address, size)) {}

  /// A kernel `name(to, from, size)` that copies bytes, which says nothing of their type.
  trace::KernelId copier(const std::string& name) {
    return kernel(name, 1, "ld.global.u8 %r, [%from]; st.global.u8 [%to], %r;");
  }

  /// One that copies floats through arithmetic.
  trace::KernelId float_copier(const std::string& name) {
    return kernel(name, 4, "ld.global.b32 %r, [%from]; mul.f32 %r, %r, 0f3F800000; st.global.b32 [%to], %r;");
  }

  trace::KernelId kernel(const std::string& name, int unit, const std::string& move) {
    const std::string ptx = fmt::format(R"(.version 8.0
.target sm_89
.address_size 64
.visible .entry {0}(.param .u64 to, .param .u64 from, .param .u64 size) {{
  .reg .b64 %to, %from, %left; .reg .b32 %r; .reg .pred %p;
  ld.param.u64 %to, [to]; ld.param.u64 %from, [from]; ld.param.u64 %left, [size];
NEXT:
  setp.eq.u64 %p, %left, 0; @%p ret;
  {2}
  add.u64 %to, %to, {1}; add.u64 %from, %from, {1}; sub.u64 %left, %left, {1};
  bra NEXT;
}})",
                                        name, unit, move);
    return builder.kernel(builder.module(ptx), name, {8, 8, 8});
  }

  /// Two steps: an upload, and a launch whose first parameter points to `offset` in the arena.
  void launch(trace::KernelId id, uint64_t offset, const Bytes& golden, const Bytes& actual) {
    builder.upload(source_, 0, actual);
    builder.launch(id, pack(arena_address + offset, source_address, uint64_t{actual.size()}),
                   {{arena, offset, golden}});
  }

  const trace::Reader& reader() {
    if (!reader_) reader_.emplace(builder.finish());
    return *reader_;
  }

  replay::Result run(const std::string& policy, replay::Options options = {}) {
    options.engine = "cpu";
    options.policy = compare::parse_policy(policy, "test.toml");
    return replay::replay(reader(), options);
  }

  TraceBuilder builder;
  trace::ResourceId arena;

 private:
  static constexpr uint64_t source_address = 0x7f3400000000;

  trace::ResourceId source_;
  std::optional<trace::Reader> reader_;
};

inline std::string broken_limits(const compare::StepResult& step) {
  std::string text;
  for (const compare::Difference& difference : step.differences) {
    for (const compare::Violation& violation : difference.violations) text += " " + violation.limit;
  }
  return text;
}

/// The verdict, and after a mismatch the limits that its first step broke.
inline std::string outcome(const replay::Result& result) {
  return to_string(result.verdict()) + (result.mismatches.empty() ? "" : broken_limits(result.mismatches[0]));
}

/// The status of a pair of files, and the limits that they break.
inline std::string file_outcome(const std::string& policy_text, const std::string& name,
                                const image::Layout& layout, const Bytes& golden, const Bytes& actual) {
  const compare::Policy policy = compare::parse_policy(policy_text, "test.toml");
  const compare::Target target{
      .operation = compare::Operation::file, .file = name, .size = layout.bytes(), .layout = layout};
  const std::vector<compare::RuleMatch> matches = match_rules(policy, target);
  compare::StepResult step{.differences = judge(target, matches, {golden, actual}, {})};
  conclude(step, first_problem(matches));
  return to_string(step.status) + broken_limits(step);
}

}  // namespace lockstep::test
