#pragma once

#include <unordered_set>

#include "replay/memory/memory.h"
#include "replay/output_sink.h"

namespace lockstep::replay {

/// The worker's side of an OutputSink: reads what a step left, and sends each page that neither the trace nor
/// the sink has yet.
class OutputCollector {
 public:
  using Send = std::function<void(ByteView page)>;

  explicit OutputCollector(const Replica& replica) : replica_(replica) {}

  /// Call it after the state has taken the step in. `received` is empty unless a readback differs.
  StepOutput results(const trace::Step& step, const TouchedPages& touched, ByteView received,
                     const Send& send);
  StepOutput masks(Poison& poison, const Send& send);

 private:
  Bytes read_page(const trace::LiveResource& live, uint32_t index, bool differs);
  bool is_new(const Hash& hash) { return !replica_.reader.has_page(hash) && !sent_.contains(hash); }
  Hash send_once(ByteView page, const Send& send);

  const Replica& replica_;
  std::unordered_set<Hash> sent_;
};

}  // namespace lockstep::replay
