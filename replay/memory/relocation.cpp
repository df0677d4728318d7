#include "replay/memory/relocation.h"

#include <algorithm>

namespace lockstep::replay {
namespace {

std::optional<uint64_t> find_handle(const std::map<uint64_t, uint64_t>& handles, uint64_t handle) {
  const auto found = handles.find(handle);
  if (found == handles.end()) return std::nullopt;
  return found->second;
}

/// `replace(word, offset)` gives the word's new value, if it has one. Replaced words never overlap.
template <class Replace>
size_t replace_words(MutableByteView bytes, Replace replace) {
  size_t count = 0;
  for (size_t at = 0; at + sizeof(uint64_t) <= bytes.size(); at += 4) {
    if (const std::optional<uint64_t> word = replace(load<uint64_t>(&bytes[at]), at)) {
      store(&bytes[at], *word);
      at += 4;
      ++count;
    }
  }
  return count;
}

}  // namespace

void Relocation::RangeMap::add(uint64_t start, const Destination& destination) {
  ranges_[start] = destination;
  lowest_ = std::min(lowest_, start);
  highest_ = std::max(highest_, start + destination.size);
}

std::optional<Relocation::RangeMap::Destination> Relocation::RangeMap::remove(uint64_t start) {
  const auto node = ranges_.extract(start);
  if (!node) return std::nullopt;
  return node.mapped();
}

std::optional<uint64_t> Relocation::RangeMap::search(uint64_t address) const {
  const auto after = ranges_.upper_bound(address);
  if (after == ranges_.begin()) return std::nullopt;
  const auto& [start, destination] = *std::prev(after);
  if (address - start > destination.size) return std::nullopt;
  return destination.start + (address - start);
}

void Relocation::add_range(uint64_t recorded, uint64_t size, uint64_t actual) {
  if (recorded == actual) return;
  to_engine_.add(recorded, {size, actual});
  to_recorded_.add(actual, {size, recorded});
  ++added_;
}

void Relocation::remove_range(uint64_t recorded) {
  if (const auto destination = to_engine_.remove(recorded)) to_recorded_.remove(destination->start);
}

void Relocation::add_handle(uint64_t recorded, uint64_t actual) {
  // Both values may have belonged to objects that are gone.
  to_engine_handles_.erase(recorded);
  to_recorded_handles_.erase(actual);
  if (recorded == actual) return;
  to_engine_handles_[recorded] = actual;
  if (trace::is_tagged(recorded)) {
    to_recorded_handles_[actual] = recorded;
  } else {
    moved_untagged_ = true;
  }
  ++added_;
}

std::optional<uint64_t> Relocation::handle(uint64_t recorded) const {
  return find_handle(to_engine_handles_, recorded);
}

bool Relocation::finds_moved(ByteView recorded) const {
  for (size_t at = 0; at + sizeof(uint64_t) <= recorded.size(); at += 4) {
    const auto word = load<uint64_t>(&recorded[at]);
    if (trace::is_tagged(word) ? handle(word) : address(word)) return true;
  }
  return false;
}

size_t Relocation::to_engine(MutableByteView bytes) const {
  if (empty()) return 0;
  return replace_words(
      bytes, [&](uint64_t word, size_t) { return trace::is_tagged(word) ? handle(word) : address(word); });
}

size_t Relocation::to_recorded(MutableByteView bytes) const {
  if (empty()) return 0;
  return replace_words(bytes, [&](uint64_t word, size_t) {
    const std::optional<uint64_t> recorded = to_recorded_.find(word);
    return recorded || word >> 32 == 0 ? recorded : find_handle(to_recorded_handles_, word);
  });
}

void Relocation::match_golden(MutableByteView actual, ByteView golden) const {
  if (empty()) return;
  replace_words(actual, [&](uint64_t word, size_t at) -> std::optional<uint64_t> {
    const auto recorded = load<uint64_t>(&golden[at]);
    if (word == recorded) return std::nullopt;
    if ((trace::is_tagged(recorded) ? handle(recorded) : address(recorded)) != word) return std::nullopt;
    return recorded;
  });
}

}  // namespace lockstep::replay
