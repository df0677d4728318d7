#pragma once

// Whether a replay showed what its check asks for.

#include "tools/amd_check/run.h"

namespace lockstep::amd_check {

/// The worst comes last. Only `incomplete` and `fail` keep the whole run from passing.
enum class Outcome : uint8_t { pass, partial, known_fault, incomplete, fail };

struct Assessment {
  Outcome outcome = Outcome::fail;
  /// Why steps were left out. Only a check that has no planted fault, and that went as it should, has a list.
  std::optional<std::vector<std::string>> left_out;
  std::string known_fault;  ///< Its cause, if it showed.
};

Assessment assess(const Check& check, const ReplayAttempt& attempt);

/// The outcome of a whole run after one more check: `pass`, `incomplete` or `fail`.
Outcome overall(Outcome so_far, Outcome next);

}  // namespace lockstep::amd_check
