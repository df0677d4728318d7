#include "engine/cpu_driver/resources.h"

#include <algorithm>

namespace lockstep::engine::cpu::libcuda {

Memory Resources::create_buffer(uint64_t address, uint64_t size) {
  const uint64_t start = engine_.reserve({address, size});
  const Memory memory{++last_id_, size, address};
  try {
    require(start == address, CUDA_ERROR_OUT_OF_MEMORY);
    engine_.create_buffer(memory.id, address, size);
  } catch (...) {
    engine_.release(start);
    throw;
  }
  return memory;
}

Memory Resources::create_array(const trace::ArrayShape& shape, std::optional<trace::Level> level) {
  const Memory memory{.id = ++last_id_, .size = shape.bytes(), .shape = shape};
  if (level) {
    engine_.create_level(memory.id, shape, *level);
  } else {
    engine_.create_array(memory.id, shape);
  }
  return memory;
}

Memory Resources::bind_variable(trace::ModuleId module, const std::string& name) {
  const AddressRange range = engine_.bind_variable(++last_id_, module, name);
  return {last_id_, range.size, range.start};
}

void Resources::destroy_buffer(const Memory& memory) {
  destroy(memory);
  engine_.release(memory.address);
}

void Resources::destroy(const Memory& memory) {
  for (auto at = viewers_.lower_bound({memory.id, 0}); at != viewers_.end() && at->first == memory.id;
       at = viewers_.erase(at)) {
    engine_.destroy_object(at->second);
    objects_.at(at->second).viewed = 0;
  }
  engine_.destroy_resource(memory.id);
}

void Resources::scribble(trace::ResourceId id, uint64_t offset, uint64_t size) {
  const Bytes junk(std::min(size, trace::page_size), 0xa5);
  for (uint64_t done = 0; done < size; done += junk.size()) {
    engine_.write(id, offset + done, ByteView(junk).first(std::min<uint64_t>(junk.size(), size - done)));
  }
}

uint64_t Resources::create_object(Object object, const MemoryLookup& lookup) {
  trace::Object wanted = translated([&] {
    return to_object(object.resource, object.texture ? &*object.texture : nullptr, lookup,
                     object.view ? &*object.view : nullptr);
  });
  wanted.handle = freed_handles_.empty() ? objects_.size() + 1 : *freed_handles_.begin();
  if (const uint64_t given = engine_.create_object(wanted); given != wanted.handle) {
    engine_.destroy_object(given);
    throw Refusal(CUDA_ERROR_UNKNOWN, "the cpu engine refused a free handle");
  }
  object.viewed = wanted.resource;
  objects_.emplace(wanted.handle, object);
  viewers_.emplace(object.viewed, wanted.handle);
  freed_handles_.erase(wanted.handle);
  return wanted.handle;
}

const Object& Resources::object(uint64_t handle, bool is_texture) const {
  const auto found = objects_.find(handle);
  require(found != objects_.end() && found->second.texture.has_value() == is_texture);
  return found->second;
}

void Resources::destroy_object(uint64_t handle) {
  if (viewers_.erase({objects_.at(handle).viewed, handle}) != 0) engine_.destroy_object(handle);
  freed_handles_.insert(handle);
  objects_.erase(handle);
}

void Resources::destroy_objects_of(CUcontext context) {
  for (auto next = objects_.begin(); next != objects_.end();) {
    const auto& [handle, object] = *next++;
    if (object.context == context) destroy_object(uint64_t{handle});
  }
}

}  // namespace lockstep::engine::cpu::libcuda
