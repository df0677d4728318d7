#include "report/json.h"

#include <fmt/core.h>

#include <array>

#include "base/names.h"
#include "report/json_value.h"
#include "trace/describe.h"

namespace lockstep::report {
namespace {

Json json_of(const compare::Position& at) {
  return {{"x", at.x}, {"y", at.y}, {"z", at.z}};
}

Json json_of(const image::Layout& layout) {
  return {{"element", to_string(layout.element)},
          {"channels", layout.channels},
          {"width", layout.width},
          {"height", layout.height},
          {"depth", layout.depth},
          {"pitch", layout.pitch()}};
}

Json json_of(const compare::Violation& violation) {
  return {{"limit", violation.limit}, {"text", violation.text}};
}

Json json_of(const compare::WorstPixel& pixel) {
  return {{"at", json_of(pixel.at)},
          {"channel", pixel.channel},
          {"golden", number(pixel.golden)},
          {"actual", number(pixel.actual)},
          {"golden_bits", fmt::format("{:#x}", pixel.golden_bits)},
          {"actual_bits", fmt::format("{:#x}", pixel.actual_bits)},
          {"error", number(pixel.error)}};
}

Json json_of(const compare::Outliers& share) {
  return {{"over", number(share.threshold.error)},
          {"of_peak", share.threshold.of_peak},
          {"values", share.values},
          {"share", number(share.share)}};
}

Json json_of(const replay::Fallback& fallback) {
  return {{"kernel", fallback.kernel}, {"launches", fallback.launches}, {"reason", fallback.reason}};
}

Json json_of(const replay::SkippedKernel& kernel) {
  return {{"kernel", kernel.name}, {"launches", kernel.launches}};
}

Json json_of(const replay::Flaky& step) {
  return {{"step", step.step},
          {"name", step.name},
          {"outcomes", step.outcomes},
          {"mismatched_runs", step.mismatched_runs}};
}

Json json_of(const trace::Variation& variation) {
  return {{"differing_bytes", variation.differing_bytes},
          {"max_abs", variation.max_abs ? number(*variation.max_abs) : Json()}};
}

Json json_of(const trace::MarkSummary& marks) {
  return {{"name", marks.name},
          {"varying_steps", marks.varying},
          {"varies", marks.varying.empty() ? Json() : json_of(marks.worst)},
          {"steps_reading_unwritten", marks.reading_unwritten}};
}

Json json_of(const compare::WorstError& worst) {
  const auto typed = [&](const Json& figure) { return worst.measured ? figure : Json(); };
  return {{"differing_bytes", worst.differing_bytes},
          {"differing_pixels", typed(worst.differing_pixels)},
          {"max_abs", typed(number(worst.max_abs))},
          {"psnr", typed(number(worst.psnr))},
          {"max_steps", typed(worst.max_steps)},
          {"non_finite", typed(worst.non_finite)},
          {"inferred", worst.inferred}};
}

Json json_of(const compare::SourceTally& sources) {
  return {{"own", sources.own}, {"inputs", sources.inputs}, {"earlier", sources.earlier}};
}

Json json_of(const compare::KernelTally& kernel) {
  return {{"name", kernel.name},
          {"demangled", demangle(kernel.name)},
          {"launches", kernel.launches.total()},
          {"mismatched", kernel.launches.mismatched},
          {"unchecked", kernel.launches.unchecked},
          {"tolerated", kernel.launches.tolerated},
          {"error_sources", json_of(kernel.launches.sources)},
          {"native", kernel.native},
          {"fallbacks", kernel.fallbacks},
          {"on_cpu", kernel.on_cpu},
          {"timed", kernel.timed},
          {"seconds", kernel.timed == 0 ? Json() : number(kernel.seconds)},
          {"approximations", kernel.approximations},
          {"worst", json_of(kernel.worst)}};
}

Json json_of(const trace::KernelSummary& kernel) {
  return {{"name", kernel.name},     {"demangled", demangle(kernel.name)},
          {"module", kernel.module}, {"launches", kernel.launches},
          {"ptx", kernel.has_ptx},   {"ptx_match", to_string(kernel.ptx_match)}};
}

Json json_of(const tools::Probe& probe) {
  return {{"mode", to_string(probe.mode)},
          {"first_step", probe.steps.first},
          {"last_step", probe.steps.last},
          {"native", probe.native},
          {"verdict", to_string(probe.verdict)}};
}

Json json_of(const tools::Culprit& culprit);
Json json_of(const compare::StepResult& step);
Json json_of(const compare::Difference& difference);

template <class Item>
Json list_of(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(json_of(item));
  return list;
}

Json json_of(const compare::Metrics& metrics) {
  const compare::NonFinite& odd = metrics.non_finite;
  const auto& writes = metrics.writes;
  const auto& box = metrics.box;
  return {{"pixels", metrics.pixels},
          {"values", metrics.values},
          {"differing_pixels", metrics.differing_pixels},
          {"differing_values", metrics.differing_values},
          {"differing_padding", metrics.differing_padding},
          {"peak", number(metrics.peak)},
          {"max_abs", number(metrics.max_abs)},
          {"mean_abs", number(metrics.mean_abs)},
          {"max_rel", number(metrics.max_rel)},
          {"mean_rel", number(metrics.mean_rel)},
          {"rmse", number(metrics.rmse)},
          {"psnr", number(metrics.psnr)},
          {"max_steps", metrics.max_steps},
          {"step_histogram", metrics.step_histogram},
          {"outliers", list_of(metrics.outliers)},
          {"ssim", metrics.ssim ? number(*metrics.ssim) : Json()},
          {"flip_mean", metrics.flip ? number(metrics.flip->mean) : Json()},
          {"flip_max", metrics.flip ? number(metrics.flip->max) : Json()},
          {"non_finite",
           {{"golden", odd.golden},
            {"actual", odd.actual},
            {"introduced", odd.introduced},
            {"lost", odd.lost},
            {"changed", odd.changed}}},
          {"writes", writes ? Json{{"golden", writes->golden},
                                   {"actual", writes->actual},
                                   {"missed", writes->missed},
                                   {"extra", writes->extra}}
                            : Json()},
          {"box", box ? Json{{"first", json_of(box->first)}, {"last", json_of(box->last)}} : Json()},
          {"worst_pixels", list_of(metrics.worst)}};
}

Json json_of(const trace::Device& device) {
  return {{"name", device.name},
          {"architecture", device.architecture},
          {"driver", device.driver},
          {"memory", device.memory},
          {"origin", to_string(device.origin)}};
}

Json json_of(const compare::Difference& difference) {
  Json indices = Json::array();
  Json offsets = Json::array();
  for (const compare::ParameterPointer& pointer : difference.parameters) {
    indices.push_back(pointer.index);
    offsets.push_back(pointer.offset);
  }
  const auto& pixel = difference.pixel;
  return {{"resource", difference.resource},
          {"label", difference.label},
          {"readback", difference.readback},
          {"plane", or_null(difference.plane)},
          {"parameters", indices},
          {"parameter_offsets", offsets},
          {"first_byte", difference.first_byte},
          {"differing_bytes", difference.differing_bytes},
          {"differing_hashes", difference.hashed_pages},
          {"pixel", pixel ? json_of(*pixel) : Json()},
          {"differing_pixels", pixel ? Json(difference.differing_pixels) : Json()},
          {"golden", or_null(trace::to_hex(difference.golden))},
          {"actual", or_null(trace::to_hex(difference.actual))},
          {"missed_bytes", difference.missed_bytes},
          {"extra_bytes", difference.extra_bytes},
          {"offset", difference.offset},
          {"layout", difference.layout ? json_of(*difference.layout) : Json()},
          {"inferred", difference.inferred},
          {"metrics", difference.metrics ? json_of(*difference.metrics) : Json()},
          {"rule", or_null(difference.rule)},
          {"violations", list_of(difference.violations)},
          {"tolerated", difference.tolerated},
          {"inherited", difference.inherited}};
}

Json json_of(const compare::StepResult& step) {
  return {
      {"step", step.step},
      {"frame", step.frame},
      {"label", or_null(step.label)},
      {"operation", step.operation_name()},
      {"kernel", or_null(step.kernel)},
      {"launch", step.launch == 0 ? Json() : Json(step.launch)},
      {"native", step.native},
      {"fallback", or_null(step.fallback)},
      {"on_cpu", or_null(step.on_cpu)},
      {"seconds", step.seconds ? number(*step.seconds) : Json()},
      {"approximations", step.approximations},
      {"status", to_string(step.status)},
      {"waived", step.waived},
      {"error_source", step.source == compare::ErrorSource::unknown ? Json() : Json(to_string(step.source))},
      {"reason", or_null(step.reason)},
      {"varies_on_reference", step.varies_on_reference ? json_of(*step.varies_on_reference) : Json()},
      {"poisoned_bytes", step.poisoned_bytes},
      {"differences", list_of(step.differences)}};
}

Json json_of(const tools::Culprit& culprit) {
  return {{"kernel", culprit.name},
          {"demangled", demangle(culprit.name)},
          {"proof", std::array{"switching", "starting", "isolation"}.at(static_cast<size_t>(culprit.proof))},
          {"together_with", culprit.together_with},
          {"first_bad", culprit.first_bad ? json_of(*culprit.first_bad) : Json()},
          {"command", culprit.command}};
}

Json bisection_fields(const tools::Blame& bisection) {
  Json names = Json::array();
  for (const tools::Culprit& culprit : bisection.culprits) names.push_back(culprit.name);
  return {{"culprits", names},
          {"blame", list_of(bisection.culprits)},
          {"suspects", bisection.suspects},
          {"fails_without_native", bisection.fails_without_native},
          {"replays", list_of(bisection.probes)}};
}

Json replay_fields(const replay::Result& result, const std::string& other_trace = "") {
  return {{"trace", result.trace},
          {"engine", result.engine},
          {"device",
           {{"name", result.ran_on.device},
            {"architecture", result.ran_on.architecture},
            {"driver", result.ran_on.driver}}},
          {"library", or_null(result.ran_on.library)},
          {"switches", result.ran_on.switches},
          {"workarounds", result.ran_on.workarounds},
          {"mode", to_string(result.mode)},
          {"error_sources", json_of(result.steps.sources)},
          {"relocations", result.moved},
          {"pages_read",
           {{"engine", result.pages.read_back},
            {"goldens", result.pages.goldens},
            {"inputs", result.pages.inputs}}},
          {"runs", result.runs},
          {"varying", list_of(result.flaky)},
          {"vary_on_reference", result.vary_on_reference},
          {"poison", result.poisoned},
          {"other_trace", or_null(other_trace)},
          {"goldens", {{"level", to_string(result.goldens)}, {"device", json_of(result.recorded_on)}}},
          {"launches", {{"total", result.launches()}, {"native", result.native_launches()}}},
          {"fallbacks", list_of(result.fallbacks)},
          {"on_cpu", list_of(result.on_cpu)},
          {"skipped_kernels", list_of(result.skipped_kernels)},
          {"kernels", list_of(result.kernels)}};
}

Json json_of(const std::optional<compare::FileMetrics>& measured) {
  const compare::FileMetrics metrics = measured.value_or(compare::FileMetrics());
  Json fields = {{"pixels", metrics.pixels},
                 {"differing_pixels", metrics.differing_pixels},
                 {"non_finite", metrics.non_finite},
                 {"max_abs", number(metrics.max_abs)},
                 {"psnr", number(metrics.psnr)}};
  // Zeros would read as a perfect match.
  for (Json& figure : fields) {
    if (!measured) figure = nullptr;
  }
  fields["ssim"] = metrics.ssim ? number(*metrics.ssim) : Json();
  fields["flip_mean"] = metrics.flip_mean ? number(*metrics.flip_mean) : Json();
  fields["flip_max"] = metrics.flip_max ? number(*metrics.flip_max) : Json();
  return fields;
}

Json file_fields(const compare::FileComparison& files) {
  Json pairs = Json::array();
  for (const compare::FileComparison::Pair& pair : files.pairs) {
    pairs.push_back({{"frame", pair.frame},
                     {"golden", or_null(pair.golden)},
                     {"actual", or_null(pair.actual)},
                     {"status", to_string(pair.status)},
                     {"metrics", json_of(pair.metrics)}});
  }
  return {{"golden", files.golden},
          {"actual", files.actual},
          {"metrics", json_of(files.metrics)},
          {"files", pairs}};
}

/// A command's `own` fields go between those that all share.
Json all_fields(const compare::Findings& result, const Json& own, const Context& context) {
  Json fields = {{"verdict", to_string(result.verdict())},
                 {"steps",
                  {{"checked", result.steps.checked},
                   {"mismatched", result.steps.mismatched},
                   {"unchecked", result.steps.unchecked},
                   {"skipped", result.skipped},
                   {"tolerated", result.steps.tolerated}}}};
  fields.update(own);
  fields.update(
      Json{{"policy", or_null(result.policy)},
           {"redacted", context.redacted},
           {"first_mismatch", result.mismatches.empty() ? Json() : json_of(result.mismatches.front())},
           {"shortfalls", to_sentences(result.shortfalls)},
           {"notes", to_sentences(result.notes)},
           {"mismatches", list_of(result.mismatches)},
           {"unchecked", list_of(result.unchecked)},
           {"tolerated", list_of(result.tolerated)}});
  return fields;
}

}  // namespace

Json result_fields(const replay::Result& result, const Context& context) {
  return all_fields(result, replay_fields(result), context);
}

std::string to_json(const compare::FileResult& result, const Context& context) {
  return document(all_fields(result, file_fields(result), context));
}

std::string to_json(const replay::Result& result, const Context& context) {
  return document(result_fields(result, context));
}

std::string to_json(const tools::DiffResult& result, const Context& context) {
  return document(all_fields(result, replay_fields(result, result.other_trace), context));
}

std::string to_json(const tools::Bisection& result, const Context& context) {
  Json own = bisection_fields(result);
  own.update(replay_fields(result));
  return document(all_fields(result, own, context));
}

std::string to_json(const trace::Summary& summary) {
  const trace::Header& header = summary.header;
  const trace::Totals& totals = summary.totals;
  return document({{"trace", summary.path},
                   {"format", summary.version},
                   {"bytes", summary.file_bytes},
                   {"complete", summary.ending.complete},
                   {"reason", or_null(summary.ending.reason)},
                   {"problem", or_null(summary.problem)},
                   {"exit_code", summary.ending.exit_code},
                   {"calls_in_flight", summary.ending.calls_in_flight},
                   {"recorder", header.recorder},
                   {"started", header.started},
                   {"command", header.command},
                   {"environment", header.environment},
                   {"device", json_of(summary.device)},
                   {"goldens", to_string(header.goldens)},
                   {"sweep", to_string(header.sweep)},
                   {"frame_end", or_null(header.frame_end)},
                   {"frame_filter", header.frames == Range() ? Json() : Json(to_string(header.frames))},
                   {"kernel_filter", or_null(header.kernel)},
                   {"calls", totals.calls},
                   {"steps", totals.steps},
                   {"launches", totals.launches},
                   {"frames", totals.frames},
                   {"resources", totals.resources},
                   {"modules", totals.modules},
                   {"pages", totals.pages},
                   {"unmodelled", totals.unmodelled},
                   {"knows_writes", header.knows_writes},
                   {"marks", list_of(summary.marks)},
                   {"kernels", list_of(summary.kernels)}});
}

std::string to_json(const trace::CheckResult& result) {
  return document({{"health", to_string(result.health)}, {"problem", or_null(result.problem)}});
}

std::string to_json(const std::vector<engine::Inventory>& inventories) {
  const auto unless_zero = [](uint64_t value) { return value == 0 ? Json() : Json(value); };
  Json devices = Json::array();
  Json engines = Json::array();
  for (const engine::Inventory& inventory : inventories) {
    engines.push_back({{"engine", inventory.engine},
                       {"available", !inventory.devices.empty()},
                       {"reason", or_null(inventory.problem)}});
    size_t ordinal = 0;
    for (const engine::Device& device : inventory.devices) {
      devices.push_back({{"engine", inventory.engine},
                         {"ordinal", ordinal++},
                         {"name", device.name},
                         {"architecture", device.architecture},
                         {"wave_size", unless_zero(device.wave_size)},
                         {"memory", unless_zero(device.memory)},
                         {"runtime", or_null(device.runtime)},
                         {"driver", or_null(device.driver)},
                         {"eligible", device.obstacle.empty()},
                         {"reason", or_null(device.obstacle)}});
    }
  }
  return document({{"devices", devices}, {"engines", engines}});
}

}  // namespace lockstep::report
