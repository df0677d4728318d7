#include "trace/page.h"

#include <algorithm>

namespace lockstep::trace {

Hash hash_page(ByteView bytes) {
  if (bytes.size() == page_size) return hash128(bytes);
  Bytes padded(page_size);
  std::ranges::copy(bytes, padded.begin());
  return hash128(padded);
}

const Hash& zero_page() {
  static const Hash hash = hash_page({});
  return hash;
}

ByteView page_of(ByteView contents, uint64_t index) {
  const ByteView rest = contents.subspan(index * page_size);
  return rest.first(std::min(rest.size(), page_size));
}

}  // namespace lockstep::trace
