#include "replay/native/runner.h"

#include <algorithm>
#include <array>

#include "replay/check/outputs.h"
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

void add_part(compare::StepResult part, compare::StepResult& whole) {
  if (is_worse(part.status, whole.status)) {
    whole.status = part.status;
    whole.reason = part.reason;
  }
  whole.waived |= part.waived;
  for (compare::Difference& difference : part.differences) whole.differences.push_back(std::move(difference));
  std::ranges::stable_sort(whole.differences, {}, &compare::Difference::tolerated);
  if (part.digest == Hash()) return;
  const std::array link{whole.digest, part.digest};
  whole.digest = hash128({reinterpret_cast<const uint8_t*>(link.data()), sizeof link});
}

}  // namespace

/// What becomes of memory at one step of a run.
struct NativeRunner::StepEffect {
  ByteSet changed;                            ///< By the recorded step.
  std::vector<NativeEngine::Output> outputs;  ///< Those that no later step changes.
  ByteSet stored;                             ///< The bytes of those, and of all earlier steps' outputs.
};

struct NativeRunner::LibraryCall {
  std::vector<StepEffect> effects;  ///< One for each step.
  double seconds = 0;
};

NativeEngine& NativeRunner::engine_for(const NativeRun& run) {
  return engines_.try_emplace(run.name, run.library, engines_.size(), options_, replica_).first->second;
}

NativeRunner::LibraryCall NativeRunner::call_library(const NativeRun& run, Steps steps,
                                                     const Executor::Announce& announce) {
  const trace::State& state = replica_.state;
  if (state.blind_spot()) throw Unsupported(explain(*state.blind_spot()));
  if (replica_.reader.header().goldens == trace::Goldens::hashes)
    fail<Unsupported>("a hash of a whole page cannot tell a native engine's outputs from the rest");
  NativeEngine& library = engine_for(run);
  memory_.take_changes();
  announce.executing({});
  NativeEngine::Work work =
      library.run(steps, [&](const std::string& kernel, const std::function<void()>& launch) {
        executor_.dispatcher().run_perturbed(
            {kernel, launch, {}, [&] { announce.executing({}); }, announce.executed});
      });
  for (const auto& [id, pages] : memory_.take_changes())
    fail<engine::Fault>("it wrote to {}, and not through an output", describe(state.live(id).resource));
  announce.executed();

  ran_on_host_ = !work.used_device;
  for (const trace::Step& step : steps) {
    for (const Reference& reference : replica_.references_of(step))
      memory_.holes().note_tensor(reference.resource, reference.target);
    if (const auto* copy = std::get_if<trace::Copy>(&step.operation))
      memory_.holes().note_tensor(copy->to.resource, copy->to.offset);
    if (const auto* fill = std::get_if<trace::Fill>(&step.operation))
      memory_.holes().note_tensor(fill->to.resource, fill->to.offset);
  }
  LibraryCall call{.seconds = work.seconds};
  for (ByteSet& changed : memory_.holes().changes_of(steps)) call.effects.push_back({std::move(changed)});
  for (NativeEngine::Output& output : work.outputs) {
    StepEffect& effect = call.effects[last_writer(output, steps, call)];
    for (const trace::ResourceId id : with_aliases(output.resource, state))
      add_range(effect.stored, id, output.offset, output.end());
    effect.outputs.push_back(std::move(output));
  }
  // Opening whole words must not cut into an output that is already there.
  for (size_t nth = 1; nth < steps.size(); ++nth) {
    for (const auto& [page, bits] : call.effects[nth - 1].stored) call.effects[nth].stored[page] |= bits;
  }
  return call;
}

/// The last step that changes the output; failing that the last that points into it, or else the last of all.
size_t NativeRunner::last_writer(const NativeEngine::Output& output, Steps steps, const LibraryCall& call) {
  ByteSet bytes;
  add_range(bytes, output.resource, output.offset, output.end());
  for (size_t nth = steps.size(); nth-- > 0;) {
    if (intersect(bytes, call.effects[nth].changed)) return nth;
  }
  for (size_t nth = steps.size(); nth-- > 0;) {
    for (const Reference& reference : replica_.references_of(steps[nth])) {
      if (reference.resource == output.resource && reference.target >= output.offset &&
          reference.target < output.end())
        return nth;
    }
  }
  return steps.size() - 1;
}

/// Nothing in a run reads what its last step writes, and nothing need read an output of the program. So no
/// later step would show that these are missing.
void NativeRunner::require_results(Steps steps, const LibraryCall& call) const {
  const ByteSet& stored = call.effects.back().stored;
  for (size_t nth = 0; nth < steps.size(); ++nth) {
    if (nth + 1 != steps.size() &&
        !is_output(steps[nth], replica_.state, replica_.reader.header().goldens, options_))
      continue;
    for (const auto& [page, bits] : call.effects[nth].changed) {
      const auto declared = stored.find(page);
      const Holes::Bits missing = declared == stored.end() ? bits : bits & ~declared->second;
      if (missing.none()) continue;
      size_t at = 0;
      while (!missing[at]) ++at;
      fail<Unsupported>("it declares no output for byte {} of {}, which is a result of step {}",
                        page.second * page_size + at, describe(replica_.state.live(page.first).resource),
                        steps[nth].number);
    }
  }
}

void NativeRunner::leave_holes(const NativeRun& run, const StepEffect& effect) {
  memory_.holes().open(effect.changed, run.name);
  memory_.holes().close(effect.stored);
}

/// Writes filler to the step's holes, and then its outputs. Returns the pages of those.
PageSets NativeRunner::store_results(const StepEffect& effect) {
  for (const auto& [page, bits] : effect.changed) {
    if (!memory_.holes().covers(page)) continue;
    const Window window(replica_.state.live(page.first).resource, page.second, 1, false);
    Bytes bytes(window.size());
    replica_.placement.require_resource(page.first);
    replica_.engine.read(page.first, window.start, bytes);
    memory_.holes().apply(window, bytes);
    replica_.engine.write(page.first, window.start, bytes);
  }
  PageSets pages;
  for (const NativeEngine::Output& output : effect.outputs) {
    for (const trace::ResourceId id : with_aliases(output.resource, replica_.state))
      replica_.engine.write(id, output.offset, output.bytes);
    for (uint32_t page = output.offset / page_size; page < trace::page_count(output.end()); ++page)
      pages[output.resource].insert(page);
  }
  return pages;
}

void NativeRunner::execute(const NativeRun& run, Steps steps, compare::StepResult& result,
                           const Executor::Announce& announce) {
  result.kernel = run.name;
  result.native = true;
  size_t committed = 0;
  try {
    const auto needs_zeros = std::ranges::find_if(steps, may_need_zeros);
    const trace::Step& neediest = needs_zeros != steps.end() ? *needs_zeros : steps.front();
    executor_.load_memory(neediest);
    replica_.engine.take_bad_texels();
    const LibraryCall call = call_library(run, steps, announce);
    require_results(steps, call);
    result.seconds = call.seconds;
    result.status = compare::Status::matched;
    for (const StepEffect& effect : call.effects) {
      const trace::Step& step = steps[committed];
      executor_.load_memory(neediest);
      executor_.commit(step, true);
      ++committed;
      leave_holes(run, effect);
      compare::StepResult part;
      executor_.check(
          step, {.references = replica_.references_of(step), .also_compared = store_results(effect)}, part);
      add_part(std::move(part), result);
      if (step.varies) result.varies_on_reference = step.varies;
    }
  } catch (const Unsupported& error) {
    add_part({.reason = error.what()}, result);
    if (result.reason.empty()) result.reason = error.what();
    result.native = result.seconds.has_value();
    // The step that was committed last may have been stored in part.
    memory_.mark_dirty(committed == 0 ? trace::Step() : steps[committed - 1]);
    return skip(run, steps.subspan(committed));
  }
  const bool lacks_history = run.lacks_past || lost_history_.contains(run.name);
  if (result.is_mismatch() && lacks_history && engine_for(run).has_history()) {
    result.status = compare::Status::unchecked;
    result.reason = "it differs, but it keeps a history and has not seen every earlier run";
  }
}

void NativeRunner::warm_up(const NativeRun& run, Steps steps, const Executor::Announce& announce) {
  memory_.restore_golden();
  memory_.lift_poison({std::ranges::any_of(steps, may_need_zeros)});
  const LibraryCall call = call_library(run, steps, announce);
  for (size_t nth = 0; nth < steps.size(); ++nth) {
    executor_.pass(steps[nth]);
    leave_holes(run, call.effects[nth]);
  }
  for (const auto& [page, bits] : call.effects.back().stored) memory_.add_input(page);
}

void NativeRunner::skip(const NativeRun& run, Steps steps) {
  lost_history_.insert(run.name);
  for (const trace::Step& step : steps) executor_.pass(step);
}

}  // namespace lockstep::replay
