#pragma once

#include <map>
#include <unordered_map>
#include <utility>

#include "trace/reader.h"

namespace lockstep::replay {

/// A NaN in every floating-point type that has one, and -1 as an integer.
constexpr uint8_t poison_byte = 0xff;

/// Knows which bytes nothing has written. Their goldens are zeros, and the engine holds poison there: it goes
/// in with overlay(), and hide() takes it out again before comparing. So poison shows only where the
/// reference wrote and the engine did not, and in what was computed from it.
class Poison {
 public:
  enum class Use : uint8_t {
    none,
    apply,  ///< The masks are the trace's.
    learn,  ///< The engine is the reference, and the masks follow from what it does.
  };
  using Masks = std::vector<trace::PageChange>;

  Poison(const trace::Reader& reader, Use use) : reader_(reader), use_(use) {}

  Use use() const { return use_; }
  bool covers(trace::ResourceId id, uint32_t page) const { return masks_.contains({id, page}); }
  bool covers(trace::ResourceId id) const;

  /// Takes in an event that is not executed, and returns the masks that it changes. When learning, a step
  /// that is not executed may have written anything.
  Masks note(const trace::Event& event);
  /// Takes in the masks that an executed step leaves.
  void set(const Masks& masks);

  /// `bytes` start at `offset` in the resource.
  void overlay(trace::ResourceId id, uint64_t offset, MutableByteView bytes) const;
  void hide(trace::ResourceId id, uint64_t offset, MutableByteView bytes) const;
  /// How many bytes of a page the last set() declared written, though they still hold poison.
  uint64_t count_left(trace::ResourceId id, uint32_t page, ByteView golden, ByteView actual) const;

  /// Sets a page's mask from what the reference left in it. Both are empty if they are equal.
  void learn(trace::ResourceId id, uint32_t page, ByteView golden, ByteView actual);
  /// The masks that learn() has changed since the last call.
  Masks take_learnt() { return std::exchange(learnt_, {}); }
  Bytes mask(const Hash& hash) const;

 private:
  using Page = std::pair<trace::ResourceId, uint32_t>;

  template <class Combine>
  void combine(trace::ResourceId id, uint64_t offset, MutableByteView bytes, Combine with) const;
  Hash keep(Bytes mask);
  Masks assume(const trace::Event& event);

  const trace::Reader& reader_;
  Use use_;
  std::map<Page, Hash> masks_;  ///< Those that are not zeros.
  std::map<Page, Hash> replaced_;
  std::unordered_map<Hash, Bytes> compressed_;  ///< Masks that the trace does not hold yet.
  Masks learnt_;
  mutable std::pair<Hash, Bytes> last_used_;  ///< The rows of a box share a mask.
};

}  // namespace lockstep::replay
