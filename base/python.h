#pragma once

// The Python that runs the user's metrics and kernels. It is found and loaded at the first call, so nothing
// else needs one. It is never unloaded.

#include <functional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"

namespace lockstep::python {

/// An exception in the user's Python. The message is its traceback, on several lines.
class Raised : public Error {
 public:
  using Error::Error;
};

/// Handles a request that Python makes during a call. `bytes` is a buffer of Python's, to read or to fill.
using Host = std::function<std::string(std::string_view question, uint64_t number, uint64_t offset,
                                       MutableByteView bytes)>;

/// Calls a function of python/lockstep/_embedded.py with copies of `arguments`, and returns its text.
/// Throws Unavailable if there is no suitable Python, and Raised if the function raises. An exception from
/// `host` is rethrown here, even if Python caught it.
std::string call(const std::string& function, const std::vector<ByteView>& arguments, const Host& host = {});

}  // namespace lockstep::python
