#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "replay/memory/layer.h"

namespace lockstep::replay {

/// A NaN in every floating-point type that has one, and -1 as an integer.
constexpr uint8_t poison_byte = 0xff;

/// Whether the reference may compute with bytes that nothing has written. Of a step that varies, verifying
/// cannot tell.
inline bool may_need_zeros(const trace::Step& step) {
  return step.needs_zeros || step.varies;
}

/// The layer for bytes that nothing has written. Their goldens are zeros, and the engine holds poison there.
/// So poison shows only where the reference wrote and the engine did not, and in what was computed from it.
///
/// A page's mask is itself a page, with 0xff for each unwritten byte.
class Poison : public Layer {
 public:
  enum class Use : uint8_t {
    none,
    apply,  ///< The masks are the trace's.
    learn,  ///< The engine is the reference, and the masks follow from what it does.
  };
  using Masks = std::vector<trace::PageChange>;

  Poison(const trace::Reader& reader, Use use) : reader_(reader), use_(use) {}

  Use use() const { return use_; }

  bool apply(const Window& window, MutableByteView bytes) override;
  /// When learning, it first sets each page's mask from the poison that the reference left.
  bool undo(const Window& window, ByteView golden, MutableByteView actual) override;
  bool needs_golden(const trace::Resource&) const override { return use_ == Use::learn; }
  void note_golden(const PageId& page) override;
  /// As undo(), for what the host received.
  void undo_in_readback(const trace::Copy& readback, MutableByteView actual) const;

  /// Where it is lifted, unwritten bytes hold zeros, for a step that needs them.
  struct Lift {
    bool is_on = false;
    std::set<trace::ResourceId> except;

    bool covers(trace::ResourceId id) const { return is_on && !except.contains(id); }
    friend bool operator==(const Lift&, const Lift&) = default;
  };
  /// Returns the pages that this changes; what the engine holds there must go through switch_over().
  std::vector<PageId> lift(Lift wanted);
  bool is_lifted_in_part() const { return !lift_.except.empty(); }
  void switch_over(const Window& window, MutableByteView actual) const;

  /// Whether the engine has poison in this byte.
  bool holds(trace::ResourceId id, uint64_t offset) const;

  /// When learning, call it for every event before note().
  void follow(const trace::Event& event);
  /// Takes in an event that is not executed, and returns the masks that it changes. When learning, a step
  /// that is not executed may have written any resource that a step has named so far.
  Masks note(const trace::Event& event);
  /// Takes in the masks that an executed step leaves.
  void set(const Masks& masks);

  /// How many bytes of a page the last set() declared written, though they still hold poison.
  uint64_t count_left(trace::ResourceId id, uint32_t page, ByteView golden, ByteView actual) const;

  /// The masks that have been learnt since the last call.
  Masks take_learnt() { return std::exchange(learnt_, {}); }
  /// The hash of a page's mask, and the mask that has a hash.
  const Hash& mask_hash(const PageId& page) const;
  Bytes mask(const Hash& hash) const;

 private:
  /// Replaces each of `bytes`, which start at `offset` in the resource, by `with(byte, its mask)`. Returns
  /// whether any of their pages has a mask.
  template <class Combine>
  bool combine(trace::ResourceId id, uint64_t offset, MutableByteView bytes, Combine with) const;
  void learn(const PageId& page, const Hash& mask);
  Hash keep(Bytes mask);
  Masks assume(const trace::Event& event);

  const trace::Reader& reader_;
  Use use_;
  Lift lift_;
  std::map<PageId, Hash> masks_;                ///< Those that are not zeros.
  std::map<PageId, Hash> replaced_;             ///< As they were before the last set().
  std::unordered_map<Hash, Bytes> compressed_;  ///< Masks that the trace does not hold yet.
  Masks learnt_;
  /// While learning: each resource and its size, by address or handle; and those that a step has named.
  std::map<uint64_t, std::pair<trace::ResourceId, uint64_t>> names_;
  std::set<trace::ResourceId> named_;
  mutable std::pair<Hash, Bytes> last_used_;  ///< A cache, since the rows of a readback share a mask.
};

}  // namespace lockstep::replay
