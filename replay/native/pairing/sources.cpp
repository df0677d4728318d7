#include "replay/native/pairing/sources.h"

#include <sstream>

#include "base/file.h"
#include "base/lfs_pointer.h"
#include "base/names.h"
#include "base/os/worker.h"
#include "base/serialize.h"
#include "base/text_file.h"
#include "base/thread_pool.h"
#include "engine/table.h"

namespace lockstep::replay {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::minutes compile_time_limit{15};

struct CompileJob {
  Source source;
  std::string engine;
  std::string target;
  std::string library;
};

CompiledSource failure(const fs::path& file, std::string_view why, bool is_blameless) {
  return {{.path = file, .problem = does_not_load(file, why), .is_blameless = is_blameless}};
}

CompiledSource compile(const CompileJob& job) try {
  engine::compiler::Compiled made = engine::traits(job.engine).compile(job.source, job.target, job.library);
  return {{job.source.path, std::move(made.image)}, std::move(made.amd_only)};
} catch (const Unavailable& error) {
  return failure(job.source.path, error.what(), true);
} catch (const Unsupported& error) {
  return failure(job.source.path, error.what(), true);
} catch (const Error& error) {
  return failure(job.source.path, error.what(), false);
}

void serve_compile(Worker::Input& input) {
  input.send(serialize(compile(deserialize<CompileJob>(input.job))));
}

const Worker::Task compiling("compile", serve_compile);

CompiledSource compile_apart(const CompileJob& job) {
  Worker worker(compiling, serialize(job));
  Bytes answer;
  const Worker::Outcome outcome = worker.receive(answer, compile_time_limit);
  if (outcome == Worker::Outcome::message) return deserialize<CompiledSource>(answer);
  return failure(job.source.path,
                 outcome == Worker::Outcome::ended
                     ? "the compiler's process " + worker.stop()
                     : fmt::format("the compiler ran for over {} minutes", compile_time_limit.count()),
                 true);
}

/// The words of every line that starts with `opening`; nothing if there is no such line.
std::optional<std::vector<std::string>> words_after(const std::string& text, const std::string& opening) {
  std::optional<std::vector<std::string>> found;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(opening)) continue;
    if (!found) found.emplace();
    std::istringstream words(line.substr(opening.size()));
    for (std::string word; words >> word;) found->push_back(word);
  }
  return found;
}

}  // namespace

bool is_source(const fs::path& file) {
  return file.extension() == ".hip" || file.extension() == ".cu";
}

Source read_source(const fs::path& file, const PortSettings& settings) {
  if (is_lfs_pointer(File::open(file))) fail("{} is {}", file.string(), lfs_pointer_advice);
  return {file, read_text_file(file, limits::generated_file_bytes), settings.include_folders, settings.flags};
}

std::set<fs::path> includes_of(const fs::path& file, const PortSettings& settings) try {
  return engine::compiler::find_includes(read_source(file, settings));
} catch (const Error&) {
  return {};
}

void add_d4r_flags(Source& source, const Options& options, const std::string& target) {
  // A line for the chip, or else for its family, replaces the general one.
  const std::string family = target.substr(0, std::max<size_t>(target.size(), 2) - 2);
  for (const std::string& tag : {"-" + target, "-" + family, std::string()}) {
    if (const auto words = words_after(source.text, "// d4r-build-flags" + tag + ":")) {
      source.flags.insert(source.flags.end(), words->begin(), words->end());
      break;
    }
  }
  if (options.native_accuracy) source.flags.push_back(std::string("-D") + accuracy_macro);
  if (options.native_fp8) source.flags.push_back(std::string("-D") + fp8_macro);
}

std::vector<CompiledSource> compile_sources(const std::vector<Source>& sources, const Options& options,
                                            const std::string& target) {
  std::vector<CompiledSource> compiled(sources.size());
  ThreadPool().for_each(sources.size(), [&](size_t nth) {
    CompileJob job{sources[nth], options.engine, target, options.library};
    add_d4r_flags(job.source, options, target);
    compiled[nth] = compile_apart(job);
  });
  return compiled;
}

std::string needs_amd(const std::string& kernel, const std::string& builtin) {
  return fmt::format("{} uses {}, which only AMD can run; replay it with --engine hip", demangle(kernel),
                     builtin);
}

}  // namespace lockstep::replay
