#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace lockstep {

/// Bad usage, or input that cannot be read. The message is one line that names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A driver, runtime or device that is not there.
class Unavailable : public Error {
 public:
  using Error::Error;
};

/// Valid input that this code or this engine cannot handle.
class Unsupported : public Error {
 public:
  using Error::Error;
};

template <class Exception = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Exception(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace lockstep
