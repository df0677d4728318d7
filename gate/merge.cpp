#include "gate/merge.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/text_file.h"
#include "compare/result_fields.h"
#include "trace/compression.h"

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

/// It seeds the checksum, so that a build with other fields takes a state for damaged rather than misread it.
uint64_t build_identity() {
  return hash64(as_bytes(fmt::format("{} {} {} {} {} {}", LOCKSTEP_VERSION, sizeof(Share),
                                     sizeof(compare::RunResult), sizeof(compare::StepResult),
                                     sizeof(compare::Difference), sizeof(compare::KernelTally))));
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
  const size_t runs = share.result.runs.size();
  if (share.positions.size() != runs || share.margins.size() != runs) fail("it is malformed");
  return share;
}

Share load_share(const std::string& file) {
  const std::string text = read_text_file(file);
  if (text.empty()) fail("{} is empty: its shard did not finish", file);
  const auto document = nlohmann::json::parse(text, nullptr, false);
  if (!document.is_object() || !document.contains("state") || !document["state"].is_string())
    fail("{} is not the JSON of `lockstep gate --shard`", file);
  try {
    return decode_share(document["state"].get<std::string>());
  } catch (const Error& error) {
    fail("{} cannot be merged: {}", file, error.what());
  }
}

/// By index.
std::vector<Share> load_shards(const std::vector<std::string>& files) {
  std::map<uint32_t, std::pair<std::string, Share>> shards;
  for (const std::string& file : files) {
    Share share = load_share(file);
    const compare::Shard shard = share.result.shard;
    if (!shards.empty()) {
      const auto& [other_file, other] = shards.begin()->second;
      if (shard.count != other.result.shard.count)
        fail("{} is one of {} shards, and {} one of {}", file, shard.count, other_file,
             other.result.shard.count);
      if (share.inputs != other.inputs)
        fail("{} and {} had other suites, traces, policies, shims or native kernels", file, other_file);
      if (share.baseline != other.baseline) fail("{} and {} had other baselines", file, other_file);
    }
    if (shards.contains(shard.index))
      fail("shard {}/{} is there twice: {} and {}", shard.index, shard.count, shards.at(shard.index).first,
           file);
    shards.emplace(shard.index, std::pair(file, std::move(share)));
  }
  const uint32_t count = shards.begin()->second.second.result.shard.count;
  std::vector<Share> ordered;
  for (uint32_t index = 1; index <= count; ++index) {
    if (!shards.contains(index)) fail("shard {}/{} is missing", index, count);
    ordered.push_back(std::move(shards.at(index).second));
  }
  return ordered;
}

void append(compare::RunResult& run, const compare::RunResult& next) {
  if (next.part != run.part + 1 || next.parts != run.parts)
    fail("the shards do not agree on the parts of {}", run.name);
  run.part = next.part;
  if (run.error.empty()) run.error = next.error;
  if (run.shortfalls.empty()) run.shortfalls = next.shortfalls;
  append_part(run.result, next.result);
}

}  // namespace

std::string encode_share(const Share& share) {
  const Bytes packed = trace::compress_table(to_archive(share));
  std::string state = fmt::format("{:016x}", hash64(packed, build_identity()));
  for (const uint8_t byte : packed) state += fmt::format("{:02x}", byte);
  return state;
}

Share merge(const std::vector<std::string>& files) {
  std::vector<Share> shards = load_shards(files);
  const Share& first = shards.front();
  Share whole{.result = {.suite = first.result.suite},
              .total_runs = first.total_runs,
              .inputs = first.inputs,
              .baseline = first.baseline};
  // A run's parts lie on ascending shards.
  std::map<uint64_t, std::pair<compare::RunResult, Margins>> runs;
  for (Share& share : shards) {
    whole.redacted |= share.redacted;
    for (size_t nth = 0; nth < share.positions.size(); ++nth) {
      compare::RunResult& run = share.result.runs[nth];
      if (const auto started = runs.find(share.positions[nth]); started != runs.end()) {
        append(started->second.first, run);
      } else if (run.part == 1) {
        runs.emplace(share.positions[nth], std::pair(std::move(run), share.margins[nth]));
      }
    }
  }
  for (uint64_t position = 0; position < whole.total_runs; ++position) {
    const auto found = runs.find(position);
    if (found == runs.end() || found->second.first.part != found->second.first.parts)
      fail("the shards do not hold all of run {} of the suite", position + 1);
    auto& [run, margins] = found->second;
    run.part = run.parts = 1;
    whole.result.runs.push_back(std::move(run));
    whole.positions.push_back(position);
    whole.margins.push_back(margins);
  }
  return whole;
}

}  // namespace lockstep::gate
