#pragma once

// glibc asks no auditor about a path that is given to dlmopen, so the auditor wraps that function. It changes
// libc's symbol for it. la_symbind could do as much, but its mere presence crashes a program that was built
// with Clang's TSan.

#include "capture/auditor/library.h"

/// From now on, dlmopen opens `redirect(path)` in place of a path. `redirect` is called on any thread,
/// without the loader's lock.
void wrap_dlmopen(const Library* libc, const char* (*redirect)(const char* path));
