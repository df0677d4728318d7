#include "trace/state.h"

#include <tuple>

#include "base/error.h"
#include "base/limits.h"
#include "base/overloaded.h"

namespace lockstep::trace {
namespace {

/// a * b + c, or more than any resource holds.
uint64_t bounded_sum(uint64_t a, uint64_t b, uint64_t c) {
  uint64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result)) return UINT64_MAX;
  return result;
}

uint64_t bounded_volume(uint64_t width, uint64_t height, uint64_t depth) {
  return bounded_sum(bounded_sum(width, height, 0), depth, 0);
}

void validate_format(const image::TexelFormat& format) {
  if (!image::to_cuda_format(format)) fail("a texel format is unknown");
}

void validate_blob(const Blob& blob) {
  if (blob.pages.size() != page_count(blob.size)) fail("a blob has the wrong number of pages");
}

}  // namespace

const Hash& LiveResource::page(uint32_t index) const {
  const auto found = pages.find(index);
  return found == pages.end() ? zero_page() : found->second;
}

void LiveResource::set_page(uint32_t index, const Hash& hash) {
  if (hash == zero_page()) {
    pages.erase(index);
  } else {
    pages[index] = hash;
  }
}

const LiveResource& State::live(ResourceId id) const {
  const auto found = resources_.find(id);
  if (found == resources_.end()) fail("resource {} does not exist", id);
  return found->second;
}

const Kernel& State::kernel(KernelId id) const {
  const auto found = kernels_.find(id);
  if (found == kernels_.end()) fail("kernel {} does not exist", id);
  return found->second;
}

const Resource* State::resource_at(uint64_t address) const {
  const auto after = by_address_.upper_bound(address);
  if (after == by_address_.begin()) return nullptr;
  const Resource& resource = live(std::prev(after)->second).resource;
  return address - resource.address < resource.size ? &resource : nullptr;
}

std::vector<const Object*> State::objects_of(ResourceId id) const {
  std::vector<const Object*> found;
  for (auto at = handles_by_resource_.lower_bound({id, 0});
       at != handles_by_resource_.end() && at->first == id; ++at)
    found.push_back(&objects_.at(at->second));
  return found;
}

const LiveResource* State::alias_of(const Resource& resource) const {
  const auto found = allocations_.find(resource.allocation);
  return found == allocations_.end() ? nullptr : &live(found->second.front());
}

void State::require_module(ModuleId id) const {
  if (!modules_.contains(id)) fail("module {} is not loaded", id);
}

void State::validate(const Event& event) const {
  std::visit(Overloaded{
                 [&](const Module& loaded) {
                   if (loaded.id == 0 || modules_.contains(loaded.id))
                     fail("module id {} is taken", loaded.id);
                   if (loaded.image.size > limits::module_bytes)
                     fail("module {} is over the size limit", loaded.id);
                   validate_blob(loaded.image);
                 },
                 [&](const UnloadModule& unload) {
                   require_module(unload.id);
                   if (!variables_of(unload.id).empty()) fail("a variable outlives module {}", unload.id);
                 },
                 [&](const Kernel& added) {
                   if (added.id == 0 || kernels_.contains(added.id)) fail("kernel id {} is taken", added.id);
                   require_module(added.module);
                 },
                 [&](const Resource& resource) { validate_resource(resource); },
                 [&](const DestroyResource& destroy) { live(destroy.id); },
                 [&](const Contents& contents) {
                   validate_pages(contents.pages);
                   validate_pages(contents.unwritten);
                 },
                 [&](const Object& object) { validate_object(object); },
                 [&](const DestroyObject& destroy) {
                   if (!objects_.contains(destroy.handle))
                     fail("object {:#x} does not exist", destroy.handle);
                 },
                 [&](const Step& step) {
                   try {
                     validate_step(step);
                   } catch (const Error& error) {
                     fail("step {}: {}", step.number, error.what());
                   }
                 },
                 [](const BlindSpot&) {},
             },
             event);
}

void State::validate_resource(const Resource& resource) const {
  if (resource.id == 0 || resources_.contains(resource.id)) fail("resource id {} is taken", resource.id);
  if (resource.size == 0 || resource.size > limits::resource_bytes) {
    fail("resource {} has {} bytes; the limits are 1 and {}", resource.id, resource.size,
         limits::resource_bytes);
  }
  const LiveResource* alias = alias_of(resource);
  if ((resource.allocation != 0 && resource.kind != ResourceKind::buffer) ||
      (alias != nullptr && alias->resource.size != resource.size)) {
    fail("resource {} cannot map allocation {}", resource.id, resource.allocation);
  }
  if (resource.level) validate_level(resource);
  if (resource.kind == ResourceKind::array) {
    const ArrayShape& shape = resource.shape;
    validate_format(shape.format);
    if (bounded_volume(shape.row_bytes(), shape.rows(), shape.slices()) != resource.size) {
      fail("the shape of array {} does not give its size", resource.id);
    }
    return;
  }
  if (resource.kind == ResourceKind::variable) require_module(resource.module);
  if (resource.address == 0 || !fits(resource.address, resource.size, highest_address)) {
    fail("resource {} has the impossible address {:#x}", resource.id, resource.address);
  }
  const auto next = by_address_.lower_bound(resource.address);
  if (resource_at(resource.address) != nullptr ||
      (next != by_address_.end() && next->first < resource.address + resource.size)) {
    fail("resource {} overlaps another", resource.id);
  }
}

void State::validate_level(const Resource& resource) const {
  const auto [index, count] = *resource.level;
  bool fits_in = resource.kind == ResourceKind::array && index < count && count <= 32;
  if (fits_in && index != 0) {
    const Resource& first = live(resource.id - index).resource;
    const auto sides = [](const ArrayShape& shape) {
      return std::tuple(shape.format, shape.width, shape.height, shape.depth, shape.flags);
    };
    fits_in = first.level && first.level->index == 0 && first.level->count == count &&
              sides(first.shape.level(index)) == sides(resource.shape);
  }
  if (!fits_in) fail("resource {} is not level {} of a mipmap of {}", resource.id, index, count);
}

void State::validate_view(const Object& object) const {
  const Resource& first = live(object.resource).resource;
  bool suits = object.sampler && first.kind == ResourceKind::array && (first.level || !object.mipmapped);
  const uint32_t levels = suits && object.mipmapped ? first.level->count : 1;
  for (uint32_t index = 0; suits && object.mipmapped && index < levels; ++index) {
    const std::optional<Level>& level = live(first.id + index).resource.level;
    suits = level && level->index == index;
  }
  const ArrayView view = object.array_view.value_or(ArrayView());
  if (!suits || view.first_level > view.last_level || view.last_level >= levels ||
      view.first_layer > view.last_layer || view.last_layer >= first.shape.slices()) {
    fail("object {:#x} sees levels or layers that its resource lacks", object.handle);
  }
}

void State::validate_object(const Object& object) const {
  if (objects_.contains(object.handle)) fail("handle {:#x} is taken", object.handle);
  const Resource& resource = live(object.resource).resource;
  if (object.view.has_value() == (resource.kind == ResourceKind::array) || (object.view && !object.sampler)) {
    fail("object {:#x} does not suit its resource", object.handle);
  }
  if (object.mipmapped || object.array_view) validate_view(object);
  if (!object.view) return;
  const LinearView& view = *object.view;
  validate_format(view.format);
  const LinearView declared = view.declared();
  if (declared.width < view.width || declared.height < view.height ||
      declared.width > limits::resource_bytes || (declared.height == 0) != (view.height == 0)) {
    fail("object {:#x} has a declared size that does not suit its view", object.handle);
  }
  validate_box({object.resource, view.offset, view.pitch, 0},
               {bounded_sum(view.width, view.format.bytes(), 0), std::max<uint64_t>(view.height, 1), 1});
}

void State::validate_box(const Place& place, const Extent& extent) const {
  const uint64_t volume = bounded_volume(extent.width, extent.height, extent.depth);
  if (volume > limits::resource_bytes) fail("a box is over the size limit");
  if (place.on_host()) return;
  const Resource& resource = live(place.resource).resource;
  if (volume == 0) return;
  const uint64_t slice_span = bounded_sum(extent.height - 1, place.row_pitch, extent.width);
  const uint64_t span = bounded_sum(extent.depth - 1, place.slice_pitch, slice_span);
  if (volume > resource.size || !fits(place.offset, span, resource.size)) {
    fail("a box reaches outside resource {}", place.resource);
  }
  if (resource.kind != ResourceKind::array) return;
  const ArrayShape& shape = resource.shape;
  const uint64_t row = shape.row_bytes();
  const bool own_pitches = (extent.height == 1 || place.row_pitch == row) &&
                           (extent.depth == 1 || place.slice_pitch == row * shape.rows());
  if (!own_pitches || !fits(place.offset % row, extent.width, row) ||
      !fits(place.offset / row % shape.rows(), extent.height, shape.rows())) {
    fail("a box does not follow the rows of array {}", place.resource);
  }
}

void State::validate_pages(const std::vector<PageChange>& pages) const {
  const Resource* resource = nullptr;
  for (const PageChange& change : pages) {
    if (resource == nullptr || resource->id != change.resource) resource = &live(change.resource).resource;
    if (change.page >= page_count(resource->size)) {
      fail("resource {} has no page {}", change.resource, change.page);
    }
  }
}

void State::validate_step(const Step& step) const {
  if (step.number <= last_step_) fail("it follows step {}", last_step_);
  if (step.frame == 0) fail("its frame is 0");
  validate_pages(step.changes);
  validate_pages(step.unwritten);
  if (const auto* launch = std::get_if<Launch>(&step.operation)) {
    const Kernel& launched = kernel(launch->kernel);
    require_module(launched.module);
    for (const Parameter& parameter : launched.parameters) {
      if (!fits(parameter.offset, parameter.size, launch->parameters.size()))
        fail("its parameters are too short");
    }
    for (const uint32_t offset : launch->tensor_maps) {
      if (offset % 4 != 0 || !fits(offset, tensor_map_size, launch->parameters.size()))
        fail("a tensor map lies outside its parameters");
    }
  } else if (const auto* copy = std::get_if<Copy>(&step.operation)) {
    if (copy->from.on_host() && copy->to.on_host()) fail("it copies from the host to the host");
    validate_box(copy->from, copy->extent);
    validate_box(copy->to, copy->extent);
    validate_blob(copy->host_data);
    const bool with_host = copy->from.on_host() || copy->to.on_host();
    if (copy->host_data.size != (with_host ? copy->extent.bytes() : 0))
      fail("its host data has the wrong size");
  } else if (const auto* fill = std::get_if<Fill>(&step.operation)) {
    const uint8_t size = fill->value_size;
    if (fill->to.on_host() || (size != 1 && size != 2 && size != 4) || fill->extent.width % size != 0) {
      fail("its fill is malformed");
    }
    validate_box(fill->to, fill->extent);
  }
}

void State::set_pages(const std::vector<PageChange>& pages) {
  // Changes mostly come in runs of neighbours, and then the next one needs no search.
  const Hash zeros = zero_page();
  for (auto change = pages.begin(); change != pages.end();) {
    const ResourceId id = change->resource;
    std::map<uint32_t, Hash>& held = resources_.at(id).pages;
    for (auto next = held.end(); change != pages.end() && change->resource == id; ++change) {
      if (next == held.end() || next->first != change->page) next = held.try_emplace(next, change->page);
      next->second = change->hash;
      next = change->hash == zeros ? held.erase(next) : std::next(next);
    }
  }
}

void State::apply(const Event& event) {
  validate(event);
  std::visit(Overloaded{
                 [&](const Module& loaded) {
                   modules_.emplace(loaded.id, loaded);
                   variables_[loaded.id] = {};
                 },
                 [&](const UnloadModule& unload) { modules_.erase(unload.id); },
                 [&](const Kernel& added) { kernels_.emplace(added.id, added); },
                 [&](const Resource& resource) {
                   LiveResource added{resource, {}};
                   if (const LiveResource* alias = alias_of(resource)) {
                     added.pages = alias->pages;
                     aliased_.insert(resource.allocation);
                   }
                   resources_.emplace(resource.id, std::move(added));
                   if (resource.allocation != 0) allocations_[resource.allocation].push_back(resource.id);
                   if (resource.kind == ResourceKind::variable)
                     variables_.at(resource.module).push_back(resource.id);
                   if (resource.kind != ResourceKind::array)
                     by_address_.emplace(resource.address, resource.id);
                 },
                 [&](const DestroyResource& destroy) {
                   const Resource& resource = live(destroy.id).resource;
                   if (resource.kind != ResourceKind::array) by_address_.erase(resource.address);
                   if (resource.kind == ResourceKind::variable)
                     std::erase(variables_.at(resource.module), destroy.id);
                   if (const auto aliases = allocations_.find(resource.allocation);
                       aliases != allocations_.end()) {
                     std::erase(aliases->second, destroy.id);
                     if (aliases->second.size() == 1) aliased_.erase(aliases->first);
                     if (aliases->second.empty()) allocations_.erase(aliases);
                   }
                   resources_.erase(destroy.id);
                 },
                 [&](const Contents& contents) { set_pages(contents.pages); },
                 [&](const Object& object) {
                   objects_.emplace(object.handle, object);
                   handles_by_resource_.emplace(object.resource, object.handle);
                 },
                 [&](const DestroyObject& destroy) {
                   handles_by_resource_.erase({objects_.at(destroy.handle).resource, destroy.handle});
                   objects_.erase(destroy.handle);
                 },
                 [&](const Step& step) {
                   last_step_ = step.number;
                   set_pages(step.changes);
                 },
                 [&](const BlindSpot& spot) {
                   if (!blind_spot_) blind_spot_ = spot;
                 },
             },
             event);
}

}  // namespace lockstep::trace
