#include "engine/driver/shim_error.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/parse.h"

namespace lockstep::engine::driver {

std::string shim_error(std::string_view last_words) {
  std::string text(last_words);
  std::erase(text, '\r');
  if (std::string place = between(text, "panicked at ", "\n"); !place.empty()) {
    const std::string what = between(text, place + '\n', "\n");
    std::ranges::replace(place, '\\', '/');
    if (place.find("src/impl/mod.rs") != std::string::npos && what == "not implemented")
      return "it is a debug build of ZLUDA, which aborts at the first call that it lacks; use a release "
             "build";
    return fmt::format("the shim panicked at {} {}", place, what);
  }
  if (!between(text, "memory allocation of ", " bytes failed").empty()) return "the shim ran out of memory";
  const std::string fatal = between(text, "LLVM ERROR: ", "\n");
  return fatal.empty() ? "" : "the shim's compiler gave up: " + fatal;
}

}  // namespace lockstep::engine::driver
