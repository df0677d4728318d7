#include "replay/replay.h"

#include <algorithm>

#include "base/names.h"
#include "engine/inventory.h"
#include "engine/table.h"
#include "replay/check/outputs.h"
#include "replay/check/targets.h"
#include "replay/origin_note.h"
#include "replay/passes.h"
#include "trace/marks.h"
#include "trace/seek.h"

namespace lockstep::replay {
namespace {

void note_poison(const trace::Reader& reader, const Options& options, const Plan& plan, Result& result) {
  if (options.poison == true && !plan.poisons) {
    result.shortfalls.emplace_back(
        "no poison was used: the trace does not say which bytes are written; record with --verify, `steps` "
        "goldens and no filter that skips earlier steps");
  }
  if (!plan.poisons || options.poison) return;
  const Range steps{plan.first_step, plan.last_step};
  for (const trace::MarkSummary& marks : take_census(reader).marks) {
    if (std::ranges::any_of(marks.reading_unwritten, [&](uint64_t step) { return steps.contains(step); }))
      result.notes.push_back(compare::plain("the recorded {} {}, so it gets zeros there, not poison",
                                            demangle(marks.name), trace::reads_unwritten));
  }
}

void note_recording(const trace::Reader& reader, const Plan& plan, Result& result) {
  const trace::Header& header = reader.header();
  if (!reader.ending().complete)
    result.shortfalls.push_back(compare::Sentence("the trace is incomplete: ") + reader.ending().reason);
  result.shortfalls.insert(result.shortfalls.end(), plan.shortfalls.begin(), plan.shortfalls.end());
  if (header.goldens == trace::Goldens::readbacks) {
    result.notes.emplace_back("only readbacks were compared; the other steps were just executed");
  }
  if (header.sweep == trace::Sweep::reachable)
    result.notes.emplace_back(
        "recorded with --sweep reachable: the goldens lack stray writes that undid each other");
  if (header.frames != Range())
    result.notes.push_back(compare::plain("only frames {} were recorded", to_string(header.frames)));
  if (!header.kernel.empty())
    result.notes.push_back(compare::plain("only launches of '{}' were recorded", header.kernel));
  if (!header.kernel.empty() && header.outline.empty() && reader.totals().launches == 0)
    result.shortfalls.emplace_back(compare::NoLaunchLeft());
  if (!header.outline.empty()) result.notes.emplace_back("the trace is an extract of a longer one");
  if (const auto note = origin_note(reader.device())) result.notes.push_back(compare::plain("{}", *note));
}

void note_skipped_kernels(const Options& options, const Plan& plan, Result& result) {
  for (const auto& [name, launches] : plan.skipped_kernels)
    result.skipped_kernels.push_back({name, launches});
  for (const std::string& pattern : options.selection.kernels.skipped) {
    const auto matches = [&](const std::string& name) { return kernel_matches(pattern, name); };
    if (std::ranges::none_of(plan.all_kernels, matches) && std::ranges::none_of(plan.runs.engines(), matches))
      result.notes.push_back(compare::plain("--skip-kernel '{}' matches no kernel", pattern));
  }
}

void note_natives(const Options& options, const NativeFolder& natives, Result& result) {
  const bool is_required = options.requires_native();
  std::vector<compare::Remark>& remarks = is_required ? result.shortfalls : result.notes;
  for (const std::string& problem : natives.problems) remarks.emplace_back(compare::plain("{}", problem));
  for (const Replacement& file : natives.broken)
    remarks.emplace_back(compare::plain("a port in {} may be missed: ", file.path.string()) + file.problem);
  if (natives.has_sources && result.native_launches() != 0 && !engine::traits(options.engine).runs_on_amd)
    result.notes.emplace_back(
        "NVRTC compiled the ports to PTX; AMD's compiler and hardware were not involved");
  if (result.native_launches() == 0) {
    if (is_required || !options.native.empty()) remarks.emplace_back(compare::NoNativeLaunch());
  } else if (natives.by_name_alone) {
    result.notes.emplace_back("native kernels were chosen by name alone");
  }
  if (is_required && !result.fallbacks.empty())
    result.shortfalls.emplace_back("a launch fell back from its native kernel");
  if (!natives.path.empty() && natives.path != options.native)
    result.notes.push_back(compare::plain("native kernels are from {}", natives.path.string()));
  for (const std::string& note : natives.notes) result.notes.push_back(compare::plain("{}", note));
  for (const std::filesystem::path& file : natives.unused)
    result.notes.push_back(compare::plain("not used: {}", file.string()));
}

void require_usable(const Options& options) {
  const std::string overridden = engine::gfx_override_problem(options.engine);
  if (!overridden.empty() && !options.allow_gfx_override) throw Error(overridden);
  engine::refuse_unwanted_library(options.engine, options.library);
  if (engine::traits(options.engine).library == engine::Traits::Library::required && options.library.empty())
    fail("the {} engine needs --library, as in --library zluda/libcuda.so", options.engine);
}

}  // namespace

Result replay(const trace::Reader& reader, const Options& options, const Observer& observer,
              const CpuUse& cpu) {
  require_usable(options);
  const auto collects = observer.sink != nullptr ? std::optional(observer.sink->kind) : std::nullopt;
  Plan plan = make_plan(reader, options, collects);
  // A step that matches reads no golden page, yet a damaged file must not pass as a whole.
  if (plan.skipped == 0 && reader.damage().empty()) reader.verify_checksums();
  NativeFolder natives;
  std::optional<TemporaryFolder> for_shim;
  Supervision supervision{observer, cpu.may_run_all};
  try {
    natives = read_native_folder(reader, options, plan, for_shim);
  } catch (const Unavailable& error) {
    supervision.no_engine = error.what();
  }
  // What a native kernel's `_prep` phase leaves in skipped launches is in no checkpoint.
  if (plan.seeks && natives.may_prepare()) {
    plan.seeks = false;
    if (!plan.start.is_start()) plan = make_plan(reader, options, collects, false);
  }
  plan.evidence_budget = observer.evidence_budget;
  plan.cpu_kernels = cpu.forced;
  if (options.perturb && engine::traits(options.engine).perturbs && !options.native.empty()) plan.trial = 0;
  Result result{{.skipped = plan.skipped},
                {.trace = reader.file().path().string(),
                 .goldens = reader.header().goldens,
                 .recorded_on = reader.device(),
                 .engine = options.engine,
                 .mode = plan.mode}};
  run_passes(reader, {options, plan, natives}, supervision, result);
  note_poison(reader, options, plan, result);
  note_recording(reader, plan, result);
  note_skipped_kernels(options, plan, result);
  note_natives(options, natives, result);
  if (!reader.header().outline.empty() && result.native_launches() != 0)
    result.notes.emplace_back("native kernels lack what they may keep from launches before the extract");
  plan.runs.note(options, result);
  if (options.outputs_only) note_outputs(reader, options, result);
  note_policy(options.policy, rules_used(options.policy, reader, plan.start), {{result.mode, result.goldens}},
              result);
  return result;
}

std::vector<std::string> replaced_kernels(const trace::Reader& reader, const Options& options) {
  require_usable(options);
  const Plan plan = make_plan(reader, options);
  std::optional<TemporaryFolder> for_shim;
  const NativeFolder natives = read_native_folder(reader, options, plan, for_shim);
  std::vector<std::string> names;
  KernelNames seen;
  for (const auto& [id, file] : natives.replacements) {
    const std::string& name = natives.recorded.at(id).kernel.name;
    if (seen.insert(name).second) names.push_back(name);
  }
  names.insert(names.end(), plan.runs.engines().begin(), plan.runs.engines().end());
  return names;
}

}  // namespace lockstep::replay
