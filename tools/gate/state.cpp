#include "tools/gate/state.h"

#include <algorithm>
#include <charconv>

#include "base/limits.h"
#include "compare/result_fields.h"
#include "trace/storage/compression.h"

namespace lockstep::compare {

void fields(auto& archive, RunResult& value) {
  archive(value.name, value.known_failure, value.part, value.parts, value.error, value.result,
          value.shortfalls);
}

}  // namespace lockstep::compare

namespace lockstep::gate {

void fields(auto& archive, Share& value) {
  compare::SuiteResult& result = value.result;
  archive(result.suite, result.shard, result.runs, value.positions, value.margins, value.total_runs,
          value.inputs, value.baseline, value.redacted);
}

namespace {

using compare::Status;

/// It seeds the checksum, so that a build with other fields takes a state for damaged rather than misread it.
uint64_t build_identity() {
  Share sample;
  compare::Result& result = sample.result.runs.emplace_back().result;
  result.mismatches.emplace_back().differences.emplace_back().metrics.emplace();
  result.kernels.emplace_back();
  result.grid.cells.emplace_back();
  return hash64(as_bytes(fmt::format("{} {}", LOCKSTEP_VERSION, to_archive(sample).size())));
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
  return step.status <= Status::tolerated &&
         std::ranges::all_of(step.differences, [](const auto& difference) { return is_sound(difference); });
}

bool is_sound(const compare::Result& result) {
  const auto are_sound = [](const std::vector<compare::StepResult>& steps) {
    return std::ranges::all_of(steps, [](const auto& step) { return is_sound(step); });
  };
  const auto is_in_grid = [&](const compare::GridCell& cell) {
    return cell.row < result.grid.rows.size() && cell.status <= Status::tolerated;
  };
  return result.goldens <= trace::Goldens::readbacks && result.recorded_on.origin <= trace::Origin::cpu &&
         result.mode <= compare::Mode::chained && are_sound(result.mismatches) &&
         are_sound(result.unchecked) && are_sound(result.tolerated) && result.grid.frames_per_column != 0 &&
         std::ranges::all_of(result.grid.cells, is_in_grid);
}

bool is_sound(const Share& share) {
  const std::vector<compare::RunResult>& runs = share.result.runs;
  const auto [index, count] = share.result.shard;
  return index != 0 && index <= count && count <= limits::shards && share.positions.size() == runs.size() &&
         share.margins.size() == runs.size() &&
         std::ranges::all_of(runs, [](const auto& run) { return is_sound(run.result); });
}

}  // namespace

Bytes archive_share(const Share& share) {
  return to_archive(share);
}

std::string seal_state(ByteView archive) {
  const Bytes packed = trace::compress_table(archive);
  std::string state = fmt::format("{:016x}", hash64(packed, build_identity()));
  for (const uint8_t byte : packed)
    state.append({"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]});
  return state;
}

std::string encode_share(const Share& share) {
  return seal_state(archive_share(share));
}

Share decode_share(const std::string& state) {
  constexpr size_t checksum_digits = 16;
  Bytes packed(state.size() < checksum_digits ? 0 : (state.size() - checksum_digits) / 2);
  for (size_t nth = 0; nth < packed.size(); ++nth) {
    const char* digits = &state[checksum_digits + 2 * nth];
    std::from_chars(digits, digits + 2, packed[nth], 16);
  }
  if (!state.starts_with(fmt::format("{:016x}", hash64(packed, build_identity()))))
    fail("it was changed, or written by another version of Lockstep");
  auto share = from_archive<Share>(trace::decompress_table(packed));
  if (!is_sound(share)) fail("it is malformed");
  return share;
}

}  // namespace lockstep::gate
