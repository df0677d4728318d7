#include "replay/memory/buffers.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <vector>

#include "base/os/machine.h"
#include "trace/page.h"

namespace lockstep::replay {
namespace {

using trace::page_size;

/// The memory of all SharedPages. It grows to the most that were alive at once.
class PageStore {
 public:
  uint8_t* take() {
    const std::lock_guard lock(mutex_);
    if (free_.empty()) {
      // So that giving a page back cannot fail.
      free_.reserve(std::bit_ceil((slabs_.size() + 1) * slab_pages));
      uint8_t* const slab = slabs_.emplace_back(slab_pages * page_size).data();
      for (size_t nth = slab_pages; nth-- > 0;) free_.push_back(slab + nth * page_size);
    }
    uint8_t* const page = free_.back();
    free_.pop_back();
    return page;
  }

  void give_back(uint8_t* page) {
    const std::lock_guard lock(mutex_);
    free_.push_back(page);
  }

 private:
  static constexpr size_t slab_pages = 128;

  std::mutex mutex_;
  std::vector<LargeBuffer> slabs_;
  std::vector<uint8_t*> free_;
};

PageStore& page_store() {
  static PageStore store;
  return store;
}

std::shared_ptr<uint8_t> take_page() {
  return {page_store().take(), [](uint8_t* page) { page_store().give_back(page); }};
}

/// The memory of all PageRuns.
class RunStore {
 public:
  /// Null if that would pass the limit.
  std::shared_ptr<LargeBuffer> take(size_t size) {
    const std::lock_guard lock(mutex_);
    auto run =
        std::ranges::find_if(runs_, [&](const Run& one) { return !one.in_use && one.memory.size() == size; });
    if (run == runs_.end()) {
      if (size > room_) return nullptr;
      run = runs_.insert(runs_.end(), {LargeBuffer(size)});
      room_ -= size;
    }
    run->in_use = true;
    return {&run->memory, [this, &in_use = run->in_use](LargeBuffer*) {
              const std::lock_guard giving_back(mutex_);
              in_use = false;
            }};
  }

 private:
  struct Run {
    LargeBuffer memory;
    bool in_use = false;
  };

  std::mutex mutex_;
  std::deque<Run> runs_;
  uint64_t room_ = affordable_bytes();
};

}  // namespace

uint64_t affordable_bytes() {
  const uint64_t room = std::min(installed_memory(), address_space_limit().value_or(UINT64_MAX));
  return std::min(room / 16, uint64_t{1} << 30);
}

PageRun::PageRun(size_t pages) {
  static RunStore store;
  constexpr size_t least_pages = 32;
  try {
    if (pages >= least_pages && pages <= most_pages) memory_ = store.take(std::bit_ceil(pages) * page_size);
  } catch (const std::bad_alloc&) {
    memory_ = nullptr;
  }
}

SharedPage PageRun::fill(size_t nth, const std::function<void(MutableByteView)>& write) const {
  if (!memory_) return SharedPage(write);
  SharedPage page;
  page.memory_ = {memory_, memory_->data() + nth * page_size};
  page.size_ = page_size;
  write({page.memory_.get(), page_size});
  return page;
}

SharedPage::SharedPage(ByteView bytes) : memory_(take_page()), size_(bytes.size()) {
  copy_bytes(bytes, {memory_.get(), size_});
}

SharedPage::SharedPage(const std::function<void(MutableByteView)>& fill)
    : memory_(take_page()), size_(page_size) {
  fill({memory_.get(), size_});
}

SharedPage SharedPage::first(size_t size) const {
  SharedPage part = *this;
  part.size_ = std::min(size, size_);
  return part;
}

}  // namespace lockstep::replay
