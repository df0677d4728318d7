#pragma once

// Device memory. A device address is only a name: it is looked up, and never used as a host pointer.

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "engine/engine.h"

namespace lockstep::engine::cpu {

class Journal;

/// The pages that have been written since they were last taken, so that finding what a step changed costs
/// nothing for the rest of memory. Safe on many threads.
class WrittenPages {
 public:
  using Pages = std::set<std::pair<trace::ResourceId, uint32_t>>;

  void add(trace::ResourceId id, uint32_t page);
  void forget(trace::ResourceId id);
  Pages take();
  /// Not while a launch runs.
  const Pages& pending() const { return pages_; }

 private:
  std::mutex mutex_;
  Pages pages_;
};

/// The contents of a buffer, array or variable, and which of its pages have been written.
class Storage {
 public:
  /// Zeros, which take no host memory until they are written. Throws Unsupported for an absurd size.
  explicit Storage(uint64_t size);

  uint64_t size() const { return size_; }
  /// Whoever writes through this calls mark_written() first.
  uint8_t* data() const { return data_.get(); }

  /// These throw when the range does not lie inside.
  ByteView read(uint64_t offset, uint64_t size) const;
  MutableByteView write(uint64_t offset, uint64_t size);

  /// Marks the page that holds `offset`. Safe on many threads.
  void mark_written(uint64_t offset) {
    if (!written_[offset / trace::page_size].load(std::memory_order_acquire))
      mark_page(offset / trace::page_size);
  }

  /// Makes this the storage of resource `id`: from now on, written pages are added to `pages`, and their
  /// first take_change() compares them with zeros. Null stops the reporting.
  void report_to(WrittenPages* pages, trace::ResourceId id);
  bool is_resource() const { return reported_to_ != nullptr; }
  /// 0 unless it is a resource.
  trace::ResourceId id() const { return id_; }
  /// From now on, `journal` saves a page before it is marked.
  void save_to(Journal& journal) { journal_ = &journal; }
  /// Has the next write mark the page again. It still counts as written.
  void unmark(uint32_t page);
  /// The hash of a page that was reported as written; nothing if it is the same as at the last call.
  std::optional<Hash> take_change(uint32_t page);

 private:
  struct Free {
    void operator()(uint8_t* data) const { std::free(data); }
  };

  void mark_page(uint32_t page);

  uint64_t size_;
  std::unique_ptr<uint8_t, Free> data_;
  std::vector<std::atomic<bool>> written_;
  std::map<uint32_t, Hash> hashes_;  ///< Of the pages that were ever written.
  WrittenPages* reported_to_ = nullptr;
  trace::ResourceId id_ = 0;
  Journal* journal_ = nullptr;
};

/// The engine's own addresses lie in zones far from what drivers hand out, and from small integers.
namespace zone {
constexpr uint64_t size = uint64_t{1} << 43;
constexpr uint64_t symbols = 0x2000'0000'0000;
constexpr uint64_t moved_symbols = symbols + size;
constexpr uint64_t moved_ranges = moved_symbols + size;
constexpr uint64_t windows = moved_ranges + size;
constexpr uint64_t end = windows + size;
}  // namespace zone

/// Where the other state spaces appear among generic addresses.
namespace window {
constexpr uint64_t size = uint64_t{1} << 32;
constexpr uint64_t shared = zone::windows + size;
constexpr uint64_t local = shared + size;
constexpr uint64_t parameters = local + size;
}  // namespace window

/// A run of addresses and the host memory behind it.
struct Region {
  uint64_t start = 0;
  uint64_t size = 0;
  uint8_t* data = nullptr;
  Storage* storage = nullptr;  ///< Null outside global memory.
  bool writable = true;
  bool lasting = true;  ///< The same for every thread of a block, until the launch ends.

  bool holds(uint64_t address, uint64_t bytes) const { return fits(address - start, bytes, size); }
};

class AddressSpace {
 public:
  /// With `relocate`, every range and symbol gets another address than it would otherwise. With
  /// `make_way`, it keeps to addresses that no other AddressSpace chooses, and takes wishes for theirs.
  explicit AddressSpace(bool relocate, bool make_way = false);

  uint64_t reserve(const AddressRange& range);
  void release(uint64_t address);
  bool is_reserved(const AddressRange& range) const;

  /// Addresses for a variable or for functions: never used before, and with a gap on each side.
  uint64_t place_symbol(uint64_t size, uint64_t alignment);

  /// `storage` must live until unmap().
  void map(uint64_t address, Storage& storage, bool writable);
  void unmap(uint64_t address);
  /// The region that starts at `address` or nearest below it; an empty one if there is none.
  Region find(uint64_t address) const;

 private:
  bool is_free(const AddressRange& range) const;

  bool relocate_;
  AddressRange own_{zone::symbols, zone::windows - zone::symbols};  ///< No wish for these is granted.
  AddressRange unused_symbols_;
  AddressRange unused_ranges_{zone::moved_ranges, zone::size};
  std::map<uint64_t, uint64_t> reserved_;  ///< Start to size.
  std::map<uint64_t, Region> regions_;
};

}  // namespace lockstep::engine::cpu
