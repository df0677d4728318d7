#pragma once

#include <vector>

#include "trace/writer.h"

namespace lockstep::capture {

/// Passes events to the writer, but holds them while their goldens await a sweep of the memory that their
/// steps could not reach. A blind spot goes ahead of those held, so that replay never checks a step
/// whose golden may lack a write.
class HeldEvents {
 public:
  explicit HeldEvents(trace::Writer& writer) : writer_(writer) {}

  bool is_holding() const { return is_holding_; }
  void hold() { is_holding_ = true; }

  void release() {
    is_holding_ = false;
    for (const trace::Event& event : events_) writer_.append(event);
    events_.clear();
  }

  void append(trace::Event event) {
    if (is_holding_ && !std::holds_alternative<trace::BlindSpot>(event)) {
      events_.push_back(std::move(event));
      return;
    }
    writer_.append(event);
    release();
  }

 private:
  trace::Writer& writer_;
  bool is_holding_ = false;
  std::vector<trace::Event> events_;
};

}  // namespace lockstep::capture
