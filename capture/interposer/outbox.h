#pragma once

#include <deque>
#include <set>

#include "capture/interposer/context.h"
#include "capture/interposer/sender.h"

namespace lockstep::capture {

/// Sends events in order. A copy whose data is still on its way holds back the events after it, so that
/// the program need not wait for it.
class Outbox {
 public:
  explicit Outbox(Sender& sender) : sender_(sender) {}

  void post(trace::Event event, BlobId blob = 0);
  /// As post(), but faster: the step is not copied into an Event unless it must be held back.
  void post_step(const trace::Step& step, BlobId blob = 0);
  /// The host data of `step`, a copy, will be the first `size` bytes of `staging`.
  void post_staged(trace::Step step, Context& context, Staging staging, uint64_t size);

  /// Sends what is ready.
  void poll();
  /// Waits for every staged copy, and sends all.
  void drain();

  /// Posts a BlindSpot, once for each name of a call.
  void blind_spot(const std::string& call, const std::string& reason);
  /// Runs `work`. An Error other than a kernel's fault becomes a blind spot, whose reason starts with `lead`.
  template <class Work>
  void or_go_blind(const char* call, const char* lead, const Work& work) try {
    work();
  } catch (const Error& error) {
    if (fault_in(error)) throw;
    blind_spot(call, std::string(lead) + error.what());
  }
  /// Whether there has been a blind spot. After one, goldens are worthless and waiting for a step may hang.
  bool is_blind() const { return !blind_calls_.empty(); }
  /// Sent once for each text.
  void warn(const std::string& text);

 private:
  struct Held {
    EventMessage message;
    Context* context = nullptr;  ///< Null unless it is a staged copy.
    Staging staging;
    uint64_t size = 0;
  };

  /// False if the first held event is not ready and `wait` is false.
  bool send_first(bool wait);

  Sender& sender_;
  std::deque<Held> held_;
  uint64_t staged_bytes_ = 0;
  std::set<std::string> blind_calls_;
  std::set<std::string> warnings_;
};

}  // namespace lockstep::capture
