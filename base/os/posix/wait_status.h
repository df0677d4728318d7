#pragma once

#include <sys/wait.h>

#include "base/os/child_process.h"

namespace lockstep {

/// Decodes the status that waitpid() gives.
inline ExitStatus exit_status_of(int status) {
  return WIFSIGNALED(status) ? ExitStatus{128 + WTERMSIG(status), WTERMSIG(status)}
                             : ExitStatus{WEXITSTATUS(status), 0};
}

}  // namespace lockstep
