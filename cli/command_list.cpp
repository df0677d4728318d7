#include "cli/commands.h"

namespace lockstep::cli {

Command record_command();
Command replay_command();
Command bisect_command();
Command explain_command();
Command extract_command();
Command diff_command();
Command gate_command();
Command merge_command();
Command suggest_command();
Command port_command();
Command manifest_command();
Command compare_command();
Command export_command();
Command import_command();
Command info_command();
Command check_command();
Command dump_command();
Command devices_command();
Command amd_check_command();
Command completion_command();

std::vector<Command> all_commands() {
  return {record_command(),  replay_command(),  bisect_command(),    explain_command(),
          extract_command(), diff_command(),    gate_command(),      merge_command(),
          suggest_command(), port_command(),    manifest_command(),  compare_command(),
          export_command(),  import_command(),  info_command(),      check_command(),
          dump_command(),    devices_command(), amd_check_command(), completion_command()};
}

}  // namespace lockstep::cli
