#include "capture/interposer/memory/pinned.h"

namespace lockstep::capture {

void Pinned::add(Context& context, const void* start, uint64_t size) {
  if (size != 0) ranges_[reinterpret_cast<uintptr_t>(start)] = {size, &context};
}

void Pinned::remove(const void* start) {
  const auto range = ranges_.extract(reinterpret_cast<uintptr_t>(start));
  if (range && range.mapped().resource != 0) resources_.remove(range.mapped().resource);
}

void Pinned::remove_all(const Context& context) {
  std::erase_if(ranges_, [&](const auto& entry) { return entry.second.context == &context; });
}

uint64_t Pinned::start_of(uint64_t address) const {
  const auto after = ranges_.upper_bound(address);
  if (after == ranges_.begin()) return 0;
  const auto& [start, range] = *std::prev(after);
  return address - start < range.size ? start : 0;
}

void Pinned::expose(const char* call, uint64_t address) {
  const uint64_t start = start_of(address);
  if (start == 0 || outbox_.is_blind()) return;
  Range& range = ranges_.at(start);
  if (range.resource != 0) return;
  outbox_.or_go_blind(call, "pinned host memory cannot be watched: ", [&] {
    const ContextScope scope(*range.context);
    cuda::CUdeviceptr on_device = 0;
    LOCKSTEP_CU(range.context->driver(), cuMemHostGetDevicePointer, &on_device,
                reinterpret_cast<void*>(start), 0);
    range.resource = resources_
                         .add(*range.context,
                              {.size = range.size, .address = on_device, .memory = trace::MemoryKind::host})
                         .memory.id;
  });
}

void Pinned::expose_targets(const char* call, ByteView words) {
  if (ranges_.empty()) return;
  const uint64_t lowest = ranges_.begin()->first;
  const uint64_t span = ranges_.rbegin()->first + ranges_.rbegin()->second.size - lowest;
  for (size_t offset = 0; offset + sizeof(uint64_t) <= words.size(); offset += 4) {
    const auto word = load<uint64_t>(words.data() + offset);
    if (word - lowest < span) expose(call, word);
  }
}

}  // namespace lockstep::capture
