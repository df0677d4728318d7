// A child starts to use CUDA only after its parent has exited.

#include "tests/end_to_end/programs/support/concurrent.h"

void run() {
  if (is_run_again()) return count_on(20);
  count_on(10);
  const pid_t parent = ::getpid();
  if (::fork() != 0) return;
  while (::getppid() == parent) ::usleep(1000);
  ::usleep(200000);
  run_again();
}
