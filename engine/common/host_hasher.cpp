#include "engine/common/host_hasher.h"

#include <algorithm>

#include "base/os/atomic_wait.h"
#include "base/os/large_buffer.h"

namespace lockstep::engine {
namespace {

using trace::page_size;

constexpr size_t window_bytes = HostHasher::window_pages * page_size;
/// A window is shared among several cores, so that the last one of a sweep is soon done.
constexpr size_t job_pages = 32;

}  // namespace

std::string reads_back_because(const std::string& problem) {
  return "a working fingerprint kernel (" + problem + "), so memory is read back and hashed on the host";
}

void HostHasher::Window::wait() const {
  for (uint64_t left = jobs; left != 0; left = jobs) wait_for_change(jobs, left);
}

std::vector<Hash> HostHasher::hash(std::span<const PageRun> runs) {
  std::vector<Hash> hashes(count_pages(runs));
  // The pages of all runs form one sequence, of which each window takes the next window_pages.
  size_t next = 0;
  try {
    for (const PageRun& run : runs) {
      for (uint64_t done = 0; done < run.size;) {
        Window& window = windows_[next / window_pages % window_count];
        const size_t first = round_down(next, window_pages);
        const size_t filled = (next - first) * page_size;
        uint8_t* const into = claim(window) + filled;
        const size_t size = std::min<uint64_t>(run.size - done, window_bytes - filled);
        read_(run.resource, run.offset + done, {into, size});
        std::fill(into + size, into + round_up(size, page_size), 0);
        done += size;
        next += trace::page_count(size);
        if (next - first == window_pages || next == hashes.size())
          start_hashing(window, std::span(hashes).subspan(first, next - first));
      }
    }
  } catch (...) {
    wait_for_all();  // Jobs write to `hashes`.
    throw;
  }
  wait_for_all();
  return hashes;
}

uint8_t* HostHasher::claim(Window& window) {
  window.wait();
  if (!window.memory) window.memory = pin_(window_bytes);
  if (!window.memory) {
    const auto buffer = std::make_shared<LargeBuffer>(window_bytes);
    window.memory = {buffer, buffer->data()};
  }
  return static_cast<uint8_t*>(window.memory.get());
}

void HostHasher::start_hashing(Window& window, std::span<Hash> hashes) {
  const ByteView pages(static_cast<const uint8_t*>(window.memory.get()), window_bytes);
  for (size_t first = 0; first < hashes.size(); first += job_pages) {
    std::function<void()> job = [&window, pages, hashes, first] {
      for (size_t page = first; page < std::min(first + job_pages, hashes.size()); ++page)
        hashes[page] = trace::hash_page(trace::page_of(pages, page));
      if (--window.jobs == 0) announce_change(window.jobs);
    };
    ++window.jobs;
    pool_.submit(std::move(job));
  }
}

void HostHasher::wait_for_all() const {
  for (const Window& window : windows_) window.wait();
}

}  // namespace lockstep::engine
