#include "engine/driver/page_watch.h"

namespace lockstep::engine::driver {

std::shared_ptr<void> pin(const cuda::Driver& driver, size_t size) {
  void* memory = nullptr;
  if (cuda::attempt(driver.cuMemHostAlloc, &memory, size, 0) != cuda::CUDA_SUCCESS) return nullptr;
  return {memory, [&driver](void* pinned) { cuda::attempt(driver.cuMemFreeHost, pinned); }};
}

PageWatch::PageWatch(const cuda::Driver& driver, bool is_shim, const std::string& known_problem,
                     const HostHasher::Read& read) {
  try {
    if (is_shim && !known_problem.empty()) throw Error(known_problem);
    fingerprinter_.emplace(driver, !is_shim);
  } catch (const Error& error) {
    if (!is_shim) throw;
    problem_ = error.what();
    host_.emplace([&driver](size_t size) { return pin(driver, size); }, read);
  }
}

void PageWatch::track(const cuda::Memory& memory) {
  if (fingerprinter_) return fingerprinter_->track(memory);
  history_.track(memory.id, memory.size);
}

void PageWatch::untrack(trace::ResourceId id) {
  if (fingerprinter_) fingerprinter_->untrack(id);
  history_.untrack(id);
}

void PageWatch::release_handles() {
  if (fingerprinter_) fingerprinter_->release_handles();
}

std::vector<trace::PageChange> PageWatch::sweep() {
  if (fingerprinter_) return fingerprinter_->sweep();
  // A shim's copies and fills are under test too, so any step may have written anywhere.
  history_.mark_all_dirty();
  return history_.sweep([&](std::span<const PageRun> runs) { return host_->hash(runs); });
}

}  // namespace lockstep::engine::driver
