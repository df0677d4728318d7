#include "capture/interposer/reach.h"

#include <algorithm>

namespace lockstep::capture {
namespace {

using trace::page_size;
using trace::PageChange;
using trace::ResourceId;

/// Reading more pages of pointers than this would cost about as much as sweeping all memory.
constexpr size_t most_pages_read = 256;
/// Allocations lie end to end, so most pointers to a start are also one past the end of another. Only a small
/// one is worth sweeping on that chance.
constexpr uint64_t largest_neighbour = 16 << 20;

template <class Visit>
void for_each_word(ByteView bytes, const Visit& visit) {
  for (size_t at = 0; at + sizeof(uint64_t) <= bytes.size(); at += 4) visit(load<uint64_t>(&bytes[at]));
}

}  // namespace

template <class Visit>
void Reach::for_each_named(uint64_t word, const Visit& visit) const {
  if (trace::is_tagged(word)) {
    const auto object = resources_.objects().find(word);
    if (object != resources_.objects().end()) visit(object->second.resource);
    return;
  }
  if (!targets_.may_hold(word)) return;
  const std::optional<cuda::Memory> named = resources_.find(cuda::CUdeviceptr{word});
  if (named) visit(named->id);
  if (named && named->address != word) return;
  const std::optional<cuda::Memory> ended = resources_.find(cuda::CUdeviceptr{word - 1});
  if (ended && (!named || ended->size <= largest_neighbour)) visit(ended->id);
}

void Reach::add_target(const cuda::Memory& memory) {
  if (memory.array == nullptr) targets_.add(memory.address, memory.size);
}

void Reach::learn(ResourceId id, uint32_t page, ByteView bytes) {
  if (resources_.at(id).memory.array != nullptr) return;
  Pointers found;
  ResourceIds named{id};
  for_each_word(bytes, [&](uint64_t word) {
    bool is_new = false;
    for_each_named(word, [&](ResourceId target) { is_new |= named.insert(target).second; });
    if (is_new) found.words.push_back(word);
  });
  if (!found.words.empty()) {
    pointers_[id][page] = std::move(found);
  } else if (pointers_.contains(id)) {
    pointers_[id].erase(page);
  }
}

void Reach::learn(const std::vector<PageChange>& pages) {
  // No more entries are visited than have been added since the last time.
  if (pointers_.size() > 2 * resources_.live().size())
    std::erase_if(pointers_, [&](const auto& entry) { return !resources_.live().contains(entry.first); });

  std::map<Context*, std::pair<std::vector<PageChange>, std::vector<cuda::PageSpan>>> to_sift;
  for (auto page = pages.begin(); page != pages.end();) {
    const LiveResource& resource = resources_.at(page->resource);
    const auto known = pointers_.find(page->resource);
    auto& [changes, spans] = to_sift[resource.context];
    for (; page != pages.end() && page->resource == resource.memory.id; ++page) {
      if (known != pointers_.end()) known->second.erase(page->page);
      if (resource.memory.array != nullptr) continue;
      const uint64_t offset = uint64_t{page->page} * page_size;
      changes.push_back(*page);
      spans.push_back({resource.memory.address + offset,
                       static_cast<uint32_t>(std::min(resource.memory.size - offset, page_size))});
    }
  }
  for (const auto& [context, lists] : to_sift) learn_in(*context, lists.first, lists.second);
}

void Reach::learn_in(Context& context, std::span<const PageChange> pages,
                     std::span<const cuda::PageSpan> spans) {
  if (pages.empty()) return;
  const ContextScope scope(context);
  std::vector<PageChange> suspects;
  for (const size_t index : context.sift(spans, targets_, resources_.highest_handle()))
    suspects.push_back(pages[index]);
  if (suspects.size() > most_pages_read) {
    for (const PageChange& page : suspects) pointers_[page.resource][page.page].are_unknown = true;
    return;
  }
  Bytes bytes(suspects.size() * page_size);
  context.fingerprinter().fetch(suspects, bytes.data());
  for (size_t i = 0; i < suspects.size(); ++i)
    learn(suspects[i].resource, suspects[i].page, trace::page_of(bytes, i));
}

std::optional<ResourceIds> Reach::of(const trace::Operation& operation,
                                     std::span<const ResourceId> variables) {
  if (std::holds_alternative<trace::UnmodelledCall>(operation)) return std::nullopt;
  ResourceIds reached;
  std::vector<ResourceId> waiting;
  const auto add = [&](ResourceId id) {
    if (id != 0 && reached.insert(id).second) waiting.push_back(id);
  };
  const auto follow = [&](uint64_t word) { for_each_named(word, add); };

  const auto* launch = std::get_if<trace::Launch>(&operation);
  if (launch == nullptr) {
    const auto* copy = std::get_if<trace::Copy>(&operation);
    const ResourceId target =
        copy != nullptr ? copy->to.resource : std::get<trace::Fill>(operation).to.resource;
    if (target != 0) std::ranges::for_each(resources_.aliases_of(target), add);
    return reached;
  }
  for_each_word(launch->parameters, follow);
  std::ranges::for_each(variables, add);
  std::ranges::for_each(resources_.exposed(), add);
  // Nothing tells a handle with no tag from a small integer.
  for (const auto& [handle, object] : resources_.objects()) {
    if (trace::is_tagged(handle)) break;
    add(object.resource);
  }
  while (!waiting.empty()) {
    const ResourceId id = waiting.back();
    waiting.pop_back();
    std::ranges::for_each(resources_.aliases_of(id), add);
    // A tensor may run on through mappings that touch.
    if (const cuda::Memory& memory = resources_.at(id).memory; memory.is_mapping) {
      for (const cuda::CUdeviceptr address : {memory.address - 1, memory.address + memory.size}) {
        if (const auto next = resources_.find(address); next && next->is_mapping) add(next->id);
      }
    }
    const auto held = pointers_.find(id);
    if (held == pointers_.end()) continue;
    for (const auto& [page, pointers] : held->second) {
      if (pointers.are_unknown) return std::nullopt;
      std::ranges::for_each(pointers.words, follow);
    }
  }
  return reached;
}

}  // namespace lockstep::capture
