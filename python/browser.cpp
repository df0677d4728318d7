#include "python/browser.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/text_file.h"
#include "replay/check/targets.h"
#include "trace/describe.h"
#include "trace/seek.h"

namespace lockstep::python {

using trace::page_size;

Browser::Browser(const std::string& path, const std::string& policy, std::function<void()> poll)
    : reader_(path), poll_(std::move(poll)), facts_(reader_, state_) {
  // Not load_policy(): its metrics are of no use here.
  if (!policy.empty()) policy_ = compare::parse_policy(read_text_file(policy), policy);
}

std::vector<std::string> Browser::calls() const {
  std::vector<std::string> calls;
  reader_.for_each_call([&](const trace::Call& call) {
    poll_();
    calls.push_back(replay::to_python(call));
  });
  return calls;
}

std::optional<size_t> Browser::index_of(uint64_t number) {
  if (numbers_.empty() || number < numbers_.front() || number > numbers_.back()) {
    constexpr size_t read_ahead = 8192;
    const trace::Checkpoint start = checkpoint_before(reader_, number);
    numbers_.clear();
    first_numbered_ = start.position.steps;
    size_t later = 0;
    try {
      for_each_event_after(reader_, start, [&](const trace::Event& event) {
        poll_();
        const auto* step = std::get_if<trace::Step>(&event);
        if (step != nullptr) numbers_.push_back(step->number);
        return step == nullptr || step->number < number || ++later < read_ahead;
      });
    } catch (const trace::Damaged&) {
      if (numbers_.empty() || numbers_.back() < number) throw;  // Otherwise only reading ahead met it.
    }
  }
  const auto found = std::ranges::lower_bound(numbers_, number);
  if (found == numbers_.end() || *found != number) return std::nullopt;
  return first_numbered_ + (found - numbers_.begin());
}

std::vector<std::pair<uint64_t, uint64_t>> Browser::frames() const {
  std::vector<std::pair<uint64_t, uint64_t>> frames;
  reader_.for_each_event([&](const trace::Event& event) {
    poll_();
    const auto* step = std::get_if<trace::Step>(&event);
    if (step == nullptr) return true;
    if (frames.empty() || frames.back().first != step->frame) frames.emplace_back(step->frame, 0);
    ++frames.back().second;
    return true;
  });
  return frames;
}

void Browser::start_over(uint64_t steps_before) {
  const trace::Checkpoint start = last_checkpoint(
      reader_, [&](const trace::Position& position) { return position.steps <= steps_before; });
  state_ = {};
  for (const trace::Event& event : start.events) state_.apply(event);
  hints_.clear();
  next_chunk_ = start.position.event_chunks;
  events_.clear();
  applied_ = 0;
  steps_applied_ = start.position.steps;
  has_noted_next_ = false;
}

const trace::Event* Browser::next_event() {
  const std::vector<trace::EventChunk>& chunks = reader_.index().event_chunks;
  while (applied_ == events_.size()) {
    if (next_chunk_ == chunks.size()) return nullptr;
    events_ = reader_.read_events(chunks[next_chunk_++]);
    applied_ = 0;
  }
  return &events_[applied_];
}

const trace::Step& Browser::seek(size_t index) {
  // The last checkpoint but one, so that there are always some launches to take hints from.
  uint64_t start = 0;
  uint64_t nearest = 0;
  for (const auto& [offset, position] : reader_.index().checkpoints) {
    if (position.steps <= index) start = std::exchange(nearest, position.steps);
  }
  if (std::exchange(started_after_, std::nullopt) != start || index < steps_applied_) start_over(start);
  while (const trace::Event* event = next_event()) {
    poll_();
    const auto* step = std::get_if<trace::Step>(event);
    if (step != nullptr && !std::exchange(has_noted_next_, true)) {
      state_.validate(*event);
      note_hints(*step);
    }
    if (step != nullptr && steps_applied_ == index) {
      started_after_ = start;
      return *step;
    }
    state_.apply(*event);
    if (const auto* destroy = std::get_if<trace::DestroyResource>(event)) hints_.erase(destroy->id);
    steps_applied_ += step != nullptr ? 1 : 0;
    ++applied_;
    has_noted_next_ = false;
  }
  fail("{} holds only {} steps", reader_.file().path().string(), steps_applied_);
}

void Browser::note_hints(const trace::Step& step) {
  const auto* launch = std::get_if<trace::Launch>(&step.operation);
  if (launch == nullptr) return;
  for (const compare::Target& target : replay::targets_of(step, state_, trace::Goldens::steps)) {
    if (target.layout) continue;
    std::map<uint64_t, Hints>& places = hints_[target.resource];
    const bool changed = std::ranges::count(step.changes, target.resource, &trace::PageChange::resource) != 0;
    for (const compare::ParameterPointer& pointer : target.pointers) {
      auto& writers = places[pointer.target].writers;
      if (!changed) continue;
      std::erase(writers, std::pair(launch->kernel, pointer.offset));
      writers.emplace_back(launch->kernel, pointer.offset);
    }
    const std::vector<compare::RuleMatch> matches = match_rules(policy_, target);
    // Backwards, since the first rule counts.
    for (auto match = matches.rbegin(); match != matches.rend(); ++match) {
      if (match->problem.empty() && match->rule->type) places[match->offset].declared = match->layout;
    }
  }
}

std::optional<image::Element> Browser::stored_element(const Hints& hints) {
  for (auto writer = hints.writers.rbegin(); writer != hints.writers.rend(); ++writer) {
    const trace::Kernel& kernel = state_.kernel(writer->first);
    if (!state_.modules().contains(kernel.module)) continue;
    const std::map<uint32_t, std::string> types = facts_.stored_types(kernel);
    if (types.contains(writer->second)) return image::parse_element(types.at(writer->second));
  }
  return std::nullopt;
}

std::string Browser::step(size_t index) {
  const trace::Step& step = seek(index);
  return replay::to_python(step, state_);
}

std::vector<std::string> Browser::resources(size_t index) {
  seek(index);
  std::vector<std::string> resources;
  for (const auto& [id, live] : state_.resources())
    resources.push_back(replay::to_python(replay::start_of(live.resource)));
  return resources;
}

std::string Browser::locate(size_t index, uint64_t word) {
  seek(index);
  return replay::to_python(replay::locate(word, state_));
}

std::string Browser::typed(size_t index, trace::ResourceId id, uint64_t offset, bool whole) {
  const trace::Step& step = seek(index);
  if (!state_.resources().contains(id)) fail("there is no resource {} at step {}", id, step.number);
  replay::Pointee target = replay::start_of(state_.live(id).resource);
  target.offset = offset;
  const std::map<uint64_t, Hints>& places = hints_[id];
  const auto place = places.find(offset);
  if (target.layout || place == places.end() || (whole && places.size() > 1))
    return replay::to_python(target);

  const uint64_t size = target.resource->size;
  if (place->second.declared) {
    target.layout = place->second.declared;
  } else if (const std::optional<image::Element> element = stored_element(place->second)) {
    const uint64_t end = std::next(place) == places.end() ? size : std::next(place)->first;
    target.layout = {.element = *element, .width = (end - offset) / element_bytes(*element)};
  }
  if (whole && target.layout && target.layout->rows() * target.layout->pitch() != size) target.layout.reset();
  return replay::to_python(target);
}

void Browser::read(size_t index, bool after, trace::ResourceId id, uint64_t offset, MutableByteView into) {
  const trace::Step& step = seek(index);
  const trace::LiveResource& live = state_.live(id);
  const std::string label = describe(live.resource);
  if (!fits(offset, into.size(), live.resource.size))
    fail("{} ends before byte {}", label, offset + into.size());
  if (reader_.header().goldens == trace::Goldens::readbacks)
    fail("the trace has no data for {}: it was recorded with --goldens readbacks", label);
  if (state_.blind_spot())
    fail("{} is not known at step {}: {}", label, step.number, explain(*state_.blind_spot()));
  std::map<uint32_t, Hash> changed;
  for (const trace::PageChange& change : step.changes) {
    if (after && change.resource == id) changed[change.page] = change.hash;
  }
  Bytes page(page_size);
  while (!into.empty()) {
    poll_();
    const auto number = static_cast<uint32_t>(offset / page_size);
    const Hash& hash = changed.contains(number) ? changed.at(number) : live.page(number);
    if (!reader_.has_page(hash))
      fail("the trace keeps only a hash of {} {} step {}", label, after ? "after" : "before", step.number);
    const uint64_t skipped = offset % page_size;
    const uint64_t count = std::min<uint64_t>(page_size - skipped, into.size());
    reader_.read_page(hash, MutableByteView(page).first(skipped + count));
    std::copy_n(&page[skipped], count, into.begin());
    into = into.subspan(count);
    offset += count;
  }
}

Bytes Browser::host_data(size_t index) {
  const trace::Step& step = seek(index);
  const auto* copy = std::get_if<trace::Copy>(&step.operation);
  if (copy == nullptr || !(copy->from.on_host() || copy->to.on_host()))
    fail("step {} is neither an upload nor a readback", step.number);
  return reader_.read_blob(copy->host_data);
}

}  // namespace lockstep::python
