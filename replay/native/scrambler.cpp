#include "replay/native/scrambler.h"

#include <algorithm>

namespace lockstep::replay {
namespace {

/// Of each buffer.
constexpr uint64_t most_bytes = 16 << 20;
constexpr size_t word_size = 4;

}  // namespace

Bytes Scrambler::read(trace::ResourceId id) const {
  Bytes bytes(masks_.at(id).size());
  memory().read(id, 0, bytes);
  return bytes;
}

engine::Outcome Scrambler::attempt(const std::function<void()>& kernel) const {
  return engine_.attempt(conditions_, [&] {
    for (const auto& [id, mask] : masks_) {
      Bytes bytes = read(id);
      std::ranges::transform(bytes, mask, bytes.begin(), std::bit_xor<uint8_t>());
      memory().write(id, 0, bytes);
    }
    kernel();
  });
}

bool Scrambler::probe(trace::ResourceId id, size_t unit) {
  Bytes stored(masks_.at(id).size());
  const engine::Outcome outcome = attempt([&] {
    const Bytes before = read(id);
    recorded_();
    const Bytes after = read(id);
    for (size_t at = 0; at < stored.size(); ++at) {
      if (before[at] == after[at]) continue;
      const size_t start = at & ~(unit - 1);
      std::fill_n(&stored[start], std::min(unit, stored.size() - start), 0xff);
    }
  });
  if (std::ranges::find(stored, 0xff) == stored.end()) {
    masks_.erase(id);
    return false;
  }
  masks_[id] = std::move(stored);
  return outcome.fault.empty() && outcome.changes.empty();
}

void Scrambler::search(trace::ResourceId id, uint64_t size) {
  // The buffer may hold inputs. With only their lowest bits changed, counts stay small.
  Bytes& gentle = masks_[id] = Bytes(std::min(size, most_bytes));
  for (size_t at = 0; at < gentle.size(); at += word_size) gentle[at] = 1;
  probe(id, word_size);
  // A second try leaves out the bytes of those words that the kernel does not store.
  for (int tries = 0; tries < 2 && masks_.contains(id); ++tries) {
    if (probe(id, 1)) return;
  }
  masks_.erase(id);
}

}  // namespace lockstep::replay
