#include "replay/memory/parameters.h"

#include <fmt/core.h>

#include <algorithm>

namespace lockstep::replay {
namespace {

// Whether to relocate a word whose value is that of an address or a handle. One that is unread or only copied
// can be relocated whatever it is: the comparison maps it back.

bool is_address(const module::WordUse& use) {
  return use.address || use.opaque || use.offset || use.copied || !(use.number || use.handle);
}

bool is_tagged_handle(const module::WordUse& use) {
  return use.handle || use.copied || use.opaque || !(use.number || use.offset || use.address);
}

bool is_untagged_handle(const module::WordUse& use, uint32_t offset) {
  return use.handle || (use.opaque && offset % sizeof(uint64_t) == 0);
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

    std::optional<uint64_t> moved;
    std::optional<Reference> reference;
    if (const auto object = state.objects().find(word); object != state.objects().end()) {
      if (!(trace::is_tagged(word) ? is_tagged_handle(word_use) : is_untagged_handle(word_use, offset)))
        continue;
      moved = relocation.handle(word);
      reference = {offset, object->second.resource, object->second.view ? object->second.view->offset : 0,
                   word};
    } else {
      const trace::Resource* resource = resource_at_or_before(state, word);
      moved = relocation.address(word);
      if (resource == nullptr && !moved) {
        if (word_use.address && looks_like_address(word) && result.doubt.empty()) {
          result.doubt = fmt::format(
              "the word {:#x} at parameter byte {} is used as an address, but of nothing recorded", word,
              offset);
        }
        continue;
      }
      if (!is_address(word_use)) continue;
      if (resource != nullptr) reference = {offset, resource->id, word - resource->address};
    }

    if (moved) store(&result.bytes[offset], *moved);
    if (reference) result.references.push_back(*reference);
    offset += 4;
  }
  return result;
}

}  // namespace lockstep::replay
