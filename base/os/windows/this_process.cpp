#include "base/os/this_process.h"

#include <fcntl.h>
#include <io.h>
#include <pthread.h>
#include <winternl.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "base/error.h"
#include "base/os/windows/system.h"

namespace lockstep {
namespace {

using namespace windows;

constexpr std::array console_streams{STD_OUTPUT_HANDLE, STD_ERROR_HANDLE, STD_INPUT_HANDLE};
UINT earlier_code_page = 0;
std::array<std::optional<DWORD>, console_streams.size()> earlier_modes;

void prepare_console() {
  earlier_code_page = ::GetConsoleOutputCP();
  ::SetConsoleOutputCP(CP_UTF8);
  for (size_t nth = 0; nth < console_streams.size(); ++nth) {
    const HANDLE stream = ::GetStdHandle(console_streams[nth]);
    DWORD mode = 0;
    if (::GetConsoleMode(stream, &mode) == 0) continue;
    // Selecting text would hold up a worker that prints, until its step ran out of time.
    const DWORD wanted = console_streams[nth] == STD_INPUT_HANDLE
                             ? (mode | ENABLE_EXTENDED_FLAGS) & ~ENABLE_QUICK_EDIT_MODE
                             : mode | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING;
    if (wanted == mode) continue;
    earlier_modes[nth] = mode;
    ::SetConsoleMode(stream, wanted);
  }
  std::atexit(restore_console);
}

/// The manifest asks for long paths, but gets them only where an administrator has allowed them for the whole
/// machine. This is the bit that the loader then sets; Go's runtime sets it in the same way.
void allow_long_paths() {
  constexpr BYTE is_long_path_aware = 0x80;
  function_of<PEB*()>(L"ntdll.dll", "RtlGetCurrentPeb")()->Reserved2[0] |= is_long_path_aware;
}

/// MinGW's std::filesystem takes \\server\share for a folder of the current drive.
void refuse_share(std::string_view word) {
  if (word.starts_with("--")) word.remove_prefix(word.find('=') + 1);
  if (word.starts_with(R"(\\)") || word.starts_with("//"))
    fail(
        R"({}: a path that starts with \\ is not supported; use a drive letter, which `net use` gives a share)",
        word);
}

}  // namespace

void windows::restore_console() {
  if (earlier_code_page != 0) ::SetConsoleOutputCP(earlier_code_page);
  for (size_t nth = 0; nth < console_streams.size(); ++nth) {
    if (const auto mode = earlier_modes[nth]) ::SetConsoleMode(::GetStdHandle(console_streams[nth]), *mode);
  }
}

void windows::prepare_process() {
  // Nobody is there to close a dialog about a crash or a missing DLL.
  ::SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
  ::_set_error_mode(_OUT_TO_STDERR);
  // A DLL that came with somebody's trace must not be loaded for lying in the working folder. This takes that
  // folder's place in the search.
  ::SetDllDirectoryW(program_path().parent_path().c_str());
  allow_long_paths();
  for (std::FILE* stream : {stdout, stderr}) ::_setmode(::_fileno(stream), _O_BINARY);
  std::setvbuf(stderr, nullptr, _IONBF, 0);
}

void prepare_program(int argc, char** argv) {
  prepare_process();
  prepare_console();
  // The manifest makes the arguments UTF-8, and the file names that compilers are given.
  if (::GetACP() != CP_UTF8) fail("Lockstep needs Windows 10, version 1903, or later");
  refuse_share(program_path().string());
  refuse_share(std::filesystem::current_path().string());
  for (int nth = 1; nth < argc; ++nth) refuse_share(argv[nth]);
}

std::filesystem::path program_path() {
  return file_of(nullptr);
}

void at_thread_exit(void (*clean_up)()) {
  // No library is ever unloaded.
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    ::pthread_key_create(&made, [](void* function) { reinterpret_cast<void (*)()>(function)(); });
    return made;
  }();
  ::pthread_setspecific(key, reinterpret_cast<void*>(clean_up));
}

}  // namespace lockstep
