#include "engine/hip/hip_engine.h"

#include <map>

#include "base/os/child_process.h"
#include "base/secrets.h"
#include "engine/common/guard_bands.h"
#include "engine/common/pinning.h"
#include "engine/hip/modules.h"
#include "engine/hip/object.h"
#include "engine/hip/page_watch.h"
#include "engine/hip/self_test.h"

namespace lockstep::engine::hip {
namespace {

using trace::ResourceId;

constexpr int ordinal = 0;
/// A range keeps its offset in a page of this size.
constexpr uint64_t small_page = 4096;
constexpr std::array channel_names{"red", "green", "blue", "alpha"};

Device start_device(const Runtime& runtime) {
  Device device = list_devices(runtime).at(ordinal);
  if (!device.obstacle.empty()) fail("{}: {}", device.name, device.obstacle);
  LOCKSTEP_HIP(runtime, hipSetDevice, ordinal);
  if (const std::string broken = test_memory(runtime); !broken.empty()) fail("{}", broken);
  return device;
}

std::vector<std::string> switches() {
  std::vector<std::string> found = current_environment();
  std::erase_if(found, [](const std::string& entry) {
    return !entry.starts_with("HIP_") && !entry.starts_with("HSA_") && !entry.starts_with("ROCR_");
  });
  return without_secrets(found);
}

class HipEngine final : public Engine, public Pinning {
 public:
  explicit HipEngine(const Settings& settings)
      : runtime_(open_runtime(settings.library)),
        device_(start_device(runtime_)),
        broken_arrays_(test_arrays(runtime_)),
        modules_(runtime_, target_of(runtime_, ordinal)),
        pages_(runtime_, target_of(runtime_, ordinal), resources_, broken_arrays_.empty()) {}

  Description describe() const override {
    Description description{device_.name, device_.architecture, device_.runtime, runtime_.path, switches()};
    if (!broken_arrays_.empty())
      description.workarounds.push_back(broken_arrays_ +
                                        ", so steps that use arrays or textures are unchecked");
    if (!pages_.problem().empty()) description.workarounds.push_back(reads_back_because(pages_.problem()));
    return description;
  }

  bool runs_recorded_code() const override { return false; }

  // To HIP a fixed address is only a hint, so none is asked for.
  uint64_t reserve(const AddressRange& range) override {
    if (range.size > UINT64_MAX / 2) fail<Unsupported>("no device has {} bytes", range.size);
    Owned<Address> memory = allocate(runtime_, range.size + 2 * small_page + 2 * GuardBands::band_bytes);
    const uint64_t start =
        round_up(memory.get() + GuardBands::band_bytes, small_page) + range.start % small_page;
    ranges_.emplace(start, std::move(memory));
    guards_.add_range({start, range.size});
    return start;
  }

  void release(uint64_t address) override {
    guards_.remove_range(address);
    ranges_.erase(address);
  }

  void create_buffer(ResourceId id, uint64_t address, uint64_t size) override {
    guards_.add_buffer(id, {address, size});
    if (size != 0) LOCKSTEP_HIP(runtime_, hipMemsetD8, address, 0, size);
    LOCKSTEP_HIP(runtime_, hipDeviceSynchronize);
    resources_.try_emplace(id, runtime_, address, size);
    pages_.history().track(id, size);
  }

  void create_array(ResourceId id, const trace::ArrayShape& shape) override {
    require_images();
    resources_.try_emplace(id, runtime_, shape);
    pages_.history().track(id, shape.bytes());
  }

  AddressRange bind_variable(ResourceId id, trace::ModuleId module, const std::string& name) override {
    const AddressRange range = modules_.variable(module, name);
    resources_.try_emplace(id, runtime_, range.start, range.size);
    pages_.history().track(id, range.size);
    return range;
  }

  void destroy_resource(ResourceId id) override {
    guards_.remove_buffer(id);
    pages_.untrack(id);
    resources_.erase(id);
    bad_texels_.erase(id);
  }

  void load_module(trace::ModuleId /*id*/, ByteView /*image*/) override {
    fail<Unsupported>("the hip engine runs neither PTX nor cubins");
  }

  NativeModule load_native(trace::ModuleId id, const std::filesystem::path& path, ByteView bytes) override {
    return modules_.load(id, path, bytes);
  }

  void unload_module(trace::ModuleId id) override { modules_.unload(id); }

  uint64_t create_object(const trace::Object& object) override {
    if (object.mipmapped || object.array_view)
      fail<Unsupported>("this engine has no mipmapped textures or resource views");
    require_images();
    Object created(runtime_, object, find(object.resource));
    const uint64_t handle = created.handle();
    objects_.emplace(handle, std::move(created));
    return handle;
  }

  void destroy_object(uint64_t handle) override {
    if (objects_.erase(handle) == 0) fail("no texture or surface has handle {:#x}", handle);
  }

  void launch(const trace::Kernel& kernel, const trace::Launch& launch) override {
    pages_.history().mark_all_dirty();
    backings_unseen_ = true;
    last_launch_ = {.seconds = modules_.launch(kernel, launch)};
  }

  LaunchReport last_launch() const override { return last_launch_; }

  void copy(const trace::Copy& copy, MutableByteView host) override {
    const auto& [from, to, extent, recorded] = copy;
    if (extent.bytes() == 0) return;
    if (from.on_host() || to.on_host()) {
      if (host.size() < extent.bytes()) fail("a copy has too few bytes on the host");
      host = host.first(extent.bytes());
      if (from.on_host()) return destination(to, extent).write_box(to, extent, host);
      return contents(from.resource).read_box(from, extent, host);
    }
    const Resource& source = contents(from.resource);
    Resource& target = destination(to, extent);
    if (extent.bytes() == extent.width && &source != &target && source.array() == nullptr &&
        target.array() == nullptr) {
      return target.copy_from(source, from.offset, to.offset, extent.width);
    }
    // The host is where a backing is converted.
    Bytes staged(extent.bytes());
    source.read_box(from, extent, staged);
    target.write_box(to, extent, staged);
  }

  void fill(const trace::Fill& fill) override {
    if (!std::has_single_bit(fill.value_size) || fill.value_size > 4 ||
        fill.extent.width % fill.value_size != 0) {
      fail("rows of {} bytes cannot be filled with {}-byte values", fill.extent.width, fill.value_size);
    }
    Bytes pattern(fill.extent.bytes());
    for (size_t at = 0; at < pattern.size(); at += fill.value_size)
      std::memcpy(&pattern[at], &fill.value, fill.value_size);
    if (!pattern.empty()) destination(fill.to, fill.extent).write_box(fill.to, fill.extent, pattern);
  }

  void read(ResourceId id, uint64_t offset, MutableByteView into) override {
    contents(id).read(offset, into);
  }

  void write(ResourceId id, uint64_t offset, ByteView bytes) override {
    destination({id, offset}, {bytes.size()}).write(offset, bytes);
  }

  std::shared_ptr<void> pin(size_t size) override { return hip::pin(runtime_, size); }

  std::vector<trace::PageChange> changed_pages() override {
    inspect_backings();
    return guards_.filter(pages_.sweep());
  }

  bool take_stray_writes() override { return guards_.take_stray_writes(); }

  std::map<ResourceId, BadTexels> take_bad_texels() override {
    inspect_backings();
    return std::exchange(bad_texels_, {});
  }

 private:
  /// Arrays are copied by image instructions, which a texture over plain memory needs too.
  void require_images() const {
    if (!broken_arrays_.empty()) fail<Unsupported>("this runtime's images are broken: {}", broken_arrays_);
  }

  Resource& find(ResourceId id) {
    const auto found = resources_.find(id);
    if (found == resources_.end()) fail<Unsupported>("resource {} was not created", id);
    return found->second;
  }

  /// For reading.
  Resource& contents(ResourceId id) {
    Resource& resource = find(id);
    if (resource.array() != nullptr) inspect_backings();
    return resource;
  }

  /// For writing a box, whose pages the next sweep then hashes.
  Resource& destination(const trace::Place& place, const trace::Extent& extent) {
    Resource& resource = contents(place.resource);
    pages_.history().mark_dirty(place.resource, place.offset, span_of(place, extent));
    return resource;
  }

  /// Put off until somebody looks, so that one phase of a kernel may leave any floats for the next.
  void inspect_backings() {
    if (!backings_unseen_) return;
    for (auto& [id, resource] : resources_) {
      const Strays strays =
          resource.array() != nullptr ? pages_.round_strays(id, *resource.array()) : Strays();
      if (strays.texels == 0) continue;
      const BadTexels first{strays.first_texel, 0, channel_names.at(strays.channel)};
      bad_texels_.try_emplace(id, first).first->second.count += strays.texels;
    }
    backings_unseen_ = false;
  }

  // Each member may use only those above it.
  Runtime runtime_;
  Device device_;
  std::string broken_arrays_;
  Modules modules_;
  std::map<uint64_t, Owned<Address>> ranges_;
  Resources resources_;
  std::map<uint64_t, Object> objects_;
  PageWatch pages_;
  GuardBands guards_{*this};
  LaunchReport last_launch_;
  bool backings_unseen_ = false;
  std::map<ResourceId, BadTexels> bad_texels_;
};

}  // namespace

std::unique_ptr<Engine> create(const Settings& settings) {
  try {
    return std::make_unique<HipEngine>(settings);
  } catch (const Unavailable&) {
    throw;
  } catch (const Error& error) {
    fail<Unavailable>("the HIP device cannot be used: {}", error.what());
  }
}

}  // namespace lockstep::engine::hip
