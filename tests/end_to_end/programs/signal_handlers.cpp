// A timer keeps interrupting every system call, and the program's handlers stay its own.

#include <sys/time.h>

#include <csignal>
#include <numeric>

#include "tests/end_to_end/programs/support/concurrent.h"

namespace {

std::atomic<int> caught = 0;

void count(int /*signal*/) {
  ++caught;
}

}  // namespace

void run() {
  struct sigaction action {};  // Without SA_RESTART.
  action.sa_handler = count;
  for (const int signal : {SIGALRM, SIGINT, SIGTERM, SIGSEGV}) ::sigaction(signal, &action, nullptr);
  const itimerval often{{0, 300}, {0, 300}};
  ::setitimer(ITIMER_REAL, &often, nullptr);

  Words words(1 << 18);
  std::iota(words.begin(), words.end(), 1 << 20);  // No two of these make an address.
  const CUdeviceptr buffer = upload(words);
  for (int round = 0; round < 10; ++round) add(buffer, buffer, 1, 1);
  words[0] += 10;
  EXPECT(download(buffer, words.size()) == words);
  while (caught == 0) ::pause();

  const itimerval never{};
  ::setitimer(ITIMER_REAL, &never, nullptr);
  const int before = caught;
  for (const int signal : {SIGINT, SIGTERM, SIGSEGV}) std::raise(signal);
  EXPECT(caught >= before + 3);
}
