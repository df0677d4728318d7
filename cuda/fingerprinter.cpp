#include "cuda/fingerprinter.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "cuda/page_kernels.h"
#include "cuda/slot_allocator.h"

namespace lockstep::cuda {
namespace {

using trace::page_size;
using trace::PageChange;
using trace::ResourceId;

/// A list that the host and the kernels both reach: in pinned memory where the driver maps it, else in
/// two copies.
template <class T>
class SharedList {
 public:
  explicit SharedList(const Driver& driver) : driver_(driver) {}

  /// Growing leaves the list zeroed.
  void reserve(size_t count) {
    if (count <= capacity_) return;
    const size_t capacity = std::bit_ceil(std::max<size_t>(count, 1024));
    capacity_ = 0;
    void* host = nullptr;
    LOCKSTEP_CU(driver_, cuMemHostAlloc, &host, capacity * sizeof(T), CU_MEMHOSTALLOC_DEVICEMAP);
    host_ = {host, driver_.cuMemFreeHost};
    std::memset(host, 0, capacity * sizeof(T));
    if (attempt(driver_.cuMemHostGetDevicePointer, &address_, host, 0) != CUDA_SUCCESS) {
      mirror_ = allocate(driver_, capacity * sizeof(T));
      address_ = mirror_.get();
    }
    capacity_ = capacity;
  }

  T* data() const { return static_cast<T*>(host_.get()); }
  CUdeviceptr address() const { return address_; }

  void to_device(size_t count, CUstream stream) const {
    if (mirror_.get() != 0)
      LOCKSTEP_CU(driver_, cuMemcpyHtoDAsync, address_, data(), count * sizeof(T), stream);
  }

  void to_host(size_t count, CUstream stream) const {
    if (mirror_.get() != 0)
      LOCKSTEP_CU(driver_, cuMemcpyDtoHAsync, data(), address_, count * sizeof(T), stream);
  }

 private:
  const Driver& driver_;
  Owned<void*> host_;
  Owned<CUdeviceptr> mirror_;
  CUdeviceptr address_ = 0;
  size_t capacity_ = 0;
};

struct Tracked {
  /// An array's address is that of its scratch copy.
  Memory memory;
  Owned<CUdeviceptr> scratch;
  uint32_t first_slot = 0;

  uint32_t pages() const { return static_cast<uint32_t>(trace::page_count(memory.size)); }

  PageSpan span(uint32_t page) const {
    const uint64_t offset = uint64_t{page} * page_size;
    return {memory.address + offset, static_cast<uint32_t>(std::min(memory.size - offset, page_size))};
  }
};

/// Holds the kernel against the host's hash: on whole and partial pages, aligned and not.
void test_hash(const Driver& driver, Fingerprinter& fingerprinter, CUstream stream) {
  Bytes noise(page_size + 2005);
  for (size_t i = 0; i < noise.size(); ++i) noise[i] = static_cast<uint8_t>(i * i * 0x9e3779b97f4a7c15 >> 56);
  const Owned<CUdeviceptr> buffer = allocate(driver, noise.size());
  // Not on the default stream, which would wait for the program's, and ruin a capture of one.
  LOCKSTEP_CU(driver, cuMemcpyHtoDAsync, buffer.get(), noise.data(), noise.size(), stream);
  LOCKSTEP_CU(driver, cuStreamSynchronize, stream);

  constexpr uint64_t odd_offset = 3;
  constexpr uint64_t odd_size = 1500;
  fingerprinter.track({1, noise.size(), buffer.get()});
  fingerprinter.track({2, odd_size, buffer.get() + odd_offset});
  const std::vector<PageChange> expected{
      {1, 0, trace::hash_page(trace::page_of(noise, 0))},
      {1, 1, trace::hash_page(trace::page_of(noise, 1))},
      {2, 0, trace::hash_page(ByteView(noise).subspan(odd_offset, odd_size))}};
  if (fingerprinter.sweep() != expected) {
    fail("the device computes page hashes wrongly, so nothing on it can be checked");
  }
  fingerprinter.untrack(1);
  fingerprinter.untrack(2);
}

}  // namespace

/// Each page of each resource has a PageSlot in one table on the device. Tracking and untracking touch
/// only that resource's slots, at the next sweep and on its stream.
class Fingerprinter::State {
 public:
  explicit State(const Driver& driver)
      : driver_(driver),
        kernels_(driver_),
        counter_(allocate(driver_, sizeof count_)),
        changes_(driver_),
        spans_(driver_) {
    CUstream stream = nullptr;
    LOCKSTEP_CU(driver_, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    stream_ = {stream, driver_.cuStreamDestroy};
    LOCKSTEP_CU(driver_, cuMemcpyHtoDAsync, counter_.get(), &count_, sizeof count_, stream);
    LOCKSTEP_CU(driver_, cuStreamSynchronize, stream);
  }

  void track(const Memory& memory) {
    if (memory.size == 0) return;
    if (tracked_.contains(memory.id)) fail("resource {} is tracked already", memory.id);
    if (trace::page_count(memory.size) > max_slots - slots_.end()) {
      fail<Unsupported>("a resource of {} bytes is too large to fingerprint", memory.size);
    }
    Tracked resource{memory};
    if (memory.array != nullptr) {
      resource.scratch = allocate(driver_, memory.size);
      resource.memory.address = resource.scratch.get();
      arrays_.insert(memory.id);
    }
    resource.first_slot = slots_.allocate(resource.pages());
    by_first_slot_.emplace(resource.first_slot, memory.id);
    added_.insert(memory.id);
    tracked_.emplace(memory.id, std::move(resource));
  }

  void untrack(ResourceId id) {
    const auto found = tracked_.find(id);
    if (found == tracked_.end()) return;
    const Tracked& resource = found->second;
    slots_.release(resource.first_slot, resource.pages());
    freed_.emplace_back(resource.first_slot, resource.first_slot + resource.pages());
    by_first_slot_.erase(resource.first_slot);
    added_.erase(id);
    arrays_.erase(id);
    tracked_.erase(found);
  }

  std::vector<PageChange> sweep(std::optional<CUstream> after) {
    CUstream stream = after.value_or(stream_.get());
    const uint32_t slots = slots_.end();
    update_table(stream);
    for (const ResourceId id : arrays_) copy_to_scratch(tracked_.at(id).memory, stream);
    changes_.reserve(slots + 1);
    changes_.to_device(slots + 1, stream);
    kernels_.hash(stream, table_.get(), slots, changes_.address(), counter_.get(), count_);
    changes_.to_host(slots + 1, stream);
    LOCKSTEP_CU(driver_, cuStreamSynchronize, stream);
    uploads_.clear();
    return take_changes();
  }

  void fetch(std::span<const PageChange> pages, uint8_t* into, CUdeviceptr device_address) {
    if (pages.empty()) return;
    spans_.reserve(pages.size());
    std::ranges::transform(pages, spans_.data(), [&](const PageChange& page) { return span_of(page); });
    if (device_address != 0) {
      spans_.to_device(pages.size(), stream_.get());
      kernels_.gather(stream_.get(), spans_.address(), static_cast<uint32_t>(pages.size()), device_address);
    } else {
      copy_runs(pages, into);
    }
    LOCKSTEP_CU(driver_, cuStreamSynchronize, stream_.get());
  }

  void abandon() { driver_ = {}; }

  CUstream stream() const { return stream_.get(); }

 private:
  /// The most thread blocks that one launch can have.
  static constexpr uint32_t max_slots = INT32_MAX;

  CUdeviceptr slot_address(uint32_t slot) const { return table_.get() + uint64_t{slot} * sizeof(PageSlot); }

  void grow_table(CUstream stream) {
    const uint32_t capacity = std::bit_ceil(std::max(slots_.end(), 4096U));
    Owned<CUdeviceptr> table = allocate(driver_, uint64_t{capacity} * sizeof(PageSlot));
    if (capacity_ != 0) {
      LOCKSTEP_CU(driver_, cuMemcpyDtoDAsync, table.get(), table_.get(), capacity_ * sizeof(PageSlot),
                  stream);
      LOCKSTEP_CU(driver_, cuStreamSynchronize, stream);
    }
    table_ = std::move(table);
    capacity_ = capacity;
  }

  /// Afterwards every slot below slots_.end() is either a live page's or marked free.
  void update_table(CUstream stream) {
    if (slots_.end() > capacity_) grow_table(stream);
    for (const auto& [first, end] : freed_) {
      if (first >= slots_.end()) continue;
      const size_t count = std::min(end, slots_.end()) - first;
      LOCKSTEP_CU(driver_, cuMemsetD8Async, slot_address(first), 0, count * sizeof(PageSlot), stream);
    }
    freed_.clear();
    for (const ResourceId id : added_) {
      const Tracked& resource = tracked_.at(id);
      std::vector<PageSlot>& slots = uploads_.emplace_back(resource.pages());
      for (uint32_t page = 0; page < slots.size(); ++page)
        slots[page] = {resource.span(page), trace::zero_page()};
      LOCKSTEP_CU(driver_, cuMemcpyHtoDAsync, slot_address(resource.first_slot), slots.data(),
                  slots.size() * sizeof(PageSlot), stream);
    }
    added_.clear();
  }

  void copy_to_scratch(const Memory& array, CUstream stream) const {
    const CUDA_MEMCPY3D copy = to_memcpy(in_array(array.array), on_device(array.address),
                                         {array.shape.row_bytes(), array.shape.rows(), array.shape.slices()});
    const CUresult result = attempt(driver_.cuMemcpy3DAsync, &copy, stream);
    if (result != CUDA_ERROR_NOT_SUPPORTED) return check(driver_, "cuMemcpy3DAsync", result);
    LOCKSTEP_CU(driver_, cuStreamSynchronize, stream);
    LOCKSTEP_CU(driver_, cuMemcpy3D, &copy);
    LOCKSTEP_CU(driver_, cuStreamSynchronize, nullptr);
  }

  /// Leaves the list empty for the next sweep.
  std::vector<PageChange> take_changes() {
    std::vector<PageChange> changes;
    for (ChangedSlot* changed = changes_.data(); changed->number != 0; ++changed) {
      const uint32_t slot = std::exchange(changed->number, 0) - 1;
      const auto after = by_first_slot_.upper_bound(slot);
      if (after == by_first_slot_.begin() || slot >= slots_.end())
        fail("the list of changed pages was overwritten");
      const auto& [first_slot, id] = *std::prev(after);
      changes.push_back({id, slot - first_slot, changed->hash});
    }
    count_ += static_cast<uint32_t>(changes.size());
    std::ranges::sort(changes, {},
                      [](const PageChange& change) { return uint64_t{change.resource} << 32 | change.page; });
    return changes;
  }

  PageSpan span_of(const PageChange& page) const {
    const auto found = tracked_.find(page.resource);
    if (found == tracked_.end() || page.page >= found->second.pages()) {
      fail("page {} of resource {} is not tracked", page.page, page.resource);
    }
    return found->second.span(page.page);
  }

  /// One copy for each run of neighbouring pages in a resource. spans_ holds their spans.
  void copy_runs(std::span<const PageChange> pages, uint8_t* into) const {
    const PageSpan* spans = spans_.data();
    for (size_t first = 0, last = 0; first < pages.size(); first = ++last) {
      while (last + 1 < pages.size() && pages[last + 1].resource == pages[last].resource &&
             pages[last + 1].page == pages[last].page + 1) {
        ++last;
      }
      uint8_t* run = into + first * page_size;
      const size_t size = (last - first) * page_size + spans[last].size;
      std::memset(run + size, 0, page_size - spans[last].size);
      LOCKSTEP_CU(driver_, cuMemcpyDtoHAsync, run, spans[first].address, size, stream_.get());
    }
  }

  /// A copy, so that abandon() can blank it.
  Driver driver_;
  PageKernels kernels_;
  Owned<CUstream> stream_;

  std::unordered_map<ResourceId, Tracked> tracked_;
  std::unordered_set<ResourceId> arrays_;
  std::map<uint32_t, ResourceId> by_first_slot_;

  SlotAllocator slots_;
  Owned<CUdeviceptr> table_;
  uint32_t capacity_ = 0;
  /// What the table has yet to learn: new resources, and the first and end slots of those that are gone.
  std::unordered_set<ResourceId> added_;
  std::vector<std::pair<uint32_t, uint32_t>> freed_;
  /// Sources of copies, kept until the stream has drained.
  std::vector<std::vector<PageSlot>> uploads_;

  /// Changes so far, modulo 2^32, here and on the device. Never resetting it saves a call in each sweep.
  uint32_t count_ = 0;
  Owned<CUdeviceptr> counter_;
  SharedList<ChangedSlot> changes_;
  SharedList<PageSpan> spans_;
};

Fingerprinter::Fingerprinter(const Driver& driver) : state_(std::make_unique<State>(driver)) {
  test_hash(driver, *this, state_->stream());
}

Fingerprinter::~Fingerprinter() = default;

void Fingerprinter::track(const Memory& memory) {
  state_->track(memory);
}

void Fingerprinter::untrack(ResourceId id) {
  state_->untrack(id);
}

std::vector<PageChange> Fingerprinter::sweep(std::optional<CUstream> after) {
  return state_->sweep(after);
}

void Fingerprinter::fetch(std::span<const PageChange> pages, uint8_t* into, CUdeviceptr device_address) {
  state_->fetch(pages, into, device_address);
}

void Fingerprinter::abandon() {
  state_->abandon();
}

}  // namespace lockstep::cuda
