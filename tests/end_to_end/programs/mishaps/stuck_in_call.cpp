// After three steps, it prints its id and stays in a call until a signal comes. SIGHUP makes it call exit().

#include <csignal>
#include <cstdio>

#include "tests/end_to_end/programs/support/concurrent.h"

void run() {
  std::signal(SIGHUP, [](int) { std::exit(0); });  // NOLINT(bugprone-signal-handler): as programs do.
  count_on(10);
  static Gate gate;
  in_thread([] {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
    std::jthread([] {
      gate.await_arrival();
      gate.await_arrival();
      std::printf("%d\n", ::getpid());
      std::fflush(stdout);
    }).detach();
    CU(cuLaunchHostFunc, nullptr, Gate::pass, &gate);
  }).detach();
  gate.await_arrival();
  CU(cuStreamSynchronize, nullptr);
}
