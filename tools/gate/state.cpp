#include "tools/gate/state.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/limits.h"
#include "base/serialize.h"

namespace lockstep::gate {
namespace {

using compare::Status;

/// Of the values, not of the text, so that a shard's JSON may be laid out anew.
std::string checksum_of(const Share& share) {
  return to_string(hash128(serialize(share)));
}

// A checksum shows that a state is whole, not who wrote it. These hold what the reports rely on.

bool is_sound(const compare::Difference& difference) {
  // Evidence is dropped before a state is made.
  if (difference.evidence || (difference.metrics && !difference.layout)) return false;
  if (!difference.layout) return true;
  if (static_cast<int>(difference.layout->element) >= image::element_count) return false;
  image::validate(*difference.layout);
  return !difference.metrics || std::ranges::all_of(difference.metrics->worst, [&](const auto& pixel) {
    return pixel.channel < difference.layout->channels;
  });
}

bool is_sound(const compare::StepResult& step) {
  return step.status <= Status::tolerated && step.source <= compare::ErrorSource::earlier &&
         step.operation < compare::Operation::file &&
         std::ranges::all_of(step.differences, [](const auto& difference) { return is_sound(difference); });
}

bool is_sound(const replay::Result& result) {
  const auto are_sound = [](const std::vector<compare::StepResult>& steps) {
    return std::ranges::all_of(steps, [](const auto& step) { return is_sound(step); });
  };
  const auto is_in_grid = [&](const compare::GridCell& cell) {
    return cell.row < result.grid.rows.size() && cell.status <= Status::tolerated &&
           cell.source <= compare::ErrorSource::earlier;
  };
  return result.goldens <= trace::Goldens::readbacks && result.recorded_on.origin <= trace::Origin::cpu &&
         result.mode <= compare::Mode::chained && are_sound(result.mismatches) &&
         are_sound(result.unchecked) && are_sound(result.tolerated) && result.grid.frames_per_column != 0 &&
         std::ranges::all_of(result.grid.cells, is_in_grid);
}

bool is_sound(const OutputFigures& outputs) {
  return std::ranges::all_of(outputs, [](const auto& kernel) {
    return std::ranges::all_of(kernel.second, [](const auto& output) {
      return output.second.empty() || output.second.rbegin()->first <= Figure::seconds;
    });
  });
}

bool is_sound(const Share& share) {
  const std::vector<RunResult>& runs = share.result.runs;
  const auto [index, count] = share.result.shard;
  return index != 0 && index <= count && count <= limits::shards && share.positions.size() == runs.size() &&
         share.margins.size() == runs.size() && std::ranges::all_of(runs, [](const auto& run) {
           return is_sound(run.result) && is_sound(run.outputs) && run.worse.empty() && run.better.empty();
         });
}

}  // namespace

std::string encode_share(const Share& share) {
  return fmt::format(R"({{"version": "{}", "checksum": "{}", "share": {}}})", LOCKSTEP_VERSION,
                     checksum_of(share), as_text(serialize(share, Encoding::json)));
}

Share decode_share(const nlohmann::json& state) {
  if (!state.contains("version") || state["version"] != LOCKSTEP_VERSION)
    fail("it was written by another version of Lockstep; run its shard again");
  if (!state.contains("share") || !state.contains("checksum")) fail("it is malformed");
  auto share = deserialize<Share>(as_bytes(state["share"].dump()), Encoding::json);
  if (state["checksum"] != checksum_of(share)) fail("it was changed after it was written");
  if (!is_sound(share)) fail("it is malformed");
  return share;
}

}  // namespace lockstep::gate
