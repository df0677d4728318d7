#include "replay/check/doubts.h"

#include <algorithm>

namespace lockstep::replay {
namespace {

constexpr const char* missing_variable = "it may read a variable that the engine could not provide";

/// Whether the first differing word may be a function pointer: an address, or else an offset into a table.
bool may_be_function(const compare::Difference& difference, const module::KernelUse* use) {
  if (difference.pixel || difference.golden.size() != sizeof(uint64_t)) return false;
  const auto word = load<uint64_t>(difference.golden.data());
  if (use == nullptr) return looks_like_address(word);
  const bool is_offset = word != 0 && word % sizeof(uint64_t) == 0 && word >> 24 == 0;
  return use->takes_function_addresses && (is_offset || looks_like_address(word));
}

}  // namespace

/// Only initialisers reveal where functions lie, so an address that another kernel took may be unknown.
bool Doubts::may_meet_unknown_function(const trace::Kernel& kernel) {
  if (replica_.placement.lost_a_function()) return true;
  return std::ranges::any_of(replica_.state.kernels(), [&](const auto& entry) {
    const trace::Kernel& other = entry.second;
    if (other.id == kernel.id || other.module != kernel.module) return false;
    const module::KernelUse* use = replica_.facts.of_kernel(other);
    return use == nullptr || use->takes_function_addresses;
  });
}

std::string Doubts::about_inputs(const trace::Kernel& kernel, const Parameters& parameters) {
  if (!parameters.doubt.empty()) return parameters.doubt;
  const Placement& placement = replica_.placement;
  const module::KernelUse* use = replica_.facts.of_kernel(kernel);
  if (use != nullptr && use->calls_through_pointers && may_meet_unknown_function(kernel))
    return "it may call a function whose address could not be relocated";
  if ((use == nullptr || use->follows_loaded_pointers || use->uses_loaded_handles) &&
      placement.lacks_anything())
    return "it may reach a resource that the engine could not create";
  for (const trace::ResourceId id : replica_.state.variables_of(kernel.module)) {
    if (!placement.has_resource(id)) return missing_variable;
  }
  return {};
}

std::string Doubts::about_code(const trace::Kernel& kernel, bool native) {
  if (!native) return replica_.placement.lacks_variable(kernel.module) ? missing_variable : "";
  const module::KernelUse* use = replica_.facts.of_kernel(kernel);
  if (use == nullptr || !use->calls_through_pointers) return {};
  return "it may be given a recorded function's address, which means nothing to a native kernel";
}

std::string Doubts::about_results(const trace::Kernel& kernel,
                                  const std::vector<compare::Difference>& differences) {
  if (differences.empty()) return {};
  const module::KernelUse* use = replica_.facts.of_kernel(kernel);
  if (!std::ranges::all_of(differences, [&](const auto& found) { return may_be_function(found, use); }))
    return {};
  return "it may have stored a function's address, which cannot be mapped back";
}

void Doubts::withhold_blame(const trace::Step& step, const std::string& doubt, compare::StepResult& result) {
  if (result.differences.empty()) {
    if (replica_.reader.header().goldens == trace::Goldens::readbacks && inherited_.empty() && !doubt.empty())
      inherited_ = fmt::format("in step {}, {}", step.number, doubt);
  } else if (!doubt.empty() || !inherited_.empty()) {
    result.status = compare::Status::unchecked;
    result.reason = "it differs, but " + (doubt.empty() ? inherited_ : doubt);
  }
}

}  // namespace lockstep::replay
