// Rust writes to the system's handle, and not through a C library.

#include <windows.h>

#include "tests/replay/native/mock_shim/mock.h"

void mock_shim::say(const std::string& line) {
  const std::string text = line + '\n';
  DWORD count = 0;
  ::WriteFile(::GetStdHandle(STD_ERROR_HANDLE), text.data(), static_cast<DWORD>(text.size()), &count,
              nullptr);
}
