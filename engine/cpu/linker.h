#pragma once

#include "engine/cpu/program.h"

namespace lockstep::engine::cpu {

/// Finds the functions that a kernel can reach, and gives their registers and variables a place.
class Linker {
 public:
  /// Where a symbol lies: at `offset` in `space`, or for local memory in its function's frame.
  struct Location {
    ptx::Space space = ptx::Space::global;
    uint64_t offset = 0;
  };

  Linker(const LoadedModule& module, const ptx::Function& kernel, const Conditions& conditions);

  const LoadedModule& module() const { return module_; }
  const Conditions& conditions() const { return conditions_; }
  Program& program() { return program_; }
  const ptx::Function& function(uint32_t routine) const { return *layouts_[routine].function; }

  /// The defined functions that a call may reach, by their index in the module.
  std::vector<uint32_t> callees(const ptx::Function& caller, const ptx::Instruction& call) const;
  uint32_t routine_of(uint32_t function) const { return routines_.at(function); }

  Value register_of(uint32_t routine, uint32_t reg) const {
    return program_.routines[routine].registers[reg];
  }
  Location locate(uint32_t routine, const ptx::Symbol& symbol) const;

  /// Room in a routine's frame that nothing else uses.
  FrameSpan extend_frame(uint32_t routine, uint32_t size);
  /// A slot that nothing else uses.
  Value new_slot(bool wide);
  Value constant(uint64_t bits, bool wide);
  /// Nothing for a special register that the engine does not have.
  std::optional<Value> special(const std::string& name);

 private:
  struct Layout {
    const ptx::Function* function = nullptr;
    std::vector<Location> variables;
  };

  void add_routine(const ptx::Function& function);
  void scan(const ptx::Operand& operand);
  uint64_t place_shared(const ptx::Variable& variable);
  uint32_t append_shared(const ptx::Variable& variable);

  const LoadedModule& module_;
  Conditions conditions_;
  const std::vector<uint32_t>& address_taken_;
  Program program_;
  std::vector<Layout> layouts_;                 ///< As in program_.routines.
  std::map<uint32_t, uint32_t> routines_;       ///< By function.
  std::map<uint32_t, uint64_t> module_shared_;  ///< Offsets, by module variable.
  std::optional<uint32_t> reserved_shared_;
  uint32_t dynamic_alignment_ = 1;
  std::map<std::pair<uint64_t, bool>, Value> constants_;
  std::map<std::string, Value> specials_;
};

}  // namespace lockstep::engine::cpu
