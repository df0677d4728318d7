#pragma once

// With an auditor, glibc sizes the threads' static TLS before it has loaded the program's libraries. Theirs
// must then fit into the reserve that is meant for dlopen, and a program that links jemalloc does not start.
// The recorder enlarges that reserve a little, since it comes out of every thread's stack. A program that
// needs more is started again with more, before any of its code has run.

#include "capture/auditor/library.h"

/// For each library that the program starts with. Does not return if the program has to be started again.
void make_room_for_tls(const Library* library, char** arguments, char** environment);
