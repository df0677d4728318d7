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

Poison::Use poison_use(const trace::Reader& reader, const Options& options, const Plan& plan) {
  if (plan.collects == OutputSink::Kind::masks) return Poison::Use::learn;
  return options.poison && reader.header().knows_writes ? Poison::Use::apply : Poison::Use::none;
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

}  // namespace

Executor::Executor(engine::Engine& engine, const trace::Reader& reader, const Options& options,
                   const Plan& plan, const NativeFolder& natives, LoadGuard guard)
    : plan_(plan),
      mode_(plan.mode),
      may_reclaim_(plan.runs.engines().empty() && !natives.may_prepare()),
      replica_(engine, reader, plan.regions, modules_to_launch(plan, natives), std::move(guard)),
      memory_(replica_, poison_use(reader, options, plan)),
      dispatcher_(replica_, memory_, options, plan, natives),
      checker_(reader, replica_.state, replica_.facts, options, plan),
      doubts_(replica_, memory_.moved_words()),
      collector_(replica_) {}

void Executor::commit(const trace::Event& event, bool executed) {
  // These three need the state from before the event.
  replica_.placement.apply(event);
  memory_.note(event, executed);
  checker_.note(event, executed);
  replica_.state.apply(event);
  dispatcher_.note(event);
}

void Executor::start_at(const trace::Checkpoint& checkpoint) {
  for (const trace::Event& event : checkpoint.events) pass(event);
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

void Executor::load_memory() {
  if (mode_ == compare::Mode::isolated) return memory_.restore_golden();
  memory_.load_inputs(plan_.keeps_drift_beside_inputs());
}

bool Executor::reads_poison(const trace::Step& step) {
  return step.needs_zeros && memory_.poison().use() == Poison::Use::apply;
}

Executor::Execution Executor::run(const trace::Step& step, compare::StepResult& result,
                                  const Announce& announce) {
  if (const auto& spot = state().blind_spot()) throw Unsupported(explain(*spot));
  if (mode_ == compare::Mode::chained && reads_poison(step)) throw Unsupported(reference_reads_poison);
  load_memory();
  // A step that was not checked may have made some. Without step goldens they wait for the next readback.
  if (replica_.reader.header().goldens != trace::Goldens::readbacks) replica_.engine.take_stray_writes();
  if (mode_ == compare::Mode::isolated)
    replica_.engine.take_bad_texels();  // An unchecked step may leave some.

  const std::vector<engine::AliasGroup> aliases = replica_.placement.alias_groups();
  Execution execution;
  if (const auto* launch = std::get_if<trace::Launch>(&step.operation)) {
    execution = run_launch(*launch, reads_poison(step), result, announce);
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
  return execution;
}

Executor::Execution Executor::run_launch(const trace::Launch& launch, bool reads_poison,
                                         compare::StepResult& result, const Announce& announce) {
  const trace::Kernel& kernel = state().kernel(launch.kernel);
  const Parameters parameters = replica_.relocate(launch);
  std::string doubt = doubts_.about_inputs(kernel, parameters);
  const auto starting = [&] {
    if (doubt.empty()) doubt = doubts_.about_code(kernel, result.native);
    if (reads_poison && result.native) doubt = reference_reads_poison;
    announce.executing(doubt);
  };
  dispatcher_.launch(launch, parameters, result, starting, announce.executed);
  return {.doubt = doubt, .references = parameters.references};
}

Executor::Execution Executor::run_copy(const trace::Copy& copy, const Announce& announce) {
  replica_.placement.require_resource(copy.from.resource);
  replica_.placement.require_resource(copy.to.resource);
  require_memory(copy.host_data.size, "the host's side of the copy");
  Bytes host = copy.from.on_host() ? memory_.upload_data(copy) : Bytes(copy.host_data.size);
  Execution execution{.doubt = doubts_.about_copy(copy)};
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
  } else if (collects || trace::is_readback(step.operation)) {
    touched = memory_.take_changes();
  } else {
    memory_.mark_dirty(step);
  }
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
    const std::string doubt = doubts_.about_results(kernel, execution.references, result.differences);
    if (!doubt.empty()) execution.doubt = doubt;
  }
  checker_.judge(step, std::move(touched), std::move(execution.received), result);
  // Without goldens of their own, launches may go unreported: only a readback is sure to be judged.
  const bool is_judged = has_golden || trace::is_readback(step.operation);
  if (is_judged) add_bad_texels(replica_.engine, state(), result);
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

/// Names the poison or the hole that the step may have read. It stays a mismatch.
void Executor::explain_mismatch(const trace::Step& step, compare::StepResult& result) {
  if (reads_poison(step)) result.reason = reference_reads_poison;
  if (!result.reason.empty()) return;
  constexpr uint64_t near = 4096;
  for (const Reference& reference : replica_.references_of(step)) {
    const trace::Resource& resource = state().live(reference.resource).resource;
    const uint64_t end =
        resource.kind == trace::ResourceKind::array ? resource.size : reference.target + near;
    const std::string owner = memory_.holes().owner_of(resource.id, reference.target, end);
    if (owner.empty()) continue;
    result.reason = fmt::format("it may read {} from byte {}, for which {} declares no output",
                                describe(resource), reference.target, owner);
    return;
  }
}

}  // namespace lockstep::replay
