#pragma once

#include <string>

namespace lockstep {

/// A library loaded at run time. It is never unloaded: GPU drivers leave threads and exit handlers behind.
class SharedLibrary {
 public:
  /// `name` is a path, or a name for the system's search. Throws Unavailable with the loader's reason.
  explicit SharedLibrary(const std::string& name);

  /// Null when the library has no such symbol.
  void* find(const char* symbol) const;

  /// The file that the loader chose.
  std::string path() const;

 private:
  void* handle_;
};

}  // namespace lockstep
