#pragma once

#include <string>
#include <vector>

namespace lockstep {

/// A library loaded at run time. It is never unloaded: GPU drivers leave threads and exit handlers behind.
class SharedLibrary {
 public:
  /// `name` is a path, or a name for the system's search. Throws Unavailable with the loader's reason.
  explicit SharedLibrary(const std::string& name);
  /// The first of several that is there. One that is there and does not load is not passed over in silence:
  /// if none loads, its reason is the one thrown.
  static SharedLibrary first_of(const std::vector<std::string>& names);

  /// Null when the library has no such symbol.
  void* find(const char* symbol) const;

  /// The file that the loader chose.
  std::string path() const;

 private:
  void* handle_;
};

}  // namespace lockstep
