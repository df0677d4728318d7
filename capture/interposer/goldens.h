#pragma once

#include <unordered_set>

#include "capture/interposer/contexts.h"
#include "capture/interposer/pinned.h"

namespace lockstep::capture {

/// Keeps the trace's view of device memory up to date, and sends the pages that the golden level asks for.
/// Memory that cannot be swept becomes a blind spot, named after `call`; a kernel's fault is thrown.
class Goldens {
 public:
  Goldens(trace::Goldens level, Sender& sender, Outbox& outbox, Contexts& contexts, Resources& resources,
          Pinned& pinned)
      : level_(level),
        sender_(sender),
        outbox_(outbox),
        contexts_(contexts),
        resources_(resources),
        pinned_(pinned) {}

  /// Whether each recorded step is waited for and swept.
  bool sweeps_steps() const { return level_ != trace::Goldens::readbacks && !outbox_.is_blind(); }

  /// A step that is not recorded has run.
  void skip_step() { behind_ = true; }
  /// Before a recorded step: posts the Contents that skipped steps left.
  void before_step(const char* call);
  /// Waits for the step, on `stream` or else anywhere, and returns what it changed.
  std::vector<trace::PageChange> after_step(const char* call, const Context& context,
                                            std::optional<cuda::CUstream> stream);

  /// Whether there is exposed memory. Steps that may touch it are waited for at every level.
  bool watches_exposed() const { return !resources_.exposed().empty() && !outbox_.is_blind(); }
  /// Before such a step: waits for the work ahead of it, and posts what others have written as Contents.
  void post_inputs(const char* call, Context& context, std::optional<cuda::CUstream> stream);
  /// Waits as after_step() does, and returns what has changed in exposed memory, whose pages it sends.
  std::vector<trace::PageChange> sweep_exposed(const char* call, Context& context,
                                               std::optional<cuda::CUstream> stream);

  /// Posts the values of new variables, which no step has touched yet.
  void post_initial_values(const std::vector<trace::ResourceId>& variables);

 private:
  template <class Work>
  void or_go_blind(const char* call, const Work& work);
  void track_new_resources();
  void wait_for_all();
  void catch_up();
  /// Brings LiveResource::pages up to date, and returns what differed. `first` is swept behind `stream`.
  std::vector<trace::PageChange> sweep(const Context* first = nullptr,
                                       std::optional<cuda::CUstream> stream = {});
  void send_new_pages(const std::vector<trace::PageChange>& pages);
  /// Sends it, unless that has been done, and returns its hash.
  Hash send_page(ByteView bytes);
  /// Returns whether there was any.
  bool track_new_exposed();
  /// Adds those of `pages` that differ from the trace's to `changes`.
  void read_exposed(const char* call, Context& context, std::span<const trace::PageChange> pages,
                    std::vector<trace::PageChange>& changes);

  trace::Goldens level_;
  Sender& sender_;
  Outbox& outbox_;
  Contexts& contexts_;
  Resources& resources_;
  Pinned& pinned_;

  bool behind_ = false;
  /// Tracked since the last sweep, so that their fingerprinter takes them for zeros.
  std::vector<trace::ResourceId> unswept_;
  /// Exposed pages that may not hold what their fingerprinter saw last, by resource and page.
  std::set<std::pair<trace::ResourceId, uint32_t>> unsettled_;
  std::unordered_set<Hash> sent_{trace::zero_page()};
};

}  // namespace lockstep::capture
