#include "replay/executor.h"

#include <algorithm>

#include "base/memory_limit.h"
#include "replay/check/bad_texels.h"
#include "replay/check/error_source.h"
#include "replay/memory/boxes.h"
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

Poison::Use poison_use(const Plan& plan) {
  if (plan.collects == OutputSink::Kind::masks) return Poison::Use::learn;
  return plan.poisons ? Poison::Use::apply : Poison::Use::none;
}

/// A native kernel needs no recorded code, unless a shim is the one to swap it in, or it is perturbed.
std::set<trace::ModuleId> modules_to_launch(const Plan& plan, const NativeFolder& natives) {
  std::set<trace::ModuleId> modules;
  for (const auto& [kernel, module] : plan.launched) {
    const auto replaced = natives.replacements.find(kernel);
    if (replaced == natives.replacements.end() || natives.files[replaced->second].handed_over || plan.trial)
      modules.insert(module);
  }
  // Skipped launches of these run too.
  for (const auto& [kernel, file] : natives.replacements) {
    if (natives.files[file].has_prep) modules.insert(natives.recorded.at(kernel).kernel.module);
  }
  return modules;
}

constexpr const char* reference_reads_poison = "the recorded kernel reads memory that nothing has written";
constexpr const char* reference_may_read_poison =
    "the recorded kernel may load from unwritten memory too; if the program relies on zeros there, use "
    "--no-poison";

}  // namespace

Executor::Executor(engine::Engine& engine, const trace::Reader& reader, const Options& options,
                   const Plan& plan, const NativeFolder& natives, LoadGuard guard)
    : plan_(plan),
      mode_(plan.mode),
      insists_on_poison_(plan.poisons && options.poison == true),
      may_reclaim_(plan.runs.engines().empty() && !natives.may_prepare()),
      replica_(engine, reader, plan.regions, modules_to_launch(plan, natives), std::move(guard)),
      memory_(replica_, poison_use(plan)),
      dispatcher_(replica_, memory_, options, plan, natives),
      checker_(reader, replica_.state, replica_.facts, options, plan, memory_.pool()),
      doubts_(replica_),
      collector_(replica_),
      influence_(reader, replica_.state, replica_.facts, &engine) {
  replica_.modules.try_nearest_ptx(options.ptx_on_trial);
}

bool Executor::meets_moves(const trace::Step& step) const {
  const Placement& placement = replica_.placement;
  if (placement.relocation().empty()) return false;
  if (memory_.moved_words().has_rewritten()) return true;
  const auto* launch = std::get_if<trace::Launch>(&step.operation);
  // A dump came without code, and by its format its parameters hold whole pointers.
  if (launch == nullptr || state().modules().at(state().kernel(launch->kernel).module).image.size == 0)
    return false;
  if (placement.has_moved_buffers() || placement.relocation().moved_untagged_handles()) return true;
  Bytes parameters = launch->parameters;
  return placement.relocation().to_engine(parameters) != 0;
}

void Executor::commit(const trace::Event& event, bool executed) {
  // These need the state from before the event.
  replica_.placement.apply(event);
  memory_.note(event, executed);
  checker_.note(event, executed);
  influence_.note(event);
  replica_.state.apply(event);
  dispatcher_.note(event);
}

void Executor::start_at(const trace::Checkpoint& checkpoint) {
  for (const trace::Event& event : checkpoint.events) pass(event);
  memory_.read_ahead_from(checkpoint.position.event_chunks);
  replica_.placement.resume_after(checkpoint.position.last_step);
}

void Executor::pass(const trace::Event& event) {
  commit(event, false);
  if (may_reclaim_ && replica_.placement.has_much_retired()) reclaim_regions(replica_, memory_);
}

void Executor::warm_up(const trace::Step& step) {
  if (const auto* launch = std::get_if<trace::Launch>(&step.operation))
    dispatcher_.warm_up(*launch, step.number);
}

std::optional<StepOutput> Executor::execute(const trace::Event& event, compare::StepResult& result,
                                            const Announce& announce) {
  const auto& step = std::get<trace::Step>(event);
  bool committed = false;
  try {
    Execution execution = run(step, result, announce);
    commit(event, true);
    committed = true;
    std::optional<StepOutput> output = check(step, std::move(execution), result, announce.page);
    if (result.is_mismatch()) explain_mismatch(step, result);
    return output;
  } catch (const Unsupported& error) {
    result.status = compare::Status::unchecked;
    result.reason = error.what();
    memory_.mark_dirty(step);
    if (!committed) commit(event, false);
    return std::nullopt;
  }
}

void Executor::load_memory(const trace::Step& step) {
  if (mode_ == compare::Mode::isolated) {
    memory_.restore_golden();
  } else {
    memory_.load_inputs(plan_.keeps_drift_beside_inputs());
  }
  if (!plan_.poisons) return;
  const bool needs_zeros = may_need_zeros(step) && !insists_on_poison_;
  memory_.lift_poison({needs_zeros, needs_zeros ? outputs_of_port(step) : std::set<trace::ResourceId>()});
}

/// What the recorded kernel only stores to keeps its poison, so that a port's missing store still shows.
std::set<trace::ResourceId> Executor::outputs_of_port(const trace::Step& step) {
  const auto* launch = std::get_if<trace::Launch>(&step.operation);
  if (launch == nullptr || step.varies || plan_.runs.holding(step.number) != nullptr) return {};
  const trace::Kernel& kernel = state().kernel(launch->kernel);
  if (natives().folder().find(kernel) == nullptr) return {};
  const module::KernelUse* use = replica_.facts.of_kernel(kernel);
  if (use == nullptr || use->follows_loaded_pointers) return {};
  const std::vector<Reference> references = replica_.references_of(step);
  std::set<trace::ResourceId> outputs;
  for (const Reference& reference : references) outputs.insert(reference.resource);
  for (const Reference& reference : references) {
    if (!use->only_stores_through(reference.offset)) outputs.erase(reference.resource);
  }
  return outputs;
}

bool Executor::reads_poison(const trace::Step& step) const {
  return step.needs_zeros && insists_on_poison_;
}

Executor::Execution Executor::run(const trace::Step& step, compare::StepResult& result,
                                  const Announce& announce) {
  if (const auto& spot = state().blind_spot()) throw Unsupported(explain(*spot));
  if (mode_ == compare::Mode::chained && reads_poison(step)) throw Unsupported(reference_reads_poison);
  const auto* launch = std::get_if<trace::Launch>(&step.operation);
  if (launch != nullptr) dispatcher_.admit(*launch, result);
  load_memory(step);
  // A step that was not checked may have made some. Without step goldens they wait for the next readback.
  if (replica_.reader.header().goldens != trace::Goldens::readbacks) replica_.engine.take_stray_writes();
  if (mode_ == compare::Mode::isolated)
    replica_.engine.take_bad_texels();  // An unchecked step may leave some.

  const std::vector<engine::AliasGroup> aliases = replica_.placement.alias_groups();
  Execution execution;
  if (launch != nullptr) {
    execution = run_launch(step, *launch, result, announce);
  } else if (const auto* copy = std::get_if<trace::Copy>(&step.operation)) {
    execution = run_copy(*copy, announce);
  } else if (const auto* fill = std::get_if<trace::Fill>(&step.operation)) {
    replica_.placement.require_resource(fill->to.resource);
    announce.executing({});
    replica_.engine.fill(*fill);
    announce.executed();
  } else {
    fail<Unsupported>("{} is not modelled", trace::operation_name(step.operation));
  }
  for (const engine::AliasGroup& group : aliases) group.merge();
  if (mode_ == compare::Mode::chained && replica_.reader.header().goldens != trace::Goldens::readbacks)
    execution.may_read_drift =
        may_read_drift(step, execution.references, replica_, memory_) || !hole_in_reach(step).empty();
  return execution;
}

Executor::Execution Executor::run_launch(const trace::Step& step, const trace::Launch& launch,
                                         compare::StepResult& result, const Announce& announce) {
  const trace::Kernel& kernel = state().kernel(launch.kernel);
  const Parameters parameters = replica_.relocate(launch);
  std::string doubt = doubts_.about_inputs(kernel, parameters);
  bool may_rely_on_zeros = false;
  const auto starting = [&] {
    if (doubt.empty()) doubt = doubts_.about_code(kernel, result.native);
    if (doubt.empty() && natives().folder().find(kernel) == nullptr)
      doubt = replica_.modules.doubt_about(kernel);
    if (reads_poison(step) && result.native) doubt = reference_reads_poison;
    may_rely_on_zeros =
        result.native && plan_.poisons && !insists_on_poison_ &&
        (memory_.poison().is_lifted_in_part() || may_load_poison(kernel, parameters.references));
    announce.executing(doubt.empty() && may_rely_on_zeros ? reference_may_read_poison : doubt);
  };
  dispatcher_.launch(launch, parameters, result, starting, announce.executed);
  // Only now has a shim said whether it took the native kernel.
  if (doubt.empty() && !result.native) doubt = replica_.modules.doubt_about(kernel);
  return {.doubt = doubt, .may_rely_on_zeros = may_rely_on_zeros, .references = parameters.references};
}

/// A recorded kernel can load poison and give its golden all the same, as max(x, NaN) does.
bool Executor::may_load_poison(const trace::Kernel& kernel, const std::vector<Reference>& references) {
  const module::KernelUse* use = replica_.facts.of_kernel(kernel);
  return use != nullptr && std::ranges::any_of(references, [&](const Reference& reference) {
           const auto word = use->words.find(reference.offset);
           return word != use->words.end() && word->second.read &&
                  memory_.poison().holds(reference.resource, reference.target);
         });
}

Executor::Execution Executor::run_copy(const trace::Copy& copy, const Announce& announce) {
  replica_.placement.require_resource(copy.from.resource);
  replica_.placement.require_resource(copy.to.resource);
  require_memory(copy.host_data.size, "the host's side of the copy");
  Bytes host = copy.from.on_host() ? memory_.upload_data(copy) : Bytes(copy.host_data.size);
  Execution execution;
  announce.executing({});
  replica_.engine.copy(copy, host);
  announce.executed();
  if (copy.to.on_host()) execution.readback = memory_.check_readback(copy, host);
  if (execution.readback) execution.received = std::move(host);
  return execution;
}

std::optional<StepOutput> Executor::check(const trace::Step& step, Execution execution,
                                          compare::StepResult& result, const OutputCollector::Send& send) {
  const bool has_golden = replica_.reader.header().goldens != trace::Goldens::readbacks;
  const bool collects = plan_.collects && send;
  TouchedPages touched;
  if (has_golden) {
    result.differences = memory_.compare_step(step, execution.also_compared, touched);
  } else {
    touched = memory_.take_changes();
    vouched_ = influence_.follow(step, execution.references, touched);
  }
  if (execution.may_read_drift)
    result.source = error_source(touched, execution.readback.has_value(), *execution.may_read_drift);
  if (execution.readback) result.differences.push_back(std::move(*execution.readback));

  std::optional<StepOutput> output;
  if (collects) {
    output = plan_.collects == OutputSink::Kind::masks
                 ? collector_.masks(memory_.poison(), send)
                 : collector_.results(step, touched, execution.received, send);
  }
  if (!has_golden) touched.clear();

  if (const auto* launch = std::get_if<trace::Launch>(&step.operation)) {
    const trace::Kernel& kernel = state().kernel(launch->kernel);
    for (compare::Difference& difference : result.differences)
      difference.parameters = pointers_to(difference, kernel, execution.references);
    const std::string doubt = doubts_.about_results(kernel, result.differences);
    if (!doubt.empty()) execution.doubt = doubt;
  }
  checker_.judge(step, std::move(touched), std::move(execution.received), result);
  // Without goldens of their own, launches may go unreported: only a readback is sure to be judged.
  const bool is_judged = has_golden || trace::is_readback(step.operation);
  if (is_judged) add_bad_texels(replica_.engine, state(), result);
  if (execution.doubt.empty() && execution.may_rely_on_zeros && result.is_mismatch())
    execution.doubt = reference_may_read_poison;
  doubts_.withhold_blame(step, execution.doubt, result);
  if (is_judged && replica_.engine.take_stray_writes() && result.passed()) {
    result.status = compare::Status::unchecked;
    result.reason = fmt::format(
        "{} wrote just outside an allocation, where no golden shows whether the reference did too; "
        "--engine cpu names the store",
        has_golden ? "it" : "a launch before it");
  }
  return output;
}

std::string Executor::hole_in_reach(const trace::Step& step) {
  if (memory_.holes().empty()) return {};
  const auto* copy = std::get_if<trace::Copy>(&step.operation);
  const auto* launch = std::get_if<trace::Launch>(&step.operation);
  const module::KernelUse* use =
      launch != nullptr ? replica_.facts.of_kernel(state().kernel(launch->kernel)) : nullptr;
  for (const Reference& reference : replica_.references_of(step)) {
    if (use != nullptr && use->only_stores_through(reference.offset)) continue;
    const uint64_t end = copy != nullptr ? end_of(copy->from, copy->extent)
                                         : memory_.holes().tensor_end(reference.resource, reference.target);
    const std::string owner = memory_.holes().owner_of(reference.resource, reference.target, end);
    if (owner.empty()) continue;
    return fmt::format("may read {} from byte {}, for which {} declares no output",
                       describe(state().live(reference.resource).resource), reference.target, owner);
  }
  return {};
}

/// Names the poison or the hole that the step may have read. It stays a mismatch.
void Executor::explain_mismatch(const trace::Step& step, compare::StepResult& result) {
  if (reads_poison(step)) result.reason = reference_reads_poison;
  if (!result.reason.empty()) return;
  if (const std::string hole = hole_in_reach(step); !hole.empty()) result.reason = "it " + hole;
}

}  // namespace lockstep::replay
