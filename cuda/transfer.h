#pragma once

// Between CUDA's descriptors and the trace's vocabulary, in both directions.
//
// A descriptor that the driver would refuse throws Error. One that is valid, but that a trace cannot
// express, throws Unsupported.

#include <optional>
#include <vector>

#include "cuda/abi_graph.h"
#include "trace/event.h"

namespace lockstep::cuda {

/// Where a resource lies in the driver: at an address, or in an array.
struct Memory {
  trace::ResourceId id = 0;
  uint64_t size = 0;
  CUdeviceptr address = 0;
  CUarray array = nullptr;
  trace::ArrayShape shape;            ///< Arrays.
  CUmipmappedArray mipmap = nullptr;  ///< The mipmap that the array is a level of.
  uint32_t levels = 1;                ///< In that mipmap.
  bool is_mapping = false;            ///< Made by cuMemMap, so that a copy may run on into the next.
};

/// Finds the resources that a descriptor names.
class MemoryLookup {
 public:
  virtual ~MemoryLookup() = default;

  /// The buffer or variable that holds the byte at `address`.
  virtual std::optional<Memory> find(CUdeviceptr address) const = 0;
  virtual std::optional<Memory> find(CUarray array) const = 0;
  /// The mipmap's level 0.
  virtual std::optional<Memory> find_mipmap(CUmipmappedArray /*mipmap*/) const { return std::nullopt; }
};

// Copies. Every kind is first widened to a CUDA_MEMCPY3D.

/// One end of a copy.
struct Endpoint {
  CUmemorytype type = CU_MEMORYTYPE_HOST;
  uint64_t address = 0;  ///< On the host or the device.
  CUarray array = nullptr;
  uint64_t x = 0;  ///< In bytes.
  uint64_t y = 0;
  uint64_t z = 0;
  uint64_t pitch = 0;   ///< Bytes from row to row, outside arrays.
  uint64_t height = 0;  ///< Rows from slice to slice, outside arrays.
};

Endpoint on_host(const void* pointer);
Endpoint on_device(CUdeviceptr address);
/// On the device if a resource lies there, else on the host, as cuMemcpy decides.
Endpoint unified(CUdeviceptr address);
Endpoint in_array(CUarray array, uint64_t offset = 0);

/// A 1D copy is `to_memcpy(on_host(p), on_device(d), {bytes})`. A pitch or height of 0 means packed.
CUDA_MEMCPY3D to_memcpy(const Endpoint& from, const Endpoint& to, const trace::Extent& extent);
CUDA_MEMCPY3D widen(const CUDA_MEMCPY2D& copy);
inline const CUDA_MEMCPY3D& widen(const CUDA_MEMCPY3D& copy) {
  return copy;
}
/// The first slice of `copy`.
CUDA_MEMCPY2D narrow(const CUDA_MEMCPY3D& copy);

/// One copy of a batch, whose sizes are in texels if it names an array.
CUDA_MEMCPY3D widen(const CUDA_MEMCPY3D_BATCH_OP& copy, const MemoryLookup& lookup);

/// Splits `copy` so that no part runs from one cuMemMap mapping into the next.
std::vector<CUDA_MEMCPY3D> split_by_mapping(const CUDA_MEMCPY3D& copy, const MemoryLookup& lookup);

/// A box in host memory: row y of slice z starts at start + y * row_pitch + z * slice_pitch.
struct HostBox {
  uint8_t* start = nullptr;
  uint64_t row_pitch = 0;
  uint64_t slice_pitch = 0;

  bool is_packed(const trace::Extent& extent) const;
};

/// `packed` holds extent.bytes().
void pack(const HostBox& from, const trace::Extent& extent, MutableByteView packed);
void unpack(ByteView packed, const trace::Extent& extent, const HostBox& to);

/// A copy in the trace's terms. Both ends may be the host, which is no step; the extent may be empty.
struct Transfer {
  trace::Copy copy;   ///< Without host_data.
  HostBox host_from;  ///< Set when copy.from.on_host().
  HostBox host_to;    ///< Set when copy.to.on_host().
};

/// Checks that each box lies inside its resource. Device memory that is no resource throws Unsupported.
Transfer to_transfer(const CUDA_MEMCPY3D& copy, const MemoryLookup& lookup);

/// A fill of `rows` rows, each of `count` values.
template <class Value>
CUDA_MEMSET_NODE_PARAMS to_memset(CUdeviceptr to, Value value, size_t count, size_t rows = 1,
                                  size_t pitch = 0) {
  return {to, pitch, value, sizeof value, count, rows};
}

trace::Fill to_fill(const CUDA_MEMSET_NODE_PARAMS& given, const MemoryLookup& lookup);

/// Where `place` lies in `memory`, for a box of `extent`. Outside arrays, a slice pitch must be a whole
/// number of rows; copy other boxes slice by slice.
Endpoint to_endpoint(const Memory& memory, const trace::Place& place, const trace::Extent& extent);

/// Whether a stream that waits on a word, as `wait` says, may go on when the word holds `value`.
bool is_satisfied(const CUstreamBatchMemOpParams& wait, uint64_t value);

// Arrays

trace::ArrayShape to_shape(const CUDA_ARRAY3D_DESCRIPTOR& descriptor);
trace::ArrayShape to_shape(const CUDA_ARRAY_DESCRIPTOR& descriptor);
CUDA_ARRAY3D_DESCRIPTOR to_descriptor(const trace::ArrayShape& shape);
/// How many levels a mipmap gets when `wanted` are asked for.
uint32_t level_count(const trace::ArrayShape& shape, uint32_t wanted);

// Textures and surfaces

trace::Sampler to_sampler(const CUDA_TEXTURE_DESC& descriptor);
CUDA_TEXTURE_DESC to_descriptor(const trace::Sampler& sampler);

/// A texture object or, with a null `texture`, a surface object. The caller fills in the handle.
trace::Object to_object(const CUDA_RESOURCE_DESC& resource, const CUDA_TEXTURE_DESC* texture,
                        const MemoryLookup& lookup, const CUDA_RESOURCE_VIEW_DESC* view = nullptr);
CUDA_RESOURCE_VIEW_DESC to_descriptor(const trace::ArrayView& view);
CUDA_RESOURCE_DESC to_descriptor(const Memory& memory, const std::optional<trace::LinearView>& view);

}  // namespace lockstep::cuda
