#include "base/os/error_capture.h"

#include <fcntl.h>

#include <array>
#include <random>

#include "base/error.h"
#include "base/os/backlog.h"
#include "base/os/windows/system.h"

namespace lockstep {
namespace {

using namespace windows;

bool is_capturing = false;
Handle real_error;

/// The C libraries may share the handle of standard error, and each closes it when it is given another.
void keep_open(HANDLE handle) {
  ::SetHandleInformation(handle, HANDLE_FLAG_PROTECT_FROM_CLOSE, HANDLE_FLAG_PROTECT_FROM_CLOSE);
}

/// Rust asks the system for standard error at each write, and C asks its own library.
void send_errors_to(HANDLE file) {
  keep_open(::GetStdHandle(STD_ERROR_HANDLE));
  for (const wchar_t* library : c_libraries) {
    const auto open = function_of<int(intptr_t, int)>(library, "_open_osfhandle");
    if (open == nullptr) continue;
    const int descriptor = open(as_number(duplicate(file).release()), _O_BINARY | _O_NOINHERIT);
    if (descriptor < 0) continue;
    function_of<int(int, int)>(library, "_dup2")(descriptor, 2);
    function_of<int(int)>(library, "_close")(descriptor);
  }
  // A library that is loaded later keeps this one for good.
  ::SetStdHandle(STD_ERROR_HANDLE, duplicate(file).release());
}

}  // namespace

Backlog Backlog::create() {
  const std::filesystem::path name =
      std::filesystem::temp_directory_path() /
      fmt::format("lockstep-{}-{:08x}.log", ::GetCurrentProcessId(), std::random_device()());
  const auto open = [&](DWORD access, DWORD disposition) {
    Handle handle = owned(
        ::CreateFileW(name.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                      disposition, FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, nullptr));
    if (!handle) fail("cannot create {}: {}", name.string(), error_code_of().message());
    return File(as_number(handle.release()), {});
  };
  return {open(FILE_GENERIC_WRITE & ~FILE_WRITE_DATA, CREATE_NEW), open(GENERIC_READ, OPEN_EXISTING)};
}

std::string Backlog::take() const {
  std::string text;
  std::array<char, 4096> buffer;
  for (DWORD count = 0;
       ::ReadFile(as_handle(reader.handle_), buffer.data(), buffer.size(), &count, nullptr) != 0 &&
       count != 0;)
    text.append(buffer.data(), count);
  return text;
}

void Backlog::put_back(size_t size) const {
  ::SetFilePointerEx(as_handle(reader.handle_), {.QuadPart = -static_cast<LONGLONG>(size)}, nullptr,
                     FILE_CURRENT);
}

ErrorCapture::ErrorCapture() {
  if (is_capturing) fail("standard error is being captured already");
  const HANDLE held = as_handle(Backlog::of_this_process().writer.handle_);
  real_error = duplicate(::GetStdHandle(STD_ERROR_HANDLE));
  send_errors_to(held);
  is_capturing = true;
}

ErrorCapture::~ErrorCapture() {
  send_errors_to(real_error.get());
  pass_on(Backlog::of_this_process().take());
  is_capturing = false;
}

void ErrorCapture::pass_on(std::string_view text) const {
  DWORD count = 0;
  if (!text.empty())
    ::WriteFile(real_error.get(), text.data(), static_cast<DWORD>(text.size()), &count, nullptr);
}

}  // namespace lockstep
