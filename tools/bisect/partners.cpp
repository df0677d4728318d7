#include "tools/bisect/partners.h"

#include <fmt/core.h>

#include "base/names.h"

namespace lockstep::tools {

Partners find_partners(Prober& prober, const compare::StepResult& first, Names later, uint64_t last) {
  later.erase(first.kernel);
  if (later.empty()) return {};
  const size_t earlier_probes = prober.probes().size();
  const Range steps{first.step, last};
  const Trial alone = prober.chain({}, steps, later).trial;

  Partners partners;
  if (alone.outcome == Outcome::fails) {
    // Unless it passes with all of them on cpu, the failure may be that engine's doing.
    Names all = later;
    all.insert(first.kernel);
    if (prober.chain({}, steps, all).trial.outcome == Outcome::passes) partners.cleared = later;
  } else if (alone.outcome == Outcome::passes) {
    std::vector<Unit> units;
    for (const std::string& name : later) units.push_back({name, prober.launches().at(name)});
    const auto with_only = [&](const Names& on, const Range& part) {
      if (on.empty() && part == steps) return alone;
      Names off = later;
      for (const std::string& name : on) off.erase(name);
      return prober.chain({}, part, off).trial;
    };
    const Findings findings = find_culprits(units, steps, {Outcome::fails, last, first.step}, with_only);
    if (findings.rest_passes) partners.cleared = later;
    for (const Group& group : findings.groups) {
      if (!group.culprits.empty()) partners.groups.push_back(group.culprits);
      for (const std::string& name : group.undecided) partners.cleared.erase(name);
    }
  }
  partners.note =
      fmt::format("replays {} ran kernels that follow {} on cpu, to switch them off",
                  to_string(Range{earlier_probes + 1, prober.probes().size()}), demangle(first.kernel));
  return partners;
}

}  // namespace lockstep::tools
