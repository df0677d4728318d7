#pragma once

#include <unordered_set>

#include "replay/harvest.h"
#include "replay/memory.h"

namespace lockstep::replay {

/// The worker's side of a Harvest.
class Harvester {
 public:
  using Send = std::function<void(ByteView page)>;

  Harvester(engine::Engine& engine, const trace::Reader& reader, const trace::State& state,
            const Relocation& relocation)
      : engine_(engine), reader_(reader), state_(state), relocation_(relocation) {}

  /// After the state has taken the step in. `received` is empty unless a readback differs.
  Yield results(const trace::Step& step, const TouchedPages& touched, ByteView received, const Send& send);
  Yield masks(Poison& poison, const Send& send);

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
