#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace lockstep {

/// While it lives, what this process writes to standard error is held back to be read. What has not been
/// taken when it ends, or when the process crashes, is passed on. One at a time.
class ErrorCapture {
 public:
  /// If the process aborts, `on_abort` is called in the signal handler with the first 64 KiB not yet taken.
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
