#pragma once

// A kernel and the functions that it can call, decoded into one array of operations on whole warps.

#include <any>
#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/common/perturbable.h"
#include "engine/cpu/loaded_module.h"

namespace lockstep::engine::cpu {

constexpr uint32_t warp_size = 32;

/// One bit for each lane.
using LaneMask = uint32_t;
constexpr LaneMask all_lanes = UINT32_MAX;

/// A place in one of a warp's two register files. The wide one holds 64-bit values. The narrow one holds
/// the rest: a predicate as 0 or all ones, and anything shorter than 32 bits in the low bits.
using Slot = uint32_t;
constexpr Slot no_slot = UINT32_MAX;

/// A slot, and which file it is in.
struct Value {
  Slot slot = no_slot;
  bool wide = false;
};

class Warp;
struct Op;
using Handler = void (*)(Warp&, const Op&);

/// An instruction decodes to one or more of these. The handler gives meaning to the other fields.
struct Op {
  Handler run = nullptr;  ///< Null for a jump to the operation at `immediate`.
  Slot guard = no_slot;
  LaneMask guard_flip = 0;  ///< All lanes for `@!p`.
  std::array<Slot, 4> results{};
  std::array<Slot, 10> sources{};
  uint64_t immediate = 0;
  uint32_t mode = 0;
  uint32_t count = 0;
  uint32_t line = 0;
};

/// Bytes of a function's frame in local memory, or of shared memory.
struct FrameSpan {
  uint32_t offset = 0;
  uint32_t size = 0;
};

/// A kernel or a device function.
struct Routine {
  uint32_t entry = 0;
  Slot frame = no_slot;  ///< Wide: the local address of its frame.
  uint32_t frame_size = 0;
  uint32_t frame_alignment = 1;
  std::vector<FrameSpan> parameters;
  std::vector<FrameSpan> results;
  std::vector<Value> registers;  ///< What a recursive call has to save, `frame` among them.
};

struct CallSite {
  uint32_t caller = 0;
  std::map<uint64_t, uint32_t> callees;  ///< Routines by their addresses.
  std::vector<FrameSpan> arguments;
  std::vector<FrameSpan> results;
};

/// Fills a narrow slot of a warp that is about to start.
using SpecialReader = void (*)(Warp&, Slot);

/// A narrow slot that holds a special register.
struct Special {
  Slot slot = no_slot;
  SpecialReader read = nullptr;
};

/// How many slots of each file there are.
struct SlotCounts {
  uint32_t narrow = 0;
  uint32_t wide = 0;
};

struct Program {
  std::string name;
  std::vector<Op> ops;
  std::vector<Routine> routines;  ///< The kernel is the first.
  std::vector<CallSite> calls;
  std::vector<std::string> messages;     ///< For operations that refuse to run.
  std::vector<std::any> details;         ///< For operations that need more than an Op holds.
  std::set<std::string> approximations;  ///< Instructions whose results may not be the hardware's.

  SlotCounts registers;          ///< The first slots of each file, which are filled for every thread.
  std::vector<Slot> predicates;  ///< Those among them.
  SlotCounts slots;
  std::vector<std::pair<Value, uint64_t>> constants;
  std::vector<Special> specials;

  uint32_t parameter_bytes = 0;
  uint32_t static_shared_bytes = 0;  ///< Dynamic shared memory starts here.
  /// With Conditions::shared_bounds: the static variables, ascending. The gaps between them are out of
  /// bounds.
  std::vector<FrameSpan> shared_variables;
  uint32_t shared_gap_bytes = 0;
  /// Blocks can see each other's writes on purpose, so one may wait for another.
  bool blocks_communicate = false;
  bool module_allocates = false;  ///< Some kernel of the module can call malloc.
};

/// Throws Unsupported, naming the line and the instruction, for what the engine cannot run. The program must
/// run under the same `conditions`.
Program decode_kernel(const LoadedModule& module, const std::string& name, const Conditions& conditions);

}  // namespace lockstep::engine::cpu
