#include "report/suite.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/names.h"
#include "base/parse.h"
#include "report/escape.h"
#include "report/junit.h"
#include "report/markdown.h"
#include "report/page.h"

namespace lockstep::report {
namespace {

using gate::Outcome;
using gate::RunResult;
using gate::SuiteResult;

const char* word_for(Outcome outcome) {
  return std::array{"passed", "fixed", "known failure", "incomplete", "worse", "failed"}.at(
      static_cast<size_t>(outcome));
}

std::string title_of(const RunResult& run) {
  return run.is_whole() ? run.name : fmt::format("{} (part {} of {})", run.name, run.part, run.parts);
}

std::string summary_of(const RunResult& run) {
  if (!run.error.empty()) return run.error.substr(0, run.error.find('\n'));
  return run.result.engine_problem.empty() ? report_of(run.result).headline : run.result.engine_problem;
}

std::string describe_change(const char* how, const gate::Change& change, const ShortNames& names) {
  return fmt::format("{}: {}{}: {} was {:.6g}, and is {:.6g}", how,
                     change.kernel.empty() ? "other steps" : names(change.kernel),
                     change.output.empty() ? "" : ", " + change.output, to_string(change.figure),
                     change.accepted, change.now);
}

/// What the gate says of a run, beside what its replay does.
Sentences remarks_on(const RunResult& run) {
  const ShortNames names = short_names_of(run.result);
  Sentences lines;
  if (run.outcome() == Outcome::fixed) {
    lines.push_back("it passes, though the suite expects it to fail: " + run.known_failure);
  } else if (!run.known_failure.empty()) {
    lines.push_back("expected to fail: " + run.known_failure);
  }
  if (!run.unexcused.empty())
    lines.push_back("that does not excuse " + joined(run.unexcused, ", ", gate::title_of_kernel));
  append(lines, run.shortfalls);
  for (const gate::Change& change : run.worse) lines.push_back(describe_change("worse", change, names));
  for (const gate::Change& change : run.better) lines.push_back(describe_change("better", change, names));
  for (std::string& line : lines) line = names.in(line);
  return lines;
}

/// Of a run that is in order only the notes are given, and the rest is left to its own page.
Sentences details_of(const RunResult& run) {
  Sentences lines = remarks_on(run);
  // An error may end in a traceback.
  const std::string rest = run.error.empty() ? "" : run.error.substr(summary_of(run).size());
  for (const std::string& line : split(rest, '\n')) {
    if (!line.empty()) lines.push_back(line);
  }
  const bool is_in_order = verdict_of(run.outcome()) == compare::Verdict::pass;
  if (!run.error.empty() || !run.result.engine_problem.empty()) return lines;
  const Report report = report_of(run.result);
  append(lines, is_in_order ? report.notes : report.details(), is_in_order ? "note: " : "");
  return lines;
}

Sentences remarks_on(const SuiteResult& suite) {
  Sentences lines = suite.shortfalls;
  append(lines, suite.notes, "note: ");
  return lines;
}

std::string headline(const SuiteResult& suite) {
  Sentences counts;
  for (auto outcome = static_cast<int>(Outcome::failed); outcome >= 0; --outcome) {
    const auto count = std::ranges::count(suite.runs, static_cast<Outcome>(outcome), &RunResult::outcome);
    if (count != 0) counts.push_back(fmt::format("{} {}", count, word_for(static_cast<Outcome>(outcome))));
  }
  const auto better =
      std::ranges::count_if(suite.runs, [](const RunResult& run) { return !run.better.empty(); });
  return fmt::format(
      "{}{}{}{}{}",
      suite.shard.count == 1 ? "" : fmt::format("shard {}/{}, ", suite.shard.index, suite.shard.count),
      counted(suite.runs.size(), "run"), counts.empty() ? "" : ": ", joined(counts, ", "),
      better == 0 ? "" : fmt::format("; {} better than the baseline", better));
}

}  // namespace

std::string run_folder(size_t position) {
  return fmt::format("run-{}", position + 1);
}

std::string to_text(const SuiteResult& suite, const Style& style, const Context& context) {
  std::string text = coloured_verdict(suite.verdict(), style) + " " + headline(suite) + "\n\n";
  for (const RunResult& run : suite.runs) {
    text +=
        printable(fmt::format("  {:<15}{}: {}", word_for(run.outcome()), title_of(run), summary_of(run))) +
        '\n';
    for (const std::string& line : details_of(run)) text += fmt::format("{:19}{}\n", "", printable(line));
  }
  for (const std::string& line : remarks_on(suite)) text += "\n  " + printable(line) + '\n';
  if (!context.page.empty()) text += "\n  report   " + printable(context.page) + '\n';
  return text;
}

std::string to_junit(const SuiteResult& suite) {
  std::vector<JunitSuite> suites;
  for (const RunResult& run : suite.runs) {
    const Outcome outcome = run.outcome();
    // The cases of a known failure, or of a part that only the whole can judge, must not turn a page red.
    const bool has_cases = run.error.empty() && run.known_failure.empty() &&
                           (outcome != Outcome::passed || run.result.shortfalls.empty());
    JunitSuite& junit = suites.emplace_back(has_cases ? junit_suite_of(report_of(run.result)) : JunitSuite());
    junit.name = title_of(run);
    if (!has_cases && run.error.empty()) {
      for (const std::string& note : report_of(run.result).notes) junit.properties.push_back({"note", note});
    }
    for (const std::string& remark : remarks_on(run)) junit.properties.push_back({"note", remark});
    junit.cases.push_back({"gate", run.name, verdict_of(outcome),
                           fmt::format("{}: {}", word_for(outcome), summary_of(run)), details_of(run)});
  }
  if (suites.empty()) return unfinished_junit();
  for (const std::string& note : suite.notes) suites.front().properties.push_back({"note", note});
  if (!suite.shortfalls.empty()) {
    suites.push_back({.name = suite.suite,
                      .cases = {{"gate", "the suite has every run", compare::Verdict::incomplete,
                                 suite.shortfalls.front(), suite.shortfalls}}});
  }
  return junit_document(suites);
}

std::string to_markdown(const SuiteResult& suite, const Context& context) {
  std::string text = fmt::format("{}{}\n\n{}\n\n| run | outcome | result |\n|---|---|---|\n",
                                 markdown_opening, verdict_word(suite.verdict()), headline(suite));
  for (const RunResult& run : suite.runs)
    text += fmt::format("| {} | {} | {} |\n", inline_code(title_of(run)), word_for(run.outcome()),
                        inline_code(summary_of(run)));
  for (const RunResult& run : suite.runs) {
    if (const Sentences lines = details_of(run); !lines.empty())
      text += fmt::format("\n### {}\n\n<pre>\n{}</pre>\n", inline_code(title_of(run)), escaped(lines));
  }
  for (const std::string& shortfall : suite.shortfalls) text += "\n- " + inline_code(shortfall) + '\n';
  for (const std::string& note : suite.notes) text += "\n- note: " + inline_code(note) + '\n';
  if (!context.page.empty()) text += "\n- report: " + inline_code(context.page) + '\n';
  return text;
}

void finish_run_page(Folder& folder, const RunResult& run) {
  const Outcome outcome = run.outcome();
  GateVerdict verdict{title_of(run), word_for(outcome), verdict_of(outcome),
                      outcome == Outcome::known_failure, remarks_on(run)};
  for (const gate::PartSource& source : run.sources) {
    verdict.sources.push_back(
        {source.last_step,
         fmt::format("{}/ of shard {}/{}", run_folder(source.position), source.shard, source.shards)});
  }
  finish_page(folder, verdict);
}

void write_index(Folder& folder, const SuiteResult& suite) {
  const auto style = std::ranges::find(page_sources(), "style.css", &PageSource::name);
  folder.write("page/style.css", as_bytes(style->text));
  const auto coloured = [](compare::Verdict verdict, const char* word) {
    return fmt::format("<span style=\"color: var(--{})\">{}</span>", to_string(verdict), word);
  };
  std::string page = fmt::format(
      "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>Lockstep: {0}</title>\n"
      "<link rel=\"icon\" href=\"data:,\">\n"
      "<link rel=\"stylesheet\" href=\"page/style.css\">\n<style>h1, section, p {{ margin-bottom: 12px }} a "
      "{{ color: var(--accent) }}</style>\n"
      "<h1>{1} {0}</h1>\n<p>{2}</p>\n",
      escaped(suite.suite), coloured(suite.verdict(), verdict_word(suite.verdict())), headline(suite));
  for (const std::string& line : remarks_on(suite)) page += "<p>" + escaped(line) + "</p>\n";
  std::vector<size_t> positions(suite.runs.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::stable_sort(positions, std::greater(),
                           [&](size_t position) { return suite.runs[position].outcome(); });
  for (const size_t position : positions) {
    const RunResult& run = suite.runs[position];
    const std::string title = escaped(title_of(run));
    page += fmt::format("<section>\n<h3>{} {}</h3>\n<pre>{}\n{}</pre>\n</section>\n",
                        coloured(verdict_of(run.outcome()), word_for(run.outcome())),
                        run.error.empty()
                            ? fmt::format("<a href=\"{}/{}\">{}</a>", run_folder(position), page_name, title)
                            : title,
                        escaped(summary_of(run)), escaped(details_of(run)));
  }
  folder.write(page_name, as_bytes(page));
}

}  // namespace lockstep::report
