#pragma once

#include <algorithm>
#include <utility>

#include "base/thread_pool.h"
#include "compare/difference.h"
#include "replay/memory/holes.h"
#include "replay/memory/placement.h"
#include "replay/memory/poison.h"

namespace lockstep::replay {

/// A page that a step changed, on the engine or in the golden.
struct TouchedPage {
  bool differs = false;
  /// Of one that differs from a golden that the trace holds, with relocated pointers mapped back. Empty once
  /// a step has kept `most_bytes_measured`.
  Bytes actual;
  Hash digest;            ///< Of one that differs, likewise.
  uint64_t poisoned = 0;  ///< Its bytes that should have been written, and hold poison.
};
using TouchedPages = std::map<trace::ResourceId, std::map<uint32_t, TouchedPage>>;
constexpr uint64_t most_bytes_measured = uint64_t{1} << 30;
/// A word at a 4-byte offset can reach this far into the next page.
constexpr uint64_t word_margin = 4;

/// Where the pages [first, end) start and end in a resource. With `margins`, words across their edges count.
inline std::pair<uint64_t, uint64_t> bounds_of_pages(const trace::Resource& resource, uint64_t first,
                                                     uint64_t end, bool margins) {
  const uint64_t margin = margins ? word_margin : 0;
  return {first == 0 ? 0 : first * trace::page_size - margin,
          std::min(end * trace::page_size + margin, resource.size)};
}

/// Holds the contents of an engine's memory against golden state.
///
/// Invariant: a page that is in neither `inputs_` nor `drifted_` holds what the state says, but for
/// relocation, poison and holes. So a step is checked against all live memory by looking only at the pages
/// that either side changed, and a page whose hash is the golden one is never read.
class Memory {
 public:
  Memory(engine::Engine& engine, const trace::Reader& reader, const trace::State& state,
         const Placement& placement, Poison& poison, Holes& holes)
      : engine_(engine),
        reader_(reader),
        state_(state),
        placement_(placement),
        poison_(poison),
        holes_(holes) {}

  /// Call it for every event but a step that ran, before the state takes the event in.
  void note(const trace::Event& event);

  /// Writes the pages that no step on this engine has produced. With `keep_drift`, those of exposed memory
  /// that have drifted are written as apply_input() does.
  void load_inputs(bool keep_drift);
  /// Makes a page one of those.
  void reload(trace::ResourceId id, uint32_t page) { inputs_[id].insert(page); }
  /// Also writes the pages that differ, which leaves golden state.
  void restore_golden();

  /// After a step has run and the state has taken it in: how the pages that either changed now differ.
  std::vector<compare::Difference> compare_step(const trace::Step& step, TouchedPages& found);

  /// In place of compare_step(), for a step that is not held against its golden and may have run in part.
  void mark_dirty(const trace::Step& step);
  /// In place of compare_step(), for a step that has no golden: the pages that it changed, all counted as
  /// differing.
  TouchedPages take_changes();

  /// The hashes of the resource's pages as the engine has them now.
  const trace::LiveResource& on_engine(trace::ResourceId id);

  /// Without step goldens, a readback of all of an exposed resource is what tells its golden.
  void note_readback(const trace::Copy& readback);

  /// The host side of an upload, as the engine must get it.
  Bytes upload_data(const trace::Copy& upload);
  std::optional<compare::Difference> check_readback(const trace::Copy& readback,
                                                    MutableByteView actual) const;

  /// From the engine so far, because they differed.
  uint64_t pages_read_back() const { return pages_read_back_; }

  /// Whether words in the resource were relocated only because their values were addresses.
  bool holds_guesses(trace::ResourceId id) const { return guessed_.contains(id) && !confirmed_.contains(id); }
  /// A kernel has followed the resource's pointers and matched its golden.
  void confirm_guesses(trace::ResourceId id) { confirmed_.insert(id); }

 private:
  using PageSets = std::map<trace::ResourceId, std::set<uint32_t>>;
  struct Window;

  static std::vector<Window> windows(const trace::Resource& resource, const std::set<uint32_t>& pages,
                                     bool margins);
  bool may_hold_moved_words(const trace::Resource& resource) const;
  Bytes read_golden(const trace::LiveResource& live, const Window& window);
  Bytes read_actual(trace::ResourceId id, const Window& window);
  void write_golden(const PageSets& pages);
  void note_overwritten(const trace::PageChange& input);
  /// Puts the engine's drift into `golden`, a window that is ready to be written. Returns whether it had any.
  bool carry_drift(const trace::LiveResource& live, const Window& window, MutableByteView golden);
  /// The engine has copied `alias` to the new resource `id`.
  void inherit(trace::ResourceId id, trace::ResourceId alias);
  PageSets take_engine_changes();
  void collect_unseen_changes();
  void compare_window(const trace::LiveResource& live, const Window& window, compare::Difference& difference,
                      TouchedPages::mapped_type& found);

  engine::Engine& engine_;
  const trace::Reader& reader_;
  const trace::State& state_;
  const Placement& placement_;
  Poison& poison_;
  Holes& holes_;
  std::map<trace::ResourceId, trace::LiveResource> actual_;  ///< The engine's page hashes.
  PageSets inputs_;
  PageSets drifted_;
  /// For exposed pages in `inputs_`: the golden that the engine's contents stand for.
  std::map<trace::ResourceId, std::map<uint32_t, Hash>> overwritten_;
  std::map<trace::ResourceId, std::vector<Hash>> read_back_;  ///< See note_readback().
  bool unseen_changes_ = false;  ///< The engine has changed pages that belong in `drifted_`.
  std::set<trace::ResourceId> guessed_;
  std::set<trace::ResourceId> confirmed_;
  uint64_t bytes_kept_ = 0;  ///< In the TouchedPages of the step being settled.
  uint64_t pages_read_back_ = 0;
  ThreadPool pool_;
};

}  // namespace lockstep::replay
