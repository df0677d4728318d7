#pragma once

// Windows' header, and what every file here needs with it.

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <filesystem>
#include <memory>
#include <string>
#include <system_error>

namespace lockstep::windows {

struct Closer {
  void operator()(HANDLE handle) const { ::CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, Closer>;

/// Null for either of the two values that mean failure.
inline Handle owned(HANDLE handle) {
  return Handle(handle == INVALID_HANDLE_VALUE ? nullptr : handle);
}

/// Another handle of the same object; null if there is none.
inline Handle duplicate(HANDLE handle, bool is_inheritable = false) {
  HANDLE copy = nullptr;
  if (handle != INVALID_HANDLE_VALUE) {
    ::DuplicateHandle(::GetCurrentProcess(), handle, ::GetCurrentProcess(), &copy, 0, is_inheritable,
                      DUPLICATE_SAME_ACCESS);
  }
  return Handle(copy);
}

inline HANDLE as_handle(intptr_t number) {
  return reinterpret_cast<HANDLE>(number);
}

inline intptr_t as_number(HANDLE handle) {
  return reinterpret_cast<intptr_t>(handle);
}

/// Lockstep's text is UTF-8, and Windows' is UTF-16.
inline std::wstring wide(const std::string& text) {
  return std::filesystem::path(text).native();
}

inline std::string narrow(const std::wstring& text) {
  return std::filesystem::path(text).string();
}

/// In the C library's words where it has them, so that messages are the same on both systems.
inline std::error_code error_code_of(DWORD code = ::GetLastError()) {
  const std::error_code own(static_cast<int>(code), std::system_category());
  for (const std::errc known : {std::errc::no_such_file_or_directory, std::errc::no_space_on_device}) {
    if (own == known) return make_error_code(known);
  }
  return code == ERROR_ACCESS_DENIED ? make_error_code(std::errc::permission_denied) : own;
}

/// For the functions that fill a buffer and return the length, or else at least the buffer's size.
template <class Getter>
std::wstring text_from(Getter get) {
  std::wstring text(32768, L'\0');  // No path or variable is longer.
  const DWORD size = get(text.data(), static_cast<DWORD>(text.size()));
  text.resize(size < text.size() ? size : 0);
  return text;
}

/// Null stands for the program.
inline std::wstring file_of(HMODULE module) {
  return text_from([&](wchar_t* text, DWORD size) { return ::GetModuleFileNameW(module, text, size); });
}

/// The first is this program's C library, and the second that of the DLLs which Microsoft's compiler makes.
/// Each has its own descriptors and its own copy of the environment, which it takes when it is loaded.
inline constexpr const wchar_t* c_libraries[] = {L"msvcrt.dll", L"ucrtbase.dll"};

/// Null unless the library is loaded and has it.
template <class Function>
Function* function_of(const wchar_t* library, const char* name) {
  const HMODULE module = ::GetModuleHandleW(library);
  void* found = module != nullptr ? reinterpret_cast<void*>(::GetProcAddress(module, name)) : nullptr;
  return reinterpret_cast<Function*>(found);
}

/// What the program and its workers both do first.
void prepare_process();
/// Undoes what prepare_program() did to the console, which outlives this process.
void restore_console();
/// Ends this process and runs no DLL's exit handlers, which may hang or crash after a fault.
[[noreturn]] inline void end_at_once(DWORD code) {
  for (;;) ::TerminateProcess(::GetCurrentProcess(), code);
}

}  // namespace lockstep::windows
