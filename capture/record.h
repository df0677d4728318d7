#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "trace/metadata.h"

namespace lockstep::capture {

struct Options {
  std::filesystem::path output;
  std::vector<std::string> command;
  trace::Goldens goldens = trace::Goldens::steps;
  Range frames;
  std::string frame_end;
  std::string kernel;
  /// A driver library's path, "cpu" for Lockstep's own, or empty for the system's.
  std::string driver;
  bool tag_handles = true;
  /// Told at once of what the user should know, such as a call that is not modelled.
  std::function<void(const std::string&)> warn;
};

struct Outcome {
  /// Whether a trace now stands at Options::output. If not, ending.reason says why, and a file that
  /// was there is untouched.
  bool written = false;
  trace::Ending ending;
  trace::Device device;
  trace::Totals totals;
};

/// Runs the program to its end under the interposer, with this process's standard streams.
/// Throws before starting it: Unavailable when there is no driver, and Error when the program cannot
/// be run or the trace cannot be created.
Outcome record(const Options& options);

}  // namespace lockstep::capture
