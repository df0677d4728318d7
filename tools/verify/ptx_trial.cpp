#include "tools/verify/ptx_trial.h"

#include "trace/summary.h"

namespace lockstep::tools {
namespace {

/// Of the launches of all kernels that have one name.
struct Count {
  uint64_t launches = 0;
  uint64_t matched = 0;
  bool differed = false;
};

}  // namespace

PtxTrials try_nearest_ptx(const trace::Reader& reader, replay::Options reference,
                          const std::set<uint64_t>& unsteady, const replay::Observer& observer) {
  const std::vector<trace::KernelSummary> kernels = trace::summarise(reader).kernels;
  std::map<std::string, Count> counts;
  for (const trace::KernelSummary& kernel : kernels) {
    counts[kernel.name].launches += kernel.launches;
    if (kernel.ptx_match == trace::PtxMatch::untried) reference.ptx_on_trial.insert(kernel.name);
  }
  if (reference.ptx_on_trial.empty()) return {};

  const trace::Goldens goldens = reader.header().goldens;
  const bool is_isolated = goldens == trace::Goldens::steps;
  reference.mode = is_isolated ? compare::Mode::isolated : compare::Mode::chained;
  // With no chain to carry, kernels that are switched off do not run at all.
  replay::CpuUse others;
  for (const trace::KernelSummary& kernel : kernels) {
    if (is_isolated && !reference.ptx_on_trial.contains(kernel.name)) others.forced.insert(kernel.name);
  }

  bool has_failed = false;
  const auto progress = [&](const compare::StepResult& step, uint64_t done, uint64_t total) {
    Count& count = counts[step.kernel];
    if (step.passed()) ++count.matched;
    // In a chain, what follows the first failure may only inherit it.
    count.differed |= step.is_mismatch() && !unsteady.contains(step.step) && (is_isolated || !has_failed);
    has_failed |= !step.passed();
    if (observer.progress) observer.progress(step, done, total);
  };
  const replay::Result result = replay::replay(reader, reference, {.progress = progress}, others);
  // There a launch has no golden of its own, so only a pass of the whole speaks for it.
  if (goldens == trace::Goldens::readbacks && result.verdict() != compare::Verdict::pass) return {};

  PtxTrials trials;
  for (const trace::KernelSummary& kernel : kernels) {
    const Count& count = counts[kernel.name];
    if (kernel.ptx_match != trace::PtxMatch::untried || (!count.differed && count.matched != count.launches))
      continue;
    trials[{kernel.module, kernel.name}] =
        count.differed ? trace::PtxTrial::differed : trace::PtxTrial::matched;
  }
  return trials;
}

}  // namespace lockstep::tools
