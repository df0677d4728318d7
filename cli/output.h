#pragma once

#include <cstdio>
#include <string>

#include "report/terminal.h"

namespace lockstep::cli {

/// Throws an Error if the text cannot be written.
void print(std::FILE* stream, std::string_view text);
/// One line on standard error, after the program's name.
void say(const std::string& message);
report::Style style_for(std::FILE* stream);

/// Throws an Error if writing to `output` would destroy the trace.
void refuse_to_overwrite(const std::string& trace, const std::string& output);

/// Where a command's report goes: text to standard output, and JSON where `--json` says.
class Destination {
 public:
  /// Empties the JSON file at once, so that a run that fails leaves no earlier verdict in it.
  Destination(const std::string& trace, std::string json);

  void write(const std::string& text, const std::string& json) const;

 private:
  std::string json_;
};

}  // namespace lockstep::cli
