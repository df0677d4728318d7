#pragma once

#include <unordered_set>

#include "replay/memory/memory.h"
#include "replay/output_sink.h"

namespace lockstep::replay {

/// The worker's side of a OutputSink.
class OutputCollector {
 public:
  using Send = std::function<void(ByteView page)>;

  OutputCollector(engine::Engine& engine, const trace::Reader& reader, const trace::State& state,
                  const Relocation& relocation)
      : engine_(engine), reader_(reader), state_(state), relocation_(relocation) {}

  /// After the state has taken the step in. `received` is empty unless a readback differs.
  StepOutput results(const trace::Step& step, const TouchedPages& touched, ByteView received,
                     const Send& send);
  StepOutput masks(Poison& poison, const Send& send);

 private:
  Bytes read_page(const trace::LiveResource& live, uint32_t index, bool differs);
  bool is_new(const Hash& hash) { return !reader_.has_page(hash) && !sent_.contains(hash); }
  Hash send_once(ByteView page, const Send& send);

  engine::Engine& engine_;
  const trace::Reader& reader_;
  const trace::State& state_;
  const Relocation& relocation_;
  std::unordered_set<Hash> sent_;
};

}  // namespace lockstep::replay
