#include "engine/driver/driver_engine.h"

#include "cuda/workarounds.h"
#include "engine/common/gpu_fault.h"
#include "engine/common/guard_bands.h"
#include "engine/common/pinning.h"
#include "engine/driver/address_space.h"
#include "engine/driver/array_check.h"
#include "engine/driver/copies.h"
#include "engine/driver/modules.h"
#include "engine/driver/objects.h"
#include "engine/driver/page_watch.h"
#include "engine/driver/shim.h"

namespace lockstep::engine::driver {
namespace {

using namespace cuda;
using trace::ResourceId;

CUdevice device_at(const Driver& driver, int ordinal) {
  CUdevice device = 0;
  LOCKSTEP_CU(driver, cuDeviceGet, &device, ordinal);
  return device;
}

class DriverEngine final : public Engine, public Pinning {
 public:
  DriverEngine(const Settings& settings, bool is_shim)
      : shim_(is_shim ? std::make_unique<Shim>(settings) : nullptr),
        driver_(is_shim ? with_workarounds(open_driver(settings.library)) : open_driver(settings.library)),
        device_(device_at(driver_, 0)),
        // Claimed when relocating too, so that a pointer left as recorded faults instead of hitting
        // something.
        claims_(driver_, settings.ranges),
        context_(LOCKSTEP_CU_OWNED(driver_, cuCtxDestroy, cuCtxCreate, 0, device_)),
        addresses_(driver_, device_, claims_, settings.relocate),
        modules_(driver_, device_, shim_.get()),
        arrays_(driver_),
        objects_(driver_, settings.relocate),
        pages_(driver_, is_shim, settings.hashing_problem, std::bind_front(&DriverEngine::read, this)) {}

  ~DriverEngine() override { attempt(driver_.cuCtxSetCurrent, context_.get()); }

  Description describe() const override {
    const trace::Device device = describe_device(driver_, device_);
    Description description{device.name.empty() ? "an unnamed device" : device.name, device.architecture,
                            device.driver};
    description.runs_cubins = !shim_;
    if (shim_) {
      shim_->describe(description);
      description.workarounds = workarounds();
    }
    return description;
  }

  uint64_t reserve(const AddressRange& range) override {
    const uint64_t start = in_context([&] { return addresses_.reserve(range); });
    if (start != range.start) guards_.add_range({start, range.size});
    return start;
  }

  void release(uint64_t address) override {
    guards_.remove_range(address);
    in_context([&] { addresses_.release(address); });
  }

  void create_buffer(ResourceId id, uint64_t address, uint64_t size) override {
    guards_.add_buffer(id, {address, size});
    to_completion([&] {
      const Memory memory{id, size, address};
      zero(driver_, memory);
      add({memory});
    });
  }

  void create_array(ResourceId id, const trace::ArrayShape& shape) override {
    to_completion([&] {
      if (shim_) arrays_.require(shape);
      const CUDA_ARRAY3D_DESCRIPTOR descriptor = to_descriptor(shape);
      Owned<CUarray> array = LOCKSTEP_CU_OWNED(driver_, cuArrayDestroy, cuArray3DCreate, &descriptor);
      Resource resource{{id, shape.bytes(), 0, array.get(), shape}, std::move(array)};
      zero(driver_, resource.memory);
      add(std::move(resource));
    });
  }

  void create_level(ResourceId id, const trace::ArrayShape& shape, trace::Level level) override {
    to_completion([&] {
      Resource resource{{.id = id, .size = shape.bytes(), .shape = shape, .levels = level.count}};
      if (level.index == 0) {
        const CUDA_ARRAY3D_DESCRIPTOR descriptor = to_descriptor(shape);
        LOCKSTEP_CU(driver_, cuMipmappedArrayCreate, &resource.memory.mipmap, &descriptor, level.count);
        resource.mipmap = std::make_shared<Owned<CUmipmappedArray>>(resource.memory.mipmap,
                                                                    driver_.cuMipmappedArrayDestroy);
      } else {
        resource.memory.mipmap = memory_of(id - level.index).mipmap;
        resource.mipmap = resources_.at(id - level.index).mipmap;
      }
      LOCKSTEP_CU(driver_, cuMipmappedArrayGetLevel, &resource.memory.array, resource.memory.mipmap,
                  level.index);
      zero(driver_, resource.memory);
      add(std::move(resource));
    });
  }

  AddressRange bind_variable(ResourceId id, trace::ModuleId module, const std::string& name) override {
    return in_context([&] {
      const AddressRange range = modules_.variable(module, name);
      add({{id, range.size, range.start}});
      return range;
    });
  }

  void destroy_resource(ResourceId id) override {
    guards_.remove_buffer(id);
    in_context([&] {
      pages_.untrack(id);
      resources_.erase(id);
    });
  }

  void load_module(trace::ModuleId id, ByteView image) override {
    to_completion([&] { modules_.load(id, image); });
  }

  void unload_module(trace::ModuleId id) override {
    in_context([&] { modules_.unload(id); });
  }

  uint64_t create_object(const trace::Object& object) override {
    return in_context([&] {
      if (shim_) arrays_.require_images();
      pages_.release_handles();
      return objects_.create(object, memory_of(object.resource));
    });
  }

  void destroy_object(uint64_t handle) override {
    in_context([&] { objects_.destroy(handle); });
  }

  void set_limits(const trace::Limits& limits) override {
    const auto set = [&](CUlimit limit, uint64_t wanted, uint64_t& current) {
      if (wanted == 0 || wanted == current) return;
      LOCKSTEP_CU(driver_, cuCtxSetLimit, limit, wanted);
      current = wanted;
    };
    in_context([&] {
      set(CU_LIMIT_STACK_SIZE, limits.stack_bytes, limits_.stack_bytes);
      set(CU_LIMIT_MALLOC_HEAP_SIZE, limits.heap_bytes, limits_.heap_bytes);
    });
  }

  bool prepare(const trace::Kernel& kernel) override {
    return in_context([&] { return modules_.prepare(kernel); });
  }

  void launch(const trace::Kernel& kernel, const trace::Launch& launch) override {
    last_launch_ = in_context([&] { return modules_.launch(kernel, launch); });
  }

  LaunchReport last_launch() const override { return last_launch_; }

  void copy(const trace::Copy& copy, MutableByteView host) override {
    const auto side = [&](const trace::Place& place) {
      if (!place.on_host()) return Side{&memory_of(place.resource), place};
      if (host.size() < copy.extent.bytes()) fail("a copy has too few bytes on the host");
      return Side{.host = host.data()};
    };
    to_completion([&] { copy_box(driver_, side(copy.from), side(copy.to), copy.extent); });
  }

  void fill(const trace::Fill& fill) override {
    to_completion([&] { fill_box(driver_, memory_of(fill.to.resource), fill); });
  }

  void read(ResourceId id, uint64_t offset, MutableByteView into) override {
    in_context([&] { download(driver_, memory_of(id), offset, into); });
  }

  void write(ResourceId id, uint64_t offset, ByteView bytes) override {
    to_completion([&] { upload(driver_, memory_of(id), offset, bytes); });
  }

  std::shared_ptr<void> pin(size_t size) override {
    return in_context([&] { return driver::pin(driver_, size); });
  }

  std::vector<trace::PageChange> changed_pages() override {
    if (shim_) shim_->read_log();
    return guards_.filter(in_context([&] { return pages_.sweep(); }));
  }

  bool take_stray_writes() override { return guards_.take_stray_writes(); }

 private:
  struct Resource {
    Memory memory;
    Owned<CUarray> array;
    std::shared_ptr<Owned<CUmipmappedArray>> mipmap;  ///< Shared by its levels.
  };

  /// Runs `work` in this engine's context, from any thread. What the driver refuses is Unsupported: the
  /// recorded call succeeded, so it is this device that cannot do it.
  template <class Work>
  std::invoke_result_t<Work> in_context(const Work& work) {
    try {
      LOCKSTEP_CU(driver_, cuCtxSetCurrent, context_.get());
      return work();
    } catch (const DriverError& error) {
      if (is_fault(error.result())) throw_gpu_fault(error.result(), error.what());
      throw Unsupported(error.what());
    }
  }

  /// For work that may go on after the driver's call returns.
  template <class Work>
  void to_completion(const Work& work) {
    in_context([&] {
      work();
      LOCKSTEP_CU(driver_, cuCtxSynchronize);
    });
  }

  std::vector<std::string> workarounds() const {
    std::vector<std::string> list;
    if (!claims_.complete()) list.emplace_back("fixed addresses, so memory is relocated");
    if (modules_.needs_extra()) list.emplace_back("kernelParams, so parameters go in extra");
    if (!pages_.problem().empty()) list.push_back(reads_back_because(pages_.problem()));
    for (const std::string& call : calls_worked_around())
      list.push_back(call + ", for which other calls stand in");
    return list;
  }

  void add(Resource resource) {
    const ResourceId id = resource.memory.id;
    pages_.track(resource.memory);
    resources_.emplace(id, std::move(resource));
  }

  const Memory& memory_of(ResourceId id) const {
    const auto found = resources_.find(id);
    if (found == resources_.end()) fail<Unsupported>("resource {} was not created", id);
    return found->second.memory;
  }

  // Each member may use only those above it.
  std::unique_ptr<Shim> shim_;
  Driver driver_;
  CUdevice device_;
  Claims claims_;
  Owned<CUcontext> context_;
  AddressSpace addresses_;
  Modules modules_;
  ArrayCheck arrays_;
  std::unordered_map<ResourceId, Resource> resources_;
  Objects objects_;
  PageWatch pages_;
  GuardBands guards_{*this};
  LaunchReport last_launch_;
  trace::Limits limits_;
};

std::unique_ptr<Engine> start(const Settings& settings, bool is_shim) {
  try {
    return std::make_unique<DriverEngine>(settings, is_shim);
  } catch (const Unavailable&) {
    throw;
  } catch (const Error& error) {
    fail<Unavailable>("the CUDA device cannot be used: {}", error.what());
  }
}

}  // namespace

std::unique_ptr<Engine> create(const Settings& settings) {
  return start(settings, false);
}

std::unique_ptr<Engine> create_shim(const Settings& settings) {
  return start(settings, true);
}

std::vector<Device> list_devices(const std::string& library) {
  const Driver driver = open_driver(library);
  int count = 0;
  LOCKSTEP_CU(driver, cuDeviceGetCount, &count);
  std::vector<Device> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    const CUdevice device = device_at(driver, ordinal);
    const trace::Device told = describe_device(driver, device);
    const uint32_t wave_size = device_attribute(driver, device, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
    devices.push_back({told.name, told.architecture, wave_size, told.memory, "", told.driver});
  }
  return devices;
}

}  // namespace lockstep::engine::driver
