#include "trace/metadata.h"

#include <array>

namespace lockstep::trace {

const char* to_string(Goldens goldens) {
  return std::array{"steps", "hashes", "readbacks"}.at(static_cast<size_t>(goldens));
}

const char* to_string(Sweep sweep) {
  return std::array{"all", "reachable"}.at(static_cast<size_t>(sweep));
}

const char* to_string(Origin origin) {
  return std::array{"other", "nvidia", "cpu"}.at(static_cast<size_t>(origin));
}

}  // namespace lockstep::trace
