#include "replay/check/rerun.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/memory_limit.h"
#include "engine/cpu/cpu_engine.h"

namespace lockstep::replay {
namespace {

using Kind = Rerun::Outcome::Kind;

/// The plan does not list the launches that a native engine replaces.
std::set<trace::ModuleId> modules_of(const trace::Reader& reader, const Plan& plan) {
  std::set<trace::ModuleId> modules;
  for (const auto& [kernel, module] : plan.launched) modules.insert(module);
  if (plan.runs.engines().empty()) return modules;
  reader.for_each_event([&](const trace::Event& event) {
    if (const auto* module = std::get_if<trace::Module>(&event)) modules.insert(module->id);
    const auto* step = std::get_if<trace::Step>(&event);
    return step == nullptr || step->number < plan.last_step;
  });
  return modules;
}

/// Two reruns hold a copy each, beside the engine that is being replayed on.
void require_room(const trace::State& state) {
  uint64_t pages = 0;
  for (const auto& [id, live] : state.resources()) pages += live.pages.size();
  require_memory(3 * pages * trace::page_size, "that");
}

}  // namespace

Rerun::Rerun(const trace::Reader& reader, const Plan& plan, const trace::Checkpoint& start,
             const Moves& moves, std::chrono::milliseconds time_limit)
    : plan_(plan),
      moves_(moves),
      time_limit_(time_limit),
      engine_(engine::cpu::create({.time_limit = time_limit},
                                  {.place = [this](uint64_t recorded) { return place(recorded); },
                                   .place_variable = [this] { return place(variable_address_); }})),
      replica_(*engine_, reader, plan.regions, modules_of(reader, plan)),
      memory_(replica_, Poison::Use::none),
      next_chunk_(start.position.event_chunks) {
  for (const trace::Event& event : start.events) commit(event, false);
  replica_.placement.resume_after(start.position.last_step);
}

uint64_t Rerun::place(uint64_t recorded) const {
  const auto found = moves_.find({replica_.placement.events(), recorded});
  return found == moves_.end() ? recorded : found->second;
}

void Rerun::commit(const trace::Event& event, bool executed) {
  if (const auto* resource = std::get_if<trace::Resource>(&event)) variable_address_ = resource->address;
  replica_.placement.apply(event);
  memory_.note(event, executed);
  replica_.state.apply(event);
}

const trace::Step& Rerun::next() {
  for (;; commit(event(), false)) {
    for (; next_event_ == events_.size(); next_event_ = 0)
      events_ = replica_.reader.read_events(replica_.reader.index().event_chunks.at(next_chunk_++));
    replica_.state.validate(events_[next_event_++]);
    if (!std::holds_alternative<trace::Step>(event())) continue;
    position_ = step().number;
    return step();
  }
}

std::string Rerun::kernel_name() const {
  const auto* launch = std::get_if<trace::Launch>(&step().operation);
  return launch != nullptr ? replica_.state.kernel(launch->kernel).name : "";
}

bool Rerun::writes_addresses() {
  const Relocation& relocation = replica_.placement.relocation();
  Bytes bytes(trace::page_size);
  return std::ranges::any_of(step().changes, [&](const trace::PageChange& change) {
    if (!relocation.may_alter(replica_.state.live(change.resource).resource)) return false;
    replica_.reader.read_page(change.hash, bytes);
    return relocation.to_engine(bytes) != 0;
  });
}

bool Rerun::left_recorded_addresses() {
  const Relocation& relocation = replica_.placement.relocation();
  return std::ranges::any_of(step().changes, [&](const trace::PageChange& change) {
    const trace::Resource& resource = replica_.state.live(change.resource).resource;
    if (!relocation.may_alter(resource) || !replica_.placement.has_resource(resource.id)) return false;
    const Window window(resource, change.page, 1, true);
    Bytes bytes(window.size());
    engine_->read(resource.id, window.start, bytes);
    return relocation.to_engine(bytes) != 0;
  });
}

Rerun::Outcome Rerun::run() {
  Outcome outcome;
  bool committed = false;
  try {
    Bytes received = execute(outcome);
    commit(event(), true);
    committed = true;
    compare(std::move(received), outcome);
    return outcome;
  } catch (const engine::Fault& fault) {
    const bool is_late = std::chrono::duration<double>(outcome.seconds) >= time_limit_;
    outcome.kind = is_late ? Kind::too_slow : Kind::faulted;
    outcome.reason = fault.what();
  } catch (const Unsupported& error) {
    outcome.kind = Kind::unsupported;
    outcome.reason = error.what();
  }
  memory_.mark_dirty(step());
  if (!committed) commit(event(), false);
  return outcome;
}

Bytes Rerun::execute(Outcome& outcome) {
  const auto* launch = std::get_if<trace::Launch>(&step().operation);
  if (launch != nullptr) replica_.modules.require(replica_.state.kernel(launch->kernel));
  if (std::has_single_bit(++steps_run_)) require_room(replica_.state);
  if (replica_.reader.header().goldens == trace::Goldens::steps) {
    memory_.restore_golden();
  } else {
    memory_.load_inputs(plan_.keeps_drift_beside_inputs());
  }

  const std::vector<engine::AliasGroup> aliases = replica_.placement.alias_groups();
  Bytes received;
  if (launch != nullptr) {
    Parameters parameters = replica_.relocate(*launch);
    replica_.require(parameters.references);
    trace::Launch relocated = *launch;
    relocated.parameters = std::move(parameters.bytes);
    const auto start = std::chrono::steady_clock::now();
    const auto stop = [&](Outcome* timed) {
      timed->seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    const std::unique_ptr<Outcome, decltype(stop)> stopwatch(&outcome, stop);
    engine_->launch(replica_.state.kernel(launch->kernel), relocated);
  } else if (const auto* copy = std::get_if<trace::Copy>(&step().operation)) {
    replica_.placement.require_resource(copy->from.resource);
    replica_.placement.require_resource(copy->to.resource);
    Bytes host = copy->from.on_host() ? memory_.upload_data(*copy) : Bytes(copy->host_data.size);
    engine_->copy(*copy, host);
    if (copy->to.on_host() && memory_.check_readback(*copy, host)) received = std::move(host);
  } else if (const auto* fill = std::get_if<trace::Fill>(&step().operation)) {
    replica_.placement.require_resource(fill->to.resource);
    engine_->fill(*fill);
  }
  for (const engine::AliasGroup& group : aliases) group.merge();
  return received;
}

void Rerun::compare(Bytes received, Outcome& outcome) {
  // A wrong pointer has not been mapped back yet, and is the same at both placements.
  const auto add = [&](PageId page, Bytes& bytes, const Hash& if_empty) {
    replica_.placement.relocation().to_recorded(bytes);
    const std::array link{outcome.digest, Hash{page.first, page.second},
                          bytes.empty() ? if_empty : hash128(bytes)};
    outcome.digest = hash128({reinterpret_cast<const uint8_t*>(link.data()), sizeof link});
    outcome.kind = Kind::differed;
  };
  if (!received.empty()) add({}, received, {});
  if (replica_.reader.header().goldens == trace::Goldens::readbacks) return memory_.mark_dirty(step());
  TouchedPages touched;
  memory_.compare_step(step(), {}, touched);
  for (auto& [id, pages] : touched) {
    for (auto& [index, page] : pages) {
      if (!page.differs) continue;
      Bytes bytes(page.actual.view().begin(), page.actual.view().end());
      add({id, index}, bytes, page.digest);
    }
  }
}

}  // namespace lockstep::replay
