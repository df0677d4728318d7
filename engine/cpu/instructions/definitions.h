#pragma once

// The instruction set, by family. A definition decodes one opcode in all its forms.

#include "engine/cpu/decoder.h"

namespace lockstep::engine::cpu {

using Definition = void (*)(Decoder&);

struct NamedDefinition {
  std::string_view opcode;
  Definition definition;
};

using Definitions = std::span<const NamedDefinition>;

/// Null if there is none.
Definition find_definition(const ptx::Instruction& instruction);

Definitions integer_instructions();
Definitions bit_instructions();
Definitions video_instructions();
Definitions floating_instructions();
Definitions approximate_instructions();
Definitions comparison_instructions();
Definitions conversion_instructions();
Definitions memory_instructions();
Definitions atomic_instructions();
Definitions control_instructions();
Definitions call_instructions();
Definitions barrier_instructions();
Definitions warp_instructions();
Definitions matrix_instructions();
Definitions texture_instructions();
Definitions surface_instructions();

}  // namespace lockstep::engine::cpu
