#include "tools/explain/stage.h"

#include <algorithm>

#include "engine/cpu/cpu_engine.h"
#include "engine/table.h"
#include "trace/describe.h"
#include "trace/seek.h"

namespace lockstep::explainer {

using trace::page_size;

Value Sample::at(const Place& place) const {
  const ByteView part = ByteView(bytes).subspan(place.offset - offset, place.size);
  return {.bits = {part.begin(), part.end()}, .element = place.element};
}

Stage::Stage(const trace::Reader& reader, const Setup& setup, replay::Moves moves)
    : reader_(reader),
      moves_(std::move(moves)),
      options_{.engine = setup.engine,
               .selection = {.steps = {setup.step, setup.step}},
               .poison = setup.poison,
               .time_limit = setup.time_limit},
      plan_(replay::make_plan(reader, options_)),
      engine_(start_engine(setup)),
      executor_(std::make_unique<replay::Executor>(*engine_, reader, options_, plan_, no_natives_)) {
  executor_->start_at(plan_.start);
  for_each_event_after(reader, plan_.start, [&](const trace::Event& event) {
    const auto* step = std::get_if<trace::Step>(&event);
    if (step != nullptr && step->number == setup.step) {
      step_ = *step;
      return false;
    }
    if (step != nullptr && plan_.mode == compare::Mode::chained) {
      run_earlier(event);
    } else {
      executor_->pass(event);
    }
    return true;
  });
  const auto* launch = std::get_if<trace::Launch>(&step_.operation);
  if (launch == nullptr) fail<Unsupported>("step {} is no launch", setup.step);
  if (const auto& spot = state().blind_spot()) throw Unsupported(trace::explain(*spot));
  executor_->load_memory(step_);
  replay::Parameters parameters = replica().relocate(*launch);
  replica().require(parameters.references);
  launch_ = *launch;
  launch_.parameters = std::move(parameters.bytes);
  if (launch_.limits != trace::Limits()) engine_->set_limits(launch_.limits);
}

std::unique_ptr<engine::Engine> Stage::start_engine(const Setup& setup) {
  engine::Settings settings{.library = setup.library,
                            .relocate = setup.relocate,
                            .time_limit = setup.time_limit,
                            .allow_gfx_override = setup.allow_gfx_override};
  if (engine::traits(setup.engine).hands_over) settings.hashing_problem = "the shim's compiler is in doubt";
  for (const replay::Region& region : plan_.regions) settings.ranges.push_back(region.range);
  if (moves_.empty()) return engine::create(setup.engine, settings);
  const auto place = [this](uint64_t recorded) {
    const auto found = moves_.find({replica().placement.events(), recorded});
    return found == moves_.end() ? recorded : found->second;
  };
  return engine::cpu::create(settings, {.place = place});
}

void Stage::run_earlier(const trace::Event& event) {
  compare::StepResult result{.step = std::get<trace::Step>(event).number};
  executor_->execute(event, result, {[](const std::string&) {}, [] {}});
  if (result.status != compare::Status::matched) {
    fail<Unsupported>("the trace lacks its inputs, and step {} before it does not match on the {} engine",
                      result.step, options_.engine);
  }
}

std::string Stage::recorded_ptx() const {
  const Bytes image = reader_.read_blob(state().modules().at(kernel().module).image);
  return replay::readable_ptx(image, reader_.device());
}

void Stage::load(const replay::Replacement& replacement) {
  const bool has_code = state().modules().at(kernel().module).image.size != 0;
  variables_ = std::make_unique<replay::VariableHistory>(replica(), step_.number);
  try {
    file_ = std::make_unique<replay::LoadedFile>(replacement, kernel(), replica(), *variables_);
    replacement_ =
        load_device_kernel(*file_, kernel().name, {.kernel = kernel(), .has_code = has_code}, *engine_);
  } catch (const Error& error) {
    throw Unsupported(error.what());
  }
}

void Stage::launch(bool replaced) {
  if (replaced) {
    replacement_->launch(launch_, step_.number);
    return;
  }
  load_recorded();
  engine_->launch(kernel(), launch_);
}

Sample Stage::read(const Place& place) {
  const trace::Resource& resource = state().live(place.resource).resource;
  // Whole texels, and the whole of any pointer that the place is a part of.
  const uint64_t unit =
      resource.kind == trace::ResourceKind::array ? resource.shape.format.bytes() : sizeof(uint64_t);
  Sample sample{round_down(place.offset, unit)};
  sample.bytes.resize(std::min(round_up(place.offset + place.size, unit), resource.size) - sample.offset);
  engine_->read(place.resource, sample.offset, sample.bytes);
  const replay::Relocation& relocation = replica().placement.relocation();
  if (relocation.may_alter(resource)) relocation.to_recorded(sample.bytes);
  return sample;
}

const Hash& Stage::golden_hash(trace::ResourceId id, uint32_t page) const {
  for (const trace::PageChange& change : step_.changes) {
    if (change.resource == id && change.page == page) return change.hash;
  }
  return state().live(id).page(page);
}

const Hash& Stage::golden_hash(const Place& place) const {
  return golden_hash(place.resource, place.offset / page_size);
}

std::optional<Sample> Stage::golden(const Place& place) const {
  Sample sample{round_down(place.offset, page_size)};
  sample.bytes.resize(round_up(place.offset + place.size, page_size) - sample.offset);
  for (uint64_t at = 0; at < sample.bytes.size(); at += page_size) {
    const Hash& hash = golden_hash(place.resource, (sample.offset + at) / page_size);
    if (!reader_.has_page(hash)) return std::nullopt;
    reader_.read_page(hash, MutableByteView(sample.bytes).subspan(at, page_size));
  }
  return sample;
}

const trace::Resource* Stage::behind_handle(uint64_t handle) const {
  const replay::Relocation& relocation = executor_->replica().placement.relocation();
  for (const auto& [recorded, object] : state().objects()) {
    const auto own = static_cast<uint32_t>(relocation.handle(recorded).value_or(recorded));
    if (own == static_cast<uint32_t>(handle) && state().resources().contains(object.resource))
      return &state().live(object.resource).resource;
  }
  return nullptr;
}

}  // namespace lockstep::explainer
