#include "base/os/shared_library.h"

#include "base/error.h"

namespace lockstep {

SharedLibrary SharedLibrary::first_of(const std::vector<std::string>& names) {
  std::string absent;
  std::string broken;
  for (const std::string& name : names) {
    try {
      return SharedLibrary(name);
    } catch (const Unavailable& error) {
      if (std::string& reason = says_absent(name, error.what()) ? absent : broken; reason.empty())
        reason = error.what();
    }
  }
  throw Unavailable(broken.empty() ? absent : broken);
}

}  // namespace lockstep
