// The part of the Executor that puts a native engine in the place of a run of steps.
//
// The library does all its work first. The steps are then gone through in order, and at each the outputs that
// it was the last to write are stored and judged, as that step's own and under its rules. Whatever else it
// wrote becomes a hole.

#include <algorithm>
#include <array>

#include "replay/check/outputs.h"
#include "replay/executor.h"
#include "replay/memory/exposed.h"
#include "trace/describe.h"

namespace lockstep::replay {
namespace {

using ByteSet = Holes::ByteSet;
using trace::page_size;

bool intersect(const ByteSet& one, const ByteSet& other) {
  return std::ranges::any_of(one, [&](const auto& entry) {
    const auto found = other.find(entry.first);
    return found != other.end() && (found->second & entry.second).any();
  });
}

/// A write through one mapping of an allocation shows in all.
std::vector<trace::ResourceId> with_aliases(trace::ResourceId id, const trace::State& state) {
  const uint32_t allocation = state.live(id).resource.allocation;
  return allocation == 0 ? std::vector{id} : state.allocations().at(allocation);
}

/// An output is compared even in a page that neither side changes.
trace::Step touching(trace::Step step, const std::vector<NativeEngine::Output>& outputs) {
  for (const NativeEngine::Output& output : outputs) {
    const uint64_t end = trace::page_count(output.offset + output.bytes.size());
    for (uint32_t page = output.offset / page_size; page < end; ++page)
      step.changes.push_back({.resource = output.resource, .page = page});
  }
  return step;
}

void add_part(compare::StepResult part, compare::StepResult& whole) {
  if (is_worse(part.status, whole.status)) {
    whole.status = part.status;
    whole.reason = part.reason;
  }
  for (compare::Difference& difference : part.differences) whole.differences.push_back(std::move(difference));
  std::ranges::stable_sort(whole.differences, {}, &compare::Difference::tolerated);
  if (part.digest == Hash()) return;
  const std::array link{whole.digest, part.digest};
  whole.digest = hash128({reinterpret_cast<const uint8_t*>(link.data()), sizeof link});
}

}  // namespace

/// What becomes of memory at each step of a run.
struct Executor::LibraryCall {
  std::vector<ByteSet> changed;                        ///< By the recorded step.
  std::vector<std::vector<NativeEngine::Output>> due;  ///< The outputs that no later step changes.
  std::vector<ByteSet> due_bytes;
  double seconds = 0;
};

NativeEngine& Executor::native_engine(const NativeRun& run) {
  return native_engines_
      .try_emplace(run.name, run.library, native_engines_.size(), options_.engine, engine_, reader_, state_,
                   placement_)
      .first->second;
}

Executor::LibraryCall Executor::call_library(const NativeRun& run, std::span<const trace::Step> steps,
                                             const Announce& announce) {
  if (state_.blind_spot()) throw Unsupported(explain(*state_.blind_spot()));
  if (reader_.header().goldens == trace::Goldens::hashes)
    fail<Unsupported>("a hash of a whole page cannot tell a native engine's outputs from the rest");
  NativeEngine& library = native_engine(run);
  memory_.take_changes();
  announce.executing({});
  NativeEngine::Work work = library.run(steps);
  for (const auto& [id, pages] : memory_.take_changes())
    fail<engine::Fault>("it wrote to {}, and not through an output", describe(state_.live(id).resource));
  announce.executed();

  LibraryCall call{holes_.changes_of(steps), {}, std::vector<ByteSet>(steps.size()), work.seconds};
  call.due.resize(steps.size());
  for (NativeEngine::Output& output : work.outputs) {
    ByteSet bytes;
    const uint64_t end = output.offset + output.bytes.size();
    add_range(bytes, output.resource, output.offset, end);
    size_t due = steps.size() - 1;
    for (size_t nth = 0; nth < steps.size(); ++nth) {
      if (points_into(steps[nth], output.resource, output.offset, end)) due = nth;
    }
    for (size_t nth = 0; nth < steps.size(); ++nth) {
      if (intersect(bytes, call.changed[nth])) due = nth;
    }
    for (const trace::ResourceId id : with_aliases(output.resource, state_))
      add_range(call.due_bytes[due], id, output.offset, end);
    call.due[due].push_back(std::move(output));
  }
  // Opening whole words must not cut into an output that is already there.
  for (size_t nth = 1; nth < steps.size(); ++nth) {
    for (const auto& [page, bits] : call.due_bytes[nth - 1]) call.due_bytes[nth][page] |= bits;
  }
  return call;
}

std::vector<Reference> Executor::references_of(const trace::Step& step) {
  if (const auto* copy = std::get_if<trace::Copy>(&step.operation); copy != nullptr && !copy->from.on_host())
    return {{.resource = copy->from.resource, .target = copy->from.offset}};
  const auto* launch = std::get_if<trace::Launch>(&step.operation);
  if (launch == nullptr) return {};
  return relocate_parameters(launch->parameters, facts_.of_kernel(state_.kernel(launch->kernel)), state_,
                             placement_.relocation(), launch->tensor_maps)
      .references;
}

bool Executor::points_into(const trace::Step& step, trace::ResourceId id, uint64_t start, uint64_t end) {
  return std::ranges::any_of(references_of(step), [&](const Reference& reference) {
    return reference.resource == id && reference.target >= start && reference.target < end;
  });
}

/// Nothing in a run reads what its last step writes, and nothing need read an output of the program. So no
/// later step would show that these are missing.
void Executor::require_results(std::span<const trace::Step> steps, const LibraryCall& call) const {
  for (size_t nth = 0; nth < steps.size(); ++nth) {
    if (nth + 1 != steps.size() && !is_output(steps[nth], state_, reader_.header().goldens, options_))
      continue;
    for (const auto& [page, bits] : call.changed[nth]) {
      const auto declared = call.due_bytes.back().find(page);
      const Holes::Bits missing = declared == call.due_bytes.back().end() ? bits : bits & ~declared->second;
      if (missing.none()) continue;
      size_t at = 0;
      while (!missing[at]) ++at;
      fail<Unsupported>("it declares no output for byte {} of {}, which is a result of step {}",
                        page.second * page_size + at, describe(state_.live(page.first).resource),
                        steps[nth].number);
    }
  }
}

void Executor::store_results(const LibraryCall& call, size_t nth) {
  for (const auto& [page, bits] : call.changed[nth]) {
    if (!holes_.covers(page)) continue;
    const uint64_t start = page.second * page_size;
    Bytes bytes(std::min(page_size, state_.live(page.first).resource.size - start));
    placement_.require_resource(page.first);
    engine_.read(page.first, start, bytes);
    holes_.overlay(page, bytes);
    engine_.write(page.first, start, bytes);
  }
  for (const NativeEngine::Output& output : call.due[nth]) {
    for (const trace::ResourceId id : with_aliases(output.resource, state_))
      engine_.write(id, output.offset, output.bytes);
  }
}

void Executor::execute_run(const NativeRun& run, std::span<const trace::Step> steps,
                           compare::StepResult& result, const Announce& announce) {
  const auto prepare = [&] {
    mode_ == compare::Mode::isolated ? memory_.restore_golden()
                                     : memory_.load_inputs(keeps_drift_beside_inputs(options_));
  };
  result.kernel = run.name;
  result.native = true;
  size_t taken_in = 0;
  try {
    prepare();
    engine_.take_bad_texels();
    const LibraryCall call = call_library(run, steps, announce);
    require_results(steps, call);
    result.seconds = call.seconds;
    result.status = compare::Status::matched;
    for (const trace::Step& step : steps) {
      const trace::Event event = step;
      placement_.apply(event);
      prepare();
      holes_.note(event, true);
      holes_.open(call.changed[taken_in], run.name);
      holes_.close(call.due_bytes[taken_in]);
      store_results(call, taken_in);
      checker_.remember_before(step);
      state_.apply(event);
      dispatcher_.note(event);
      ++taken_in;
      compare::StepResult part;
      TouchedPages touched;
      if (has_step_goldens_) {
        part.differences = memory_.compare_step(touching(step, call.due[taken_in - 1]), touched);
      } else {
        memory_.mark_dirty(step);
      }
      judge(step, {.references = references_of(step)}, std::move(touched), part);
      add_part(std::move(part), result);
      if (step.varies) result.varies_on_reference = step.varies;
    }
  } catch (const Unsupported& error) {
    add_part({.reason = error.what()}, result);
    if (result.reason.empty()) result.reason = error.what();
    result.native = result.seconds.has_value();
    lost_history_.insert(run.name);
    memory_.mark_dirty({});
    for (const trace::Step& step : steps.subspan(taken_in)) pass(step);
    return;
  }
  const bool lacks_history = run.lacks_past || lost_history_.contains(run.name);
  if (result.is_mismatch() && lacks_history && native_engine(run).has_history()) {
    result.status = compare::Status::unchecked;
    result.reason = "it differs, but it keeps a history and has not seen every earlier run";
  }
}

void Executor::warm_up_run(const NativeRun& run, std::span<const trace::Step> steps,
                           const Announce& announce) {
  memory_.restore_golden();
  const LibraryCall call = call_library(run, steps, announce);
  for (size_t nth = 0; nth < steps.size(); ++nth) {
    pass(steps[nth]);
    holes_.open(call.changed[nth], run.name);
    holes_.close(call.due_bytes[nth]);
  }
  for (const auto& [page, bits] : call.due_bytes.back()) memory_.reload(page.first, page.second);
}

void Executor::drop_run(const NativeRun& run, std::span<const trace::Step> steps) {
  lost_history_.insert(run.name);
  for (const trace::Step& step : steps) pass(step);
}

void Executor::explain_holes(const trace::Step& step, compare::StepResult& result) {
  if (native_engines_.empty() || !result.is_mismatch() || !result.reason.empty()) return;
  constexpr uint64_t near = 4096;
  for (const Reference& reference : references_of(step)) {
    const trace::Resource& resource = state_.live(reference.resource).resource;
    const uint64_t end =
        resource.kind == trace::ResourceKind::array ? resource.size : reference.target + near;
    const std::string owner = holes_.owner_of(resource.id, reference.target, end);
    if (owner.empty()) continue;
    result.reason = fmt::format("it may read {} from byte {}, for which {} declares no output",
                                describe(resource), reference.target, owner);
    return;
  }
}

}  // namespace lockstep::replay
