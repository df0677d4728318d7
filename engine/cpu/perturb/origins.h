#pragma once

#include "engine/cpu/decoder.h"

namespace lockstep::engine::cpu {

/// Adds the operations that find overruns to those of one routine.
///
/// Each 64-bit register gets an *origin*: the pointer that its value was derived from, or 0. A pointer that
/// is loaded, or a variable's address, is its own origin. Origins are added and subtracted as the values are,
/// so that of `p + (q - p)` is `q`. An access overruns if it lands in another resource than its origin does.
class Origins {
 public:
  explicit Origins(Decoder& decoder) : d_(decoder) {}

  /// Call these around the operations of each instruction.
  void before_instruction();
  void after_instruction();

 private:
  /// The slot of a register that can hold a pointer.
  std::optional<Value> value_of(const ptx::Operand& operand) const;
  Value origin_of(const ptx::Operand& operand);
  /// The origin of `result`, which the instruction has written.
  Value derive(Value result);

  Decoder& d_;
  std::map<uint32_t, Value> origins_;  ///< By register.
};

}  // namespace lockstep::engine::cpu
