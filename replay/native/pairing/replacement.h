#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/bytes.h"

namespace lockstep::replay {

/// A port's 32-bit variable of this name replaces the recorded size of dynamic shared memory.
constexpr const char* shared_bytes_variable = "lockstep_shared_bytes";

/// A file of the native folder that replaces recorded kernels.
struct Replacement {
  std::filesystem::path path;
  Bytes image;  ///< Of a source, what it compiles to.
  /// The shim loads and launches it, in place of the recorded kernel, without the engine's help.
  bool handed_over = false;
  bool has_prep = false;                 ///< Known only if it is handed over.
  std::optional<uint32_t> shared_bytes;  ///< Its shared_bytes_variable, if it is handed over.
  std::string problem;                   ///< Why it must not run, if that is known without loading it.
  bool is_blameless = false;             ///< The problem is the compiler's, and not the file's.
};

/// Reads a file that needs no compiler.
Replacement read_replacement(const std::filesystem::path& file);

/// The `problem` of a file that fails to load, which leaves its launches unchecked.
std::string does_not_load(const std::filesystem::path& file, std::string_view why);

}  // namespace lockstep::replay
