#pragma once

#include <map>
#include <utility>

#include "engine/alias_group.h"
#include "engine/engine.h"
#include "replay/memory/relocation.h"
#include "replay/module_loader.h"
#include "replay/plan.h"

namespace lockstep::replay {

/// Gives a trace's resources and objects their counterparts on an engine, and learns where
/// they went. What the engine cannot provide is absent, and fails only the steps that need it.
class Placement {
 public:
  Placement(engine::Engine& engine, const trace::Reader& reader, const trace::State& state,
            ModuleFacts& facts, ModuleLoader& modules, const std::vector<Region>& regions);

  /// Call it for every event, before the state takes the event in.
  void apply(const trace::Event& event);

  /// Call it after the events of a checkpoint that follows `step`. Places the regions that have no buffer
  /// now, but that memory still points into.
  void resume_after(uint64_t step);

  const Relocation& relocation() const { return relocation_; }
  /// How many events it has been given.
  uint64_t events() const { return events_; }
  /// The regions, variables and handles that have moved since the last call.
  Moves take_moves() { return std::exchange(moves_, {}); }
  bool has_moved_buffers() const { return has_moved_buffers_; }
  bool has_resource(trace::ResourceId id) const { return !absent_resources_.contains(id); }
  /// Whether the module was loaded without one of its variables, which then lives in a buffer.
  bool lacks_variable(trace::ModuleId id) const { return lack_variables_.contains(id); }
  bool lacks_anything() const { return !absent_resources_.empty() || !absent_objects_.empty(); }

  /// The allocations that are mapped more than once. Take them before a step runs, and merge them after.
  std::vector<engine::AliasGroup> alias_groups() const;

  /// A region that moved is retired once its buffers are all gone, and stays reserved while memory may point
  /// into it. These are their recorded ranges, by address on the engine.
  const std::map<uint64_t, engine::AddressRange>& retired() const { return retired_; }
  /// Whether more has been retired since the last release than is live, so that a search of memory pays.
  bool has_much_retired() const;
  /// Gives the engine back every retired region whose address there is not in `still_named`.
  void release_retired(const std::set<uint64_t>& still_named);

  /// Whether a device function has another address on the engine, and nothing can make up for it.
  bool lost_a_function() const { return lost_a_function_; }

  /// Each throws Unsupported, with the engine's reason, if the thing is absent.
  void require_resource(trace::ResourceId id) const;
  void require_object(uint64_t handle) const;

 private:
  struct PlacedRegion {
    Region region;
    std::optional<uint64_t> address;
    uint64_t buffers = 0;      ///< How many are live.
    bool expects_more = true;  ///< Its last buffer is yet to be created.

    bool has_moved() const { return address && address != region.range.start; }
  };

  /// Returns `actual`.
  uint64_t note_move(uint64_t recorded, uint64_t actual);
  void unload_module(trace::ModuleId id);
  void create_resource(const trace::Resource& resource);
  void bind_variable(const trace::Resource& variable);
  void create_lone_variable(const trace::Resource& variable);
  void destroy_resource(const trace::Resource& resource);
  void create_object(const trace::Object& object);
  void destroy_object(uint64_t handle);
  void learn_function_addresses(const trace::Contents& initial);
  void pair_function(trace::ModuleId module, uint64_t recorded, uint64_t actual);
  void create_buffer(const trace::Resource& buffer);
  void place(PlacedRegion& placed);
  PlacedRegion* region_of(const trace::Resource& buffer);

  engine::Engine& engine_;
  const trace::Reader& reader_;
  const trace::State& state_;
  ModuleFacts& facts_;
  ModuleLoader& modules_;
  Relocation relocation_;
  uint64_t events_ = 0;
  Moves moves_;
  bool has_moved_buffers_ = false;
  std::map<uint64_t, PlacedRegion> regions_;
  std::map<uint64_t, engine::AddressRange> retired_;
  uint64_t newly_retired_bytes_ = 0;
  uint64_t live_bytes_ = 0;                          ///< In buffers.
  std::set<trace::ResourceId> untouched_variables_;  ///< Still holding the engine's own initial values.
  std::map<trace::ModuleId, std::set<uint64_t>> functions_;  ///< Recorded addresses of device functions.
  std::map<trace::ResourceId, uint64_t> lone_variables_;     ///< Kept in buffers, at these addresses.
  std::set<trace::ModuleId> lack_variables_;
  bool lost_a_function_ = false;
  std::map<uint64_t, std::string> absent_resources_;  ///< Each with the reason.
  std::map<uint64_t, std::string> absent_objects_;
};

}  // namespace lockstep::replay
