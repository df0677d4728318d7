#pragma once

#include <array>
#include <ranges>

#include "compare/difference.h"
#include "replay/memory/holes.h"
#include "replay/memory/last_seen.h"
#include "replay/memory/moved_words.h"
#include "replay/memory/poison.h"
#include "replay/memory/read_ahead.h"
#include "replay/replica.h"

namespace lockstep::replay {

/// A page that a step changed, on the engine or in the golden. The fields after `differs` count only if it
/// does.
struct TouchedPage {
  /// Whether the step has added to the differences that the page had before.
  enum class Novelty : uint8_t { unknown, none, some };

  bool differs = false;
  /// What the engine holds, with the layers undone. Empty if the trace keeps only the golden's hash, or the
  /// step has kept `most_bytes_measured` already.
  SharedPage actual;
  SharedPage golden;      ///< Empty if `actual` is.
  Hash digest;            ///< Of what the engine holds, with the layers undone.
  uint64_t poisoned = 0;  ///< How many bytes should have been written, and still hold poison.
  /// The resource's Difference does not count this page's bytes yet. Judging them counts them anyway.
  bool is_uncounted = false;
  SeenPage last_seen;
  Novelty novelty = Novelty::unknown;
};
using TouchedPages = std::map<trace::ResourceId, std::map<uint32_t, TouchedPage>>;
using PageSets = std::map<trace::ResourceId, std::set<uint32_t>>;
constexpr uint64_t most_bytes_measured = uint64_t{1} << 30;

/// Adds to a resource's difference those of these pages that it does not count yet.
void count_pages(compare::Difference& difference, const std::optional<compare::PixelGrid>& grid,
                 std::ranges::subrange<TouchedPages::mapped_type::iterator> pages, ThreadPool& pool);

/// Holds the contents of an engine's memory against golden state.
///
/// Invariant: a page that is in neither `inputs_` nor `drifted_` holds what the state says, but for the
/// layers: relocation, poison and holes. So a step is checked against all live memory by looking only at the
/// pages that either side changed, and a page whose hash is the golden one is never read.
class Memory {
 public:
  Memory(const Replica& replica, Poison::Use poison_use);

  const MovedWords& moved_words() const { return moved_words_; }
  Poison& poison() { return poison_; }
  Holes& holes() { return holes_; }
  ThreadPool& pool() { return pool_; }

  /// Call it for every event, before the state takes it in. A step that the engine `executed` must then go to
  /// compare_step(), mark_dirty() or take_changes(). What any other event writes becomes an input.
  void note(const trace::Event& event, bool executed);

  /// See ReadAhead::start_at().
  void read_ahead_from(uint64_t chunk) { read_ahead_.start_at(chunk); }

  /// Writes the inputs: the pages whose golden contents no step on this engine has produced. With
  /// `keep_drift`, a page of exposed memory gets only the words that the host changed; see apply_input().
  void load_inputs(bool keep_drift);
  /// Has the next load_inputs() write the page.
  void add_input(const PageId& page) { inputs_[page.first].insert(page.second); }
  /// Writes the inputs and every page that has drifted, which leaves golden state.
  void restore_golden();
  /// Puts zeros in the place of the engine's poison, or poison back. Drift stays.
  void lift_poison(Poison::Lift wanted);

  /// After the state has taken in a step that ran: how the pages that either side changed now differ, and
  /// those in `also`. Each difference has its first byte, but its counts are partial: judging
  /// replaces it, or else calls count_pages().
  std::vector<compare::Difference> compare_step(const trace::Step& step, const PageSets& also,
                                                TouchedPages& found);
  /// In place of compare_step(), for a step that is not held against its golden and may have run in part.
  void mark_dirty(const trace::Step& step);
  /// In place of compare_step(), for a step that has no golden: the pages that it changed, all counted as
  /// differing.
  TouchedPages take_changes();

  /// Whether any page may differ from golden state, and whether one that holds any of these bytes may.
  bool may_have_drift() const;
  bool may_have_drift(trace::ResourceId id, uint64_t start = 0, uint64_t end = UINT64_MAX) const;

  /// The hashes of the resource's pages as the engine has them now.
  const trace::LiveResource& on_engine(trace::ResourceId id);

  /// The host's side of an upload, as the engine must get it.
  Bytes upload_data(const trace::Copy& upload);
  /// How what the host received differs from the golden. It undoes relocation and poison in `actual`, but not
  /// holes: to read one back is to use it.
  std::optional<compare::Difference> check_readback(const trace::Copy& readback, MutableByteView actual);

  /// How many pages have been read from the engine so far, because their hashes differed.
  uint64_t pages_read_back() const { return pages_read_back_; }
  /// How many goldens did not have to come from the Reader, as they were decompressed ahead of their step.
  uint64_t pages_read_ahead() const { return read_ahead_.pages_used(); }

 private:
  std::vector<Window> windows(const trace::Resource& resource, const std::set<uint32_t>& pages) const;
  /// Room for a window on its way to or from the engine. It lasts until the next call.
  MutableByteView staging(uint64_t size);
  void read_actual(const Window& window, MutableByteView into);
  /// The golden of a page, if `last_seen_` or `read_ahead_` holds it. It may be longer than the resource.
  SharedPage golden_at_hand(const PageId& page, const Hash& hash);
  void read_golden(const Window& window, MutableByteView into);
  void write_golden(const PageSets& pages);
  void confirm_writes(const std::vector<trace::PageChange>& written);
  void note_overwritten(const trace::PageChange& input);
  /// Puts the engine's drift into `bytes`, which are ready to be written. Returns whether it had any.
  bool carry_drift(const Window& window, MutableByteView bytes);
  /// The engine has copied `alias` to the new resource `id`.
  void inherit(trace::ResourceId id, trace::ResourceId alias);
  /// Unless they `are_compared` next, what was last seen of them is of no use.
  PageSets take_engine_changes(bool are_compared = false);
  void collect_unseen_changes();
  /// What the engine holds goes to `run`, from page `place` of that on.
  void compare_window(const Window& window, const PageRun& run, size_t place, compare::Difference& difference,
                      TouchedPages::mapped_type& found);

  engine::Engine& engine_;
  const trace::Reader& reader_;
  const trace::State& state_;
  const Placement& placement_;
  ThreadPool pool_;

  MovedWords moved_words_;
  Poison poison_;
  Holes holes_;
  // Holes lie on top of poison. Words move first both ways, or a byte of a moved pointer could pass for
  // poison.
  const std::array<Layer*, 3> apply_order_{&moved_words_, &poison_, &holes_};
  const std::array<Layer*, 3> undo_order_{&moved_words_, &holes_, &poison_};

  std::map<trace::ResourceId, trace::LiveResource> actual_;  ///< The engine's page hashes.
  PageSets inputs_;                                          ///< Waiting to be written.
  PageSets drifted_;                                         ///< May differ from golden state.
  /// For exposed pages in `inputs_`: their goldens from before the host wrote to them.
  std::map<trace::ResourceId, std::map<uint32_t, Hash>> overwritten_;
  /// Without step goldens, the last readback of all of an exposed resource is what tells its golden.
  std::map<trace::ResourceId, std::vector<Hash>> read_back_;
  bool unseen_changes_ = false;  ///< The engine may have changed pages that belong in `drifted_`.
  uint64_t bytes_kept_ = 0;      ///< In the TouchedPages of the step being compared.
  uint64_t pages_read_back_ = 0;

  LastSeen last_seen_;
  ReadAhead read_ahead_{reader_, pool_};
  std::optional<std::shared_ptr<void>> pinned_;  ///< Nothing until the engine has been asked.
  Scratch unpinned_;
  Scratch golden_;
};

}  // namespace lockstep::replay
