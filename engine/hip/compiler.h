#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/os/shared_library.h"

namespace lockstep::engine::hip {

/// hiprtc, which needs no device, behind a cache.
class Compiler {
 public:
  /// Opens the library that LOCKSTEP_HIPRTC names, or else the one beside `runtime_path`, or the system's.
  /// Throws Unsupported when there is none.
  explicit Compiler(const std::filesystem::path& runtime_path);

  /// Makes a code object of `source`, the text of `path`. Throws Unsupported with the compiler's errors.
  Bytes compile(const std::filesystem::path& path, std::string_view source, const std::string& target) const;

 private:
  Bytes run(const std::string& source, const std::string& target,
            const std::vector<std::string>& options) const;
  /// Of the library.
  std::string identity() const;

  SharedLibrary library_;
};

}  // namespace lockstep::engine::hip
