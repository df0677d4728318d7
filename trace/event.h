#pragma once

// The vendor-neutral operations that a program's CUDA calls amount to. Engines see only these.
// Ids count from 1 within their kind and are never reused; 0 means none.

#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "image/texel_format.h"
#include "trace/page.h"

namespace lockstep::trace {

using ResourceId = uint32_t;
using ModuleId = uint32_t;
using KernelId = uint32_t;

// Code

/// Whose code a module is, which decides who can build it again.
struct Owner {
  enum class Kind : uint8_t {
    unknown,
    program,   ///< It lay in the executable, or in another file of the user's.
    library,   ///< It came from an installed library or package.
    run_time,  ///< The program had it in memory, as from a compiler or a cache.
  };

  Kind kind = Kind::unknown;
  std::string name;  ///< Of the file, without its folder, or of the package.
};

/// Recorded when the program first launches from the module or asks for one of its variables. Its
/// variables follow at once, each a Resource, and then one Contents with their initial values.
struct Module {
  ModuleId id = 0;
  Blob image;  ///< PTX, cubin or fatbin, as the program gave it, without the runtime's wrapper.
  Owner owner;
};

/// Follows the DestroyResource of each of the module's variables.
struct UnloadModule {
  ModuleId id = 0;
};

struct Parameter {
  uint32_t offset = 0;
  uint32_t size = 0;

  friend bool operator==(const Parameter&, const Parameter&) = default;
};

/// What came of running a kernel on the recording device from PTX that its machine code was not built from.
enum class PtxTrial : uint8_t { untried, matched, differed };

/// Recorded before the kernel's first launch.
struct Kernel {
  KernelId id = 0;
  ModuleId module = 0;
  std::string name;  ///< Mangled.
  std::vector<Parameter> parameters;
  uint64_t earlier_launches = 0;  ///< In an extract: how many launches of this name were cut off before it.
  PtxTrial ptx_trial = PtxTrial::untried;  ///< `record --verify` sets it.
};

// Memory

/// An array's contents are its texels, tightly packed: rows, then slices or layers.
struct ArrayShape {
  enum Flags : uint32_t { layered = 1, surface = 2, cubemap = 4, gather = 8 };  // As CUDA_ARRAY3D_*.

  image::TexelFormat format;
  uint32_t width = 0;
  uint32_t height = 0;  ///< 0 in a 1D array.
  uint32_t depth = 0;   ///< Slices or layers; 0 when it has neither.
  uint32_t flags = 0;

  uint64_t row_bytes() const { return uint64_t{width} * format.bytes(); }
  uint64_t rows() const { return height == 0 ? 1 : height; }
  uint64_t slices() const { return depth == 0 ? 1 : depth; }
  uint64_t bytes() const { return row_bytes() * rows() * slices(); }

  /// The shape of a mipmap's level `index`, below 32, when this is that of level 0. Layers do not shrink.
  ArrayShape level(uint32_t index) const {
    const auto halve = [&](uint32_t side) { return side != 0 && side >> index == 0 ? 1 : side >> index; };
    return {format, halve(width), halve(height), (flags & (layered | cubemap)) != 0 ? depth : halve(depth),
            flags};
  }
};

enum class ResourceKind : uint8_t { buffer, array, variable };

/// Where memory lies. The host or another API can write to all but `device` memory between steps. Such writes
/// are recorded as Contents, so engines treat all kinds alike.
enum class MemoryKind : uint8_t { device, host, managed, external };

/// An array's place in a mipmap. Each level is a resource, and their ids follow each other from level 0.
struct Level {
  uint32_t index = 0;
  uint32_t count = 1;
};

/// A new resource. It holds zeros, or what its aliases hold, until a Contents or a Step says otherwise.
struct Resource {
  ResourceId id = 0;
  ResourceKind kind = ResourceKind::buffer;
  uint64_t size = 0;
  uint64_t address = 0;  ///< Buffers and variables.
  uint64_t pitch = 0;    ///< Buffers allocated with a pitch.
  ArrayShape shape;      ///< Arrays. With a pitch, `width` is the bytes of a row, or 0 if that is unknown.
  ModuleId module = 0;   ///< Variables.
  std::string name;      ///< Variables.
  MemoryKind memory = MemoryKind::device;
  uint32_t device = 0;
  /// Buffers with the same number, unless it is 0, are aliases: they map one allocation. A step's writes
  /// through one show in all of them when the step ends.
  uint32_t allocation = 0;
  std::optional<Level> level;  ///< The arrays of a mipmap.
};

struct DestroyResource {
  ResourceId id = 0;
};

struct PageChange {
  ResourceId resource = 0;
  uint32_t page = 0;
  Hash hash;

  friend bool operator==(const PageChange&, const PageChange&) = default;
};

/// Pages that changed outside any recorded step: a module's initial values, writes by the host or by another
/// API, or what the steps that a recording filter left out did. They are inputs, so their data is stored at
/// every golden level.
struct Contents {
  std::vector<PageChange> pages;
  std::vector<PageChange> unwritten;  ///< See Step::unwritten.
};

// Textures and surfaces

/// The hardware ignores the upper half of a texture or surface handle, so the interposer puts a tag there.
/// Replay can then tell a handle from a small integer, and by the serial number from an earlier object that
/// had the same handle.
constexpr uint64_t tag_handle(uint64_t handle, uint64_t serial) {
  return uint64_t{0x4c53} << 48 | (serial & 0xffff) << 32 | handle;
}

constexpr bool is_tagged(uint64_t handle) {
  return handle >> 48 == tag_handle(0, 0) >> 48;
}

constexpr uint64_t untag_handle(uint64_t handle) {
  return is_tagged(handle) ? handle & 0xffffffff : handle;
}

enum class AddressMode : uint8_t { wrap, clamp, mirror, border };  // As CUaddress_mode.
enum class Filter : uint8_t { point, linear };                     // As CUfilter_mode.

struct Sampler {
  // As CU_TRSF_*.
  enum Flags : uint32_t {
    read_as_integer = 1,
    normalized_coordinates = 2,
    srgb = 16,
    exact_trilinear = 32,
    seamless_cubemap = 64
  };

  std::array<AddressMode, 3> address{};
  Filter filter = Filter::point;
  uint32_t flags = 0;
  uint32_t max_anisotropy = 0;
  std::array<float, 4> border{};
  // For mipmaps.
  Filter level_filter = Filter::point;
  float level_bias = 0;
  float min_level = 0;
  float max_level = 0;
};

/// How a texture sees a buffer or a variable. `width` and `height` keep inside the resource.
struct LinearView {
  uint64_t offset = 0;
  image::TexelFormat format;
  uint64_t width = 0;   ///< In texels.
  uint64_t height = 0;  ///< 0 in a 1D view.
  uint64_t pitch = 0;
  /// What the program gave, if that reaches past the resource's end; otherwise both are 0.
  uint64_t declared_width = 0;
  uint64_t declared_height = 0;

  /// The view to make the texture of, since its size decides what coordinates mean.
  LinearView declared() const {
    return declared_width == 0 ? *this : LinearView{offset, format, declared_width, declared_height, pitch};
  }
};

/// CUDA's resource view: a texture sees part of an array, or sees it in another format. Ranges are inclusive.
struct ArrayView {
  uint32_t format = 0;  ///< A CUresourceViewFormat; 0 for the array's own.
  uint32_t width = 0;
  uint32_t height = 0;
  uint32_t depth = 0;
  uint32_t first_level = 0;
  uint32_t last_level = 0;
  uint32_t first_layer = 0;
  uint32_t last_layer = 0;
};

/// A texture object or, without a sampler, a surface object.
struct Object {
  uint64_t handle = 0;  ///< The value that the program was given.
  ResourceId resource = 0;
  std::optional<Sampler> sampler;
  std::optional<LinearView> view;  ///< Present unless the resource is an array.
  bool mipmapped = false;          ///< The resource is level 0 of a mipmap, and the texture sees every level.
  std::optional<ArrayView> array_view;
};

struct DestroyObject {
  uint64_t handle = 0;
};

// Steps

struct Dim3 {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;

  uint64_t count() const { return uint64_t{x} * y * z; }
  friend bool operator==(const Dim3&, const Dim3&) = default;
};

/// A CUfunction_attribute that the program has set.
struct FunctionAttribute {
  uint32_t id = 0;
  int32_t value = 0;
};

/// What the program set with cuCtxSetLimit; 0 where it left the default.
struct Limits {
  uint64_t stack_bytes = 0;  ///< Of each thread.
  uint64_t heap_bytes = 0;

  friend bool operator==(const Limits&, const Limits&) = default;
};

/// A tensor map is opaque, but for its first word, which is the tensor's address.
constexpr uint32_t tensor_map_size = 128;

struct Launch {
  KernelId kernel = 0;
  Dim3 grid;
  Dim3 block;
  uint32_t shared_bytes = 0;
  Bytes parameters;             ///< One block, laid out as the Kernel says.
  std::optional<Dim3> cluster;  ///< Given with the launch.
  bool cooperative = false;
  std::vector<FunctionAttribute> attributes;
  Limits limits;
  std::vector<uint32_t> tensor_maps;  ///< Where each starts in `parameters`.
};

/// The size of a box of bytes.
struct Extent {
  uint64_t width = 0;
  uint64_t height = 1;
  uint64_t depth = 1;

  uint64_t bytes() const { return width * height * depth; }
};

/// Where a box lies in a resource's contents: row y of slice z starts at
/// offset + y * row_pitch + z * slice_pitch. In an array the pitches are the array's own.
/// Resource 0 is the host, where the box is tightly packed and the other fields are 0.
struct Place {
  ResourceId resource = 0;
  uint64_t offset = 0;
  uint64_t row_pitch = 0;
  uint64_t slice_pitch = 0;

  bool on_host() const { return resource == 0; }
};

/// At most one side is the host.
struct Copy {
  Place from;
  Place to;
  Extent extent;
  Blob host_data;  ///< What was uploaded, or what was read back: stored at every golden level.
};

struct Fill {
  Place to;
  Extent extent;
  uint32_t value = 0;
  uint8_t value_size = 1;  ///< 1, 2 or 4 bytes.
};

/// A call that may have changed memory in a way that no engine can repeat. It is never checked.
struct UnmodelledCall {
  std::string name;
};

using Operation = std::variant<Launch, Copy, Fill, UnmodelledCall>;

/// The most by which a step's output differed from its golden, when it was run again on the same device.
struct Variation {
  uint64_t differing_bytes = 0;
  std::optional<double> max_abs;  ///< Only if the type of the values is known or could be inferred.
};

struct Step {
  uint64_t number = 0;  ///< From 1, in the whole run: steps that a filter left out keep their numbers.
  uint64_t frame = 1;
  bool ends_frame = false;
  uint64_t call = 0;  ///< Its position in the call log, from 1.
  uint32_t device = 0;
  uint64_t context = 0;
  uint64_t stream = 0;
  Operation operation;
  /// The golden: each page that the step left different. Empty at the `readbacks` level.
  std::vector<PageChange> changes;
  std::string label;  ///< The NVTX ranges that were open, outermost first and joined by '/'.

  // What `record --verify` has learnt.
  std::optional<Variation> varies;
  /// Each page has a mask, itself stored as a page, with 0xff for each byte that nothing has written and
  /// whose golden is therefore 0. Every mask starts as zeros. These are the masks that the step changed.
  std::vector<PageChange> unwritten;
  bool needs_zeros = false;  ///< The step gives its golden only if unwritten bytes are 0, not poison.
};

/// From here on the program has state that the recorder cannot see, so no later step can be checked.
struct BlindSpot {
  std::string call;
  std::string reason;
};

using Event = std::variant<Module, UnloadModule, Kernel, Resource, DestroyResource, Contents, Object,
                           DestroyObject, Step, BlindSpot>;

}  // namespace lockstep::trace
