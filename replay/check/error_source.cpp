#include "replay/check/error_source.h"

#include <algorithm>

#include "replay/memory/boxes.h"

namespace lockstep::replay {
namespace {

bool only_stores(const module::KernelUse& use, uint32_t offset) {
  const auto found = use.words.find(offset);
  if (found == use.words.end()) return false;
  const module::WordUse& word = found->second;
  return !word.sampled && (use.only_stores_through(offset) || (word.handle && !word.address && !word.opaque));
}

}  // namespace

bool may_read_drift(const trace::Step& step, const std::vector<Reference>& references, Replica& replica,
                    const Memory& memory) {
  if (!memory.may_have_drift()) return false;
  if (const auto* copy = std::get_if<trace::Copy>(&step.operation)) {
    return !copy->from.on_host() &&
           memory.may_have_drift(copy->from.resource, copy->from.offset, end_of(copy->from, copy->extent));
  }
  const auto* launch = std::get_if<trace::Launch>(&step.operation);
  if (launch == nullptr) return false;
  const trace::State& state = replica.state;
  const trace::Kernel& kernel = state.kernel(launch->kernel);
  const module::KernelUse* use = replica.facts.of_kernel(kernel);
  if (use == nullptr || use->follows_loaded_pointers || use->uses_loaded_handles) return true;
  for (const trace::ResourceId id : state.variables_of(kernel.module)) {
    if (memory.may_have_drift(id)) return true;
  }
  return std::ranges::any_of(references, [&](const Reference& reference) {
    if (only_stores(*use, reference.offset)) return false;
    const std::optional<trace::Level>& level = state.live(reference.resource).resource.level;
    for (uint32_t nth = 0; nth < (level ? level->count - level->index : 1); ++nth) {
      if (memory.may_have_drift(reference.resource + nth)) return true;
    }
    return false;
  });
}

compare::ErrorSource error_source(const TouchedPages& touched, bool readback_differs, bool may_read_drift) {
  using Novelty = TouchedPage::Novelty;
  std::set<Novelty> found;
  if (readback_differs) found.insert(Novelty::some);
  for (const auto& [id, pages] : touched) {
    for (const auto& [index, page] : pages) {
      if (page.differs) found.insert(page.novelty);
    }
  }
  using enum compare::ErrorSource;
  if (found.empty()) return unknown;
  if (found == std::set{Novelty::none}) return earlier;
  if (may_read_drift) return inputs;
  return found.contains(Novelty::some) ? own : unknown;
}

}  // namespace lockstep::replay
