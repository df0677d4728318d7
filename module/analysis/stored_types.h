#pragma once

#include <map>
#include <string>

#include "module/ptx/syntax.h"

namespace lockstep::module {

/// What a kernel seems to store through its pointers, from the instructions that produce the stored values:
/// "f16", "e4m3", "u32", "i8" and so on, by the pointer's byte offset in the parameter block. It is a guess
/// that ignores the order of instructions and does not follow calls. Pointers through which different types
/// are stored, or only what was loaded, are left out.
std::map<uint32_t, std::string> stored_types(const ptx::Function& kernel);

/// What is stored through one pointer. Unlike stored_types() it claims integers only where it is sure.
struct StoreKinds {
  bool integers = false;  ///< Results of integer arithmetic that no float's bits went into.
  bool floats = false;    ///< Floats, or what is made from their bits.
  bool unknown = false;   ///< Constants, loaded bits, or stores that could not be followed.

  bool only_integers() const { return integers && !floats && !unknown; }
  bool only_floats() const { return floats && !integers && !unknown; }

  void add(const StoreKinds& more) {
    *this = {integers || more.integers, floats || more.floats, unknown || more.unknown};
  }
};

/// By the pointer's byte offset in the parameter block. Those that no store is traced to are left out.
std::map<uint32_t, StoreKinds> store_kinds(const ptx::Function& kernel);

}  // namespace lockstep::module
