#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace lockstep {

/// While it lives, what this process writes to standard error is held back to be read. What has not been
/// taken when it ends, or when the process crashes, is passed on. One at a time.
class ErrorCapture {
 public:
  /// `on_abort` gets the start of what has not been taken when the process aborts. It runs in a signal
  /// handler.
  explicit ErrorCapture(std::function<void(std::string_view)> on_abort = {});
  ErrorCapture(const ErrorCapture&) = delete;
  ErrorCapture& operator=(const ErrorCapture&) = delete;
  ~ErrorCapture();

  /// The whole lines that have been written since the last call.
  std::string take() const;
  /// Writes to the real standard error.
  void pass_on(std::string_view text) const;
};

}  // namespace lockstep
