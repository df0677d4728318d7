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
  read(reader, live, pool, bytes);
  return bytes;
}

void Window::read(const trace::Reader& reader, const trace::LiveResource& live, ThreadPool& pool,
                  MutableByteView into, const std::function<ByteView(uint32_t)>& at_hand) const {
  const uint64_t first = start / page_size;
  pool.for_each(trace::page_count(end) - first, [&](size_t nth) {
    const uint64_t index = first + nth;
    const uint64_t from = std::max(start, index * page_size);
    const MutableByteView target = into.subspan(from - start, std::min(end, (index + 1) * page_size) - from);
    const Hash& hash = live.page(index);
    if (const ByteView known = at_hand ? at_hand(index) : ByteView(); !known.empty()) {
      std::copy_n(&known[from % page_size], target.size(), target.begin());
    } else if (!reader.has_page(hash)) {
      std::ranges::fill(target, 0);
    } else if (from % page_size == 0) {
      reader.read_page(hash, target);
    } else {
      std::array<uint8_t, page_size> whole;
      reader.read_page(hash, whole);
      std::copy_n(&whole[from % page_size], target.size(), target.begin());
    }
  });
}

void read_blob(const trace::Reader& reader, const trace::Blob& blob, ThreadPool& pool, MutableByteView into,
               const std::function<ByteView(uint32_t)>& at_hand) {
  pool.for_each(trace::page_count(into.size()), [&](size_t index) {
    const uint64_t start = index * page_size;
    const MutableByteView page = into.subspan(start, std::min(page_size, into.size() - start));
    const ByteView known = at_hand ? at_hand(index) : ByteView();
    if (known.size() != page.size()) return reader.read_page(blob.pages.at(index), page);
    std::copy_n(known.data(), known.size(), page.data());
  });
}

}  // namespace lockstep::replay
