#include "replay/memory/placement.h"

#include <algorithm>
#include <utility>

#include "base/overloaded.h"
#include "trace/describe.h"

namespace lockstep::replay {
namespace {

using Absences = std::map<uint64_t, std::string>;

template <class Create>
void create_or_note(Absences& absences, uint64_t id, Create create) {
  try {
    create();
  } catch (const Unsupported& error) {
    absences[id] = error.what();
  }
}

void require(const Absences& absences, uint64_t id) {
  if (const auto found = absences.find(id); found != absences.end()) throw Unsupported(found->second);
}

/// Visits the 64-bit word at every fourth byte of golden buffers and variables, but for pages of zeros.
template <class Visit>
void for_each_golden_word(const trace::Reader& reader, const trace::State& state, Visit visit) {
  Bytes bytes(trace::page_size);
  for (const auto& [id, live] : state.resources()) {
    if (live.resource.kind == trace::ResourceKind::array) continue;
    uint64_t word = 0;
    for (const auto& [page, hash] : live.pages) {
      if (!reader.has_page(hash)) continue;
      if (!live.pages.contains(page - 1)) word = 0;
      reader.read_page(hash, bytes);
      const uint64_t size = std::min<uint64_t>(bytes.size(), live.resource.size - page * trace::page_size);
      for (uint64_t at = 0; at < size; at += sizeof(uint32_t)) {
        word = word >> 32 | uint64_t{load<uint32_t>(&bytes[at])} << 32;
        visit(word);
      }
    }
  }
}

}  // namespace

Placement::Placement(engine::Engine& engine, const trace::Reader& reader, const trace::State& state,
                     ModuleFacts& facts, ModuleLoader& modules, const std::vector<Region>& regions)
    : engine_(engine), reader_(reader), state_(state), facts_(facts), modules_(modules) {
  for (const Region& region : regions) regions_.emplace(region.range.start, PlacedRegion{region});
}

void Placement::require_resource(trace::ResourceId id) const {
  require(absent_resources_, id);
}

void Placement::require_object(uint64_t handle) const {
  require(absent_objects_, handle);
}

std::vector<engine::AliasGroup> Placement::alias_groups() const {
  std::vector<engine::AliasGroup> groups;
  for (const uint32_t allocation : state_.aliased()) {
    const std::vector<trace::ResourceId>& ids = state_.allocations().at(allocation);
    // Each step reads all of it, and holds three copies on the host.
    constexpr uint64_t largest_aliased = uint64_t{1} << 30;
    const trace::Resource& first = state_.live(ids.front()).resource;
    if (first.size > largest_aliased)
      fail<Unsupported>("{} has aliases, and over {} bytes", describe(first), largest_aliased);
    std::vector<trace::Place> places;
    for (const trace::ResourceId id : ids) {
      require_resource(id);
      places.push_back({id});
    }
    groups.emplace_back(engine_, std::move(places), first.size);
  }
  return groups;
}

uint64_t Placement::note_move(uint64_t recorded, uint64_t actual) {
  if (actual != recorded) moves_[{events_, recorded}] = actual;
  return actual;
}

void Placement::apply(const trace::Event& event) {
  ++events_;
  std::visit(
      Overloaded{
          [&](const trace::UnloadModule& unload) { unload_module(unload.id); },
          [&](const trace::Resource& resource) {
            create_or_note(absent_resources_, resource.id, [&] { create_resource(resource); });
          },
          [&](const trace::DestroyResource& destroy) { destroy_resource(state_.live(destroy.id).resource); },
          [&](const trace::Object& object) {
            create_or_note(absent_objects_, object.handle, [&] { create_object(object); });
          },
          [&](const trace::DestroyObject& destroy) { destroy_object(destroy.handle); },
          [&](const trace::Contents& contents) {
            learn_function_addresses(contents);
            for (const trace::PageChange& change : contents.pages)
              untouched_variables_.erase(change.resource);
          },
          [&](const trace::Step&) { untouched_variables_.clear(); },
          [](const auto&) {},
      },
      event);
}

void Placement::unload_module(trace::ModuleId id) {
  for (const uint64_t function : functions_[id]) relocation_.remove_range(function);
  functions_.erase(id);
  modules_.unload(id);
}

Placement::PlacedRegion* Placement::region_of(const trace::Resource& buffer) {
  const auto after = regions_.upper_bound(buffer.address);
  if (after == regions_.begin()) return nullptr;
  PlacedRegion& placed = std::prev(after)->second;
  return fits(buffer.address, buffer.size, placed.region.range.end()) ? &placed : nullptr;
}

void Placement::place(PlacedRegion& placed) {
  if (placed.address) return;
  const engine::AddressRange& range = placed.region.range;
  placed.address = note_move(range.start, engine_.reserve(range));
  has_moved_buffers_ |= placed.has_moved();
  relocation_.add_range(range.start, range.size, *placed.address);
}

// Memory may still point to a buffer that was freed before the checkpoint, and whose address a later one
// takes. If its region moves, it must have its place before such a pointer is written.
void Placement::resume_after(uint64_t step) {
  std::map<uint64_t, PlacedRegion*> awaited;
  bool any_moved = false;
  bool any_stayed = false;
  for (auto& [start, placed] : regions_) {
    if (placed.address) {
      (placed.has_moved() ? any_moved : any_stayed) = true;
    } else if (placed.region.made.first < step && placed.region.made.last >= step) {
      awaited[start] = &placed;
    }
  }
  if (awaited.empty() || (any_stayed && !any_moved)) return;
  const uint64_t lowest = awaited.begin()->first;
  const uint64_t highest = awaited.rbegin()->second->region.range.end();
  for_each_golden_word(reader_, state_, [&](uint64_t word) {
    if (word < lowest || word > highest) return;
    PlacedRegion*& named = std::prev(awaited.upper_bound(word))->second;
    if (named == nullptr || word > named->region.range.end()) return;
    try {
      place(*std::exchange(named, nullptr));
    } catch (const Unsupported&) {
      return;  // Its buffers will say so.
    }
  });
}

void Placement::create_buffer(const trace::Resource& buffer) {
  PlacedRegion* placed = region_of(buffer);
  if (placed == nullptr)
    fail<trace::Damaged>("a checkpoint holds {}, and the events do not", describe(buffer));
  if (buffer.id == placed->region.last_buffer) placed->expects_more = false;
  ++placed->buffers;
  live_bytes_ += buffer.size;
  if (placed->address) retired_.erase(*placed->address);
  const trace::LiveResource* alias = state_.alias_of(buffer);
  if (alias != nullptr) require_resource(alias->resource.id);
  place(*placed);
  engine_.create_buffer(buffer.id, *placed->address + (buffer.address - placed->region.range.start),
                        buffer.size);
  if (alias != nullptr) engine_.copy({{alias->resource.id}, {buffer.id}, {buffer.size}}, {});
}

void Placement::create_resource(const trace::Resource& resource) {
  if (resource.level) {
    if (resource.level->index != 0) require_resource(resource.id - resource.level->index);
    engine_.create_level(resource.id, resource.shape, *resource.level);
  } else if (resource.kind == trace::ResourceKind::array) {
    engine_.create_array(resource.id, resource.shape);
  } else if (resource.kind == trace::ResourceKind::buffer) {
    create_buffer(resource);
  } else if (!modules_.holds_variables(resource.module)) {
    create_lone_variable(resource);
  } else {
    bind_variable(resource);
  }
}

void Placement::bind_variable(const trace::Resource& variable) {
  engine::AddressRange actual;
  try {
    actual = engine_.bind_variable(variable.id, variable.module, variable.name);
  } catch (const Unsupported&) {
    // ZLUDA leaves out what it cannot parse, and loads the module all the same.
    lack_variables_.insert(variable.module);
    return create_lone_variable(variable);
  }
  if (actual.size != variable.size) {
    engine_.destroy_resource(variable.id);
    fail<Unsupported>("{} has {} bytes on this engine, and had {}", describe(variable), actual.size,
                      variable.size);
  }
  relocation_.add_range(variable.address, variable.size, note_move(variable.address, actual.start));
  untouched_variables_.insert(variable.id);
}

// A variable whose module is not on the engine lives in a buffer: copies, native kernels and the CPU fallback
// still need it.
void Placement::create_lone_variable(const trace::Resource& variable) {
  const uint64_t address = engine_.reserve({variable.address, variable.size});
  lone_variables_[variable.id] = address;
  engine_.create_buffer(variable.id, address, variable.size);
  relocation_.add_range(variable.address, variable.size, note_move(variable.address, address));
}

void Placement::destroy_resource(const trace::Resource& resource) {
  if (absent_resources_.erase(resource.id) == 0) engine_.destroy_resource(resource.id);
  if (resource.kind == trace::ResourceKind::variable) {
    relocation_.remove_range(resource.address);
    untouched_variables_.erase(resource.id);
    if (const auto lone = lone_variables_.extract(resource.id)) engine_.release(lone.mapped());
  } else if (resource.kind == trace::ResourceKind::buffer) {
    PlacedRegion& placed = *region_of(resource);
    live_bytes_ -= resource.size;
    if (--placed.buffers != 0 || placed.expects_more || !placed.address) return;
    if (!placed.has_moved()) return engine_.release(*std::exchange(placed.address, std::nullopt));
    // Were its addresses used again at once, a dangling pointer into it could pass for one to something else.
    constexpr uint64_t least_cost = 16 << 10;
    retired_[*placed.address] = placed.region.range;
    newly_retired_bytes_ += placed.region.range.size + least_cost;
  }
}

bool Placement::has_much_retired() const {
  constexpr uint64_t not_worth_a_search = 256 << 20;
  return newly_retired_bytes_ > std::max(live_bytes_, not_worth_a_search);
}

void Placement::release_retired(const std::set<uint64_t>& still_named) {
  newly_retired_bytes_ = 0;
  std::erase_if(retired_, [&](const auto& entry) {
    const auto& [address, range] = entry;
    if (still_named.contains(address)) return false;
    relocation_.remove_range(range.start);
    regions_.at(range.start).address.reset();
    engine_.release(address);
    return true;
  });
}

void Placement::create_object(const trace::Object& object) {
  require_resource(object.resource);
  relocation_.add_handle(object.handle, note_move(object.handle, engine_.create_object(object)));
}

void Placement::destroy_object(uint64_t handle) {
  if (absent_objects_.erase(handle) == 0) engine_.destroy_object(relocation_.handle(handle).value_or(handle));
}

// No call gives a device function's address. But a variable initialised with one holds the recorded
// address in the trace and the engine's on the engine, until something writes to it.
void Placement::learn_function_addresses(const trace::Contents& initial) {
  Bytes recorded;
  Bytes actual;
  for (const trace::PageChange& change : initial.pages) {
    if (!untouched_variables_.contains(change.resource)) continue;
    const trace::Resource& variable = state_.live(change.resource).resource;
    const uint64_t start = uint64_t{change.page} * trace::page_size;
    recorded.resize(std::min<uint64_t>(trace::page_size, variable.size - start));
    actual.resize(recorded.size());
    reader_.read_page(change.hash, recorded);
    engine_.read(variable.id, start, actual);
    relocation_.match_golden(actual, recorded);
    if (actual == recorded) continue;

    // Without PTX the same machine code is loaded, so only an address can differ.
    const module::PointerUse* ptx = facts_.of_module(variable.module);
    std::set<uint64_t> slots;
    for (const module::FunctionSlot& slot :
         ptx != nullptr ? ptx->function_slots() : std::vector<module::FunctionSlot>()) {
      if (slot.variable == variable.name) slots.insert(slot.offset);
    }
    for (size_t at = 0; at + sizeof(uint64_t) <= recorded.size(); at += sizeof(uint64_t)) {
      const auto was = load<uint64_t>(&recorded[at]);
      const auto is = load<uint64_t>(&actual[at]);
      const bool is_slot = ptx != nullptr ? slots.contains(start + at) : looks_like_address(is);
      if (is_slot && was != is && was != 0) pair_function(variable.module, was, is);
    }
  }
}

// In code compiled as a whole, NVIDIA's function pointers are small offsets into a table. Nothing tells
// those from integers, so they cannot be relocated: the engine has to use the same values.
void Placement::pair_function(trace::ModuleId module, uint64_t recorded, uint64_t actual) {
  if (!functions_[module].insert(recorded).second) return;
  if (looks_like_address(recorded) && actual >> 32 != 0) {
    relocation_.add_range(recorded, 0, actual);
  } else if (!engine_.move_function(module, actual, recorded)) {
    lost_a_function_ = true;
  }
}

}  // namespace lockstep::replay
