#include "tools/gate/known_failure.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/joined.h"
#include "base/names.h"

namespace lockstep::gate {
namespace {

std::vector<std::string> identifiers_in(std::string_view text) {
  std::vector<std::string> words(1);
  for (const char letter : text) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '$') {
      words.back() += letter;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

/// As in "blur" for `void fx::blur<3>(float*)`.
std::string bare_name(const std::string& kernel) {
  constexpr std::string_view anonymous = "(anonymous namespace)";
  std::string name = demangle(kernel);
  for (size_t at = 0; (at = name.find(anonymous, at)) != std::string::npos;) name.erase(at, anonymous.size());
  const std::vector<std::string> words = identifiers_in(name.substr(0, name.find_first_of("<(")));
  return words.empty() ? kernel : words.back();
}

/// In order of first launch, with the steps that are no launch last.
std::vector<std::string> mismatching(const replay::Result& result) {
  std::vector<std::string> names;
  uint64_t launches = 0;
  for (const compare::KernelTally& kernel : result.kernels) {
    if (kernel.launches.mismatched != 0) names.push_back(kernel.name);
    launches += kernel.launches.mismatched;
  }
  const auto is_other = [&](const compare::GridCell& cell) {
    return !result.grid.rows.at(cell.row).is_kernel && verdict_of(cell.status) == compare::Verdict::mismatch;
  };
  if (launches != result.steps.mismatched && std::ranges::any_of(result.grid.cells, is_other))
    names.emplace_back();
  return names;
}

}  // namespace

bool needs_isolation(const replay::Result& chain) {
  return chain.mode == compare::Mode::chained && chain.goldens == trace::Goldens::steps &&
         mismatching(chain).size() > 1;
}

std::map<std::string, bool> fails_alone(const replay::Result& isolated) {
  std::map<std::string, bool> fails{{"", false}};
  for (const compare::KernelTally& kernel : isolated.kernels) {
    if (kernel.launches.unchecked == 0) fails[kernel.name] = false;
  }
  for (const std::string& name : mismatching(isolated)) fails[name] = true;
  return fails;
}

void limit_known_failure(RunResult& run, std::set<std::string> pinned) {
  const replay::Result& result = run.result;
  if (run.known_failure.empty() || result.mismatches.empty()) return;
  std::set<std::string> excused = std::move(pinned);
  const std::vector<std::string> words = identifiers_in(run.known_failure);
  std::set<std::string> on_cpu;
  for (const compare::KernelTally& kernel : result.kernels) {
    if (std::ranges::count(words, kernel.name) + std::ranges::count(words, bare_name(kernel.name)) != 0)
      excused.insert(kernel.name);
    if (kernel.on_cpu == kernel.launches.total()) on_cpu.insert(kernel.name);
  }
  const std::string& first = result.mismatches.front().kernel;
  if (excused.empty()) excused.insert(first);

  std::vector<std::string> undecided;
  for (const std::string& name : mismatching(result)) {
    if (excused.contains(name)) continue;
    const auto alone = run.fails_alone.find(name);
    const bool is_known = alone != run.fails_alone.end();
    if (result.mode == compare::Mode::isolated || name == first || (is_known && alone->second)) {
      run.unexcused.push_back(name);
    } else if (!is_known && !name.empty() && !on_cpu.contains(name)) {
      undecided.push_back(name);
    }
  }
  if (undecided.empty()) return;
  run.shortfalls.push_back(
      fmt::format("the known failure may or may not be why these mismatch too: {}; name them in "
                  "known_failure, or pin them with a baseline",
                  joined(undecided, ", ", demangle)));
}

}  // namespace lockstep::gate
