#include "module/analysis/flow_findings.h"

namespace lockstep::module::flow {

void Findings::mark(Source source, ByteMask mask, Flag flag) {
  for (int i = 0; i < 8; ++i) {
    const Source byte = source + i;
    if ((mask >> i & 1) == 0) continue;
    if (is_moved(byte) && flag == copied) {
      stored_moved_.insert(unmoved(byte));
    } else if (is_moved(byte)) {
      return mark(unmoved(byte), whole, flag);
    } else if (static_cast<uint64_t>(byte) < bytes_.size()) {
      bytes_[byte] |= flag;
    }
  }
}

void Findings::mark(const Value& value, Flag flag) {
  for (const auto& [source, mask] : value.pieces) mark(source, mask, flag);
}

std::vector<Source> Findings::take_words(const Value& value, Flag otherwise) {
  std::vector<Source> words;
  for (const auto& [source, mask] : value.pieces) {
    // A word at an odd offset is one that relocation cannot be told about.
    mark(source, mask, mask != whole ? otherwise : source % 4 != 0 ? opaque : read);
    if (mask == whole) words.push_back(is_moved(source) ? unmoved(source) : source);
  }
  return words;
}

void Findings::used_as_address(const Value& value) {
  for (const Source word : take_words(value, number)) addresses_.insert(word);
}

void Findings::accessed_through(const Value& value, bool reads, bool writes) {
  for (const Source word : take_words(value, number)) {
    addresses_.insert(word);
    if (reads) read_through_.insert(word);
    if (writes) written_through_.insert(word);
  }
}

void Findings::used_as_handle(const Value& value, bool reads) {
  for (const Source word : take_words(value, opaque)) {
    handles_.insert(word);
    if (reads) sampled_.insert(word);
  }
  if (value.pieces.contains(loaded)) handles_.insert(loaded);
}

void Findings::lost_track_of_bytes(uint64_t first, uint64_t count) {
  for (uint64_t i = first; i < first + count && i < bytes_.size(); ++i) bytes_[i] |= opaque;
}

void Findings::added_to(const Value& value) {
  take_words(value, number);
}

void Findings::related(const Value& first, const Value& second) {
  std::vector<Source> words = take_words(first, number), others = take_words(second, number);
  // Each load has a source of its own for this; the common one would relate all loads to each other.
  std::erase(words, loaded);
  std::erase(others, loaded);
  if (words.empty() || others.empty()) return;
  words.insert(words.end(), others.begin(), others.end());
  for (const Source word : words) {
    relations_[word].insert(words.front());
    relations_[words.front()].insert(word);
  }
}

std::set<Source> Findings::related_to(std::set<Source> words) const {
  std::vector<Source> pending(words.begin(), words.end());
  while (!pending.empty()) {
    const auto found = relations_.find(pending.back());
    pending.pop_back();
    if (found == relations_.end()) continue;
    for (const Source word : found->second) {
      if (words.insert(word).second) pending.push_back(word);
    }
  }
  return words;
}

KernelUse Findings::summarize() const {
  const std::set<Source> addresses = related_to(addresses_);
  std::set<Source> sites;
  for (auto site = relations_.lower_bound(load_site(0)); site != relations_.end(); ++site)
    sites.insert(site->first);
  // What is held against a word in memory must move if that word does, which is not known here.
  const std::set<Source> held_against_memory = related_to(sites);

  KernelUse use{.follows_loaded_pointers = stray_address_ ||
                                           addresses.lower_bound(load_site(0)) != addresses.end() ||
                                           addresses.contains(loaded),
                .uses_loaded_handles = handles_.contains(loaded),
                .takes_function_addresses = takes_function_addresses_,
                .calls_through_pointers = calls_through_pointers_};
  for (uint32_t offset = 0; offset + 8 <= bytes_.size(); offset += 4) {
    uint8_t any = 0, all = 0xff;
    for (uint32_t i = offset; i < offset + 8; ++i) {
      any |= bytes_[i];
      all &= bytes_[i];
    }
    WordUse word{.address = addresses.contains(offset),
                 .read = read_through_.contains(offset),
                 .written = written_through_.contains(offset),
                 .handle = handles_.contains(offset),
                 .copied = (all & copied) != 0,
                 .offset = stored_moved_.contains(offset),
                 .sampled = sampled_.contains(offset)};
    const bool doubtful = held_against_memory.contains(offset) || (stray_address_ && (all & number) != 0);
    word.opaque = (any & opaque) != 0 || (doubtful && !word.address);
    const bool explained = word.address || word.handle || word.copied || word.offset || word.opaque;
    word.number = (any & number) != 0 || (any != 0 && !explained);
    use.words.emplace(offset, word);
  }
  return use;
}

}  // namespace lockstep::module::flow
