#include "replay/options.h"

#include <algorithm>

#include "engine/table.h"

namespace lockstep::replay {

std::string DeclaredOption::flag() const {
  std::string name = "--" + std::string(key);
  std::ranges::replace(name, '_', '-');
  return name;
}

std::vector<DeclaredOption> declare_options(Options& options) {
  return {
      {"engine", &options.engine, "What executes the steps (default: cuda, or else hip)", "",
       engine::names()},
      {"library", &options.library, "The engine's driver library", "PATH"},
      {"mode", &options.mode, "Start each step from golden state (default), or from the step before"},
      {"native", &options.native,
       "Run the ports in DIR, or in one file: .hip, .cu, .hsaco, .spv, .cubin, .ptx or .py", "DIR"},
      {.key = "native_kernels",
       .field = &options.native_kernels,
       .help = "Replace only these kernels: mangled names, with commas between",
       .placeholder = "NAMES",
       .needs_native = true,
       .in_suites = false},
      {.key = "native_target",
       .field = &options.native_target,
       .help = "Use DIR/NAME/ (default: the device's, as in gfx1201)",
       .placeholder = "NAME",
       .needs_native = true},
      {.key = "native_fp8",
       .field = &options.native_fp8,
       .help = "Prefer DIR/NAME-fp8/",
       .needs_native = true},
      {.key = "native_accuracy",
       .field = &options.native_accuracy,
       .help = "Use the tree under DIR/accuracy/",
       .needs_native = true},
      {"require_native", &options.require_native,
       "Do not pass unless a port was judged, and none was passed over (default with --native)"},
      {"allow_gfx_override", &options.allow_gfx_override, "Run although HSA_OVERRIDE_GFX_VERSION is set"},
      {"relocate", &options.relocate, "Move memory and handles even where they could stay"},
      {"repeat", &options.repeat, "Run N times, judge each step by its worst run, and name those that vary"},
      {"poison", &options.poison,
       "Fill memory that nothing has written with NaNs (default for a verified trace)"},
      {"perturb", &options.perturb,
       "On cpu, also run ports over junk, in other orders and in bounds (default)"},
      {"steps", &options.selection.steps, "Check only these steps"},
      {"frames", &options.selection.frames, "Check only these frames"},
      {"kernel", &options.selection.kernels.only, "Check only launches of such kernels; can be repeated",
       "PATTERN"},
      {"skip_kernel", &options.selection.kernels.skipped,
       "Leave launches of such kernels out; can be repeated", "PATTERN"},
      {"time_limit", &options.time_limit, "A step that takes longer has hung (default: 60)"},
  };
}

}  // namespace lockstep::replay
