#include "replay/executor.h"

#include <algorithm>

#include "base/memory_limit.h"
#include "replay/check/bad_texels.h"
#include "replay/memory/exposed.h"
#include "replay/memory/reclaim.h"
#include "trace/describe.h"

namespace lockstep::replay {
namespace {

std::vector<compare::ParameterPointer> pointers_to(const compare::Difference& difference,
                                                   const trace::Kernel& kernel,
                                                   const std::vector<Reference>& references) {
  std::vector<compare::ParameterPointer> pointers;
  for (const Reference& reference : references) {
    if (reference.resource != difference.resource) continue;
    const auto started = std::ranges::count_if(kernel.parameters, [&](const trace::Parameter& parameter) {
      return parameter.offset <= reference.offset;
    });
    pointers.push_back(
        {static_cast<uint32_t>(std::max<int64_t>(started - 1, 0)), reference.offset, reference.target});
  }
  return pointers;
}

/// Whether the first differing word may be a function pointer: an address, or else an offset into a table.
bool may_be_function(const compare::Difference& difference, const module::KernelUse* use) {
  if (difference.pixel || difference.golden.size() != sizeof(uint64_t)) return false;
  const auto word = load<uint64_t>(difference.golden.data());
  if (use == nullptr) return looks_like_address(word);
  const bool is_offset = word != 0 && word % sizeof(uint64_t) == 0 && word >> 24 == 0;
  return use->takes_function_addresses && (is_offset || looks_like_address(word));
}

Poison::Use poison_use(const trace::Reader& reader, const Options& options) {
  if (options.sink != nullptr && options.sink->kind == OutputSink::Kind::masks) return Poison::Use::learn;
  return options.poison && reader.header().knows_writes ? Poison::Use::apply : Poison::Use::none;
}

/// A native kernel needs no recorded code, unless a shim is the one to swap it in.
std::set<trace::ModuleId> modules_to_launch(const Plan& plan, const NativeFolder& natives) {
  std::set<trace::ModuleId> modules;
  for (const auto& [kernel, module] : plan.launched) {
    const auto replaced = natives.replacements.find(kernel);
    if (replaced == natives.replacements.end() || replaced->second->handed_over) modules.insert(module);
  }
  // Skipped launches of these run too.
  for (const auto& [kernel, replacement] : natives.replacements) {
    if (replacement->has_prep) modules.insert(natives.recorded.at(kernel).kernel.module);
  }
  return modules;
}

constexpr const char* missing_variable = "it may read a variable that the engine could not provide";
constexpr const char* reference_reads_poison = "the recorded kernel reads memory that nothing has written";

}  // namespace

Executor::Executor(engine::Engine& engine, const trace::Reader& reader, const Options& options,
                   const Plan& plan, const NativeFolder& natives, LoadGuard guard)
    : engine_(engine),
      reader_(reader),
      options_(options),
      mode_(plan.mode),
      has_step_goldens_(reader.header().goldens != trace::Goldens::readbacks),
      may_reclaim_(plan.runs.engines().empty() && !natives.may_prepare()),
      facts_(reader, state_),
      modules_(engine, reader, state_, facts_, modules_to_launch(plan, natives), std::move(guard)),
      placement_(engine, reader, state_, facts_, modules_, plan.regions),
      poison_(reader, poison_use(reader, options)),
      holes_(reader, state_, poison_.use() == Poison::Use::apply),
      memory_(engine, reader, state_, placement_, poison_, holes_),
      collector_(engine, reader, state_, placement_.relocation()),
      dispatcher_(engine, reader, options, plan, natives, state_, facts_, modules_, placement_, memory_),
      checker_(reader, state_, facts_, options, plan.mode) {}

void Executor::start_at(const trace::Checkpoint& checkpoint) {
  for (const trace::Event& event : checkpoint.events) pass(event);
  placement_.resume_after(checkpoint.position.last_step);
}

void Executor::pass(const trace::Event& event) {
  placement_.apply(event);
  memory_.note(event);
  holes_.note(event, false);
  checker_.note(event);
  state_.apply(event);
  dispatcher_.note(event);
  if (may_reclaim_ && placement_.has_much_retired()) reclaim_regions(engine_, state_, memory_, placement_);
}

void Executor::warm_up(const trace::Step& step) {
  if (const auto* launch = std::get_if<trace::Launch>(&step.operation)) dispatcher_.warm_up(*launch);
}

std::optional<StepOutput> Executor::execute(const trace::Event& event, compare::StepResult& result,
                                            const Announce& announce) {
  const auto& step = std::get<trace::Step>(event);
  placement_.apply(event);
  bool taken_in = false;
  std::optional<StepOutput> output;
  try {
    if (state_.blind_spot()) throw Unsupported(explain(*state_.blind_spot()));
    const bool reads_poison = step.needs_zeros && poison_.use() == Poison::Use::apply;
    if (mode_ == compare::Mode::isolated) {
      memory_.restore_golden();
      engine_.take_bad_texels();  // An unchecked step may have left some.
    } else {
      if (reads_poison) throw Unsupported(reference_reads_poison);
      memory_.load_inputs(keeps_drift_beside_inputs(options_));
    }
    const std::vector<engine::AliasGroup> aliases = placement_.alias_groups();
    Execution run;
    if (const auto* launch = std::get_if<trace::Launch>(&step.operation)) {
      run = run_launch(*launch, reads_poison, result, announce);
    } else if (const auto* copy = std::get_if<trace::Copy>(&step.operation)) {
      run = run_copy(*copy, announce);
    } else if (const auto* fill = std::get_if<trace::Fill>(&step.operation)) {
      placement_.require_resource(fill->to.resource);
      announce.executing({});
      engine_.fill(*fill);
      announce.executed();
    } else {
      fail<Unsupported>("{} is not modelled", result.operation);
    }
    for (const engine::AliasGroup& group : aliases) group.merge();
    checker_.remember_before(step);
    holes_.note(event, true);
    state_.apply(event);
    taken_in = true;
    TouchedPages touched;
    if (has_step_goldens_) {
      result.differences = memory_.compare_step(step, touched);
    } else if (options_.sink != nullptr) {
      touched = memory_.take_changes();
    } else {
      memory_.mark_dirty(step);
    }
    output = collect(step, touched, run, announce);
    judge(step, std::move(run), has_step_goldens_ ? std::move(touched) : TouchedPages(), result);
    if (reads_poison && result.is_mismatch()) result.reason = reference_reads_poison;
    explain_holes(step, result);
  } catch (const Unsupported& error) {
    result.status = compare::Status::unchecked;
    result.reason = error.what();
    memory_.mark_dirty(step);
    if (!taken_in) {
      holes_.note(event, false);
      state_.apply(event);
    }
    output.reset();
  }
  dispatcher_.note(event);
  return output;
}

Executor::Execution Executor::run_launch(const trace::Launch& launch, bool reads_poison,
                                         compare::StepResult& result, const Announce& announce) {
  const trace::Kernel& kernel = state_.kernel(launch.kernel);
  const module::KernelUse* use = facts_.of_kernel(kernel);
  const Parameters parameters =
      relocate_parameters(launch.parameters, use, state_, placement_.relocation(), launch.tensor_maps);
  Execution run{.doubt = parameters.doubt, .references = parameters.references};
  if (run.doubt.empty()) run.doubt = doubt_about_memory(kernel, use, run.references);
  const auto starting = [&] {
    if (run.doubt.empty() && result.native && use != nullptr && use->calls_through_pointers)
      run.doubt = "it may be given a recorded function's address, which means nothing to a native kernel";
    if (run.doubt.empty() && !result.native && placement_.lacks_variable(kernel.module))
      run.doubt = missing_variable;
    if (reads_poison && result.native) run.doubt = reference_reads_poison;
    announce.executing(run.doubt);
  };
  dispatcher_.launch(launch, parameters, result, starting, announce.executed);
  return run;
}

Executor::Execution Executor::run_copy(const trace::Copy& copy, const Announce& announce) {
  placement_.require_resource(copy.from.resource);
  placement_.require_resource(copy.to.resource);
  require_memory(copy.host_data.size, "the host's side of the copy");
  Bytes host = copy.from.on_host() ? memory_.upload_data(copy) : Bytes(copy.host_data.size);
  Execution run;
  if (memory_.holds_guesses(copy.from.resource))
    run.doubt = "its source holds words that may be addresses or numbers";
  announce.executing({});
  engine_.copy(copy, host);
  announce.executed();
  if (copy.to.on_host()) run.readback = memory_.check_readback(copy, host);
  if (copy.to.on_host() && !has_step_goldens_) memory_.note_readback(copy);
  if (run.readback) run.received = std::move(host);
  return run;
}

/// The resources that a kernel is handed, and its module's variables.
std::vector<trace::ResourceId> Executor::reached(const trace::Kernel& kernel,
                                                 const std::vector<Reference>& references) const {
  std::vector<trace::ResourceId> ids = state_.variables_of(kernel.module);
  for (const Reference& reference : references) ids.push_back(reference.resource);
  return ids;
}

/// Only initialisers reveal where functions lie, so an address that another kernel took may be unknown.
bool Executor::may_meet_unknown_function(const trace::Kernel& kernel) {
  return placement_.lost_a_function() || std::ranges::any_of(state_.kernels(), [&](const auto& entry) {
           const trace::Kernel& other = entry.second;
           if (other.id == kernel.id || other.module != kernel.module) return false;
           const module::KernelUse* use = facts_.of_kernel(other);
           return use == nullptr || use->takes_function_addresses;
         });
}

std::string Executor::doubt_about_memory(const trace::Kernel& kernel, const module::KernelUse* use,
                                         const std::vector<Reference>& references) {
  const bool loads_pointers = use == nullptr || use->follows_loaded_pointers;
  const bool loads_handles = use == nullptr || use->uses_loaded_handles;
  if (loads_handles && placement_.relocation().moved_untagged_handles()) {
    return "it may read handles from memory, and these were recorded without tags";
  }
  if (use != nullptr && use->calls_through_pointers && may_meet_unknown_function(kernel)) {
    return "it may call a function whose address could not be relocated";
  }
  if ((loads_pointers || loads_handles) && placement_.lacks_anything()) {
    return "it may reach a resource that the engine could not create";
  }
  for (const trace::ResourceId id : state_.variables_of(kernel.module)) {
    if (!placement_.has_resource(id)) return missing_variable;
  }
  if (use != nullptr && use->follows_loaded_pointers) return {};
  for (const trace::ResourceId id : reached(kernel, references)) {
    if (memory_.holds_guesses(id)) {
      return describe(state_.live(id).resource) + " holds words that may be addresses or numbers";
    }
  }
  return {};
}

std::optional<StepOutput> Executor::collect(const trace::Step& step, const TouchedPages& touched,
                                            const Execution& run, const Announce& announce) {
  if (options_.sink == nullptr) return std::nullopt;
  if (options_.sink->kind == OutputSink::Kind::masks) return collector_.masks(poison_, announce.page);
  return collector_.results(step, touched, run.received, announce.page);
}

void Executor::judge(const trace::Step& step, Execution run, TouchedPages touched,
                     compare::StepResult& result) {
  if (run.readback) result.differences.push_back(std::move(*run.readback));
  if (const auto* launch = std::get_if<trace::Launch>(&step.operation)) {
    judge_launch(state_.kernel(launch->kernel), run, result);
  }
  checker_.judge(step, std::move(touched), std::move(run.received), result);
  // Without goldens of their own, launches may go unreported: only a readback is sure to be judged.
  if (has_step_goldens_ || trace::is_readback(step.operation)) add_bad_texels(engine_, state_, result);
  if (result.differences.empty()) {
    // Its effects are seen only at a later readback, which inherits the doubt.
    if (!has_step_goldens_ && inherited_doubt_.empty() && !run.doubt.empty()) {
      inherited_doubt_ = fmt::format("in step {}, {}", step.number, run.doubt);
    }
    return;
  }
  const std::string& doubt = run.doubt.empty() ? inherited_doubt_ : run.doubt;
  if (doubt.empty()) return;
  result.status = compare::Status::unchecked;
  result.reason = "it differs, but " + doubt;
}

void Executor::judge_launch(const trace::Kernel& kernel, Execution& run, compare::StepResult& result) {
  const module::KernelUse* use = facts_.of_kernel(kernel);
  if (result.differences.empty()) {
    if (use == nullptr || !use->follows_loaded_pointers) return;
    for (const trace::ResourceId id : reached(kernel, run.references)) memory_.confirm_guesses(id);
    return;
  }
  for (compare::Difference& difference : result.differences) {
    difference.parameters = pointers_to(difference, kernel, run.references);
  }
  if (std::ranges::all_of(result.differences,
                          [&](const auto& found) { return may_be_function(found, use); })) {
    run.doubt = "it may have stored a function's address, which cannot be mapped back";
  }
}

}  // namespace lockstep::replay
