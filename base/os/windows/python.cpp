// In place of base/python.cpp.

#include "base/python.h"

namespace lockstep::python {

std::string call(const std::string& /*function*/, const std::vector<ByteView>& /*arguments*/,
                 const Host& /*host*/) {
  fail<Unavailable>("Python kernels and metrics do not run on Windows; use them on Linux");
}

}  // namespace lockstep::python
