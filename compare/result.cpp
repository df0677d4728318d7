#include "compare/result.h"

#include <array>

namespace lockstep::compare {

const char* to_string(Verdict verdict) {
  return std::array{"pass", "mismatch", "incomplete"}.at(static_cast<size_t>(verdict));
}

const char* to_string(Mode mode) {
  return std::array{"isolated", "chained"}.at(static_cast<size_t>(mode));
}

const char* to_string(Status status) {
  return std::array{"matched", "differed", "faulted", "unchecked"}.at(static_cast<size_t>(status));
}

uint64_t Result::launches() const {
  uint64_t count = 0;
  for (const KernelTally& kernel : kernels) count += kernel.launches.total();
  return count;
}

uint64_t Result::native_launches() const {
  uint64_t count = 0;
  for (const KernelTally& kernel : kernels) count += kernel.native;
  return count;
}

Verdict Result::verdict() const {
  if (steps.mismatched != 0) return Verdict::mismatch;
  if (steps.unchecked != 0 || steps.checked == 0 || !shortfalls.empty()) return Verdict::incomplete;
  return Verdict::pass;
}

}  // namespace lockstep::compare
