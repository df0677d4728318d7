#include "compare/evidence.h"

#include <array>

#include "compare/chunks.h"
#include "trace/storage/compression.h"

namespace lockstep::compare {

using trace::page_size;

Evidence pack_evidence(ByteView golden, ByteView actual, ThreadPool* pool) {
  Evidence evidence{golden.size()};
  evidence.golden.resize(trace::page_count(golden.size()));
  evidence.changes.resize(evidence.golden.size());
  for_each_chunk(pool, golden.size(), page_size, [&](uint64_t start, uint64_t end) {
    std::array<uint8_t, page_size> page{};
    std::copy_n(&golden[start], end - start, page.begin());
    evidence.golden[start / page_size] = trace::compress_page({}, page);
    const uint8_t* other = &actual[start];
    for (size_t at = 0; at < end - start; ++at) page[at] ^= other[at];
    evidence.changes[start / page_size] = trace::compress_page({}, page);
  });
  return evidence;
}

UnpackedEvidence unpack_evidence(const Evidence& evidence, Scratch& memory, ThreadPool* pool,
                                 uint64_t least_bytes) {
  const uint64_t size = round_up(std::max(evidence.bytes, least_bytes), page_size);
  const MutableByteView both = memory.take(2 * size);
  const std::array sides{both.first(size), both.last(size)};
  for (const MutableByteView side : sides)
    std::ranges::fill(side.subspan(evidence.golden.size() * page_size), 0);
  constexpr uint64_t pages_at_once = 4;
  for_each_chunk(pool, evidence.golden.size(), pages_at_once, [&](uint64_t first, uint64_t end) {
    for (uint64_t index = first; index < end; ++index) {
      uint8_t* golden = sides[0].data() + index * page_size;
      uint8_t* actual = sides[1].data() + index * page_size;
      trace::decompress_page(evidence.golden[index], {golden, page_size});
      trace::decompress_page(evidence.changes.at(index), {actual, page_size});
      for (size_t at = 0; at < page_size; ++at) actual[at] ^= golden[at];
    }
  });
  return {sides[0], sides[1]};
}

}  // namespace lockstep::compare
