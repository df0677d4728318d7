#include "replay/memory/parameters.h"

#include <fmt/core.h>

#include <algorithm>

namespace lockstep::replay {
namespace {

/// What to make of a word whose value is that of an address or a handle.
struct Reading {
  bool names_resource = false;
  bool certain = true;
};

bool is_unread(const module::WordUse& use) {
  return !(use.address || use.handle || use.copied || use.offset || use.number || use.opaque);
}

// A word that is unread or only copied can be relocated whatever it is: the comparison maps it back.

Reading read_address(const module::WordUse& use) {
  if (use.address || is_unread(use)) return {true, !use.number};
  if (use.opaque || use.offset) return {true, false};
  return {use.copied, !(use.copied && use.number)};
}

Reading read_tagged_handle(const module::WordUse& use) {
  const bool computed_with = use.number || use.offset || use.address;
  if (use.handle || use.copied || use.opaque) return {true, !computed_with};
  return {!computed_with, true};
}

Reading read_untagged_handle(const module::WordUse& use, uint32_t offset) {
  if (use.handle) return {true, !(use.number || use.offset || use.copied)};
  if (use.opaque) return {offset % sizeof(uint64_t) == 0, false};
  return {false, true};
}

module::WordUse use_at(const module::KernelUse* kernel, uint32_t offset) {
  if (kernel == nullptr) return {.opaque = true};
  const auto found = kernel->words.find(offset);
  return found == kernel->words.end() ? module::WordUse() : found->second;
}

const trace::Resource* resource_at_or_before(const trace::State& state, uint64_t address) {
  const trace::Resource* inside = state.resource_at(address);
  return inside != nullptr ? inside : state.resource_at(address - 1);
}

}  // namespace

Parameters relocate_parameters(ByteView recorded, const module::KernelUse* use, const trace::State& state,
                               const Relocation& relocation, std::span<const uint32_t> tensor_maps) {
  Parameters result{.bytes = Bytes(recorded.begin(), recorded.end())};
  for (uint32_t offset = 0; offset + sizeof(uint64_t) <= recorded.size(); offset += 4) {
    const auto map = std::ranges::find_if(
        tensor_maps, [&](uint32_t start) { return offset - start < trace::tensor_map_size; });
    if (map != tensor_maps.end() && *map != offset) continue;
    const auto word = load<uint64_t>(&recorded[offset]);
    const module::WordUse word_use =
        map != tensor_maps.end() ? module::WordUse{.address = true} : use_at(use, offset);
    const auto doubt = [&](std::string_view why) {
      if (result.doubt.empty())
        result.doubt = fmt::format("the word {:#x} at parameter byte {} {}", word, offset, why);
    };

    Reading reading;
    std::optional<uint64_t> moved;
    std::optional<Reference> reference;
    if (const auto object = state.objects().find(word); object != state.objects().end()) {
      reading =
          trace::is_tagged(word) ? read_tagged_handle(word_use) : read_untagged_handle(word_use, offset);
      moved = relocation.handle(word);
      reference = {offset, object->second.resource, object->second.view ? object->second.view->offset : 0,
                   word};
      if (moved && !reading.certain) doubt("may be a handle or a number");
    } else {
      const trace::Resource* resource = resource_at_or_before(state, word);
      moved = relocation.address(word);
      if (resource == nullptr && !moved) {
        if (word_use.address && looks_like_address(word))
          doubt("is used as an address, but of nothing recorded");
        continue;
      }
      reading = read_address(word_use);
      if (resource != nullptr) reference = {offset, resource->id, word - resource->address};
      if (moved && !reading.certain) doubt("may be an address, a number or both");
    }

    if (!reading.names_resource) continue;
    if (moved) store(&result.bytes[offset], *moved);
    if (reference) result.references.push_back(*reference);
    offset += 4;
  }
  return result;
}

}  // namespace lockstep::replay
