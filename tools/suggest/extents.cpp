#include "tools/suggest/extents.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "replay/check/targets.h"

namespace lockstep::tools {
namespace {

using trace::page_size;

/// If this many values in a row were all written, an unwritten one beside them is no part of the tensor.
constexpr uint64_t solid_run = 256;

/// One end of what a launch wrote.
struct End {
  uint64_t byte = 0;
  bool is_sharp = false;  ///< Otherwise the tensor may go on, with values that were written as they were.
};

/// One launch of an output's kernel. Bytes count from the start of the resource.
struct Sighting {
  trace::ResourceId resource = 0;
  uint64_t pointer = 0;
  uint64_t bound = 0;  ///< The launch's next pointer, or the end of the resource.
  std::optional<End> first;
  std::optional<End> last;  ///< One past the last value.
};

/// How far an end that is not sharp may be from the tensor's.
uint64_t slack_of(const Sighting& seen, const Output& output) {
  return (seen.last->byte - seen.first->byte) / 4 + 64 * output.value_bytes;
}

/// Reads one trace.
class Survey {
 public:
  Survey(const trace::Reader& reader, const std::vector<Output>& outputs) : reader_(reader) {
    for (const Output& output : outputs) by_kernel_.emplace(output.kernel, output);
    reader.for_each_event([&](const trace::Event& event) {
      state_.validate(event);
      if (const auto* step = std::get_if<trace::Step>(&event)) see(*step);
      if (const auto* contents = std::get_if<trace::Contents>(&event)) take_masks(contents->unwritten);
      state_.apply(event);
      return true;
    });
  }

  const std::vector<Sighting>& sightings(const Output& output) { return sightings_[output]; }

  /// The first place from `byte` on where something else starts or ends.
  uint64_t next_edge(const Sighting& seen, uint64_t byte) const {
    const auto edge = edges_.lower_bound({seen.resource, byte});
    return edge != edges_.end() && edge->first == seen.resource ? std::min(edge->second, seen.bound)
                                                                : seen.bound;
  }

 private:
  /// For each page, pairs of hashes from before and after a step: of its contents, and of its mask.
  using Versions = std::map<uint64_t, std::vector<std::pair<Hash, Hash>>>;

  void see(const trace::Step& step) {
    if (const auto* copy = std::get_if<trace::Copy>(&step.operation)) {
      for (const trace::Place& place : {copy->from, copy->to}) {
        edges_.emplace(place.resource, place.offset);
        if (copy->extent.bytes() == copy->extent.width)
          edges_.emplace(place.resource, place.offset + copy->extent.width);
      }
    } else if (std::holds_alternative<trace::Launch>(step.operation)) {
      for (const compare::Target& target : replay::targets_of(step, state_, reader_.header().goldens)) {
        for (const compare::ParameterPointer& pointer : target.pointers) see(step, target, pointer);
      }
    }
    take_masks(step.unwritten);
  }

  void see(const trace::Step& step, const compare::Target& target, const compare::ParameterPointer& pointer) {
    edges_.emplace(target.resource, pointer.target);
    for (auto [entry, end] = by_kernel_.equal_range(target.kernel); entry != end; ++entry) {
      const Output& output = entry->second;
      if (output.parameter_offset != pointer.offset) continue;
      Sighting seen{target.resource, pointer.target, target.bound_after(pointer.target)};
      const Versions pages = versions_of(step, seen);
      for (auto page = pages.begin(); page != pages.end() && !seen.first; ++page)
        seen.first = end_in(*page, seen, output.value_bytes, /*backwards=*/false);
      for (auto page = pages.rbegin(); page != pages.rend() && !seen.last; ++page)
        seen.last = end_in(*page, seen, output.value_bytes, /*backwards=*/true);
      sightings_[output].push_back(seen);
    }
  }

  void take_masks(const std::vector<trace::PageChange>& changes) {
    for (const auto& [resource, page, hash] : changes) masks_[resource].set_page(page, hash);
  }

  Versions versions_of(const trace::Step& step, const Sighting& seen) {
    Versions pages;
    const auto add = [&](const std::vector<trace::PageChange>& changes, const trace::LiveResource& before) {
      for (const auto& [resource, page, hash] : changes) {
        if (resource == seen.resource && page >= seen.pointer / page_size && page * page_size < seen.bound &&
            reader_.has_page(hash) && reader_.has_page(before.page(page))) {
          pages[page].emplace_back(before.page(page), hash);
        }
      }
    };
    add(step.changes, state_.live(seen.resource));
    add(step.unwritten, masks_[seen.resource]);
    return pages;
  }

  /// The first or the last value in the page that was written; nothing if none was.
  std::optional<End> end_in(const Versions::value_type& page, const Sighting& seen, uint64_t size,
                            bool backwards) const {
    const uint64_t base = page.first * page_size;
    const uint64_t bytes = std::min(page_size, state_.live(seen.resource).resource.size - base);
    const uint64_t from = std::max(base, seen.pointer);
    const uint64_t count = (std::min(base + bytes, seen.bound) - from) / size;
    std::vector<uint8_t> written(count);
    Bytes before(bytes);
    Bytes after(bytes);
    for (const auto& [old_hash, new_hash] : page.second) {
      reader_.read_page(old_hash, before);
      reader_.read_page(new_hash, after);
      for (uint64_t at = 0; at < count * size; ++at) {
        if (before[from - base + at] != after[from - base + at]) written[at / size] = 1;
      }
    }
    if (backwards) std::ranges::reverse(written);
    const auto first = std::ranges::find(written, 1);
    if (first == written.end()) return std::nullopt;
    const auto gap = std::find(first, written.end(), 0);
    const uint64_t skipped = first - written.begin();
    return End{
        from + size * (backwards ? count - skipped : skipped),
        static_cast<uint64_t>(gap - first) >= solid_run || std::find(gap, written.end(), 1) == written.end()};
  }

  const trace::Reader& reader_;
  trace::State state_;
  std::multimap<std::string, Output> by_kernel_;
  std::map<trace::ResourceId, trace::LiveResource> masks_;  ///< Of the bytes that nothing has written.
  std::set<std::pair<trace::ResourceId, uint64_t>>
      edges_;  ///< Where copies start and end, and launches point.
  std::map<Output, std::vector<Sighting>> sightings_;
};

/// The extent that one launch shows, if it shows both ends.
std::optional<Extent> extent_of(const Survey& survey, const Sighting& seen, const Output& output) {
  const uint64_t slack = slack_of(seen, output);
  const uint64_t start = seen.first->is_sharp ? seen.first->byte : seen.pointer;
  const uint64_t end = seen.last->is_sharp ? seen.last->byte : survey.next_edge(seen, seen.last->byte);
  if (seen.first->byte - start > slack || end - seen.last->byte > slack) return std::nullopt;
  return Extent{start - seen.pointer, round_down(end - seen.pointer, output.value_bytes)};
}

/// Whether the launch's output may well have this extent, and surely nothing else lies in it.
bool agrees(const Survey& survey, const Sighting& seen, const Output& output, const Extent& extent) {
  const uint64_t start = seen.pointer + extent.start;
  const uint64_t end = seen.pointer + extent.end;
  if (!seen.first) return end <= seen.bound;
  return start <= seen.first->byte && seen.last->byte <= end &&
         end <= survey.next_edge(seen, seen.last->byte) &&
         std::max(seen.first->byte - start, end - seen.last->byte) <= slack_of(seen, output);
}

}  // namespace

std::map<Output, Extent> find_extents(const std::vector<const trace::Reader*>& traces,
                                      const std::vector<Output>& outputs) {
  if (outputs.empty()) return {};
  std::vector<Survey> surveys;
  surveys.reserve(traces.size());
  for (const trace::Reader* reader : traces) surveys.emplace_back(*reader, outputs);
  std::map<Output, Extent> extents;
  for (const Output& output : outputs) {
    Extent all{UINT64_MAX, 0};
    for (Survey& survey : surveys) {
      for (const Sighting& seen : survey.sightings(output)) {
        if (const std::optional<Extent> one = seen.first ? extent_of(survey, seen, output) : std::nullopt)
          all = {std::min(all.start, one->start), std::max(all.end, one->end)};
      }
    }
    const auto all_agree = [&](Survey& survey) {
      return std::ranges::all_of(survey.sightings(output),
                                 [&](const Sighting& seen) { return agrees(survey, seen, output, all); });
    };
    if (all.start < all.end && std::ranges::all_of(surveys, all_agree)) extents[output] = all;
  }
  return extents;
}

}  // namespace lockstep::tools
