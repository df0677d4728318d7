#pragma once

#include "replay/replay.h"
#include "tests/support/catch.h"
#include "tests/support/trace_builder.h"

namespace lockstep::test {

constexpr uint64_t first_address = 0x7f1200000000;
constexpr uint64_t second_address = 0x7f1240000000;

/// A module of one kernel `k` with two 64-bit parameters, which the body finds in %a and %b.
inline std::string ptx_kernel(const std::string& body, const std::string& declarations = "") {
  return ".version 8.0\n.target sm_89\n.address_size 64\n" + declarations +
         "\n.visible .entry k(.param .u64 a, .param .u64 b) {\n"
         ".reg .b64 %a, %b, %x; .reg .b32 %r, %s; .reg .pred %p;\n"
         "ld.param.u64 %a, [a]; ld.param.u64 %b, [b];\n" +
         body + "\nret;\n}\n";
}

/// `body` as the kernel `name`.
inline std::string named(const std::string& name, const std::string& body,
                         const std::string& declarations = "") {
  std::string text = ptx_kernel(body, declarations);
  return text.replace(text.find("entry k("), 7, "entry " + name);
}

/// *a = *b + 1
inline const std::string increment = "ld.global.u32 %r, [%b]; add.u32 %r, %r, 1; st.global.u32 [%a], %r;";

inline trace::KernelId add_kernel(TraceBuilder& builder, const std::string& body) {
  return builder.kernel(builder.module(ptx_kernel(body)), "k", {8, 8});
}

inline replay::Result run(const std::filesystem::path& trace, replay::Options options = {},
                          const replay::Observer& observer = {}) {
  options.engine = "cpu";
  return replay::replay(trace::Reader(trace), options, observer);
}

inline std::vector<uint64_t> steps_of(const std::vector<compare::StepResult>& findings) {
  std::vector<uint64_t> steps;
  steps.reserve(findings.size());
  for (const compare::StepResult& finding : findings) steps.push_back(finding.step);
  return steps;
}

using Steps = std::vector<uint64_t>;

}  // namespace lockstep::test
