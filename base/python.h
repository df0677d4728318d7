#pragma once

// The Python that runs the user's metrics and kernels. It is found and loaded at the first call, so nothing
// else needs one. It is never unloaded.

#include <functional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"

namespace lockstep::python {

/// The message is the exception's traceback, on several lines.
class Raised : public Error {
 public:
  using Error::Error;
};

/// Answers what Python asks during a call. `bytes` are Python's, to read or to fill.
using Host = std::function<std::string(std::string_view question, uint64_t number, uint64_t offset,
                                       MutableByteView bytes)>;

/// Calls a function of python/lockstep/_embedded.py with copies of `arguments`, and returns its text.
/// Throws Unavailable if no Python will do, and Raised. What `host` throws comes out here, even if Python
/// caught it.
std::string call(const std::string& function, const std::vector<ByteView>& arguments, const Host& host = {});

}  // namespace lockstep::python
