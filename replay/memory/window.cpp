#include "replay/memory/window.h"

#include <array>

namespace lockstep::replay {

using trace::page_size;

Window::Window(const trace::Resource& of, uint32_t first, uint32_t count, bool margins)
    : resource(of), first_page(first), end_page(first + count) {
  const uint64_t margin = margins ? sizeof(uint32_t) : 0;
  start = first == 0 ? 0 : first * page_size - margin;
  end = std::min((uint64_t{first} + count) * page_size + margin, resource.size);
}

std::vector<Window> Window::over(const trace::Resource& resource, const std::set<uint32_t>& pages,
                                 bool margins) {
  constexpr uint32_t most_pages = 256;
  std::vector<Window> windows;
  for (auto page = pages.begin(); page != pages.end();) {
    const uint32_t first = *page;
    uint32_t count = 0;
    for (; page != pages.end() && *page == first + count && count < most_pages; ++page) ++count;
    windows.emplace_back(resource, first, count, margins);
  }
  return windows;
}

Bytes Window::read(const trace::Reader& reader, const trace::LiveResource& live, ThreadPool& pool) const {
  Bytes bytes(size());
  const uint64_t first = start / page_size;
  pool.for_each(trace::page_count(end) - first, [&](size_t nth) {
    const uint64_t index = first + nth;
    const Hash& hash = live.page(index);
    if (!reader.has_page(hash)) return;
    std::array<uint8_t, page_size> whole;
    reader.read_page(hash, whole);
    const uint64_t from = std::max(start, index * page_size);
    const uint64_t to = std::min(end, (index + 1) * page_size);
    std::copy_n(&whole[from % page_size], to - from, &bytes[from - start]);
  });
  return bytes;
}

}  // namespace lockstep::replay
