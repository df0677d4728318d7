#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "engine/common/native_module.h"
#include "trace/event.h"

namespace lockstep::engine {

/// A kernel faulted or ran past its time limit. The engine may be unusable afterwards.
class Fault : public Error {
 public:
  using Error::Error;
};

struct AddressRange {
  uint64_t start = 0;
  uint64_t size = 0;

  uint64_t end() const { return start + size; }
};

struct Settings {
  /// The driver library to load; empty for the system's.
  std::string library;
  /// Every range that reserve() will be given for buffers, in ascending order. An engine can claim these
  /// addresses before its driver uses them for something else.
  std::vector<AddressRange> ranges;
  /// Put memory, variables and handles elsewhere than they were recorded, even where they could stay.
  bool relocate = false;
  /// For one launch, on an engine that can stop a kernel itself.
  std::chrono::milliseconds time_limit = std::chrono::minutes(1);
  /// Run although HSA_OVERRIDE_GFX_VERSION makes the device pass for another.
  bool allow_gfx_override = false;
  /// For a shim: a folder of the code objects that it is to run in place of the kernels that they name.
  std::filesystem::path handed_over;
  /// The kernels that the objects in `handed_over` may replace. Another module's kernel of the same name
  /// keeps its own code.
  std::set<trace::KernelId> handed_over_kernels;
  /// For a shim: why Lockstep's hashing kernel must not be given to it, if so. Pages are then read back.
  std::string hashing_problem;
  /// For an engine that schedules blocks and warps itself: 0 is the usual order, and each other value
  /// shuffles it.
  uint64_t seed = 0;
};

struct Description {
  std::string device;
  std::string architecture;
  std::string driver;
  /// The file and version of the library that was loaded, where `driver` does not identify it.
  std::string library;
  /// The environment variables that steer it, each as NAME=VALUE.
  std::vector<std::string> switches;
  /// What the library lacks, and what the engine does instead.
  std::vector<std::string> workarounds;
  bool runs_cubins = false;  ///< It chooses among the parts of an image as NVIDIA's driver does.
};

/// What an engine knows of a launch that has finished.
struct LaunchReport {
  std::optional<double> seconds;  ///< On the device.
  /// Whether the library says that it ran a native kernel of its own accord; nothing if it is silent.
  std::optional<bool> native;
  std::string fallback;  ///< Why it says that it passed over a native kernel.
  /// The instructions whose bits the engine only approximates, each once, as in "ex2.approx.f32".
  std::vector<std::string> approximations;
};

/// An engine that lacks an array's format keeps it in a wider one. These texels got a value there that the
/// recorded format cannot hold.
struct BadTexels {
  uint64_t first = 0;  ///< Counted in texels from the array's start.
  uint64_t count = 0;
  std::string channel;  ///< The first texel's bad channel, as in "green".
};

/// Something that executes steps. Each call has finished on the device when it returns.
///
/// Addresses and handles are the engine's own: the caller relocates. The caller has also checked that
/// ids exist and that boxes and views lie inside their resources. What the engine cannot do throws
/// Unsupported, naming the cause, and leaves the engine usable.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual Description describe() const = 0;
  /// False if it runs only what load_native() loaded. Replay then never calls load_module(), and keeps the
  /// recorded modules' variables in buffers.
  virtual bool runs_recorded_code() const { return true; }

  /// Provides memory for `range` and returns where it starts: at range.start if that can be had, else
  /// at the same offset in a 4 KiB page. No other range or variable starts where a moved range ends.
  virtual uint64_t reserve(const AddressRange& range) = 0;
  /// Gives back a range in which no buffer lives, by the address that reserve() returned.
  virtual void release(uint64_t address) = 0;

  /// A zeroed buffer at `address`, inside a reserved range.
  virtual void create_buffer(trace::ResourceId id, uint64_t address, uint64_t size) = 0;
  /// A zeroed array.
  virtual void create_array(trace::ResourceId id, const trace::ArrayShape& shape) = 0;
  /// A zeroed level of a mipmap, of `shape`. Level 0 comes first, and has the id `id - level.index`.
  virtual void create_level(trace::ResourceId /*id*/, const trace::ArrayShape& /*shape*/,
                            trace::Level /*level*/) {
    fail<Unsupported>("this engine has no mipmapped arrays");
  }
  /// Makes a resource of a module's variable, leaving its contents alone, and returns where it lies.
  virtual AddressRange bind_variable(trace::ResourceId id, trace::ModuleId module,
                                     const std::string& name) = 0;
  virtual void destroy_resource(trace::ResourceId id) = 0;

  /// `image` is PTX, a cubin or a fatbin.
  virtual void load_module(trace::ModuleId id, ByteView image) = 0;
  /// Loads a file of a native folder, whose contents are `bytes`, as module `id`. The caller compares the
  /// parameters that it reports with the recorded ones.
  virtual NativeModule load_native(trace::ModuleId id, const std::filesystem::path& /*path*/,
                                   ByteView bytes) {
    NativeModule listing = list_native_module(bytes);
    load_module(id, bytes);
    return listing;
  }
  virtual void unload_module(trace::ModuleId id) = 0;

  /// Gives the device function at `from` the address `to`, if the engine can choose such addresses.
  /// Pointers to it that are already in memory stay as they are.
  virtual bool move_function(trace::ModuleId /*module*/, uint64_t /*from*/, uint64_t /*to*/) { return false; }

  /// Returns the engine's handle; object.handle is only a wish.
  virtual uint64_t create_object(const trace::Object& object) = 0;
  virtual void destroy_object(uint64_t handle) = 0;

  /// Called before each launch for which the program had set a limit; launch.limits is not used.
  virtual void set_limits(const trace::Limits& /*limits*/) {
    fail<Unsupported>("this engine cannot set the size of the stack or the heap");
  }
  /// Finds a kernel ahead of its first launch, since a library may take minutes to compile it then. Returns
  /// whether the library says that it will run a native kernel in its place.
  virtual bool prepare(const trace::Kernel& /*kernel*/) { return false; }
  /// Runs kernel.name of kernel.module; launch.kernel is not used. Throws Fault.
  virtual void launch(const trace::Kernel& kernel, const trace::Launch& launch) = 0;
  /// Describes the last launch() that returned.
  virtual LaunchReport last_launch() const { return {}; }
  /// `host` is the packed host side, if the copy has one; copy.host_data is not used.
  virtual void copy(const trace::Copy& copy, MutableByteView host) = 0;
  virtual void fill(const trace::Fill& fill) = 0;

  /// Access to any byte range of a resource's contents. In an array it starts and ends at a texel.
  virtual void read(trace::ResourceId id, uint64_t offset, MutableByteView into) = 0;
  virtual void write(trace::ResourceId id, uint64_t offset, ByteView bytes) = 0;

  /// Every page of every live resource whose hash is not what it was at the last call, by resource
  /// and page. A resource that is new since then is compared with zeros.
  virtual std::vector<trace::PageChange> changed_pages() = 0;
  /// The bad texels that launches have written since the last call. They now hold the nearest value of their
  /// format.
  virtual std::map<trace::ResourceId, BadTexels> take_bad_texels() { return {}; }
  /// Whether changed_pages() has, since the last call, found a write just outside a buffer. An engine
  /// that checks every access throws Fault instead.
  virtual bool take_stray_writes() { return false; }
};

}  // namespace lockstep::engine
