#include "tools/amd_check/run.h"

#include "base/error.h"
#include "base/os/error_capture.h"
#include "replay/replay.h"

namespace lockstep::amd_check {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

void add_option(Words& command, const char* option, const std::string& value) {
  if (!value.empty()) command.insert(command.end(), {option, value});
}

void add_engine(Words& command, const EngineChoice& choice) {
  add_option(command, "--engine", choice.name);
  add_option(command, "--library", choice.library);
  if (choice.allow_gfx_override) command.emplace_back("--allow-gfx-override");
}

/// With `/` on every system, and for the folder above the corpus.
Words command_of(const Check& check) {
  const std::string program = "corpora/" + check.program;
  const auto within = [&](const std::string& path) { return path.empty() ? "" : program + '/' + path; };
  Words command{"lockstep", "replay", program + ".lockstep"};
  add_engine(command, check.engine);
  add_option(command, "--native", within(check.native));
  add_option(command, "--policy", within(check.policy));
  add_option(command, "--steps", check.steps);
  add_option(command, "--frames", check.frames);
  add_option(command, "--mode", check.mode ? to_string(*check.mode) : "");
  add_option(command, "--kernel", check.kernel);
  return command;
}

replay::Options options_of(const Check& check, const fs::path& corpus) {
  replay::Options options{.engine = check.engine.name,
                          .library = check.engine.library,
                          .mode = check.mode,
                          .allow_gfx_override = check.engine.allow_gfx_override};
  if (!check.native.empty()) options.native = corpus / check.program / check.native;
  if (!check.policy.empty()) options.policy = compare::load_policy(corpus / check.program / check.policy);
  if (!check.steps.empty()) options.selection.steps = parse_range(check.steps);
  if (!check.frames.empty()) options.selection.frames = parse_range(check.frames);
  if (!check.kernel.empty()) options.selection.kernels.only = {check.kernel};
  return options;
}

/// An error ends only this attempt, so that the file tells of it and of the remaining checks.
void perform(Attempt& attempt, const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  const ErrorCapture capture;
  try {
    work();
  } catch (const Unavailable& error) {
    attempt.error = error.what();
    attempt.is_unavailable = true;
  } catch (const std::exception& error) {
    attempt.error = error.what();
  }
  attempt.printed = capture.take();
  attempt.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

DevicesAttempt list_devices(const EngineChoice& choice) {
  DevicesAttempt attempt;
  attempt.command = {"lockstep", "devices"};
  add_engine(attempt.command, choice);
  perform(attempt, [&] {
    attempt.result = engine::take_inventory(choice.name, choice.library, choice.allow_gfx_override);
    if (!choice.allow_gfx_override) attempt.error = engine::gfx_override_problem(choice.name);
  });
  return attempt;
}

ReplayAttempt run_check(const Check& check, const fs::path& corpus) {
  ReplayAttempt attempt;
  attempt.command = command_of(check);
  replay::Observer observer;
  observer.refused = [&](const fs::path&, const std::string& reason) {
    const std::string line = reason.substr(0, reason.find('\n'));  // The result has the rest.
    if (std::ranges::count(attempt.warnings, line) == 0) attempt.warnings.push_back(line);
  };
  perform(attempt, [&] {
    const trace::Reader reader(check.trace_in(corpus));
    attempt.result = replay::replay(reader, options_of(check, corpus), observer);
    attempt.error = reader.damage();
  });
  return attempt;
}

}  // namespace lockstep::amd_check
