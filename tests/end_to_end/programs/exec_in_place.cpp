// A process does some work, and then becomes another program that does more.

#include "tests/end_to_end/programs/support/concurrent.h"

void run() {
  count_on(is_run_again() ? 20 : 10);
  if (!is_run_again()) run_again();
}
