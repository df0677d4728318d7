#include "engine/cpu/perturb/journal.h"

#include <algorithm>

namespace lockstep::engine::cpu {

void Journal::save(Storage& storage, uint32_t page) {
  if (!is_open_) return;
  const ByteView bytes = trace::page_of({storage.data(), storage.size()}, page);
  const std::lock_guard lock(mutex_);
  saved_.try_emplace({&storage, page}, bytes.begin(), bytes.end());
}

std::map<Outcome::Page, Bytes> Journal::undo() {
  is_open_ = false;
  std::map<Outcome::Page, Bytes> changes;
  for (auto& [key, bytes] : std::exchange(saved_, {})) {
    const auto [storage, page] = key;
    const MutableByteView now = storage->write(page * trace::page_size, bytes.size());
    if (std::memcmp(now.data(), bytes.data(), bytes.size()) == 0) continue;
    const Bytes before = std::exchange(bytes, Bytes(now.begin(), now.end()));
    std::ranges::copy(before, now.begin());
    changes[{storage->id(), storage, page}] = std::move(bytes);
  }
  return changes;
}

}  // namespace lockstep::engine::cpu
