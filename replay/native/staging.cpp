#include "replay/native/staging.h"

#include <algorithm>

#include "replay/memory/holes.h"
#include "trace/describe.h"

namespace lockstep::replay {
namespace {

constexpr uint64_t guard_size = 65536;
constexpr uint8_t guard_byte = 0xa5;
constexpr uint64_t alignment = 256;
/// Neither an address nor a tagged handle.
constexpr uint64_t array_token = uint64_t{0x4c41} << 48;
/// Only a wish: an engine that cannot provide it takes another.
constexpr uint64_t device_address = uint64_t{1} << 36;
/// A shorter output may be equal to the filler by chance. It is compared all the same.
constexpr uint64_t least_recognised = 64;

}  // namespace

uint64_t name_for_library(const trace::Resource& resource) {
  return resource.kind == trace::ResourceKind::array ? array_token | resource.id : resource.address;
}

Staging::Staging(uint64_t name, uint64_t size, uint32_t flags, trace::ResourceId own_id,
                 const Replica& replica)
    : engine_(replica.engine), relocation_(replica.placement.relocation()), flags_(flags), own_id_(own_id) {
  constexpr uint32_t uses = LOCKSTEP_INPUT | LOCKSTEP_OUTPUT;
  if ((flags & uses) == 0 || (flags & ~(uses | LOCKSTEP_DEVICE)) != 0)
    fail<Unsupported>("it maps {:#x} with the flags {:#x}, which make no sense", name, flags);
  locate(name, size, replica.state);
  replica.placement.require_resource(resource_->id);

  storage_.assign(view_.size + 2 * guard_size + alignment, guard_byte);
  const auto address = reinterpret_cast<uintptr_t>(storage_.data());
  guarded_ =
      MutableByteView(storage_).subspan(round_up(address, alignment) - address, view_.size + 2 * guard_size);
  const MutableByteView data = guarded_.subspan(guard_size, view_.size);
  if ((flags & LOCKSTEP_INPUT) != 0) {
    engine_.read(resource_->id, offset_, data);
    if (may_hold_addresses()) relocation_.to_recorded(data);
  } else {
    for (uint64_t at = 0; at < data.size(); ++at) data[at] = filler_at(at);
  }
  given_ = hash128(data);
  view_.data = data.data();
  if ((flags & LOCKSTEP_DEVICE) == 0) return;
  device_address_ = engine_.reserve({device_address, guarded_.size()});
  engine_.create_buffer(own_id, *device_address_, guarded_.size());
  engine_.write(own_id, 0, guarded_);
  view_.data = reinterpret_cast<void*>(*device_address_ + guard_size);  // NOLINT(performance-no-int-to-ptr)
}

void Staging::locate(uint64_t name, uint64_t size, const trace::State& state) {
  const auto entry = state.objects().find(name);
  const trace::Object* object = entry == state.objects().end() ? nullptr : &entry->second;
  const bool is_token = name >> 32 == array_token >> 32;
  if (object == nullptr && !is_token) {
    resource_ = state.resource_at(name);
    if (resource_ == nullptr)
      fail<Unsupported>("it maps {:#x}, which is no recorded address or handle", name);
    offset_ = name - resource_->address;
    view_.size = size;
    if (size == 0 || !fits(offset_, size, resource_->size))
      fail<Unsupported>("it maps {} bytes from byte {} of {}", size, offset_, describe(*resource_));
    return;
  }
  const auto live = state.resources().find(is_token ? static_cast<uint32_t>(name) : object->resource);
  if (live == state.resources().end() || (is_token && name_for_library(live->second.resource) != name))
    fail<Unsupported>("it maps {:#x}, whose memory does not exist", name);
  resource_ = &live->second.resource;
  if (object != nullptr && object->view) {
    const trace::LinearView& view = *object->view;
    offset_ = view.offset;
    describe_texels(view.format, view.width, std::max<uint64_t>(view.height, 1), 1,
                    view.height == 0 ? view.width * view.format.bytes() : view.pitch);
  } else {
    const trace::ArrayShape& shape = resource_->shape;
    describe_texels(shape.format, shape.width, shape.rows(), shape.slices(), shape.row_bytes());
  }
  if (size != 0) fail<Unsupported>("it maps {} by its handle, so the size must be 0", describe(*resource_));
}

void Staging::describe_texels(const image::TexelFormat& format, uint64_t width, uint64_t height,
                              uint64_t depth, uint64_t pitch) {
  format_ = to_string(format);
  view_ = {
      nullptr, (height * depth - 1) * pitch + width * format.bytes(), format_.c_str(), width, height, depth,
      pitch};
}

bool Staging::may_hold_addresses() const {
  return format_.empty() && offset_ % 4 == 0 && !relocation_.empty();
}

bool Staging::overlaps(const Staging& other) const {
  const bool same_memory =
      resource_ == other.resource_ ||
      (resource_->allocation != 0 && resource_->allocation == other.resource_->allocation);
  return same_memory && offset_ < other.offset_ + other.view_.size && other.offset_ < offset_ + view_.size;
}

void Staging::take_back() {
  if (!device_address_) return;
  engine_.read(own_id_, 0, guarded_);
  engine_.destroy_resource(own_id_);
  engine_.release(*device_address_);
  device_address_.reset();
}

void Staging::inspect() const {
  const auto blame = [&](const char* deed) {
    fail<engine::Fault>("it {} its {} of {} bytes at byte {} of {}", deed, is_output() ? "output" : "input",
                        view_.size, offset_, describe(*resource_));
  };
  const auto is_intact = [](ByteView guard) {
    return std::ranges::all_of(guard, [](uint8_t byte) { return byte == guard_byte; });
  };
  if (!is_intact(guarded_.first(guard_size))) blame("wrote before the start of");
  if (!is_intact(guarded_.last(guard_size))) blame("wrote past the end of");
  const bool changed = hash128(guarded_.subspan(guard_size, view_.size)) != given_;
  if (changed && !is_output()) blame("wrote to");
  if (!changed && (flags_ & LOCKSTEP_INPUT) == 0 && view_.size >= least_recognised) blame("did not write");
}

NativeEngine::Output Staging::output() const {
  const ByteView data = guarded_.subspan(guard_size, view_.size);
  NativeEngine::Output output{resource_->id, offset_, Bytes(data.begin(), data.end())};
  if (may_hold_addresses()) relocation_.to_engine(output.bytes);
  return output;
}

}  // namespace lockstep::replay
