#include "trace/storage/page_finder.h"

#include <random>

#include "base/error.h"

namespace lockstep::trace {

PageFinder::PageFinder(std::span<const PageEntry> pages) : pages_(pages), seed_(std::random_device()()) {
  if (pages.size() >= INT32_MAX) fail("a trace of {} pages is over the limit", pages.size());
  slots_.resize(2 * pages.size() + 1);
  for (uint32_t place = 0; place < pages.size(); ++place) {
    uint32_t& slot = slots_[slot_of(pages[place].hash)];
    if (slot == 0) slot = place + 1;
  }
}

size_t PageFinder::slot_of(const Hash& hash) const {
  const uint64_t mixed = hash64({reinterpret_cast<const uint8_t*>(&hash), sizeof hash}, seed_);
  size_t at = (mixed >> 32) * slots_.size() >> 32;
  while (slots_[at] != 0 && pages_[slots_[at] - 1].hash != hash) at = at + 1 == slots_.size() ? 0 : at + 1;
  return at;
}

const PageEntry* PageFinder::find(const Hash& hash) const {
  const uint32_t place = slots_[slot_of(hash)];
  return place == 0 ? nullptr : &pages_[place - 1];
}

}  // namespace lockstep::trace
