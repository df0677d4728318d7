#pragma once

#include <chrono>
#include <cstdio>
#include <functional>
#include <memory>
#include <string>

#include "base/output/output_file.h"
#include "cli/command_line.h"
#include "report/folder.h"
#include "report/json.h"
#include "report/redact.h"
#include "report/terminal.h"

namespace lockstep::cli {

/// Throws an Error if the text cannot be written.
void print(std::FILE* stream, std::string_view text);
/// The message as one line, after the program's name.
std::string message_line(const std::string& message);
/// Writes that line to standard error.
void say(const std::string& message);
report::Style style_for(std::FILE* stream);

/// What `--json`, `--junit` or `--markdown` names.
class ReportFile {
 public:
  /// Takes an earlier report out of the file at once, so that a run that fails leaves no verdict there.
  ReportFile(std::string_view option, const std::string& name);

  bool is_standard_output() const { return is_standard_output_; }
  void write(const std::string& text);

 private:
  OutputFile file_;
  bool is_standard_output_;
};

/// Where a command's report goes: text to standard output, and JSON where `--json` says.
class Destination {
 public:
  explicit Destination(const std::string& json);

  void write(const std::string& text, const std::string& json) const;

 private:
  std::unique_ptr<ReportFile> json_;
};

/// The report options of every command with a verdict. An empty name means that the output is not wanted, and
/// `-` is standard output.
struct OutputOptions {
  std::string json;
  std::string junit;
  std::string markdown;
  std::string report;  ///< A folder.
  bool redact = false;
  CommandLine command;  ///< As it was typed.

  /// Whether the result should hold the bytes of its mismatches.
  bool wants_evidence() const { return !report.empty() && !redact; }
  /// In bytes: enough for four pairs of 4K RGBA16F surfaces.
  uint64_t evidence_budget() const { return wants_evidence() ? uint64_t{512} << 20 : 0; }
};

/// For a run that fails before it has Outputs: takes the verdicts of earlier runs out of the files that
/// the command line names. It touches only what Lockstep recognises as its own.
void withdraw_verdicts(const CommandLine& command);

/// All the outputs of a command with a verdict. Make it before reading any input.
class Outputs {
 public:
  /// Clears every output at once, so that a run that fails leaves no earlier verdict behind. Throws an
  /// Error if one cannot be written. Inputs must be noted by then, as Command::input() does.
  explicit Outputs(OutputOptions options);

  /// Writes the terminal's text and all that the options ask for.
  void write(std::derived_from<compare::Findings> auto result) const {
    if (options_.redact) report::redact(result);
    const report::Context context{
        .redacted = options_.redact, .page = page(), .next = next_command(options_.command, result)};
    write(report::report_of(result), context, [&] { return report::to_json(result, context); });
  }

  /// Each is called only if its output is wanted.
  struct Makers {
    std::function<std::string()> json;
    std::function<std::string()> junit;
    std::function<std::string()> markdown;
    std::function<std::string()> text;
    std::function<void(report::Folder&)> page;
  };
  void write(const Makers& make) const;
  /// The page's path; empty if none is wanted.
  std::string page() const;

 private:
  void write(const report::Report& words, const report::Context& context,
             const std::function<std::string()>& json) const;

  OutputOptions options_;
  std::unique_ptr<report::Folder> folder_;
  std::unique_ptr<ReportFile> json_;
  std::unique_ptr<ReportFile> junit_;
  std::unique_ptr<ReportFile> markdown_;
};

/// A line on standard error that follows long work, if that is a terminal. Destruction erases it.
class ProgressLine {
 public:
  /// `unit` is what is counted, as in "step".
  explicit ProgressLine(std::string unit);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  /// Cheap enough to call for every unit.
  void update(uint64_t done, uint64_t total);

 private:
  std::string unit_;
  bool wanted_;
  bool shown_ = false;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point last_ = start_;
};

}  // namespace lockstep::cli
