// The words of `lockstep replay` and `lockstep diff`.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/names.h"
#include "engine/table.h"
#include "report/report.h"

namespace lockstep::report {
namespace {

using compare::StepResult;
using compare::Verdict;
using replay::Result;

Verdict verdict_of(const compare::Tally& tally) {
  return tally.mismatched != 0  ? Verdict::mismatch
         : tally.unchecked != 0 ? Verdict::incomplete
                                : Verdict::pass;
}

std::string mean_milliseconds(const compare::KernelTally& kernel) {
  return kernel.timed == 0 ? "-"
                           : fmt::format("{:.3f}", 1000 * kernel.seconds / static_cast<double>(kernel.timed));
}

Table kernel_table(const Result& result, const ShortNames& names) {
  Table table{{"kernel", "launches", "mismatched", "unchecked", "native", "worst error"}};
  // An interpreter's times say nothing of a kernel.
  const bool shows_time = !engine::traits(result.engine).interprets &&
                          std::ranges::any_of(result.kernels, &compare::KernelTally::timed);
  const bool shows_cpu = std::ranges::any_of(result.kernels, &compare::KernelTally::on_cpu);
  const bool shows_inherited = result.steps.sources.inherited() != 0;
  if (shows_inherited) table.headings.insert(table.headings.begin() + 3, "inherited");
  if (shows_cpu) table.headings.insert(table.headings.end() - 1, "on cpu");
  if (shows_time) table.headings.insert(table.headings.end() - 1, "ms each");
  if (result.ran_on.device.empty()) return table;
  const auto cell = [](uint64_t count) { return count == 0 ? "-" : std::to_string(count); };
  for (const compare::KernelTally& kernel : result.kernels) {
    const compare::Tally& launches = kernel.launches;
    const std::string worst = describe_worst(kernel.worst);
    table.rows.push_back({{names(kernel.name), std::to_string(launches.total()), cell(launches.mismatched),
                           cell(launches.unchecked), cell(kernel.native), worst.empty() ? "-" : worst},
                          verdict_of(launches)});
    Sentences& cells = table.rows.back().cells;
    if (shows_inherited) cells.insert(cells.begin() + 3, cell(launches.sources.inherited()));
    if (shows_cpu) cells.insert(cells.end() - 1, cell(kernel.on_cpu));
    if (shows_time) cells.insert(cells.end() - 1, mean_milliseconds(kernel));
  }
  return table;
}

void add_fallbacks(Sentences& lines, const std::vector<replay::Fallback>& fallbacks, const char* what,
                   const ShortNames& names) {
  std::vector<std::string> reasons;
  std::map<std::string, std::pair<uint64_t, Sentences>> by_reason;
  for (const replay::Fallback& fallback : fallbacks) {
    auto& [launches, kernels] = by_reason[fallback.reason];
    if (kernels.empty()) reasons.push_back(fallback.reason);
    launches += fallback.launches;
    kernels.push_back(names(fallback.kernel));
  }
  for (const std::string& reason : std::span(reasons).first(std::min(reasons.size(), most_listed))) {
    const auto& [launches, kernels] = by_reason[reason];
    lines.push_back(
        fmt::format("{} of {} {}: {}", counted(launches, "launch"), joined(kernels, ", "), what, reason));
  }
  if (reasons.size() > most_listed)
    lines.push_back(
        fmt::format("others {}, for {}", what, counted(reasons.size() - most_listed, "more reason")));
}

/// The headline of a pass must say if some launches ran other code than was asked for.
std::string describe_fallbacks(const Result& result) {
  const auto part = [](const std::vector<replay::Fallback>& fallbacks, const char* what) {
    uint64_t launches = 0;
    for (const replay::Fallback& fallback : fallbacks) launches += fallback.launches;
    return launches == 0 ? "" : fmt::format("; {} {}", counted(launches, "launch"), what);
  };
  return part(result.fallbacks, "fell back") + part(result.on_cpu, "ran on cpu");
}

/// A pass must say in its headline that it is not of every kernel.
void add_skipped_kernels(Report& report, const Result& result) {
  if (result.skipped_kernels.empty()) return;
  uint64_t launches = 0;
  Sentences shown;
  for (const replay::SkippedKernel& kernel : result.skipped_kernels) {
    launches += kernel.launches;
    if (shown.size() < most_listed) shown.push_back((*report.names.kernels)(kernel.name));
  }
  const size_t more = result.skipped_kernels.size() - shown.size();
  if (result.verdict() == Verdict::pass)
    report.headline += fmt::format("; {} skipped", counted(launches, "launch"));
  report.notes.push_back(fmt::format("--skip-kernel left out {} of {}{}", counted(launches, "launch"),
                                     joined(shown, ", "),
                                     more == 0 ? "" : " and " + counted(more, "more kernel")));
}

void add_flaky(Sentences& lines, const Result& result, const ShortNames& names) {
  const size_t shown = std::min(result.flaky.size(), most_listed);
  for (size_t nth = 0; nth < shown; ++nth) {
    const replay::Flaky& step = result.flaky[nth];
    lines.push_back(fmt::format("varies: step {}, {}: {} results in {} runs, {} mismatched", step.step,
                                names(step.name), step.outcomes, result.runs, step.mismatched_runs));
  }
  if (shown < result.flaky.size())
    lines.push_back(fmt::format("varies: {} more", result.flaky.size() - shown));
}

/// A test case for each kernel, and one for the steps that are no launch.
void add_cases(Report& report, const Result& result) {
  const auto add = [&](const char* group, const std::string& name, const char* unit,
                       const compare::Tally& tally, const auto& belongs) {
    report.cases.push_back({group, name, verdict_of(tally),
                            fmt::format("{} mismatched and {} unchecked of {}", tally.mismatched,
                                        tally.unchecked, counted(tally.total(), unit)),
                            report.describe_failures(belongs)});
  };
  compare::Tally others = result.steps;
  for (const compare::KernelTally& kernel : result.kernels) {
    add("kernels", demangle(kernel.name), "launch", kernel.launches,
        [&](const StepResult& step) { return step.launch != 0 && step.kernel == kernel.name; });
    others.checked -= kernel.launches.checked;
    others.mismatched -= kernel.launches.mismatched;
    others.unchecked -= kernel.launches.unchecked;
  }
  if (others.total() != 0)
    add("run", "other steps", "step", others, [](const StepResult& step) { return step.launch == 0; });
}

std::string describe_sources(const Result& result) {
  const compare::SourceTally& sources = result.steps.sources;
  Sentences makers;
  for (const compare::KernelTally& kernel : result.kernels) {
    if (kernel.launches.sources.own != 0) makers.push_back(demangle(kernel.name));
  }
  if (makers.size() > most_listed) {
    makers[most_listed] = fmt::format("{} more", makers.size() - most_listed);
    makers.resize(most_listed + 1);
  }
  Sentences parts;
  if (sources.own != 0)
    parts.push_back(fmt::format("made by {}{}", counted(sources.own, "step"),
                                makers.empty() ? "" : " (" + joined(makers, ", ") + ")"));
  if (sources.inputs != 0) parts.push_back(counted(sources.inputs, "step") + " may only inherit one");
  if (sources.earlier != 0)
    parts.push_back(fmt::format("{} only share{} a page with one", counted(sources.earlier, "step"),
                                sources.earlier == 1 ? "s" : ""));
  return joined(parts, "; ");
}

std::vector<Fact> facts_of(const Result& result, const char* role, const std::string& runner) {
  const engine::Description& ran_on = result.ran_on;
  const trace::Device& origin = result.recorded_on;
  std::vector<Fact> list{
      {role,
       fmt::format("{} on {}; {}{}", runner,
                   describe_device(ran_on.device, ran_on.architecture, ran_on.driver), to_string(result.mode),
                   result.moved == 0 ? "" : ", " + counted(result.moved, "relocation"))}};
  if (const std::string sources = describe_sources(result); !sources.empty())
    list.insert(list.begin(), {"errors", sources});
  if (!ran_on.library.empty()) list.push_back({"library", ran_on.library});
  if (!ran_on.switches.empty()) list.push_back({"switches", joined(ran_on.switches, " ")});
  if (!ran_on.workarounds.empty()) list.push_back({"lacks", joined(ran_on.workarounds, "; ")});
  list.push_back({"goldens", fmt::format("{} from {}", to_string(result.goldens),
                                         describe_device(origin.name, origin.architecture, origin.driver))});
  if (result.vary_on_reference != 0)
    list.push_back({"marked", counted(result.vary_on_reference, "step") + " as varying on the reference"});
  if (result.runs > 1)
    list.push_back(
        {"repeat", fmt::format("{} runs; {} varied", result.runs, counted(result.flaky.size(), "step"))});
  if (result.poisoned) list.push_back({"poison", "in all that nothing had written"});
  return list;
}

StepNames step_names(const Result& result) {
  const auto names = std::make_shared<const ShortNames>(short_names_of(result));
  return {"step", "at",
          [names](const StepResult& step) {
            return step.launch == 0 ? step.operation_name() : (*names)(step.kernel);
          },
          [names](const StepResult& step) { return describe_step(step, *names); }, names};
}

Report report_with(const Result& result, const std::vector<Fact>& facts) {
  Report report(result, result.trace, step_names(result), facts);
  const ShortNames& names = *report.names.kernels;
  report.engine_started = result.engine_problem.empty();
  if (result.verdict() == Verdict::pass) report.headline += describe_fallbacks(result);
  add_skipped_kernels(report, result);
  add_flaky(report.flaky, result, names);
  Sentences fallbacks;
  add_fallbacks(fallbacks, result.fallbacks, "fell back from the native kernel", names);
  add_fallbacks(fallbacks, result.on_cpu, "ran on cpu", names);
  report.notes.insert(report.notes.begin(), fallbacks.begin(), fallbacks.end());
  report.table = kernel_table(result, names);
  add_cases(report, result);
  return report;
}

}  // namespace

ShortNames short_names_of(const Result& result) {
  std::vector<std::string> kernels;
  kernels.reserve(result.kernels.size());
  for (const compare::KernelTally& kernel : result.kernels) kernels.push_back(kernel.name);
  for (const replay::SkippedKernel& kernel : result.skipped_kernels) kernels.push_back(kernel.name);
  for (const auto* fallbacks : {&result.fallbacks, &result.on_cpu}) {
    for (const replay::Fallback& fallback : *fallbacks) kernels.push_back(fallback.kernel);
  }
  return ShortNames(kernels);
}

Report report_of(const Result& result) {
  return report_with(result, facts_of(result, "engine", result.engine));
}

Report report_of(const tools::DiffResult& result) {
  return report_with(result, facts_of(result, "against", result.other_trace));
}

}  // namespace lockstep::report
