#pragma once

#include <unordered_set>
#include <vector>

#include "base/error.h"
#include "trace/event.h"

namespace lockstep::capture {

/// The tensor maps that the driver has encoded. The program copies them freely, so they are known by their
/// bytes.
class TensorMaps {
 public:
  /// Throws Unsupported unless the map holds `address` where replay looks for it.
  void add(const void* map, const void* address) {
    if (load<const void*>(map) != address)
      fail<Unsupported>("its tensor map does not start with its address");
    addresses_.insert(load<uint64_t>(map));
    maps_.insert(hash128({static_cast<const uint8_t*>(map), trace::tensor_map_size}));
  }

  /// Where maps start in a parameter block.
  std::vector<uint32_t> find_in(ByteView parameters) const {
    // A map is aligned to 64 bytes in the constant bank, where the block starts at a multiple of this.
    constexpr uint32_t alignment = 16;
    std::vector<uint32_t> offsets;
    for (uint32_t at = 0; !maps_.empty() && at + trace::tensor_map_size <= parameters.size();
         at += alignment) {
      const ByteView bytes = parameters.subspan(at, trace::tensor_map_size);
      if (addresses_.contains(load<uint64_t>(bytes.data())) && maps_.contains(hash128(bytes)))
        offsets.push_back(at);
    }
    return offsets;
  }

 private:
  std::unordered_set<uint64_t> addresses_;
  std::unordered_set<Hash> maps_;
};

}  // namespace lockstep::capture
