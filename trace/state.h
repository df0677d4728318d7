#pragma once

#include <map>
#include <set>

#include "trace/event.h"

namespace lockstep::trace {

/// No buffer of a trace reaches above this; real programs stay far below.
constexpr uint64_t highest_address = uint64_t{1} << 60;

struct LiveResource {
  Resource resource;
  std::map<uint32_t, Hash> pages;  ///< By index. Pages of zeros are left out.

  const Hash& page(uint32_t index) const;
  void set_page(uint32_t index, const Hash& hash);
};

/// What exists after some prefix of a trace, and what it holds; found without executing anything.
/// Events are validated on the way in, so that users of a State can trust ids, sizes and bounds.
class State {
 public:
  /// Throws an Error if the event cannot follow the ones applied.
  void validate(const Event& event) const;
  /// Validates, then takes the event in.
  void apply(const Event& event);

  const std::map<ModuleId, Module>& modules() const { return modules_; }
  const std::map<ResourceId, LiveResource>& resources() const { return resources_; }
  /// An object may outlive its resource.
  const std::map<uint64_t, Object>& objects() const { return objects_; }
  /// The textures and surfaces of a resource, in order of handle.
  std::vector<const Object*> objects_of(ResourceId id) const;
  /// Every kernel so far. Those of unloaded modules stay, but a state built from a checkpoint lacks them.
  const std::map<KernelId, Kernel>& kernels() const { return kernels_; }
  /// The first blind spot, if there has been one.
  const std::optional<BlindSpot>& blind_spot() const { return blind_spot_; }

  /// These throw when the id is not live.
  const LiveResource& live(ResourceId id) const;
  const Kernel& kernel(KernelId id) const;

  const std::vector<ResourceId>& variables_of(ModuleId id) const { return variables_.at(id); }

  /// The buffer or variable that holds `address`, or null.
  const Resource* resource_at(uint64_t address) const;

  /// The live buffers of each allocation, oldest first.
  const std::map<uint32_t, std::vector<ResourceId>>& allocations() const { return allocations_; }
  /// The allocations that have more than one live buffer.
  const std::set<uint32_t>& aliased() const { return aliased_; }
  /// A live buffer of the same allocation, whose contents a new `resource` starts with; or null.
  const LiveResource* alias_of(const Resource& resource) const;

 private:
  void validate_resource(const Resource& resource) const;
  void validate_level(const Resource& resource) const;
  void validate_view(const Object& object) const;
  void validate_object(const Object& object) const;
  void validate_step(const Step& step) const;
  void validate_box(const Place& place, const Extent& extent) const;
  void validate_pages(const std::vector<PageChange>& pages) const;
  void require_module(ModuleId id) const;
  void set_pages(const std::vector<PageChange>& pages);

  std::map<ModuleId, Module> modules_;
  std::map<ModuleId, std::vector<ResourceId>> variables_;
  std::map<ResourceId, LiveResource> resources_;
  std::map<uint64_t, ResourceId> by_address_;
  std::map<uint32_t, std::vector<ResourceId>> allocations_;
  std::set<uint32_t> aliased_;
  std::map<uint64_t, Object> objects_;
  std::set<std::pair<ResourceId, uint64_t>> handles_by_resource_;
  std::map<KernelId, Kernel> kernels_;
  std::optional<BlindSpot> blind_spot_;
  uint64_t last_step_ = 0;
};

}  // namespace lockstep::trace
