#include "capture/interposer/code_owner.h"

#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <cerrno>
#include <span>

namespace lockstep::capture {
namespace {

namespace fs = std::filesystem;
using Kind = trace::Owner::Kind;

bool starts_with_any(const std::string& text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

bool is_nvidias(const fs::path& file) {
  return starts_with_any(file.filename(), {"libcublas", "libcudnn", "libcudss", "libcufft", "libcurand",
                                           "libcusolver", "libcusparse", "libcutensor", "libnccl", "libnpp",
                                           "libnvidia-", "libnvinfer", "libnvjpeg", "libnvshmem"});
}

/// The loaded file that holds an address: empty for the executable, and null if none does. Unlike dladdr(),
/// this does not wait for a dlopen() on another thread, whose constructors may be waiting for the recorder.
const char* file_at(uintptr_t address) {
  struct Search {
    uintptr_t address;
    const char* file;
  } search{address, nullptr};
  const auto visit = [](dl_phdr_info* object, size_t, void* data) {
    auto& state = *static_cast<Search*>(data);
    for (const Elf64_Phdr& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type == PT_LOAD && state.address - object->dlpi_addr - segment.p_vaddr < segment.p_memsz)
        state.file = object->dlpi_name;
    }
    return state.file != nullptr ? 1 : 0;
  };
  ::dl_iterate_phdr(visit, &search);
  return search.file;
}

/// As file_at(), for the nearest caller that is neither the interposer nor the CUDA runtime.
const char* calling_file() {
  struct Walk {
    const char* own;
    const char* caller;
  } walk{file_at(reinterpret_cast<uintptr_t>(&calling_file)), nullptr};
  const auto visit = [](_Unwind_Context* frame, void* data) {
    auto& state = *static_cast<Walk*>(data);
    const char* file = file_at(_Unwind_GetIP(frame));
    if (file == state.own ||
        (file != nullptr && std::string_view(file).find("libcudart.") != std::string_view::npos))
      return _URC_NO_REASON;
    state.caller = file;
    return _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(visit, &walk);
  return walk.caller;
}

}  // namespace

trace::Owner owner_of_file(const fs::path& file) {
  if (is_nvidias(file)) return {Kind::library, file.filename()};
  for (auto part = file.begin(); part != file.end(); ++part) {
    if ((*part == "site-packages" || *part == "dist-packages") && std::next(part) != file.end())
      return {Kind::library, *std::next(part)};
  }
  const bool is_installed = starts_with_any(file, {"/lib/", "/lib64/", "/usr/lib", "/usr/local/lib"});
  return {is_installed ? Kind::library : Kind::program, file.filename()};
}

trace::Owner owner_of_image(const void* image) {
  if (const char* file = file_at(reinterpret_cast<uintptr_t>(image)))
    return *file == '\0' ? trace::Owner{Kind::program, program_invocation_short_name} : owner_of_file(file);
  // NVIDIA's libraries unpack or compile their own kernels. Any other caller may be passing on the user's.
  const char* caller = calling_file();
  return caller != nullptr && is_nvidias(caller) ? owner_of_file(caller) : trace::Owner{Kind::run_time};
}

}  // namespace lockstep::capture
