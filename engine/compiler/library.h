#pragma once

// hiprtc and NVRTC, whose interfaces differ in little but their prefix.

#include <filesystem>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/os/shared_library.h"
#include "engine/compiler/headers.h"

namespace lockstep::engine::compiler {

/// All that a compiler is given.
struct Program {
  std::string text;
  std::vector<Header> headers;
  std::vector<std::string> options;
};

struct Attempt {
  Bytes image;  ///< Empty if it failed.
  std::string log;
};

class Library {
 public:
  /// These throw Unavailable if there is none.
  static Library hiprtc(const std::filesystem::path& runtime_path);
  static Library nvrtc();

  bool is_for_amd() const { return prefix_ == "hiprtc"; }

  /// The options that make it compile for `target`. Throws Unavailable if it cannot.
  std::vector<std::string> target_options(const std::string& target) const;

  Attempt compile(const Program& program) const;

  /// Changes when the library does.
  std::string identity() const;

 private:
  Library(SharedLibrary library, std::string prefix) : library_(library), prefix_(std::move(prefix)) {}

  template <class... Arguments>
  int call(const std::string& name, Arguments... arguments) const;
  std::pair<int, int> version() const;
  void require_amd_target(const std::string& target) const;
  std::string virtual_architecture(const std::string& target) const;
  Bytes fetch(const std::string& getter, void* program) const;

  SharedLibrary library_;
  std::string prefix_;
};

}  // namespace lockstep::engine::compiler
