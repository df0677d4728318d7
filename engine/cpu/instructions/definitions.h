#pragma once

// The instruction set, by family. A definition decodes its opcodes in all their forms.

#include <array>

#include "engine/cpu/decoder.h"

namespace lockstep::engine::cpu {

using Definition = void (*)(Decoder&);

struct NamedDefinition {
  std::array<const char*, 4> opcodes;  ///< Null after the last.
  Definition definition;
};

using Definitions = std::initializer_list<NamedDefinition>;

/// Null if there is none.
Definition find_definition(const ptx::Instruction& instruction);

extern const Definitions integer_instructions;
extern const Definitions bit_instructions;
extern const Definitions video_instructions;
extern const Definitions floating_instructions;
extern const Definitions approximate_instructions;
extern const Definitions comparison_instructions;
extern const Definitions conversion_instructions;
extern const Definitions memory_instructions;
extern const Definitions atomic_instructions;
extern const Definitions control_instructions;
extern const Definitions call_instructions;
extern const Definitions barrier_instructions;
extern const Definitions copy_instructions;
extern const Definitions warp_instructions;
extern const Definitions matrix_instructions;
extern const Definitions warpgroup_instructions;
extern const Definitions texture_instructions;
extern const Definitions surface_instructions;

}  // namespace lockstep::engine::cpu
