#include "report/amd_check.h"

#include <fmt/core.h>

#include "base/joined.h"
#include "base/names.h"
#include "base/output/output_file.h"
#include "base/parse.h"
#include "report/json.h"
#include "report/json_value.h"

namespace lockstep::report {
namespace {

using amd_check::Outcome;

Sentences details_of(const AmdCheckEntry& entry) {
  const amd_check::Assessment& assessment = entry.assessment;
  Sentences lines;
  if (assessment.outcome == Outcome::fail || assessment.outcome == Outcome::incomplete) {
    lines = split(entry.transcript.output, '\n');
    lines.resize(std::min<size_t>(lines.size(), 2));
    return lines;
  }
  if (!assessment.known_fault.empty()) lines.push_back("known fault: " + assessment.known_fault);
  if (!assessment.left_out || assessment.left_out->empty()) return lines;
  std::vector<std::string> kernels;
  for (const compare::KernelTally& kernel : entry.attempt.result->kernels) {
    if (kernel.launches.unchecked != 0) kernels.push_back(kernel.name);
  }
  lines.push_back("left out: " + (kernels.empty() ? "copies" : joined(kernels, ", ")));
  lines.push_back("first because " + assessment.left_out->front());
  return lines;
}

std::string_view trimmed(std::string_view line) {
  constexpr const char* blanks = " \t\r";
  line.remove_prefix(std::min(line.find_first_not_of(blanks), line.size()));
  return line.substr(0, line.find_last_not_of(blanks) + 1);
}

/// `result` is what the command's --json writes, and empty if it would write nothing.
Json command_fields(const amd_check::Attempt& attempt, const Transcript& transcript,
                    const std::string& result) {
  return {{"command", attempt.command},
          {"exit", transcript.exit},
          {"result", result.empty() ? Json::object() : Json::parse(result)},
          {"output", transcript.output},
          {"seconds", std::round(attempt.seconds * 10) / 10}};
}

Json check_fields(const AmdCheckEntry& entry) {
  const amd_check::Assessment& assessment = entry.assessment;
  Json fields = {{"title", entry.title}, {"outcome", to_string(assessment.outcome)}};
  if (assessment.left_out) {
    fields["left_out"] = *assessment.left_out;
    fields["known_fault"] = or_null(assessment.known_fault);
  }
  const auto& result = entry.attempt.result;
  fields.update(command_fields(entry.attempt, entry.transcript, result ? to_json(*result, {}) : ""));
  return fields;
}

/// It works on the values, in which a backslash is not yet escaped.
void apply_aliases(Json& value, const amd_check::FolderAliases& aliases) {
  if (value.is_string()) value = aliases.applied_to(value.get_ref<const std::string&>());
  if (!value.is_structured()) return;
  for (Json& part : value) apply_aliases(part, aliases);
}

}  // namespace

const char* to_string(Outcome outcome) {
  return std::array{"pass", "partial", "known fault", "incomplete", "fail"}.at(static_cast<size_t>(outcome));
}

std::string to_text(const AmdCheckEntry& entry) {
  std::string text = fmt::format("{:12} {}\n", to_string(entry.assessment.outcome), entry.title);
  for (const std::string& line : details_of(entry))
    text += fmt::format("{:12} {}\n", "", printable(std::string(trimmed(line))));
  return text;
}

std::string to_text(const AmdCheckSummary& summary, const std::string& file) {
  return fmt::format("\n{}: please send back {}\n", to_string(summary.verdict), printable(file));
}

std::string to_json(const AmdCheckSummary& summary, const amd_check::FolderAliases& aliases) {
  Json environment = Json::object();
  for (const std::string& variable : summary.environment) {
    const size_t equals = variable.find('=');
    if (equals != std::string::npos) environment[variable.substr(0, equals)] = variable.substr(equals + 1);
  }
  Json checks = Json::array();
  for (const AmdCheckEntry& entry : summary.checks) checks.push_back(check_fields(entry));
  const auto& inventory = summary.devices.result;
  Json fields = {{"verdict", to_string(summary.verdict)},
                 {"version", summary.version},
                 {"system", summary.system},
                 {"environment", environment},
                 {"devices", command_fields(summary.devices, summary.devices_transcript,
                                            inventory ? to_json(std::vector{*inventory}) : "")},
                 {"checks", checks}};
  apply_aliases(fields, aliases);
  return document(fields);
}

bool is_amd_check_file(const std::filesystem::path& path) {
  // Released files are indented by one space or by two. A replay's report has no version after its verdict.
  for (const char* indent : {" ", "  "}) {
    for (const Outcome verdict : {Outcome::pass, Outcome::incomplete, Outcome::fail}) {
      if (file_starts_with(
              path, fmt::format("{{\n{0}\"schema\": 1,\n{0}\"verdict\": \"{1}\",\n{0}\"version\":", indent,
                                to_string(verdict))))
        return true;
    }
  }
  return file_holds(path, as_bytes(unfinished_amd_check));
}

}  // namespace lockstep::report
