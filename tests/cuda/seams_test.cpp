#include <numeric>

#include "cuda/transfer.h"
#include "tests/support/catch.h"

namespace lockstep::cuda {
namespace {

/// Four mappings of 64 bytes in a row, over real memory.
struct Mappings : MemoryLookup {
  std::optional<Memory> find(CUdeviceptr address) const override {
    const uint64_t index = (address - start()) / 64;
    if (index >= 4) return std::nullopt;
    return Memory{.id = static_cast<uint32_t>(index + 1),
                  .size = 64,
                  .address = start() + 64 * index,
                  .is_mapping = true};
  }
  std::optional<Memory> find(CUarray) const override { return std::nullopt; }
  CUdeviceptr start() const { return reinterpret_cast<CUdeviceptr>(bytes.data()); }

  Bytes bytes = Bytes(1024);
};

TEST_CASE_METHOD(Mappings, "the parts of a box each lie in one mapping, and together copy the same bytes") {
  std::iota(bytes.begin(), bytes.end(), 0);
  const trace::Extent extent = GENERATE(trace::Extent{200}, trace::Extent{9, 4, 3});
  const Endpoint from{
      .type = CU_MEMORYTYPE_UNIFIED, .address = start(), .x = 3, .y = 1, .pitch = 14, .height = 5};
  Bytes expected(extent.bytes());
  Bytes copied(extent.bytes());
  pack({bytes.data() + 17, 14, 70}, extent, expected);
  const auto parts = split_by_mapping(to_memcpy(from, on_host(copied.data()), extent), *this);
  CHECK(parts.size() >= 4);
  for (const CUDA_MEMCPY3D& part : parts) {
    const Transfer transfer = to_transfer(part, *this);
    const trace::Place& place = transfer.copy.from;
    Bytes packed(transfer.copy.extent.bytes());
    pack({&bytes.at((place.resource - 1) * 64 + place.offset), place.row_pitch, place.slice_pitch},
         transfer.copy.extent, packed);
    unpack(packed, transfer.copy.extent, transfer.host_to);
  }
  CHECK(copied == expected);
  CHECK_THROWS_WITH(split_by_mapping(to_memcpy(unified(start() + 100), on_host(copied.data()), {157}), *this),
                    test::contains("outside its mappings"));
}

TEST_CASE("a wait compares as many bits as its word has, and wraps around") {
  const auto wait = [](CUstreamBatchMemOpType type, unsigned flags, uint64_t given, uint64_t held) {
    return is_satisfied({{type, 0, given, flags}}, held);
  };
  CHECK(wait(CU_STREAM_MEM_OP_WAIT_VALUE_32, CU_STREAM_WAIT_VALUE_GEQ, 0xffffffff, 1));
  CHECK_FALSE(wait(CU_STREAM_MEM_OP_WAIT_VALUE_64, CU_STREAM_WAIT_VALUE_GEQ, 0xffffffff, 1));
  CHECK(wait(CU_STREAM_MEM_OP_WAIT_VALUE_32, CU_STREAM_WAIT_VALUE_EQ | CU_STREAM_WAIT_VALUE_FLUSH,
             0x700000005, 5));
  CHECK_FALSE(wait(CU_STREAM_MEM_OP_WAIT_VALUE_32, CU_STREAM_WAIT_VALUE_AND, 1, 2));
  CHECK_FALSE(wait(CU_STREAM_MEM_OP_WAIT_VALUE_32, CU_STREAM_WAIT_VALUE_NOR, 0xffff0000, 0xffff));
  CHECK(wait(CU_STREAM_MEM_OP_WAIT_VALUE_64, CU_STREAM_WAIT_VALUE_NOR, 0xffff0000, 0xffff));
}

}  // namespace
}  // namespace lockstep::cuda
