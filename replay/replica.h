#pragma once

#include "replay/memory/parameters.h"
#include "replay/memory/placement.h"

namespace lockstep::replay {

/// A trace's modules, resources and objects as they stand on one engine, beside the golden state that they
/// mirror. What the resources hold is the job of Memory.
struct Replica {
  /// `launched` and `guard` are the ModuleLoader's.
  Replica(engine::Engine& on, const trace::Reader& of, const std::vector<Region>& regions,
          std::set<trace::ModuleId> launched, LoadGuard guard = {});
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;

  /// The launch's parameters, with this engine's addresses and handles.
  Parameters relocate(const trace::Launch& launch);
  /// What a launch's parameters name, or the source of a copy.
  std::vector<Reference> references_of(const trace::Step& step);
  /// Throws Unsupported, with the engine's reason, if it could not create one of them.
  void require(const std::vector<Reference>& references) const;

  engine::Engine& engine;
  const trace::Reader& reader;
  trace::State state;
  ModuleFacts facts;
  ModuleLoader modules;
  Placement placement;
};

}  // namespace lockstep::replay
