#include "base/kernels/kernel_filter.h"

#include "base/joined.h"
#include "base/names.h"

namespace lockstep {

bool KernelFilter::skips(const std::string& kernel) const {
  return any_matches(skipped, kernel);
}

bool KernelFilter::takes(const std::string& kernel) const {
  return (only.empty() || any_matches(only, kernel)) && !skips(kernel);
}

std::string to_string(const KernelFilter& filter) {
  std::string taken = joined(filter.only, " or ");
  if (filter.skipped.empty()) return taken;
  return (taken.empty() ? "*" : taken) + " except " + joined(filter.skipped, " or ");
}

}  // namespace lockstep
