#pragma once

#include <functional>
#include <string_view>

#include "engine/cpu/budget.h"
#include "engine/cpu/heap.h"
#include "engine/cpu/program.h"
#include "engine/cpu/textures/texture.h"

namespace lockstep::engine::cpu {

class Observations;

/// What all the threads of a launch share.
struct Grid {
  const Program& program;
  const trace::Launch& launch;
  const AddressSpace& memory;
  const Textures& textures;
  Budget& budget;
  Conditions conditions;
  Observations& observations;
  // Only the block whose turn it is may use these.
  Heap& heap;
  const std::function<void(std::string_view)>& print;  ///< May be empty.
};

/// Thread or block `number`, with x counting fastest.
inline trace::Dim3 position_in(const trace::Dim3& size, uint64_t number) {
  if (number < size.x) return {static_cast<uint32_t>(number), 0, 0};
  return {static_cast<uint32_t>(number % size.x), static_cast<uint32_t>(number / size.x % size.y),
          static_cast<uint32_t>(number / size.x / size.y)};
}

}  // namespace lockstep::engine::cpu
