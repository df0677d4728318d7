// The files of reports, and the outputs of commands that judge; cli/output.h declares them.

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/os/worker.h"
#include "cli/output.h"
#include "report/junit.h"
#include "report/markdown.h"
#include "report/page.h"

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;

bool is_json_report(const fs::path& path) {
  return std::ranges::any_of(report::json_openings,
                             [&](std::string_view opening) { return file_starts_with(path, opening); });
}

OutputKind kind_for(std::string_view option) {
  if (option == "--json") return {"a JSON report of Lockstep's", is_json_report};
  const bool is_junit = option == "--junit";
  return {is_junit ? "a JUnit report of Lockstep's" : "a Markdown report of Lockstep's",
          [is_junit](const fs::path& path) {
            return file_starts_with(path, is_junit ? report::junit_opening : report::markdown_opening);
          }};
}

void refuse_to_disturb(const fs::path& folder) {
  if (folder == "-") fail("--report takes a folder, not standard output");
  std::vector<fs::path> paths = report::report_files(folder);
  paths.push_back(folder);
  for (const fs::path& path : paths) {
    if (is_input(path))
      fail("a report in {} would disturb {}; choose another folder", folder.string(), path.string());
  }
}

}  // namespace

ReportFile::ReportFile(std::string_view option, const std::string& name)
    : file_(name, kind_for(option)), is_standard_output_(name == "-") {
  if (file_.is_stream()) return;
  // Most likely the option's own value was forgotten.
  for (const std::string_view ending : {".lockstep", ".exr", ".png", ".npy", ".toml", ".ptx"}) {
    if (name.ends_with(ending) && !are_outputs_forced())
      fail("{} takes the file to write, and {} is named like {}", option, name,
           ending == ".lockstep" ? "a trace" : "an input");
  }
  // A file that only --force replaces holds no verdict, and stays until there is one.
  if (fs::exists(name) && !fs::is_empty(name) && !kind_for(option).recognises(name)) return;
  // An empty JUnit file is ignored by some readers, so that one says that the run did not finish.
  write(option == "--junit" ? report::unfinished_junit() : "");
}

void ReportFile::write(const std::string& text) {
  if (is_standard_output_) return print(stdout, text);
  std::fflush(stdout);  // The file may be standard output by another name.
  file_.write(as_bytes(text));
}

void withdraw_verdicts(const CommandLine& command) {
  // The error that ended the run is the one to tell, so one here only moves on to the next file.
  const auto attempt = [](const auto& action) {
    try {
      action();
    } catch (const std::runtime_error&) {
      return;
    }
  };
  for (const char* option : {"--json", "--junit", "--markdown"}) {
    const std::string name = command.value_of(option);
    attempt([&] {
      // The parser may have stopped before it noted the inputs.
      if (fs::is_regular_file(name) && !command.without(option).names_file(name)) ReportFile(option, name);
    });
  }
  const fs::path folder = command.value_of("--report");
  if (folder.empty()) return;
  attempt([&] {
    for (const fs::path& file : report::report_files(folder)) {
      if (file == folder / report::page_name || file == folder / report::page_data_name)
        report::remove_report_file(file);
    }
  });
}

Outputs::Outputs(OutputOptions options) : options_(std::move(options)) {
  // A kernel's printf, a port or a metric may print contents.
  if (options_.redact) Worker::discard_printing();
  try {
    if (std::ranges::count(std::array{options_.json, options_.junit, options_.markdown}, "-") > 1)
      fail("two outputs would both write to standard output");
    std::optional<OutputFile> page;  // It keeps the other outputs off that name.
    if (!options_.report.empty()) {
      refuse_to_disturb(options_.report);
      folder_ = std::make_unique<report::Folder>(options_.report);
      page.emplace(this->page(), OutputKind::own());
    }
    if (!options_.json.empty()) json_ = std::make_unique<ReportFile>("--json", options_.json);
    if (!options_.junit.empty()) junit_ = std::make_unique<ReportFile>("--junit", options_.junit);
    if (!options_.markdown.empty()) markdown_ = std::make_unique<ReportFile>("--markdown", options_.markdown);
  } catch (const std::runtime_error&) {
    withdraw_verdicts(options_.command);
    throw;
  }
}

std::string Outputs::page() const {
  return folder_ ? (fs::path(options_.report) / report::page_name).string() : "";
}

void Outputs::write(const Makers& make) const {
  bool standard_output_taken = false;
  const auto emit = [&](ReportFile* file, const std::function<std::string()>& make_text) {
    if (file == nullptr) return;
    file->write(make_text());
    standard_output_taken |= file->is_standard_output();
  };
  emit(json_.get(), make.json);
  emit(junit_.get(), make.junit);
  emit(markdown_.get(), make.markdown);
  if (!standard_output_taken) print(stdout, make.text());
  if (!folder_) return;
  // The page may take a while, and the verdict need not wait for it.
  std::fflush(stdout);
  make.page(*folder_);
}

void Outputs::write(const report::Report& words, const report::Context& context,
                    const std::function<std::string()>& json) const {
  const auto write_page = [&](report::Folder& folder) {
    ProgressLine progress("writing image");
    report::write_page(folder, words, context,
                       [&](uint64_t done, uint64_t total) { progress.update(done, total); });
  };
  const auto text = [&] {
    return words.engine_started ? report::to_text(words, style_for(stdout), context) : "";
  };
  write(Makers{.json = json,
               .junit = [&] { return report::to_junit(words); },
               .markdown = [&] { return report::to_markdown(words, context); },
               .text = text,
               .page = write_page});
}

}  // namespace lockstep::cli
