// Windows has no fnmatch(), so it is libiberty's, which takes a pattern as glibc's does.

#include "base/os/glob.h"

#include <libiberty/fnmatch.h>

namespace lockstep {

bool glob_matches(const std::string& pattern, const std::string& text) {
  return ::fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

}  // namespace lockstep
