#pragma once

// The running process: the `lockstep` program, or a user's program that has loaded one of our libraries.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

namespace lockstep {

/// For the start of the `lockstep` program, so that streams, paths and limits behave alike on every system.
/// Throws an Error if the program cannot work with these arguments here.
void prepare_program(int argc, char** argv);

std::filesystem::path program_path();
/// Empty if it is not set.
std::string environment_variable(const char* name);

/// The id by which other processes can watch this one. In a container that may not be the one it sees itself.
int process_id();
/// Identifies the program that the process runs now: every copy of a library in it gets the same number, and
/// replacing the program (exec) changes it.
uint64_t program_id();

/// A page of zeros, which is zeros again in a forked child. Each call returns the same one.
void* page_wiped_on_fork();

/// Runs `work` on a thread of its own, to which none of the program's signals is delivered.
void run_detached(std::function<void()> work);

/// Has `clean_up` called when this thread ends; a thread can ask for one. Unlike the destructor of a
/// thread_local it does not run before the program's exit handlers, which may still need the thread's data.
void at_thread_exit(void (*clean_up)());

}  // namespace lockstep
