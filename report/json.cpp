#include "report/json.h"

#include <nlohmann/json.hpp>

#include "base/names.h"
#include "trace/describe.h"

namespace lockstep::report {
namespace {

using Json = nlohmann::ordered_json;

std::string document(const Json& fields) {
  Json all = {{"schema", 1}};
  all.update(fields);
  // Names from a trace need not be UTF-8.
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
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
          {"parameters", indices},
          {"parameter_offsets", offsets},
          {"first_byte", difference.first_byte},
          {"differing_bytes", difference.differing_bytes},
          {"differing_hashes", difference.hashed_pages},
          {"pixel", pixel ? Json{{"x", pixel->x}, {"y", pixel->y}, {"z", pixel->z}} : Json()},
          {"differing_pixels", pixel ? Json(difference.differing_pixels) : Json()},
          {"golden", or_null(trace::to_hex(difference.golden))},
          {"actual", or_null(trace::to_hex(difference.actual))}};
}

Json json_of(const compare::StepResult& step);

Json json_of(const compare::KernelTally& kernel) {
  return {{"name", kernel.name},
          {"demangled", demangle(kernel.name)},
          {"launches", kernel.launches.total()},
          {"mismatched", kernel.launches.mismatched},
          {"unchecked", kernel.launches.unchecked},
          {"native", kernel.native}};
}

Json json_of(const trace::KernelSummary& kernel) {
  return {{"name", kernel.name},
          {"demangled", demangle(kernel.name)},
          {"module", kernel.module},
          {"launches", kernel.launches},
          {"ptx", kernel.has_ptx}};
}

template <class Item>
Json list_of(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(json_of(item));
  return list;
}

Json json_of(const compare::StepResult& step) {
  return {{"step", step.step},
          {"frame", step.frame},
          {"operation", step.operation},
          {"kernel", or_null(step.kernel)},
          {"launch", step.launch == 0 ? Json() : Json(step.launch)},
          {"native", step.native},
          {"status", to_string(step.status)},
          {"reason", or_null(step.reason)},
          {"differences", list_of(step.differences)}};
}

}  // namespace

std::string to_json(const compare::Result& result) {
  return document(
      {{"verdict", to_string(result.verdict())},
       {"trace", result.trace},
       {"engine", result.engine},
       {"device",
        {{"name", result.device}, {"architecture", result.architecture}, {"driver", result.driver}}},
       {"mode", to_string(result.mode)},
       {"relocations", result.moved},
       {"goldens", {{"level", to_string(result.goldens)}, {"device", json_of(result.recorded_on)}}},
       {"steps",
        {{"checked", result.steps.checked},
         {"mismatched", result.steps.mismatched},
         {"unchecked", result.steps.unchecked},
         {"skipped", result.skipped}}},
       {"launches", {{"total", result.launches()}, {"native", result.native_launches()}}},
       {"first_mismatch", result.mismatches.empty() ? Json() : json_of(result.mismatches.front())},
       {"shortfalls", result.shortfalls},
       {"notes", result.notes},
       {"kernels", list_of(result.kernels)},
       {"mismatches", list_of(result.mismatches)},
       {"unchecked", list_of(result.unchecked)}});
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
                   {"kernels", list_of(summary.kernels)}});
}

std::string to_json(const trace::CheckResult& result) {
  return document({{"health", to_string(result.health)}, {"problem", or_null(result.problem)}});
}

}  // namespace lockstep::report
