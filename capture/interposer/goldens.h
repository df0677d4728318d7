#pragma once

#include <unordered_set>

#include "capture/interposer/contexts.h"
#include "capture/interposer/memory/pinned.h"
#include "capture/interposer/reach.h"

namespace lockstep::capture {

/// The parts of the Recording that Goldens works with.
struct GoldensParts {
  Sender& sender_;
  Outbox& outbox_;
  Contexts& contexts_;
  Resources& resources_;
  Pinned& pinned_;
};

/// Keeps the trace's view of device memory up to date, and sends the pages that the golden level asks for.
/// To sweep memory is to hash it on the GPU and find the pages that changed.
/// Memory that cannot be swept becomes a blind spot, named after `call`; a kernel's fault is thrown.
class Goldens : GoldensParts {
 public:
  Goldens(const Settings& settings, const GoldensParts& parts)
      : GoldensParts(parts), level_(settings.goldens) {
    if (settings.sweep == trace::Sweep::reachable) reach_.emplace(resources_);
  }

  /// Whether each recorded step is waited for and swept.
  bool sweeps_steps() const { return level_ != trace::Goldens::readbacks && !outbox_.is_blind(); }

  /// A step that is not recorded has run.
  void skip_step() { behind_ = true; }
  /// Before a recorded step: posts the Contents that skipped steps left.
  void before_step(const char* call);
  /// Waits for the step, on `stream` or else anywhere, and returns what it changed.
  std::vector<trace::PageChange> after_step(const char* call, uint64_t step, const Context& context,
                                            std::optional<cuda::CUstream> stream);

  // These do nothing unless only reachable memory is swept; see partial_sweeps.cpp.

  /// Call just before a recorded step. Decides what after_step() will sweep: what the operation can reach
  /// from its arguments and from `variables`, those of the kernel's module.
  void plan_sweep(const char* call, const Context& context, std::optional<cuda::CUstream> stream,
                  const trace::Operation& operation, std::span<const trace::ResourceId> variables);
  /// Call after the step has been posted. Sweeps the rest of memory, if that is due.
  void end_step(const char* call, bool ends_frame);
  /// Call before memory is overwritten or freed. Checks that no earlier launch has changed it unnoticed.
  void sweep_before_use(const char* call, ResourceIds ids);
  /// Checks all memory that partial sweeps have left out, which confirms the goldens so far.
  void sweep_rest(const char* call);
  /// For a program that is exiting, and may stop at any moment.
  void sweep_all_from_now(const char* call);
  bool has_unconfirmed_steps() const { return held_.has_value(); }

  /// Whether there is exposed memory, which the host or another API can write. Steps that may touch it are
  /// waited for at every golden level.
  bool watches_exposed() const { return !resources_.exposed().empty() && !outbox_.is_blind(); }
  /// Call before a step that may touch exposed memory. Waits for the work ahead of it, and posts what others
  /// have written there as Contents.
  void post_inputs(const char* call, Context& context, std::optional<cuda::CUstream> stream);
  /// Waits as after_step() does, and returns what has changed in exposed memory, whose pages it sends.
  std::vector<trace::PageChange> sweep_exposed(const char* call, Context& context,
                                               std::optional<cuda::CUstream> stream);

  /// Posts the values of new variables, which no step has touched yet.
  void post_initial_values(const std::vector<trace::ResourceId>& variables);

 private:
  /// What will be swept after the step under way.
  struct SweepPlan {
    ResourceIds reached;
    bool is_launch = false;
  };

  /// The steps that the recorder is holding back.
  struct Held {
    Range steps;
    uint64_t changes = 0;
  };

  template <class Work>
  void or_go_blind(const char* call, const Work& work) {
    outbox_.or_go_blind(call, "device memory cannot be fingerprinted: ", work);
  }
  void note_partial_sweep(uint64_t step, SweepPlan plan, size_t changes);
  void require_unchanged(ResourceIds ids);
  void track_new_resources();
  void wait_for_all();
  void catch_up();
  /// Brings LiveResource::pages up to date, and returns what differed. `first` is swept behind `stream`.
  std::vector<trace::PageChange> sweep(const Context* first = nullptr,
                                       std::optional<cuda::CUstream> stream = {},
                                       const ResourceIds* only = nullptr);
  void send_new_pages(const std::vector<trace::PageChange>& pages);
  /// Sends a page, unless it was sent before, and returns its hash.
  Hash send_page(ByteView bytes);
  /// Returns whether there was new exposed memory to track.
  bool track_new_exposed();
  /// Adds those of `pages` that differ from the trace's to `changes`.
  void read_exposed(const char* call, Context& context, std::span<const trace::PageChange> pages,
                    std::vector<trace::PageChange>& changes);

  trace::Goldens level_;
  std::optional<Reach> reach_;
  std::optional<SweepPlan> plan_;
  std::optional<Held> held_;

  bool behind_ = false;  ///< Steps that were not recorded have run since the last sweep.
  /// Tracked since the last sweep, so that their fingerprinter takes them for zeros.
  std::vector<trace::ResourceId> unswept_;
  /// Exposed pages that may not hold what their fingerprinter saw last, by resource and page.
  std::set<std::pair<trace::ResourceId, uint32_t>> stale_pages_;
  std::unordered_set<Hash> sent_{trace::zero_page()};
};

}  // namespace lockstep::capture
