#pragma once

#include "tools/explain/tracer.h"

namespace lockstep::explainer {

/// Tells who wrote the account's place, or where the kernel faulted, and blames nothing.
void tell_alone(const Subject& subject, Account& account);

/// Finds where a port that is wrong on cpu parts from the `recorded` kernel, which may be null. If it is
/// wrong only under its conditions, `usual` is its run without them, and else null.
void search_port(const Subject& port, const Subject* recorded, const Subject* usual, Account& account);

}  // namespace lockstep::explainer
