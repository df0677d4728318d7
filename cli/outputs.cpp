// The outputs of commands that judge; cli/output.h declares them.

#include <algorithm>
#include <array>

#include "base/error.h"
#include "cli/output.h"
#include "report/junit.h"
#include "report/markdown.h"
#include "report/page.h"

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;

bool is_file_name(const std::string& name) {
  return !name.empty() && name != "-";
}

bool same_file(const fs::path& one, const fs::path& other) {
  std::error_code missing;
  return fs::equivalent(one, other, missing);
}

/// Not a pipe or a device, which hold nothing from before and would pass on whatever is written.
bool keeps_contents(const std::string& name) {
  std::error_code missing;
  return is_file_name(name) && (!fs::exists(name, missing) || !fs::is_other(name, missing));
}

bool holds_verdict(const std::string& name) {
  std::error_code missing;
  if (!is_file_name(name) || !fs::is_regular_file(name, missing)) return false;
  const File file = File::open(name);
  Bytes start(std::min<uint64_t>(file.size(), 256));
  file.read_at(0, start);
  return std::ranges::any_of(
      std::array{report::json_opening, report::junit_opening, report::markdown_opening},
      [&](std::string_view opening) { return as_text(start).starts_with(opening); });
}

/// An option that names a file.
struct Target {
  const char* option;
  std::string name;

  /// An empty JUnit file is ignored by some readers, so that one says that the run did not finish.
  void clear() const {
    write_file(name, as_bytes(std::string_view(option) == "--junit" ? report::unfinished_junit() : ""));
  }
};

std::array<Target, 3> targets_of(const OutputOptions& options) {
  return {{{"--json", options.json}, {"--junit", options.junit}, {"--markdown", options.markdown}}};
}

void refuse_to_destroy(const Target& target, const std::vector<std::string>& inputs) {
  if (!keeps_contents(target.name)) return;
  const fs::path path = fs::absolute(target.name);
  for (const std::string& input : inputs) {
    std::error_code missing;
    const bool among_inputs = same_file(path.parent_path(), input) && fs::is_regular_file(path, missing) &&
                              fs::file_size(path) != 0 && !holds_verdict(target.name);
    if (same_file(path, input) || among_inputs)
      fail("writing to {} would destroy {}", target.name,
           input.ends_with(".lockstep") ? "the trace" : "an input");
  }
  // Most likely the option's own value was forgotten.
  for (const std::string_view ending : {".lockstep", ".exr", ".png", ".npy", ".toml", ".ptx"}) {
    if (target.name.ends_with(ending))
      fail("{} takes the file to write, and {} is named like {}", target.option, target.name,
           ending == ".lockstep" ? "a trace" : "an input");
  }
}

void refuse_to_destroy(const fs::path& folder, const std::vector<std::string>& inputs) {
  if (folder == "-") fail("--report takes a folder, not standard output");
  const std::vector<fs::path> files = report::report_files(folder);
  for (const std::string& input : inputs) {
    if (same_file(folder, input) ||
        std::ranges::any_of(files, [&](const fs::path& file) { return same_file(file, input); }))
      fail("a report in {} would disturb {}; choose another folder", folder.string(), input);
  }
}

}  // namespace

void withdraw_verdicts(const CommandLine& command) {
  // The error that ended the run is the one to tell, so one here only moves on to the next file.
  const auto attempt = [](const auto& action) {
    try {
      action();
    } catch (const std::runtime_error&) {
      return;
    }
  };
  for (Target target : targets_of({})) {
    target.name = command.value_of(target.option);
    attempt([&] {
      if (holds_verdict(target.name)) target.clear();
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

Outputs::Outputs(OutputOptions options, const std::vector<std::string>& inputs)
    : options_(std::move(options)) {
  const std::array targets = targets_of(options_);
  try {
    for (const Target& target : targets) refuse_to_destroy(target, inputs);
    if (!options_.report.empty()) {
      refuse_to_destroy(fs::path(options_.report), inputs);
      folder_ = std::make_unique<report::Folder>(options_.report);
    }
    for (size_t nth = 0; nth < targets.size(); ++nth) {
      const Target& target = targets.at(nth);
      if (keeps_contents(target.name)) target.clear();
      for (const Target& earlier : std::span(targets).first(nth)) {
        if (target.name == "-" ? earlier.name == "-"
                               : keeps_contents(target.name) && same_file(target.name, earlier.name))
          fail("{} and {} both write to {}", earlier.option, target.option, target.name);
      }
    }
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
  const auto emit = [&](const std::string& name, const std::function<std::string()>& make_text) {
    if (name == "-") {
      print(stdout, make_text());
      standard_output_taken = true;
    } else if (!name.empty()) {
      write_file(name, as_bytes(make_text()));
    }
  };
  emit(options_.json, make.json);
  emit(options_.junit, make.junit);
  emit(options_.markdown, make.markdown);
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
