#pragma once

#include <map>
#include <optional>

#include "base/bytes.h"
#include "trace/event.h"

namespace lockstep::replay {

/// Whether a word is as large as the addresses that NVIDIA's driver hands out.
constexpr bool looks_like_address(uint64_t word) {
  return word >> 40 != 0 && word >> 48 == 0;
}

/// The addresses and handles that an engine gave in place of recorded ones. A key is the number of the event
/// that they were made for, from a replay's start, and the recorded value, which may be used again later.
using Moves = std::map<std::pair<uint64_t, uint64_t>, uint64_t>;

/// Where recorded addresses and handles are on the engine. It holds only what moved.
///
/// The functions on memory look at a word every four bytes from the start of the bytes given. They
/// leave untagged handles alone, which nothing tells from small integers.
class Relocation {
 public:
  /// The address one past the end moves with the range, unless another range starts there.
  /// A function is a range of size 0.
  void add_range(uint64_t recorded, uint64_t size, uint64_t actual);
  void remove_range(uint64_t recorded);
  void add_handle(uint64_t recorded, uint64_t actual);

  /// How many ranges and handles have ever moved.
  uint64_t count() const { return added_; }
  bool empty() const { return to_engine_.empty() && to_engine_handles_.empty(); }
  /// Whether the resource may hold words that have moved. Texels are never pointers.
  bool may_alter(const trace::Resource& resource) const {
    return resource.kind != trace::ResourceKind::array && !empty();
  }
  bool moved_untagged_handles() const { return moved_untagged_; }

  /// Nothing when the value did not move.
  std::optional<uint64_t> address(uint64_t recorded) const { return to_engine_.find(recorded); }
  std::optional<uint64_t> handle(uint64_t recorded) const;

  /// Whether to_engine() would rewrite a word. If not, match_golden() has nothing to do for such a golden.
  bool finds_moved(ByteView recorded) const;
  /// Returns how many words it rewrote.
  size_t to_engine(MutableByteView bytes) const;
  /// Likewise. Prefer match_golden(), which cannot take data for an address.
  size_t to_recorded(MutableByteView bytes) const;
  /// Puts the golden word in place of each word of `actual` that is its relocated form.
  void match_golden(MutableByteView actual, ByteView golden) const;

 private:
  class RangeMap {
   public:
    struct Destination {
      uint64_t size = 0;
      uint64_t start = 0;
    };

    void add(uint64_t start, const Destination& destination);
    std::optional<Destination> remove(uint64_t start);
    bool empty() const { return ranges_.empty(); }
    std::optional<uint64_t> find(uint64_t address) const {
      if (address < lowest_ || address > highest_) return std::nullopt;
      return search(address);
    }

   private:
    std::optional<uint64_t> search(uint64_t address) const;

    std::map<uint64_t, Destination> ranges_;
    uint64_t lowest_ = UINT64_MAX;  // Bounds that turn away nearly all data at once.
    uint64_t highest_ = 0;
  };

  RangeMap to_engine_;
  RangeMap to_recorded_;
  std::map<uint64_t, uint64_t> to_engine_handles_;
  std::map<uint64_t, uint64_t> to_recorded_handles_;
  bool moved_untagged_ = false;
  uint64_t added_ = 0;
};

}  // namespace lockstep::replay
