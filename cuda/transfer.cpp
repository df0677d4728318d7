// Copies and fills. Arrays, textures and surfaces are in descriptors.cpp.

#include "cuda/transfer.h"

#include <algorithm>

#include "base/error.h"

namespace lockstep::cuda {
namespace {

using trace::Extent;
using trace::Place;

/// start + count * stride, which must not wrap around.
uint64_t advance(uint64_t start, uint64_t count, uint64_t stride) {
  uint64_t result = 0;
  if (__builtin_mul_overflow(count, stride, &result) || __builtin_add_overflow(result, start, &result)) {
    fail("a copy or fill reaches past the end of the address space");
  }
  return result;
}

bool is_empty(const Extent& extent) {
  return extent.width == 0 || extent.height == 0 || extent.depth == 0;
}

/// A CUDA_MEMCPY3D, which has the same fields for each of its ends.
struct Descriptor {
  struct End {
    size_t x, y, z, level;
    CUmemorytype type;
    uint64_t host;
    CUdeviceptr device;
    CUarray array;
    uint64_t reserved, pitch, height;

    Endpoint endpoint() const {
      return {type, type == CU_MEMORYTYPE_HOST ? host : device, array, x, y, z, pitch, height};
    }
  };
  End from, to;
  Extent extent;
};

Endpoint with_pitches(Endpoint end, const Extent& extent) {
  if (end.type == CU_MEMORYTYPE_ARRAY) return end;
  if (end.pitch == 0) end.pitch = extent.width;
  if (end.height == 0) end.height = extent.height;
  return end;
}

/// The box may split texels: NVIDIA's driver allows that, though its manual does not.
Place place_in_array(const Endpoint& end, const Extent& extent, const MemoryLookup& lookup) {
  const std::optional<Memory> memory = lookup.find(end.array);
  if (!memory) fail<Unsupported>("a copy names an unknown array");
  const trace::ArrayShape& shape = memory->shape;
  if (!fits(end.x, extent.width, shape.row_bytes()) || !fits(end.y, extent.height, shape.rows()) ||
      !fits(end.z, extent.depth, shape.slices())) {
    fail("a copy reaches outside its array");
  }
  const uint64_t slice_pitch = shape.row_bytes() * shape.rows();
  return {memory->id, end.x + end.y * shape.row_bytes() + end.z * slice_pitch, shape.row_bytes(),
          slice_pitch};
}

/// A box in linear memory, on the host or the device.
struct LinearBox {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t row_pitch = 0;
  uint64_t slice_pitch = 0;
};

/// A pitch that the box never steps over is made the packed one, so that equal copies look equal.
LinearBox linear_box(const Endpoint& given, const Extent& extent) {
  const Endpoint end = with_pitches(given, extent);
  const bool many_slices = extent.depth > 1;
  const bool many_rows = extent.height > 1 || many_slices;
  if (many_rows && end.pitch < extent.width)
    fail("a pitch of {} is less than the width of {}", end.pitch, extent.width);
  if (many_slices && end.height < extent.height) {
    fail("slices of {} rows are less than the height of {}", end.height, extent.height);
  }
  LinearBox box;
  box.start = advance(advance(end.address, end.x, 1), advance(end.y, end.z, end.height), end.pitch);
  box.row_pitch = many_rows ? end.pitch : extent.width;
  box.slice_pitch = advance(0, many_slices ? end.height : extent.height, box.row_pitch);
  const uint64_t last_slice = advance(box.start, extent.depth - 1, box.slice_pitch);
  box.end = advance(advance(last_slice, extent.height - 1, box.row_pitch), extent.width, 1);
  return box;
}

/// Sets `host` if the place is on the host.
Place locate(const Endpoint& end, const Extent& extent, const MemoryLookup& lookup, HostBox& host) {
  if (end.type == CU_MEMORYTYPE_ARRAY) return place_in_array(end, extent, lookup);
  if (end.type != CU_MEMORYTYPE_HOST && end.type != CU_MEMORYTYPE_DEVICE &&
      end.type != CU_MEMORYTYPE_UNIFIED) {
    fail("{} is not a memory type", static_cast<unsigned>(end.type));
  }
  if (end.address == 0) fail("a copy or fill has a null address");
  const LinearBox box = linear_box(end, extent);
  const std::optional<Memory> memory =
      end.type == CU_MEMORYTYPE_HOST ? std::nullopt : lookup.find(CUdeviceptr{box.start});
  if (!memory) {
    if (end.type == CU_MEMORYTYPE_DEVICE) fail<Unsupported>("no allocation holds address {:#x}", box.start);
    host = {reinterpret_cast<uint8_t*>(box.start), box.row_pitch, box.slice_pitch};
    return {};
  }
  if (box.end - memory->address > memory->size) {
    fail("a copy or fill at {:#x} reaches outside its allocation", box.start);
  }
  return {memory->id, box.start - memory->address, box.row_pitch, box.slice_pitch};
}

/// Calls visit(row, offset in the packed box, bytes), as few times as the box allows.
template <class Visit>
void for_each_row(const HostBox& box, const Extent& extent, const Visit& visit) {
  if (is_empty(extent)) return;
  if (box.is_packed(extent)) return visit(box.start, 0, extent.bytes());
  for (uint64_t z = 0; z < extent.depth; ++z) {
    for (uint64_t y = 0; y < extent.height; ++y) {
      visit(box.start + y * box.row_pitch + z * box.slice_pitch, (z * extent.height + y) * extent.width,
            extent.width);
    }
  }
}

/// The fields that the 2D and 3D descriptors share.
template <class To, class From>
To common_fields(const From& from) {
  To to{};
  to.srcXInBytes = from.srcXInBytes;
  to.srcY = from.srcY;
  to.srcMemoryType = from.srcMemoryType;
  to.srcHost = from.srcHost;
  to.srcDevice = from.srcDevice;
  to.srcArray = from.srcArray;
  to.srcPitch = from.srcPitch;
  to.dstXInBytes = from.dstXInBytes;
  to.dstY = from.dstY;
  to.dstMemoryType = from.dstMemoryType;
  to.dstHost = from.dstHost;
  to.dstDevice = from.dstDevice;
  to.dstArray = from.dstArray;
  to.dstPitch = from.dstPitch;
  to.WidthInBytes = from.WidthInBytes;
  to.Height = from.Height;
  return to;
}

/// The same end of a box in linear memory, with no offsets.
Endpoint at_start(const Endpoint& end, const Extent& extent) {
  return {
      .type = end.type, .address = linear_box(end, extent).start, .pitch = end.pitch, .height = end.height};
}

/// How many bytes lie between the start of the box and the end of its mapping, if the box goes past that.
std::optional<uint64_t> bytes_before_seam(const Endpoint& end, const Extent& extent,
                                          const MemoryLookup& lookup) {
  if (end.type != CU_MEMORYTYPE_DEVICE && end.type != CU_MEMORYTYPE_UNIFIED) return std::nullopt;
  const LinearBox box = linear_box(end, extent);
  const std::optional<Memory> memory = lookup.find(CUdeviceptr{box.start});
  if (!memory || !memory->is_mapping || box.end - memory->address <= memory->size) return std::nullopt;
  const CUdeviceptr seam = memory->address + memory->size;
  const std::optional<Memory> next = lookup.find(seam);
  if (!next || !next->is_mapping) fail("a copy or fill at {:#x} reaches outside its mappings", box.start);
  return seam - box.start;
}

/// Halves the slices, then the rows, and cuts the one row that crosses a seam.
void split(Endpoint from, Endpoint to, const Extent& extent, const MemoryLookup& lookup,
           std::vector<CUDA_MEMCPY3D>& parts) {
  const uint64_t room = std::min(bytes_before_seam(from, extent, lookup).value_or(UINT64_MAX),
                                 bytes_before_seam(to, extent, lookup).value_or(UINT64_MAX));
  if (room == UINT64_MAX) return parts.push_back(to_memcpy(from, to, extent));
  const bool is_row = extent.depth == 1 && extent.height == 1;
  const auto side = is_row ? &Extent::width : extent.depth > 1 ? &Extent::depth : &Extent::height;
  const auto axis = is_row ? &Endpoint::x : extent.depth > 1 ? &Endpoint::z : &Endpoint::y;
  Extent first = extent;
  Extent rest = extent;
  first.*side = is_row ? room : extent.*side / 2;
  rest.*side -= first.*side;
  split(from, to, first, lookup, parts);
  for (Endpoint* end : {&from, &to}) {
    end->*axis += first.*side;
    if (end->type != CU_MEMORYTYPE_ARRAY) *end = at_start(*end, rest);
  }
  split(from, to, rest, lookup, parts);
}

}  // namespace

Endpoint on_host(const void* pointer) {
  return {.type = CU_MEMORYTYPE_HOST, .address = reinterpret_cast<uintptr_t>(pointer)};
}

Endpoint on_device(CUdeviceptr address) {
  return {.type = CU_MEMORYTYPE_DEVICE, .address = address};
}

Endpoint unified(CUdeviceptr address) {
  return {.type = CU_MEMORYTYPE_UNIFIED, .address = address};
}

Endpoint in_array(CUarray array, uint64_t offset) {
  return {.type = CU_MEMORYTYPE_ARRAY, .array = array, .x = offset};
}

CUDA_MEMCPY3D to_memcpy(const Endpoint& from, const Endpoint& to, const Extent& extent) {
  const auto describe = [&](const Endpoint& given) {
    const auto [type, address, array, x, y, z, pitch, height] = with_pitches(given, extent);
    const uint64_t host = type == CU_MEMORYTYPE_HOST ? address : 0;
    return Descriptor::End{x,     y, z,     0,     type, host, type == CU_MEMORYTYPE_HOST ? 0 : address,
                           array, 0, pitch, height};
  };
  return std::bit_cast<CUDA_MEMCPY3D>(Descriptor{describe(from), describe(to), extent});
}

CUDA_MEMCPY3D widen(const CUDA_MEMCPY2D& copy) {
  auto wide = common_fields<CUDA_MEMCPY3D>(copy);
  wide.Depth = 1;
  return wide;
}

CUDA_MEMCPY2D narrow(const CUDA_MEMCPY3D& copy) {
  return common_fields<CUDA_MEMCPY2D>(copy);
}

CUDA_MEMCPY3D widen(const CUDA_MEMCPY3D_BATCH_OP& copy, const MemoryLookup& lookup) {
  std::optional<uint64_t> texel;
  for (const CUmemcpy3DOperand* operand : {&copy.src, &copy.dst}) {
    if (operand->type == CU_MEMCPY_OPERAND_TYPE_POINTER) continue;
    const std::optional<Memory> memory =
        operand->type == CU_MEMCPY_OPERAND_TYPE_ARRAY ? lookup.find(operand->op.array.array) : std::nullopt;
    if (!memory) fail<Unsupported>("a copy names an unknown array");
    if (texel && texel != memory->shape.format.bytes())
      fail("a copy's arrays have texels of different sizes");
    texel = memory->shape.format.bytes();
  }
  const auto bytes = [&](uint64_t count) { return advance(0, count, texel.value_or(1)); };
  const auto end = [&](const CUmemcpy3DOperand& operand) -> Endpoint {
    if (operand.type == CU_MEMCPY_OPERAND_TYPE_POINTER) {
      const auto& linear = operand.op.ptr;
      return {.type = CU_MEMORYTYPE_UNIFIED,
              .address = linear.ptr,
              .pitch = bytes(linear.rowLength),
              .height = linear.layerHeight};
    }
    const auto& [x, y, z] = operand.op.array.offset;
    return {CU_MEMORYTYPE_ARRAY, 0, operand.op.array.array, bytes(x), y, z};
  };
  return to_memcpy(end(copy.src), end(copy.dst),
                   {bytes(copy.extent.width), copy.extent.height, copy.extent.depth});
}

std::vector<CUDA_MEMCPY3D> split_by_mapping(const CUDA_MEMCPY3D& copy, const MemoryLookup& lookup) {
  const auto ends = std::bit_cast<Descriptor>(copy);
  const Extent& extent = ends.extent;
  if (is_empty(extent)) return {copy};
  const auto plain = [&](const Endpoint& end) {
    return end.type == CU_MEMORYTYPE_ARRAY ? end : at_start(with_pitches(end, extent), extent);
  };
  std::vector<CUDA_MEMCPY3D> parts;
  split(plain(ends.from.endpoint()), plain(ends.to.endpoint()), extent, lookup, parts);
  return parts;
}

bool is_satisfied(const CUstreamBatchMemOpParams& wait, uint64_t value) {
  // In the upper half, 32 bits compare and wrap around as 64 do.
  const int shift = wait.writeValue.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 ? 32 : 0;
  const uint64_t held = value << shift;
  const uint64_t given = wait.writeValue.value64 << shift;
  switch (wait.writeValue.flags & ~CU_STREAM_WAIT_VALUE_FLUSH) {
    case CU_STREAM_WAIT_VALUE_GEQ: return static_cast<int64_t>(held - given) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ: return held == given;
    case CU_STREAM_WAIT_VALUE_AND: return (held & given) != 0;
    case CU_STREAM_WAIT_VALUE_NOR: return ~(held | given) >> shift != 0;
    default: return false;
  }
}

bool HostBox::is_packed(const Extent& extent) const {
  return (extent.height <= 1 || row_pitch == extent.width) &&
         (extent.depth <= 1 || slice_pitch == extent.width * extent.height);
}

void pack(const HostBox& from, const Extent& extent, MutableByteView packed) {
  for_each_row(from, extent, [&](const uint8_t* row, uint64_t offset, uint64_t size) {
    std::memcpy(packed.data() + offset, row, size);
  });
}

void unpack(ByteView packed, const Extent& extent, const HostBox& to) {
  for_each_row(to, extent, [&](uint8_t* row, uint64_t offset, uint64_t size) {
    std::memcpy(row, packed.data() + offset, size);
  });
}

Transfer to_transfer(const CUDA_MEMCPY3D& copy, const MemoryLookup& lookup) {
  const auto [from, to, extent] = std::bit_cast<Descriptor>(copy);
  Transfer transfer{.copy = {.extent = extent}};
  if (is_empty(extent)) return transfer;
  if (from.level != 0 || to.level != 0) fail("a copy names a level of detail");
  transfer.copy.from = locate(from.endpoint(), extent, lookup, transfer.host_from);
  transfer.copy.to = locate(to.endpoint(), extent, lookup, transfer.host_to);
  return transfer;
}

trace::Fill to_fill(const CUDA_MEMSET_NODE_PARAMS& given, const MemoryLookup& lookup) {
  const auto [address, pitch, value, value_size, count, height] = given;
  trace::Fill fill{{}, {advance(0, count, value_size), height}, value, static_cast<uint8_t>(value_size)};
  if (is_empty(fill.extent)) return fill;
  if (address % value_size != 0 || (height > 1 && pitch % value_size != 0)) {
    fail("a fill of {}-byte values is not aligned", value_size);
  }
  HostBox unused;
  fill.to =
      locate({.type = CU_MEMORYTYPE_DEVICE, .address = address, .pitch = pitch}, fill.extent, lookup, unused);
  return fill;
}

Endpoint to_endpoint(const Memory& memory, const Place& place, const Extent& extent) {
  if (memory.array != nullptr) {
    const uint64_t row = place.offset / memory.shape.row_bytes();
    Endpoint end = in_array(memory.array, place.offset % memory.shape.row_bytes());
    end.y = row % memory.shape.rows();
    end.z = row / memory.shape.rows();
    return end;
  }
  Endpoint end = on_device(memory.address + place.offset);
  if (extent.height > 1) {
    end.pitch = place.row_pitch;
    if (extent.depth > 1 && place.row_pitch != 0) end.height = place.slice_pitch / place.row_pitch;
  } else if (extent.depth > 1) {
    end.pitch = place.slice_pitch;
  }
  return end;
}

}  // namespace lockstep::cuda
