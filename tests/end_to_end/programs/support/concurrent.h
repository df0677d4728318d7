#pragma once

// For the programs with several threads or processes.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <functional>
#include <thread>

#include "tests/end_to_end/programs/support/program.h"

/// A thread that has this one's context.
inline std::jthread in_thread(const std::function<void()>& work) {
  CUcontext context = nullptr;
  CU(cuCtxGetCurrent, &context);
  return std::jthread([=] {
    CU(cuCtxSetCurrent, context);
    work();
  });
}

/// One that does not wait for the default stream.
inline CUstream independent_stream() {
  CUstream stream = nullptr;
  CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return stream;
}

/// Holds up a stream from a host function. The CPU driver runs that inside the call that queues it.
struct Gate {
  std::atomic<bool> is_reached = false;
  std::atomic<bool> is_open = false;

  static void pass(void* gate) {
    static_cast<Gate*>(gate)->is_reached = true;
    while (!static_cast<Gate*>(gate)->is_open) ::usleep(1000);
  }

  /// Also gives the thread that queued it the time to enter its next call.
  void await_arrival() const {
    while (!is_reached) ::usleep(1000);
    ::usleep(100000);
  }
};

/// Three steps: an upload of `value`, a launch that adds 1, and a readback.
inline void count_on(uint32_t value) {
  const CUdeviceptr word = upload({value});
  add(word, word, 1, 1);
  EXPECT(download(word, 1) == Words{value + 1});
}

/// Whether run_again() started this program.
inline bool is_run_again() {
  return std::getenv("RUN_AGAIN") != nullptr;
}

[[noreturn]] inline void run_again() {
  ::setenv("RUN_AGAIN", "1", 1);
  ::execl("/proc/self/exe", "again", nullptr);
  std::_Exit(1);
}

inline void expect_success(pid_t child) {
  int status = -1;
  EXPECT(::waitpid(child, &status, 0) == child && status == 0);
}
