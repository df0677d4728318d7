#include "engine/cpu/instructions/definitions.h"

#include <algorithm>

namespace lockstep::engine::cpu {

Definition find_definition(const ptx::Instruction& instruction) {
  // Integers and floats share some opcodes.
  const bool on_floats = std::ranges::any_of(std::array{"f16", "f16x2", "bf16", "bf16x2", "f32", "f64"},
                                             [&](const char* type) { return instruction.has(type); });
  const bool approximate = instruction.has("approx") || instruction.has("full");
  const auto is_it = [&](const char* opcode) { return opcode != nullptr && instruction.opcode == opcode; };
  for (const Definitions& family :
       {approximate ? approximate_instructions
        : on_floats ? floating_instructions
                    : integer_instructions,
        bit_instructions, video_instructions, comparison_instructions, conversion_instructions,
        memory_instructions, control_instructions, atomic_instructions, barrier_instructions,
        call_instructions, warp_instructions, matrix_instructions, texture_instructions, surface_instructions,
        copy_instructions, warpgroup_instructions}) {
    for (const auto& [opcodes, definition] : family) {
      if (std::ranges::any_of(opcodes, is_it)) return definition;
    }
  }
  return nullptr;
}

}  // namespace lockstep::engine::cpu
