#include "cli/command_list.h"

namespace lockstep::cli {

Command record_command();
Command replay_command();
Command bisect_command();
Command extract_command();
Command diff_command();
Command gate_command();
Command merge_command();
Command suggest_command();
Command manifest_command();
Command compare_command();
Command export_command();
Command import_command();
Command info_command();
Command check_command();
Command dump_command();
Command devices_command();
Command completion_command();

std::vector<Command> all_commands() {
  std::vector<Command> commands;
  commands.push_back(record_command());
  commands.push_back(replay_command());
  commands.push_back(bisect_command());
  commands.push_back(extract_command());
  commands.push_back(diff_command());
  commands.push_back(gate_command());
  commands.push_back(merge_command());
  commands.push_back(suggest_command());
  commands.push_back(manifest_command());
  commands.push_back(compare_command());
  commands.push_back(export_command());
  commands.push_back(import_command());
  commands.push_back(info_command());
  commands.push_back(check_command());
  commands.push_back(dump_command());
  commands.push_back(devices_command());
  commands.push_back(completion_command());
  return commands;
}

}  // namespace lockstep::cli
