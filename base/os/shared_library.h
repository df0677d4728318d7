#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lockstep {

/// A library loaded at run time. It is never unloaded: GPU drivers leave threads and exit handlers behind.
class SharedLibrary {
 public:
  /// Whether libraries that are loaded later can link to this one's symbols.
  enum class Symbols : uint8_t { local, global };

  /// `name` is a path, or a name for the system's search. Throws Unavailable with the loader's reason.
  explicit SharedLibrary(const std::string& name, Symbols symbols = Symbols::local);
  /// The first of `names` that loads. If none does, the error is that of a file that exists but is broken, if
  /// there is one, since that says more than "not found".
  static SharedLibrary first_of(const std::vector<std::string>& names);
  /// The loaded library that holds this code or data, even if another has the same name.
  static SharedLibrary containing(const void* address);

  /// Null when the library has no such symbol.
  void* find(const char* symbol) const;

  /// The file that the loader chose.
  std::string path() const;

 private:
  /// Whether the constructor's error for `name` means that there is no such file.
  static bool says_absent(const std::string& name, std::string_view error);

  void* handle_;
};

}  // namespace lockstep
