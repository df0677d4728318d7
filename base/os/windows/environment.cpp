#include "base/os/child_process.h"
#include "base/os/this_process.h"
#include "base/os/windows/system.h"

namespace lockstep {

using namespace windows;

const char path_list_separator = ';';

std::string environment_variable(const char* name) {
  return narrow(text_from(
      [&](wchar_t* text, DWORD size) { return ::GetEnvironmentVariableW(wide(name).c_str(), text, size); }));
}

void set_environment_variable(const std::string& name, const std::string& value) {
  for (const wchar_t* library : c_libraries) {
    if (const auto put = function_of<int(const wchar_t*)>(library, "_wputenv"))
      put(wide(name + '=' + value).c_str());
  }
  ::SetEnvironmentVariableW(wide(name).c_str(), wide(value).c_str());
}

std::vector<std::string> current_environment() {
  std::vector<std::string> variables;
  wchar_t* block = ::GetEnvironmentStringsW();
  for (const wchar_t* variable = block; *variable != L'\0'; variable += std::wcslen(variable) + 1) {
    // Windows ignores the case of a name.
    std::string& text = variables.emplace_back(narrow(variable));
    for (size_t at = 0; at < text.size() && text[at] != '='; ++at)
      if (text[at] >= 'a' && text[at] <= 'z') text[at] += 'A' - 'a';
  }
  ::FreeEnvironmentStringsW(block);
  return variables;
}

}  // namespace lockstep
