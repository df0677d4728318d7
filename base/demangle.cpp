#include <array>
#include <csetjmp>
#include <cstring>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/names.h"

namespace lockstep {
namespace {

/// A short name can stand for exponentially long text, so the demangler is stopped at a limit. This
/// entry point of it allocates nothing, which makes jumping out of it safe.
struct Output {
  std::array<char, 32768> text;
  size_t size = 0;
  std::jmp_buf too_long;
};

void append(const char* part, size_t size, void* context) {
  Output& output = *static_cast<Output*>(context);
  if (size > output.text.size() - output.size) std::longjmp(output.too_long, 1);
  std::memcpy(output.text.data() + output.size, part, size);
  output.size += size;
}

bool demangle_into(Output& output, const char* name) {
  if (setjmp(output.too_long) != 0) return false;
  return cplus_demangle_v3_callback(name, DMGL_PARAMS, append, &output) != 0;
}

}  // namespace

std::string demangle(const std::string& name) {
  Output output;
  return demangle_into(output, name.c_str()) ? std::string(output.text.data(), output.size) : name;
}

}  // namespace lockstep
