#include "capture/recorder/trace_names.h"

#include "base/error.h"

namespace lockstep::capture {
namespace {

namespace fs = std::filesystem;

/// Puts `mark` at the end of the name, but before `.lockstep`.
fs::path marked(fs::path path, const std::string& mark) {
  const std::string suffix = path.extension() == ".lockstep" ? ".lockstep" : "";
  if (!suffix.empty()) path.replace_extension();
  return path += "." + mark + suffix;
}

fs::path of_process(const fs::path& first, unsigned process) {
  return process == 1 ? first : marked(first, fmt::format("process{}", process));
}

}  // namespace

fs::path TraceNames::name(unsigned process) const {
  return of_process(output_, process);
}

TraceNames::Place TraceNames::claim(const Draft& file) {
  const unsigned process = claimed_ + 1;
  const fs::path wanted = process == 1 ? output_ : of_process(first_, process);
  fs::path path = wanted;
  for (unsigned tries = 1; !file.move_if_free(path); ++tries)
    path = marked(wanted, tries == 1 ? "new" : fmt::format("new{}", tries));
  if (process == 1) first_ = path;
  claimed_ = process;
  return {path, name(process)};
}

}  // namespace lockstep::capture
