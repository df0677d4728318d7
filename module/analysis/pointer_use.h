#pragma once

// What a kernel's PTX does with the 64-bit words it is given. Relocation asks this to tell an address
// or a handle from a number that happens to equal one.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "module/analysis/stored_types.h"
#include "module/ptx/syntax.h"

namespace lockstep::module {

/// How a kernel uses one word of its parameters. If all are false, it never reads the word.
struct WordUse {
  /// Dereferenced or called, with or without an offset; or compared with, or subtracted from, such a word.
  bool address = false;
  bool read = false;     ///< An address through which more is done than storing.
  bool written = false;  ///< An address through which more is done than loading.
  bool handle = false;   ///< Names a texture or surface.
  bool copied = false;   ///< Stored to memory as it is.
  bool offset = false;   ///< Stored to memory after something was added to it or subtracted.
  bool number = false;   ///< Feeds other arithmetic, or its halves are used apart.
  bool opaque = false;   ///< Goes where the analysis cannot follow.
  bool sampled = false;  ///< A handle through which more is done than storing.
};

struct KernelUse {
  /// By byte offset in the parameter block, for each multiple of 4 at which a whole word fits.
  std::map<uint32_t, WordUse> words;
  bool follows_loaded_pointers = false;  ///< Uses a value from global or constant memory as an address.
  bool uses_loaded_handles = false;      ///< Uses a loaded value as a texture or surface handle.
  bool takes_function_addresses = false;
  bool calls_through_pointers = false;

  bool only_stores_through(uint32_t offset) const {
    const auto word = words.find(offset);
    return word != words.end() && word->second.written && !word->second.read && !word->second.opaque;
  }
};

/// A word of a variable that its initialiser sets to the address of a device function.
struct FunctionSlot {
  std::string variable;
  uint64_t offset = 0;
};

/// The analysis of one PTX module. It follows calls, and errs towards `opaque`.
class PointerUse {
 public:
  /// Throws an Error on PTX that does not parse.
  explicit PointerUse(const std::string& ptx);

  const ptx::Module& syntax() const { return module_; }
  /// Nothing when the module has no such kernel.
  std::optional<KernelUse> kernel(const std::string& name) const;
  std::vector<FunctionSlot> function_slots() const;
  /// See module/analysis/stored_types.h.
  std::map<uint32_t, std::string> stored_types(const std::string& kernel) const;
  std::map<uint32_t, StoreKinds> store_kinds(const std::string& kernel) const;

 private:
  ptx::Module module_;
};

}  // namespace lockstep::module
