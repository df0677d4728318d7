#pragma once

// The members of a replay's result, for base/archive.h.

#include "base/archive.h"
#include "compare/result.h"

namespace lockstep::trace {

void fields(auto& archive, Device& value) {
  archive(value.origin, value.name, value.architecture, value.driver, value.memory);
}

void fields(auto& archive, Variation& value) {
  archive(value.differing_bytes, value.max_abs);
}

}  // namespace lockstep::trace

namespace lockstep::compare {

void fields(auto& archive, Flip& value) {
  archive(value.mean, value.max, value.hdr, value.first_exposure, value.last_exposure, value.exposures,
          value.map);
}

void fields(auto& archive, Share& value) {
  archive(value.threshold.error, value.threshold.of_peak, value.values, value.share);
}

void fields(auto& archive, Metrics& value) {
  archive(value.pixels, value.values, value.differing_pixels, value.differing_values, value.differing_padding,
          value.peak, value.max_abs, value.mean_abs, value.max_rel, value.mean_rel, value.rmse, value.psnr,
          value.max_steps, value.step_histogram, value.shares, value.non_finite, value.writes, value.box,
          value.worst, value.ssim, value.flip);
}

void fields(auto& archive, Violation& value) {
  archive(value.limit, value.text);
}

void fields(auto& archive, Evidence& value) {
  archive(value.golden, value.actual);
}

void fields(auto& archive, Difference& value) {
  archive(value.resource, value.label, value.readback, value.parameters, value.first_byte,
          value.differing_bytes, value.hashed_pages, value.pixel, value.differing_pixels, value.golden,
          value.actual);
  archive(value.missed_bytes, value.extra_bytes, value.offset, value.layout, value.inferred, value.metrics,
          value.channels, value.masks, value.rule, value.violations, value.tolerated, value.inherited,
          value.evidence);
}

void fields(auto& archive, StepResult& value) {
  archive(value.step, value.frame, value.operation, value.kernel, value.launch, value.native, value.status,
          value.reason, value.differences, value.seconds, value.fallback, value.on_cpu, value.approximations,
          value.label, value.varies_on_reference, value.poisoned_bytes, value.digest);
}

void fields(auto& archive, WorstError& value) {
  archive(value.differing_bytes, value.measured, value.inferred, value.max_abs, value.max_abs_of_peak,
          value.psnr, value.max_steps, value.differing_pixels, value.non_finite);
}

void fields(auto& archive, KernelTally& value) {
  archive(value.name, value.launches, value.native, value.worst, value.fallbacks, value.on_cpu, value.timed,
          value.seconds, value.approximations);
}

void fields(auto& archive, Fallback& value) {
  archive(value.kernel, value.reason, value.launches);
}

void fields(auto& archive, Flaky& value) {
  archive(value.step, value.name, value.outcomes, value.mismatched_runs);
}

void fields(auto& archive, Grid::Row& value) {
  archive(value.name, value.is_kernel);
}

void fields(auto& archive, GridCell& value) {
  archive(value.row, value.frame, value.status, value.step, value.steps, value.worst);
}

void fields(auto& archive, Result& value) {
  archive(value.trace, value.goldens, value.recorded_on, value.engine, value.device, value.architecture,
          value.driver, value.library, value.switches, value.workarounds, value.engine_problem, value.mode,
          value.moved, value.pages, value.policy);
  archive(value.steps, value.skipped, value.skipped_native, value.kernels, value.fallbacks, value.on_cpu,
          value.mismatches, value.unchecked, value.tolerated, value.grid.rows, value.grid.cells,
          value.grid.frames_per_column);
  archive(value.vary_on_reference, value.runs, value.flaky, value.poisoned, value.other_trace,
          value.shortfalls, value.notes);
}

}  // namespace lockstep::compare
