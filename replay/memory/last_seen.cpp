#include "replay/memory/last_seen.h"

namespace lockstep::replay {

bool SeenPage::explains(ByteView golden_now, ByteView actual_now) const {
  if (actual.size() != actual_now.size()) return false;
  constexpr size_t block = 256;
  for (size_t start = 0; start < actual.size(); start += block) {
    const size_t end = std::min(start + block, actual.size());
    if (std::memcmp(&golden_now[start], &actual_now[start], end - start) == 0) continue;
    for (size_t at = start; at < end; ++at) {
      if (golden_now[at] == actual_now[at]) continue;
      if (golden_now[at] != golden.view()[at] || actual_now[at] != actual.view()[at]) return false;
    }
  }
  return true;
}

LastSeen::LastSeen() : most_pages_(affordable_bytes() / (2 * trace::page_size)) {}

const SeenPage& LastSeen::find(const PageId& page) const {
  const auto found = pages_.find(page);
  return found == pages_.end() ? none_ : found->second;
}

void LastSeen::keep(const PageId& page, SeenPage seen) {
  if (pages_.size() < most_pages_ || pages_.contains(page)) pages_[page] = std::move(seen);
}

void LastSeen::forget_actual(const PageId& page) {
  if (const auto found = pages_.find(page); found != pages_.end()) found->second.actual = {};
}

}  // namespace lockstep::replay
