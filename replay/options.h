#pragma once

// What the user chose for a replay. To add an option, add a field here and a row to declare_options().

#include <chrono>
#include <filesystem>
#include <optional>
#include <set>
#include <variant>

#include "base/kernels/kernel_filter.h"
#include "compare/policy/policy.h"
#include "compare/result.h"

namespace lockstep::replay {

/// The steps to check.
struct Selection {
  Range steps;
  Range frames;
  KernelFilter kernels;
};

using KernelNames = std::set<std::string>;  ///< Mangled.

/// declare_options() says what each field means.
struct Options {
  std::string engine = "cuda";
  std::string library;
  /// By default isolated where the trace's goldens allow it, and chained elsewhere.
  std::optional<compare::Mode> mode;
  Selection selection;
  std::filesystem::path native;
  /// A kernel that is left out does not count as having fallen back from its native one.
  std::optional<KernelNames> native_kernels;
  bool native_fp8 = false;
  bool native_accuracy = false;
  std::string native_target;
  std::optional<bool> require_native;
  bool allow_gfx_override = false;
  bool relocate = false;
  /// --outputs-only, and the patterns that --kernel then gives. Set both through judging_outputs().
  bool outputs_only = false;
  std::vector<std::string> output_kernels;
  bool broken_steps_fail = false;  ///< With outputs_only: so does any step that breaks_policy().
  uint32_t repeat = 1;
  /// By default wherever the trace knows its writes, and not for steps that need zeros. True insists on it.
  std::optional<bool> poison;
  bool perturb = true;
  std::chrono::milliseconds time_limit = std::chrono::minutes(1);
  compare::Policy policy;
  /// For verification: these kernels run from the nearest PTX, and not from their machine code.
  KernelNames ptx_on_trial;

  bool requires_native() const { return require_native.value_or(!native.empty()); }
};

/// The option with the key "time_limit" is `--time-limit` on the command line and in its completion, and
/// `time_limit` in a suite and in Python, which passes its keywords on to the command line.
struct DeclaredOption {
  static constexpr uint32_t highest_count = 100000;

  std::string_view key;
  /// Its type decides how a value is read.
  std::variant<bool*, std::optional<bool>*, uint32_t*, std::string*, std::filesystem::path*, Range*,
               std::chrono::milliseconds*, std::optional<compare::Mode>*, std::optional<KernelNames>*,
               std::vector<std::string>*>
      field;
  std::string help;
  std::string placeholder;           ///< For a text in the help, as in "DIR".
  std::vector<std::string> choices;  ///< If there are any, a text must be one of them.
  bool needs_native = false;
  bool in_suites = true;

  /// As in "--time-limit".
  std::string flag() const;
};

/// In the order of the help. The rows point into `options`.
std::vector<DeclaredOption> declare_options(Options& options);

}  // namespace lockstep::replay
