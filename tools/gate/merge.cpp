#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/nesting.h"
#include "base/text_file.h"
#include "compare/result_builder.h"
#include "tools/gate/figures.h"
#include "tools/gate/gate.h"
#include "tools/gate/state.h"

namespace lockstep::gate {
namespace {

Share load_share(const std::string& file) {
  const std::string text = read_text_file(file, limits::generated_file_bytes);
  if (text.empty()) fail("{} is empty: its shard did not finish", file);
  refuse_deep_nesting(text, file);
  const auto document = nlohmann::json::parse(text, nullptr, false);
  if (!document.is_object() || !document.contains("state") || document["state"].is_null())
    fail("{} is not the JSON of `lockstep gate --shard`", file);
  try {
    return decode_share(document["state"]);
  } catch (const Error& error) {
    fail("{} cannot be merged: {}", file, error.what());
  }
}

/// By index.
std::vector<Share> load_shards(const std::vector<std::string>& files) {
  std::map<uint32_t, std::pair<std::string, Share>> shards;
  for (const std::string& file : files) {
    Share share = load_share(file);
    const Shard shard = share.result.shard;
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

void append_remarks(std::vector<compare::Remark>& remarks, const std::vector<compare::Remark>& more) {
  const auto lacks = [](const auto& list, const compare::Remark& remark) {
    return std::ranges::count(list, remark) == 0;
  };
  std::erase_if(remarks, [&](const auto& remark) { return needs_every_part(remark) && lacks(more, remark); });
  // A new one goes before the next that both lists have, which is where a single run would put it.
  auto place = remarks.end();
  for (auto remark = more.rbegin(); remark != more.rend(); ++remark) {
    if (!lacks(remarks, *remark)) {
      place = std::ranges::find(remarks, *remark);
    } else if (!needs_every_part(*remark)) {
      place = remarks.insert(place, *remark);
    }
  }
}

/// Adds to `whole` the result of the steps that follow its own in an isolated replay.
void append_part(replay::Result& whole, const replay::Result& next) {
  if (whole.ran_on.device != next.ran_on.device || whole.ran_on.driver != next.ran_on.driver)
    whole.shortfalls.emplace_back(compare::plain("its parts ran on other devices or drivers: {}, and {}",
                                                 whole.ran_on.device, next.ran_on.device));
  whole.skipped -= std::min(whole.skipped, next.steps.total());
  whole.moved = std::max(whole.moved, next.moved);
  whole.pages += next.pages;
  whole.flaky.insert(whole.flaky.end(), next.flaky.begin(), next.flaky.end());
  for (const replay::Fallback& fallback : next.fallbacks) add_fallback(whole.fallbacks, fallback);
  for (const replay::Fallback& fallback : next.on_cpu) add_fallback(whole.on_cpu, fallback);
  append_remarks(whole.shortfalls, next.shortfalls);
  append_remarks(whole.notes, next.notes);
  compare::ResultBuilder(whole).add_all(next);
}

uint64_t last_finding(const compare::Findings& result) {
  uint64_t last = 0;
  for (const auto* steps : {&result.mismatches, &result.unchecked, &result.tolerated}) {
    if (!steps->empty()) last = std::max(last, steps->back().step);
  }
  return last;
}

void append(RunResult& run, const RunResult& next) {
  if (next.part != run.part + 1 || next.parts != run.parts)
    fail("the shards do not agree on the parts of {}", run.name);
  run.part = next.part;
  if (run.error.empty()) run.error = next.error;
  if (run.shortfalls.empty()) run.shortfalls = next.shortfalls;
  run.sources.push_back(next.sources.front());
  add_outputs(run.outputs, next.outputs);
  append_part(run.result, next.result);
}

}  // namespace

Share merge(const std::vector<std::string>& files) {
  std::vector<Share> shards = load_shards(files);
  const Share& first = shards.front();
  Share whole{.result = {.suite = first.result.suite},
              .total_runs = first.total_runs,
              .inputs = first.inputs,
              .baseline = first.baseline,
              .suite_in_baseline = first.suite_in_baseline};
  // A run's parts lie on ascending shards.
  std::map<uint64_t, std::pair<RunResult, Margins>> runs;
  for (Share& share : shards) {
    whole.redacted |= share.redacted;
    for (size_t nth = 0; nth < share.positions.size(); ++nth) {
      RunResult& run = share.result.runs[nth];
      run.sources = {{share.result.shard.index, share.result.shard.count, nth, last_finding(run.result)}};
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
