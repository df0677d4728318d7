#pragma once

// The lines that `lockstep amd-check` prints, and the file that it writes. Fields are only ever added.

#include "tools/amd_check/outcome.h"
#include "tools/amd_check/privacy.h"

namespace lockstep::report {

/// How a command would have ended, had it been typed.
struct Transcript {
  int exit = 0;
  std::string output;  ///< Standard error, then standard output.
};

struct AmdCheckEntry {
  std::string title;
  amd_check::ReplayAttempt attempt;
  amd_check::Assessment assessment;
  Transcript transcript;
};

struct AmdCheckSummary {
  amd_check::Outcome verdict = amd_check::Outcome::pass;
  std::string version;
  std::string system;
  std::vector<std::string> environment;  ///< As NAME=VALUE.
  amd_check::DevicesAttempt devices;
  Transcript devices_transcript;
  std::vector<AmdCheckEntry> checks;
};

const char* to_string(amd_check::Outcome outcome);

/// The outcome and the title, and under them what kept the check from a plain pass.
std::string to_text(const AmdCheckEntry& entry);
/// The last line, which asks for the file.
std::string to_text(const AmdCheckSummary& summary, const std::string& file);

/// The aliases are applied to every text in it.
std::string to_json(const AmdCheckSummary& summary, const amd_check::FolderAliases& aliases);
/// What the file holds while the checks run.
inline constexpr std::string_view unfinished_amd_check = "{\"schema\": 1, \"verdict\": \"incomplete\"}\n";
/// Whether this version or an earlier one wrote the file.
bool is_amd_check_file(const std::filesystem::path& path);

}  // namespace lockstep::report
