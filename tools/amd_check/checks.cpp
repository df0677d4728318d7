#include "tools/amd_check/checks.h"

namespace lockstep::amd_check {

using compare::Mode;

std::vector<Check> hip_checks(const EngineChoice& hip) {
  const char* const strict = "hip/policy.toml";
  const auto ports = [&](const std::string& program, const char* policy, Mode mode) {
    return Check{.title = program + " ports, " + to_string(mode),
                 .engine = hip,
                 .program = program,
                 .native = "hip",
                 .policy = policy,
                 .mode = mode};
  };
  const auto planted_fault = [&](const std::string& kernel) {
    return Check{.title = "planted fault in " + kernel,
                 .engine = hip,
                 .program = "upscaler",
                 .native = "hip-faulty",
                 .policy = strict,
                 .kernel = kernel,
                 .has_planted_fault = true};
  };
  return {ports("surfaces", strict, Mode::isolated),
          ports("surfaces", strict, Mode::chained),
          ports("upscaler", strict, Mode::isolated),
          ports("upscaler", "policy.toml", Mode::chained),
          planted_fault("dilate_motion"),
          planted_fault("dense_layer")};
}

std::vector<Check> zluda_checks(const EngineChoice& zluda) {
  // Step 22 of buffers.lockstep is its 2D fill.
  const char* const before_fill = ":21";
  const char* const fill = "22";
  std::vector<Check> checks{
      {.title = "buffers", .program = "buffers", .steps = before_fill},
      {.title = "buffers, chained,", .program = "buffers", .steps = before_fill, .mode = Mode::chained},
      {.title = "a 2D fill",
       .program = "buffers",
       .steps = fill,
       .known_fault = {"fill", "cuMemsetD2D32 fills bytes, over a quarter of the width"}},
      {.title = "planted fault",
       .program = "buffers",
       .native = "faulty",
       .kernel = "gather",
       .has_planted_fault = true},
      {.title = "runtime", .program = "runtime"},
      {.title = "runtime, chained,", .program = "runtime", .mode = Mode::chained},
      {.title = "denoiser",
       .program = "denoiser",
       .policy = "policy.toml",
       .frames = "1",
       .required = RequiredKernels{.always = {"convolve", "normalise", "quantise", "fp8_layer",
                                              "resample_history", "accumulate", "shade"}},
       .known_fault = {"quantise", "cvt.satfinite turns infinity into NaN"}},
      {.title = "pointers", .program = "pointers", .required = RequiredKernels()},
      {.title = "surfaces",
       .program = "surfaces",
       .policy = "policy.toml",
       .required = RequiredKernels{.given_surfaces = {"store_one", "store_four", "store_ramp"}}},
      {.title = "upscaler",
       .program = "upscaler",
       .policy = "policy.toml",
       .frames = "1",
       .required = RequiredKernels{.always = {"adapt_exposure"},
                                   .given_surfaces = {"measure_luma", "dilate_motion", "gather_features",
                                                      "dense_layer", "present"}}},
  };
  for (Check& check : checks) {
    check.title += " on ZLUDA";
    check.engine = zluda;
  }
  return checks;
}

}  // namespace lockstep::amd_check
