#pragma once

// AMDGPU code objects (.hsaco), bare or in a Clang offload bundle. Malformed input throws an Error.

#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace lockstep::module {

struct CodeObject {
  struct Argument {
    uint32_t offset = 0;
    uint32_t size = 0;
  };

  struct Kernel {
    std::string name;
    std::vector<Argument> arguments;  ///< The user's, without the hidden ones. A struct is one.
    uint32_t kernarg_bytes = 0;       ///< The size of all arguments, hidden ones included.
    uint32_t shared_bytes = 0;        ///< Static.
    uint32_t wave_size = 0;
    uint32_t max_block_threads = 0;
    uint32_t vector_registers = 0;
    uint32_t scalar_registers = 0;
    uint32_t vector_spills = 0;  ///< Registers that were stored to memory for lack of room, as is the next.
    uint32_t scalar_spills = 0;
    uint32_t scratch_bytes = 0;  ///< Of each thread.
  };

  /// A variable that the loader can find by name.
  struct Variable {
    std::string name;
    uint64_t size = 0;
    Bytes initial;  ///< Empty when it starts as zeros.
  };

  std::string target;  ///< As in "gfx1201" or "gfx12-generic".
  std::vector<Kernel> kernels;
  std::vector<Variable> variables;
  Bytes elf;  ///< The file itself, out of its bundle.

  const Kernel* find_kernel(std::string_view name) const;
  const Variable* find_variable(std::string_view name) const;
};

/// Whether it starts as an AMDGPU ELF file or an offload bundle does. Never throws.
bool is_code_object(ByteView image);

/// The one object of an ELF file, or each that a bundle holds: at least one.
std::vector<CodeObject> read_code_objects(ByteView image);

/// "gfx90a" for "gfx90a:xnack-".
std::string without_features(std::string_view architecture);

/// Whether a device of `architecture` ("gfx1201", with or without ":features") runs code for `target`.
/// Where a chip or a generic target is newer than our table, their names decide, and the loader may still
/// refuse.
bool target_runs_on(std::string_view target, std::string_view architecture);

/// The object that a device of `architecture` loads, preferring one for that chip to a generic one. Throws
/// Unsupported, naming both sides, when there is none.
CodeObject read_code_object(ByteView image, std::string_view architecture);

}  // namespace lockstep::module
