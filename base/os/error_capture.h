#pragma once

#include <string>
#include <string_view>

namespace lockstep {

/// While it lives, what this process writes to standard error is held back to be read. What has not been
/// taken when it ends is passed on. If a worker dies first, that becomes its Worker::last_words(). One at a
/// time.
class ErrorCapture {
 public:
  ErrorCapture();
  ErrorCapture(const ErrorCapture&) = delete;
  ErrorCapture& operator=(const ErrorCapture&) = delete;
  ~ErrorCapture();

  /// The whole lines that have been written since the last call.
  std::string take() const;
  /// Writes to the real standard error.
  void pass_on(std::string_view text) const;
};

}  // namespace lockstep
