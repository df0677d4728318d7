// tests/windows/ has another.

#include <cstdio>

#include "tests/replay/native/mock_shim/mock.h"

void mock_shim::say(const std::string& line) {
  std::fputs((line + '\n').c_str(), stderr);
}
