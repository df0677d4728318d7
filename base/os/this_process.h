#pragma once

// What a library needs to know of the process that has loaded it.

#include <cstdint>
#include <functional>

namespace lockstep {

/// As other processes find it under /proc, which getpid() is not in every PID namespace.
int process_id();
/// The same in every linker namespace of a process, and another after exec.
uint64_t program_id();

/// A page of zeros, which is zeros again in a forked child. Each call returns the same one.
void* page_wiped_on_fork();

/// Runs `work` on a thread of its own, to which none of the program's signals is delivered.
void run_detached(std::function<void()> work);

}  // namespace lockstep
