#include "replay/replica.h"

namespace lockstep::replay {

Replica::Replica(engine::Engine& on, const trace::Reader& of, const std::vector<Region>& regions,
                 std::set<trace::ModuleId> launched, LoadGuard guard)
    : engine(on),
      reader(of),
      facts(reader, state),
      modules(engine, reader, state, facts, std::move(launched), std::move(guard)),
      placement(engine, reader, state, facts, modules, regions) {}

Parameters Replica::relocate(const trace::Launch& launch) {
  return relocate_parameters(launch.parameters, facts.of_kernel(state.kernel(launch.kernel)), state,
                             placement.relocation(), launch.tensor_maps);
}

std::vector<Reference> Replica::references_of(const trace::Step& step) {
  if (const auto* launch = std::get_if<trace::Launch>(&step.operation)) return relocate(*launch).references;
  const auto* copy = std::get_if<trace::Copy>(&step.operation);
  if (copy == nullptr || copy->from.on_host()) return {};
  return {{.resource = copy->from.resource, .target = copy->from.offset}};
}

void Replica::require(const std::vector<Reference>& references) const {
  for (const Reference& reference : references) {
    placement.require_resource(reference.resource);
    if (reference.handle) placement.require_object(*reference.handle);
  }
}

}  // namespace lockstep::replay
