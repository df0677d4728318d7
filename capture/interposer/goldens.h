#pragma once

#include <unordered_set>

#include "capture/interposer/contexts.h"
#include "capture/interposer/resources.h"

namespace lockstep::capture {

/// Keeps the trace's view of device memory up to date, and sends the pages that the golden level asks for.
/// Memory that cannot be swept becomes a blind spot, named after `call`; a kernel's fault is thrown.
class Goldens {
 public:
  Goldens(trace::Goldens level, Sender& sender, Outbox& outbox, Contexts& contexts, Resources& resources)
      : level_(level), sender_(sender), outbox_(outbox), contexts_(contexts), resources_(resources) {}

  /// Whether each recorded step is waited for and swept.
  bool sweeps_steps() const { return level_ != trace::Goldens::readbacks && !outbox_.is_blind(); }

  /// A step that is not recorded has run.
  void skip_step() { behind_ = true; }
  /// Before a recorded step: posts the Contents that skipped steps left.
  void before_step(const char* call);
  /// Waits for the step, on `stream` or else anywhere, and returns what it changed.
  std::vector<trace::PageChange> after_step(const char* call, const Context& context,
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

  trace::Goldens level_;
  Sender& sender_;
  Outbox& outbox_;
  Contexts& contexts_;
  Resources& resources_;

  bool behind_ = false;
  /// Tracked since the last sweep, so that their fingerprinter takes them for zeros.
  std::vector<trace::ResourceId> unswept_;
  std::unordered_set<Hash> sent_{trace::zero_page()};
};

}  // namespace lockstep::capture
