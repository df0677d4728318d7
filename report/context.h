#pragma once

#include <string>

namespace lockstep::report {

/// What a report says beside the result.
struct Context {
  bool redacted = false;  ///< The result has been through redact().
  std::string page;       ///< The path of the HTML page, if there is one.
  std::string next;       ///< The command to run next, quoted for a shell.
};

}  // namespace lockstep::report
