#include "tools/explain/earlier_steps.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "trace/describe.h"

namespace lockstep::explainer {
namespace {

using trace::page_size;

/// An event that wrote to a resource.
struct Write {
  uint64_t step = 0;
  std::string name;
  std::map<uint32_t, std::pair<Hash, Hash>> pages;  ///< Before and after.
  std::optional<std::pair<trace::Place, trace::Extent>> box;
};

bool is_in_box(uint64_t byte, const trace::Place& place, const trace::Extent& extent) {
  if (byte < place.offset || extent.bytes() == 0) return false;
  uint64_t rest = byte - place.offset;
  if (place.slice_pitch != 0)
    rest -= std::min(rest / place.slice_pitch, extent.depth - 1) * place.slice_pitch;
  if (place.row_pitch != 0) rest -= std::min(rest / place.row_pitch, extent.height - 1) * place.row_pitch;
  return rest < extent.width;
}

std::map<trace::ResourceId, std::vector<Write>> writes_before(const trace::Reader& reader, uint64_t last,
                                                              const std::vector<Origin*>& origins) {
  std::map<trace::ResourceId, std::vector<Write>> writes;
  for (const Origin* origin : origins) {
    if (origin->resource != 0) writes.try_emplace(origin->resource);
  }
  if (writes.empty()) return writes;
  trace::State state;
  reader.for_each_event([&](const trace::Event& event) {
    const auto* step = std::get_if<trace::Step>(&event);
    const auto* contents = std::get_if<trace::Contents>(&event);
    if (step != nullptr && step->number >= last) return false;
    state.validate(event);
    std::map<trace::ResourceId, Write> own;
    if (step != nullptr || contents != nullptr) {
      for (const auto& [id, page, hash] : step != nullptr ? step->changes : contents->pages) {
        if (writes.contains(id)) own[id].pages[page] = {state.live(id).page(page), hash};
      }
    }
    if (step != nullptr) {
      if (const auto* copy = std::get_if<trace::Copy>(&step->operation))
        own[copy->to.resource].box = {copy->to, copy->extent};
      if (const auto* fill = std::get_if<trace::Fill>(&step->operation))
        own[fill->to.resource].box = {fill->to, fill->extent};
      const auto* launch = std::get_if<trace::Launch>(&step->operation);
      for (auto& [id, write] : own) {
        write.step = step->number;
        write.name =
            launch != nullptr ? state.kernel(launch->kernel).name : trace::operation_name(step->operation);
      }
    }
    for (auto& [id, write] : own) {
      if (writes.contains(id)) writes[id].push_back(std::move(write));
    }
    state.apply(event);
    return true;
  });
  return writes;
}

/// Reads each page once, as far as a few megabytes allow.
class Pages {
 public:
  explicit Pages(const trace::Reader& reader) : reader_(reader) {}

  /// True too if the trace keeps only hashes.
  bool may_differ(const Hash& one, const Hash& other, uint64_t offset, uint64_t size) {
    if (!reader_.has_page(one) || !reader_.has_page(other)) return true;
    if (pages_.size() > 256) pages_.clear();
    return std::memcmp(&read(one)[offset], &read(other)[offset], std::min(size, page_size - offset)) != 0;
  }

 private:
  const Bytes& read(const Hash& hash) {
    const auto [entry, is_new] = pages_.try_emplace(hash, page_size);
    if (is_new) reader_.read_page(hash, entry->second);
    return entry->second;
  }

  const trace::Reader& reader_;
  std::unordered_map<Hash, Bytes> pages_;
};

}  // namespace

void find_earlier_steps(const trace::Reader& reader, uint64_t step, const std::vector<Origin*>& origins) {
  const std::map<trace::ResourceId, std::vector<Write>> writes = writes_before(reader, step, origins);
  Pages pages(reader);
  for (Origin* origin : origins) {
    if (origin->resource == 0) continue;
    const auto reaches_it = [&](const Write& write) {
      if (!origin->byte) return true;
      if (write.box) return is_in_box(*origin->byte, write.box->first, write.box->second);
      const auto page = write.pages.find(*origin->byte / page_size);
      return page != write.pages.end() && pages.may_differ(page->second.first, page->second.second,
                                                           *origin->byte % page_size, origin->size);
    };
    const std::vector<Write>& all = writes.at(origin->resource);
    const auto last = std::find_if(all.rbegin(), all.rend(), reaches_it);
    if (last == all.rend()) continue;
    origin->step = last->step;
    origin->step_name = last->name;
  }
}

}  // namespace lockstep::explainer
