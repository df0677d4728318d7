#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "base/kernels/kernel_filter.h"
#include "trace/metadata.h"

namespace lockstep::capture {

struct Options {
  std::filesystem::path output;
  std::vector<std::string> command;
  trace::Goldens goldens = trace::Goldens::steps;
  trace::Sweep sweep = trace::Sweep::all;
  Range frames;
  std::string frame_end;
  KernelFilter kernels;
  /// A driver library's path, "cpu" for Lockstep's own, or empty for the system's. One that is named replaces
  /// any other that the program asks for.
  std::string driver;
  bool tag_handles = true;
  /// Applies to each of the recorder's waits for the device, or for another thread's call.
  std::chrono::milliseconds time_limit = std::chrono::seconds(60);
  /// How long processes that outlive the program are given to make their first step.
  std::chrono::milliseconds linger = std::chrono::seconds(10);
  /// Told at once of what the user should know, such as a call that is not modelled.
  std::function<void(const std::string&)> warn;
};

/// The trace of one process.
struct Trace {
  std::filesystem::path path;
  /// The name that it should get. It differs from `path` if a file of that name existed, which is untouched.
  std::filesystem::path name;
  int process = 0;
  std::vector<std::string> command;
  trace::Ending ending;
  trace::Device device;
  trace::Totals totals;
};

struct Outcome {
  int exit_code = 0;  ///< The program's: 128 + the signal, if one killed it.
  /// One for each process that made a step, in the order of their first steps. If none did, only the
  /// trace of the first process to make a call.
  std::vector<Trace> traces;
  /// Why a process that used CUDA has no trace, though it may need one.
  std::vector<std::string> losses;
};

/// The library that `--driver cpu` means.
std::filesystem::path cpu_driver_library();

/// Runs the program and its descendants to their end under the interposer, with this process's standard
/// streams. Throws before starting it: Unavailable when there is no driver, and Error when the program cannot
/// be run or a trace cannot be created.
Outcome record(const Options& options);

}  // namespace lockstep::capture
