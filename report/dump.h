#pragma once

// What `lockstep dump` says of a step. `state` is the one just before it, and only a launch has arguments.

#include "base/kernels/short_names.h"
#include "tools/dump/decoder.h"

namespace lockstep::report {

using Arguments = std::vector<tools::Argument>;

/// One line, with the arguments in braces.
std::string step_line(const trace::Step& step, const trace::State& state, const Arguments& arguments,
                      const ShortNames& names);
/// A line for the step, and an indented one for each argument.
std::string step_lines(const trace::Step& step, const trace::State& state, const Arguments& arguments,
                       const ShortNames& names);

/// As schemas/dump.schema.json says. It keeps only text, since a trace may have millions of steps.
class DumpJson {
 public:
  void add(const trace::Step& step, const trace::State& state, const Arguments& arguments);
  /// `problem` says why steps are missing at the end, if any are.
  std::string text(const std::string& trace, const std::string& problem) const;

 private:
  std::string steps_;
};

}  // namespace lockstep::report
