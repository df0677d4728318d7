// Each type's write() stands beside its read().

#include <algorithm>
#include <bit>

#include "trace/storage/table_support.h"
#include "trace/storage/tables.h"

namespace lockstep::trace {
namespace {

using namespace tables;
using tables::read;

// Structs

/// For one of ours that has the same bytes as the schema's.
template <class Ours, class Stored>
std::optional<Ours> read_struct(const Stored* stored) {
  return stored != nullptr ? std::optional(std::bit_cast<Ours>(*stored)) : std::nullopt;
}

fb::Place write(const Place& place) {
  return {place.resource, place.offset, place.row_pitch, place.slice_pitch};
}

Place read(const fb::Place& place) {
  return {place.resource(), place.offset(), place.row_pitch(), place.slice_pitch()};
}

fb::TexelFormat write(const image::TexelFormat& format) {
  return {static_cast<fb::ChannelKind>(format.kind), format.bits, format.channels};
}

image::TexelFormat read(const fb::TexelFormat& format) {
  return {read_enum<image::ChannelKind>(format.kind()), format.bits(), format.channels()};
}

// Parts of events

Offset<fb::Blob> write(Builder& builder, const Blob& blob) {
  return fb::CreateBlob(builder, blob.size, write_structs<fb::Hash>(builder, blob.pages));
}

Blob read(const fb::Blob& blob) {
  return {blob.size(), read_vector<Hash>(blob.pages())};
}

Offset<fb::ArrayShape> write(Builder& builder, const ArrayShape& shape) {
  const fb::TexelFormat format = write(shape.format);
  return fb::CreateArrayShape(builder, &format, shape.width, shape.height, shape.depth, shape.flags);
}

ArrayShape read(const fb::ArrayShape& shape) {
  return {read(*shape.format()), shape.width(), shape.height(), shape.depth(), shape.flags()};
}

Offset<fb::Sampler> write(Builder& builder, const Sampler& sampler) {
  const auto mode = [&](size_t axis) { return static_cast<fb::AddressMode>(sampler.address[axis]); };
  return fb::CreateSampler(builder, mode(0), mode(1), mode(2), static_cast<fb::Filter>(sampler.filter),
                           sampler.flags, sampler.max_anisotropy,
                           builder.CreateVector(sampler.border.data(), sampler.border.size()),
                           static_cast<fb::Filter>(sampler.level_filter), sampler.level_bias,
                           sampler.min_level, sampler.max_level);
}

Sampler read(const fb::Sampler& stored) {
  Sampler sampler{
      .address = {read_enum<AddressMode>(stored.address_x()), read_enum<AddressMode>(stored.address_y()),
                  read_enum<AddressMode>(stored.address_z())},
      .filter = read_enum<Filter>(stored.filter()),
      .flags = stored.flags(),
      .max_anisotropy = stored.max_anisotropy(),
      .level_filter = read_enum<Filter>(stored.level_filter()),
      .level_bias = stored.level_bias(),
      .min_level = stored.min_level(),
      .max_level = stored.max_level()};
  const std::vector<float> border = read_vector<float>(stored.border());
  std::copy_n(border.begin(), std::min(border.size(), sampler.border.size()), sampler.border.begin());
  return sampler;
}

Offset<fb::LinearView> write(Builder& builder, const LinearView& view) {
  const fb::TexelFormat format = write(view.format);
  return fb::CreateLinearView(builder, view.offset, &format, view.width, view.height, view.pitch,
                              view.declared_width, view.declared_height);
}

LinearView read(const fb::LinearView& view) {
  return {view.offset(), read(*view.format()),  view.width(),          view.height(),
          view.pitch(),  view.declared_width(), view.declared_height()};
}

BlindSpot read(const fb::BlindSpot& spot) {
  return {read(spot.call()), read(spot.reason())};
}

Offset<fb::Variation> write(Builder& builder, const Variation& variation) {
  return fb::CreateVariation(builder, variation.differing_bytes, variation.max_abs.value_or(-1));
}

Variation read(const fb::Variation& stored) {
  return {stored.differing_bytes(), stored.max_abs() >= 0 ? std::optional(stored.max_abs()) : std::nullopt};
}

auto write_masks(Builder& builder, const std::vector<PageChange>& masks) {
  return masks.empty() ? 0 : write_structs<fb::PageChange>(builder, masks);
}

template <class Stored>
auto read_optional(const Stored* stored) -> std::optional<decltype(read(*stored))> {
  if (stored == nullptr) return std::nullopt;
  return read(*stored);
}

// Operations

Offset<fb::Launch> write(Builder& builder, const Launch& launch) {
  const auto grid = std::bit_cast<fb::Dim3>(launch.grid);
  const auto block = std::bit_cast<fb::Dim3>(launch.block);
  const auto cluster = std::bit_cast<fb::Dim3>(launch.cluster.value_or(Dim3()));
  return fb::CreateLaunch(
      builder, launch.kernel, &grid, &block, launch.shared_bytes, builder.CreateVector(launch.parameters),
      launch.cluster ? &cluster : nullptr, launch.cooperative,
      write_structs<fb::FunctionAttribute>(builder, launch.attributes), launch.limits.stack_bytes,
      launch.limits.heap_bytes, launch.tensor_maps.empty() ? 0 : builder.CreateVector(launch.tensor_maps));
}

Launch read(const fb::Launch& launch) {
  return {.kernel = launch.kernel(),
          .grid = std::bit_cast<Dim3>(*launch.grid()),
          .block = std::bit_cast<Dim3>(*launch.block()),
          .shared_bytes = launch.shared_bytes(),
          .parameters = read_vector<uint8_t>(launch.parameters()),
          .cluster = read_struct<Dim3>(launch.cluster()),
          .cooperative = launch.cooperative(),
          .attributes = read_vector<FunctionAttribute>(launch.attributes()),
          .limits = {launch.stack_bytes(), launch.heap_bytes()},
          .tensor_maps = read_vector<uint32_t>(launch.tensor_maps())};
}

Offset<fb::Copy> write(Builder& builder, const Copy& copy) {
  const fb::Place from = write(copy.from);
  const fb::Place to = write(copy.to);
  const auto extent = std::bit_cast<fb::Extent>(copy.extent);
  return fb::CreateCopy(builder, &from, &to, &extent, write(builder, copy.host_data));
}

Copy read(const fb::Copy& copy) {
  return {read(*copy.source()), read(*copy.target()), std::bit_cast<Extent>(*copy.extent()),
          read_optional(copy.host_data()).value_or(Blob())};
}

Offset<fb::Fill> write(Builder& builder, const Fill& fill) {
  const fb::Place to = write(fill.to);
  const auto extent = std::bit_cast<fb::Extent>(fill.extent);
  return fb::CreateFill(builder, &to, &extent, fill.value, fill.value_size);
}

Fill read(const fb::Fill& fill) {
  return {read(*fill.target()), std::bit_cast<Extent>(*fill.extent()), fill.value(), fill.value_size()};
}

Offset<fb::UnmodelledCall> write(Builder& builder, const UnmodelledCall& call) {
  return fb::CreateUnmodelledCall(builder, builder.CreateString(call.name));
}

/// The schema's unions list the same members as our variants, in the same order, after their NONE.
template <class Tag, class Variant>
Tag union_tag(const Variant& value) {
  static_assert(static_cast<size_t>(Tag::MAX) == std::variant_size_v<Variant>);
  return static_cast<Tag>(value.index() + 1);
}

Operation read_operation(const fb::Step& step) {
  if (const auto* launch = step.operation_as_Launch()) return read(*launch);
  if (const auto* copy = step.operation_as_Copy()) return read(*copy);
  if (const auto* fill = step.operation_as_Fill()) return read(*fill);
  if (const auto* call = step.operation_as_UnmodelledCall()) return UnmodelledCall{read(call->name())};
  fail("step {} is of an unknown kind", step.number());
}

// Events

Offset<fb::Step> write(Builder& builder, const Step& step) {
  const auto operation =
      std::visit([&](const auto& part) { return write(builder, part).Union(); }, step.operation);
  return fb::CreateStep(builder, step.number, step.frame, step.ends_frame, step.call, step.device,
                        step.context, step.stream, union_tag<fb::Operation>(step.operation), operation,
                        write_structs<fb::PageChange>(builder, step.changes),
                        step.label.empty() ? 0 : builder.CreateSharedString(step.label),
                        step.varies ? write(builder, *step.varies) : 0, write_masks(builder, step.unwritten),
                        step.needs_zeros);
}

Step read(const fb::Step& step) {
  return {.number = step.number(),
          .frame = step.frame(),
          .ends_frame = step.ends_frame(),
          .call = step.call(),
          .device = step.device(),
          .context = step.context(),
          .stream = step.stream(),
          .operation = read_operation(step),
          .changes = read_vector<PageChange>(step.changes()),
          .label = read(step.label()),
          .varies = read_optional(step.varies()),
          .unwritten = read_vector<PageChange>(step.unwritten()),
          .needs_zeros = step.needs_zeros()};
}

Offset<fb::Kernel> write(Builder& builder, const Kernel& kernel) {
  return fb::CreateKernel(builder, kernel.id, kernel.module, builder.CreateString(kernel.name),
                          write_structs<fb::Parameter>(builder, kernel.parameters), kernel.earlier_launches,
                          static_cast<fb::PtxTrial>(kernel.ptx_trial));
}

Kernel read(const fb::Kernel& kernel) {
  return {kernel.id(),
          kernel.module_id(),
          read(kernel.name()),
          read_vector<Parameter>(kernel.parameters()),
          kernel.earlier_launches(),
          read_enum<PtxTrial>(kernel.ptx_trial())};
}

Offset<fb::Resource> write(Builder& builder, const Resource& resource) {
  const auto level = std::bit_cast<fb::Level>(resource.level.value_or(Level()));
  return fb::CreateResource(
      builder, resource.id, static_cast<fb::ResourceKind>(resource.kind), resource.size, resource.address,
      resource.pitch,
      resource.kind == ResourceKind::array || resource.shape.width != 0 ? write(builder, resource.shape) : 0,
      resource.module, builder.CreateString(resource.name), static_cast<fb::MemoryKind>(resource.memory),
      resource.device, resource.allocation, resource.level ? &level : nullptr);
}

Resource read(const fb::Resource& resource) {
  return {.id = resource.id(),
          .kind = read_enum<ResourceKind>(resource.kind()),
          .size = resource.size(),
          .address = resource.address(),
          .pitch = resource.pitch(),
          .shape = read_optional(resource.shape()).value_or(ArrayShape()),
          .module = resource.module_id(),
          .name = read(resource.name()),
          .memory = read_enum<MemoryKind>(resource.memory()),
          .device = resource.device(),
          .allocation = resource.allocation(),
          .level = read_struct<Level>(resource.level())};
}

Offset<fb::Object> write(Builder& builder, const Object& object) {
  const auto array_view = std::bit_cast<fb::ArrayView>(object.array_view.value_or(ArrayView()));
  return fb::CreateObject(builder, object.handle, object.resource,
                          object.sampler ? write(builder, *object.sampler) : 0,
                          object.view ? write(builder, *object.view) : 0, object.mipmapped,
                          object.array_view ? &array_view : nullptr);
}

Object read(const fb::Object& object) {
  return {object.handle(),
          object.resource(),
          read_optional(object.sampler()),
          read_optional(object.view()),
          object.mipmapped(),
          read_struct<ArrayView>(object.array_view())};
}

Offset<fb::Module> write(Builder& builder, const Module& loaded) {
  return fb::CreateModule(builder, loaded.id, write(builder, loaded.image),
                          static_cast<fb::OwnerKind>(loaded.owner.kind),
                          loaded.owner.name.empty() ? 0 : builder.CreateString(loaded.owner.name));
}

Module read(const fb::Module& loaded) {
  return {loaded.id(),
          read(*loaded.image()),
          {read_enum<Owner::Kind>(loaded.owner_kind()), read(loaded.owner_name())}};
}

Offset<fb::UnloadModule> write(Builder& builder, const UnloadModule& unload) {
  return fb::CreateUnloadModule(builder, unload.id);
}

Offset<fb::DestroyResource> write(Builder& builder, const DestroyResource& destroy) {
  return fb::CreateDestroyResource(builder, destroy.id);
}

Offset<fb::Contents> write(Builder& builder, const Contents& contents) {
  return fb::CreateContents(builder, write_structs<fb::PageChange>(builder, contents.pages),
                            write_masks(builder, contents.unwritten));
}

Offset<fb::DestroyObject> write(Builder& builder, const DestroyObject& destroy) {
  return fb::CreateDestroyObject(builder, destroy.handle);
}

Offset<fb::BlindSpot> write(Builder& builder, const BlindSpot& spot) {
  return fb::CreateBlindSpot(builder, builder.CreateString(spot.call), builder.CreateString(spot.reason));
}

Offset<fb::Event> write(Builder& builder, const Event& event) {
  const auto body = std::visit([&](const auto& part) { return write(builder, part).Union(); }, event);
  return fb::CreateEvent(builder, union_tag<fb::EventBody>(event), body);
}

Event read(const fb::Event& event) {
  if (const auto* body = event.body_as_Step()) return read(*body);
  if (const auto* body = event.body_as_Kernel()) return read(*body);
  if (const auto* body = event.body_as_Resource()) return read(*body);
  if (const auto* body = event.body_as_Object()) return read(*body);
  if (const auto* body = event.body_as_Module()) return read(*body);
  if (const auto* body = event.body_as_UnloadModule()) return UnloadModule{body->id()};
  if (const auto* body = event.body_as_DestroyResource()) return DestroyResource{body->id()};
  if (const auto* body = event.body_as_Contents())
    return Contents{read_vector<PageChange>(body->pages()), read_vector<PageChange>(body->unwritten())};
  if (const auto* body = event.body_as_DestroyObject()) return DestroyObject{body->handle()};
  if (const auto* body = event.body_as_BlindSpot()) return read(*body);
  fail("an event is of an unknown kind");
}

// Checkpoints

Offset<fb::KernelCount> write(Builder& builder, const KernelCount& row) {
  return fb::CreateKernelCount(builder, write(builder, row.kernel), row.launches, row.load);
}

KernelCount read(const fb::KernelCount& row) {
  return {read(*row.kernel()), row.launches(), row.load()};
}

Offset<fb::MarkSummary> write(Builder& builder, const MarkSummary& marks) {
  return fb::CreateMarkSummary(builder, builder.CreateString(marks.name), builder.CreateVector(marks.varying),
                               write(builder, marks.worst), builder.CreateVector(marks.reading_unwritten));
}

MarkSummary read(const fb::MarkSummary& marks) {
  return {read(marks.name()), read_vector<uint64_t>(marks.varying()), read(*marks.worst()),
          read_vector<uint64_t>(marks.reading_unwritten())};
}

template <class Items>
auto write_tables(Builder& builder, const Items& items) {
  std::vector<decltype(write(builder, items.front()))> stored;
  stored.reserve(items.size());
  for (const auto& item : items) stored.push_back(write(builder, item));
  return builder.CreateVector(stored);
}

template <class Stored>
auto read_tables(const flatbuffers::Vector<Offset<Stored>>& stored) {
  std::vector<decltype(read(*stored.Get(0)))> items;
  for (const Stored* item : stored) items.push_back(read(*item));
  return items;
}

Offset<fb::Census> write(Builder& builder, const Census& census) {
  return fb::CreateCensus(builder, write_totals(builder, census.totals), census.steps.first,
                          census.steps.last, census.frames.first, census.frames.last, census.frame,
                          census.frames_fall,
                          census.last_blind_spot ? write(builder, *census.last_blind_spot) : 0,
                          write_tables(builder, census.modules), write_tables(builder, census.kernels),
                          write_tables(builder, census.marks));
}

Census read(const fb::Census& census) {
  return {.totals = read_totals(*census.totals()),
          .steps = {census.first_step(), census.last_step()},
          .frames = {census.lowest_frame(), census.highest_frame()},
          .frame = census.frame(),
          .frames_fall = census.frames_fall(),
          .last_blind_spot = read_optional(census.last_blind_spot()),
          .modules = read_tables(*census.modules()),
          .kernels = read_tables(*census.kernels()),
          .marks = read_tables(*census.marks())};
}

}  // namespace

Bytes encode(const Checkpoint& checkpoint) {
  Builder builder;
  return finish(builder, fb::CreateCheckpoint(builder, write(builder, checkpoint.census),
                                              builder.CreateVector(checkpoint.steps_before),
                                              write_tables(builder, checkpoint.events)));
}

Checkpoint decode_checkpoint(ByteView table) {
  const Opened<fb::Checkpoint> opened(table);
  const auto& checkpoint = opened.root();
  return {.census = read(*checkpoint.census()),
          .steps_before = read_vector<uint64_t>(checkpoint.steps_before()),
          .events = read_tables(*checkpoint.events())};
}

Bytes encode(std::span<const Event> events) {
  Builder builder;
  return finish(builder, fb::CreateEvents(builder, write_tables(builder, events)));
}

bool decode_events(ByteView table, const std::function<bool(const Event&)>& visit) {
  const Opened<fb::Events> opened(table);
  for (const fb::Event* event : *opened.root().events()) {
    if (!visit(read(*event))) return false;
  }
  return true;
}

}  // namespace lockstep::trace
