#include "engine/cpu/linker.h"

#include <algorithm>

#include "engine/cpu/special_registers.h"

namespace lockstep::engine::cpu {
namespace {

using ptx::OperandKind;
using ptx::Space;
using ptx::SymbolKind;

constexpr uint64_t space_limit = 512 << 10;
/// Keeps the registers of a block of 1024 threads within 2 GiB.
constexpr uint32_t slot_limit = 1 << 18;
/// Of all calls and indexed branches together. A few lines can name one long list again and again.
constexpr uint64_t target_limit = 1 << 22;

/// Stands for the start of dynamic shared memory until that is known.
constexpr uint64_t dynamic_shared = UINT64_MAX;

/// The shared memory that a GPU keeps for each block, where cooperative groups synchronise large tiles.
constexpr std::string_view reserved_prefix = "%reserved_smem_offset_";
constexpr uint32_t reserved_bytes = 1024;

constexpr uint32_t shared_gap = 1024;
constexpr uint32_t shared_gap_limit = 128 << 10;

/// Appends a variable to a space that is `size` bytes long so far.
uint32_t append(uint32_t& size, const ptx::Variable& variable) {
  const uint64_t offset = round_up(size, variable.alignment);
  if (!fits(offset, variable.size, space_limit)) {
    fail<Unsupported>("PTX line {}: {} does not fit in {} bytes", variable.line, variable.name, space_limit);
  }
  size = static_cast<uint32_t>(offset + variable.size);
  return static_cast<uint32_t>(offset);
}

FrameSpan add_to_frame(Routine& routine, const ptx::Variable& variable) {
  routine.frame_alignment = std::max(routine.frame_alignment, variable.alignment);
  return {append(routine.frame_size, variable), static_cast<uint32_t>(variable.size)};
}

void count_targets(uint64_t& count, uint64_t more, const ptx::Instruction& instruction) {
  count += more;
  if (count > target_limit) {
    fail<Unsupported>("PTX line {}: its calls and branches have more than {} targets", instruction.line,
                      target_limit);
  }
}

bool same_sizes(const std::vector<ptx::Variable>& one, const std::vector<ptx::Variable>& other) {
  return std::ranges::equal(one, other, {}, &ptx::Variable::size, &ptx::Variable::size);
}

}  // namespace

Linker::Linker(const LoadedModule& module, const ptx::Function& kernel, const Conditions& conditions)
    : module_(module), conditions_(conditions), address_taken_(module.tree().address_taken) {
  program_.name = kernel.name;
  program_.parameter_bytes = kernel.parameter_bytes;
  program_.module_allocates = module.tree().find_function("malloc") != nullptr;
  add_routine(kernel);
  uint64_t targets = 0;
  for (uint32_t routine = 0; routine < layouts_.size(); ++routine) {
    for (const ptx::Instruction& instruction : function(routine).body) {
      for (const ptx::Operand& operand : instruction.operands) {
        scan(operand);
        if (operand.kind != OperandKind::symbol || operand.symbol.kind != SymbolKind::targets) continue;
        count_targets(targets, function(routine).targets[operand.symbol.index].symbols.size(), instruction);
      }
      if (instruction.opcode != "call") continue;
      const std::vector<uint32_t> found = callees(function(routine), instruction);
      count_targets(targets, found.size(), instruction);
      for (const uint32_t callee : found) {
        if (routines_.emplace(callee, layouts_.size()).second) add_routine(module.tree().functions[callee]);
      }
    }
  }
  program_.registers = program_.slots;
  program_.static_shared_bytes = round_up(program_.static_shared_bytes, dynamic_alignment_);
}

void Linker::add_routine(const ptx::Function& function) {
  Routine& routine = program_.routines.emplace_back();
  std::vector<Value> upper_halves;
  for (const ptx::Register& reg : function.registers) {
    routine.registers.push_back(new_slot(reg.type.bytes >= 8));
    if (reg.type.kind == ptx::TypeKind::predicate)
      program_.predicates.push_back(routine.registers.back().slot);
    if (reg.type.bytes == 16) upper_halves.push_back(new_slot(true));
  }
  routine.registers.insert(routine.registers.end(), upper_halves.begin(), upper_halves.end());
  routine.frame = routine.registers.emplace_back(new_slot(true)).slot;
  if (!function.is_kernel) {
    for (const ptx::Variable& parameter : function.parameters)
      routine.parameters.push_back(add_to_frame(routine, parameter));
    for (const ptx::Variable& result : function.results)
      routine.results.push_back(add_to_frame(routine, result));
  }
  Layout& layout = layouts_.emplace_back(Layout{&function});
  for (const ptx::Variable& variable : function.variables) {
    layout.variables.push_back(variable.space == Space::shared
                                   ? Location{Space::shared, place_shared(variable)}
                                   : Location{Space::local, add_to_frame(routine, variable).offset});
  }
}

/// Only the module's shared variables that the kernel names take room.
void Linker::scan(const ptx::Operand& operand) {
  for (const ptx::Operand& element : operand.elements) scan(element);
  if (operand.kind == OperandKind::special && operand.name.starts_with(reserved_prefix) &&
      !reserved_shared_) {
    reserved_shared_ = append_shared({.name = operand.name, .alignment = 16, .size = reserved_bytes});
  }
  if (operand.kind != OperandKind::symbol || operand.symbol.kind != SymbolKind::module_variable) return;
  const ptx::Variable& variable = module_.tree().variables[operand.symbol.index];
  if (variable.space == Space::shared && !module_shared_.contains(operand.symbol.index)) {
    module_shared_[operand.symbol.index] = place_shared(variable);
  }
}

uint32_t Linker::append_shared(const ptx::Variable& variable) {
  const uint32_t offset = append(program_.static_shared_bytes, variable);
  if (!conditions_.has_any(Conditions::shared_bounds)) return offset;
  program_.shared_variables.push_back({offset, static_cast<uint32_t>(variable.size)});
  // A multiple of the alignments keeps the padding, and so the size without gaps, as it would be.
  const uint32_t gap = program_.shared_gap_bytes < shared_gap_limit ? shared_gap : 0;
  program_.shared_gap_bytes += gap;
  program_.static_shared_bytes += gap;
  return offset;
}

uint64_t Linker::place_shared(const ptx::Variable& variable) {
  if (variable.linkage != ptx::Linkage::external) return append_shared(variable);
  dynamic_alignment_ = std::max(dynamic_alignment_, variable.alignment);
  return dynamic_shared;
}

std::vector<uint32_t> Linker::callees(const ptx::Function& caller, const ptx::Instruction& call) const {
  const std::vector<ptx::Function>& functions = module_.tree().functions;
  std::vector<uint32_t> found;
  for (const ptx::Operand& operand : call.operands) {
    if (operand.kind != OperandKind::symbol) continue;
    if (operand.symbol.kind == SymbolKind::function) found.push_back(operand.symbol.index);
    // A table of functions stands for all whose address is taken; the call site sorts out their types.
    if (operand.symbol.kind == SymbolKind::module_variable) found = address_taken_;
    if (operand.symbol.kind != SymbolKind::targets) continue;
    const ptx::Targets& targets = caller.targets[operand.symbol.index];
    for (const ptx::Symbol& symbol : targets.symbols) {
      if (symbol.kind == SymbolKind::function) found.push_back(symbol.index);
    }
    if (targets.kind != ptx::Targets::Kind::prototype) continue;
    for (const uint32_t index : address_taken_) {
      const ptx::Function& candidate = functions[index];
      if (same_sizes(candidate.parameters, targets.parameters) &&
          same_sizes(candidate.results, targets.results)) {
        found.push_back(index);
      }
    }
  }
  std::erase_if(found,
                [&](uint32_t index) { return !functions[index].defined || functions[index].is_kernel; });
  return found;
}

Linker::Location Linker::locate(uint32_t routine, const ptx::Symbol& symbol) const {
  const auto resolved = [&](Location location) {
    if (location.offset == dynamic_shared) location.offset = program_.static_shared_bytes;
    return location;
  };
  switch (symbol.kind) {
    case SymbolKind::module_variable: {
      const Space space = module_.tree().variables[symbol.index].space;
      return resolved(
          {space, space == Space::shared ? module_shared_.at(symbol.index) : module_.address_of(symbol)});
    }
    case SymbolKind::function: return {Space::global, module_.address_of(symbol)};
    case SymbolKind::variable: return resolved(layouts_[routine].variables[symbol.index]);
    case SymbolKind::parameter:
      if (routine == 0) return {Space::param, function(0).parameters[symbol.index].offset};
      return {Space::local, program_.routines[routine].parameters[symbol.index].offset};
    case SymbolKind::result:
      if (routine != 0) return {Space::local, program_.routines[routine].results[symbol.index].offset};
      [[fallthrough]];
    default: fail<Unsupported>("an operand names something that has no address");
  }
}

Value Linker::new_slot(bool wide) {
  if (program_.slots.narrow + program_.slots.wide == slot_limit) {
    fail<Unsupported>("it has more than {} registers and constants", slot_limit);
  }
  return {wide ? program_.slots.wide++ : program_.slots.narrow++, wide};
}

Value Linker::constant(uint64_t bits, bool wide) {
  const auto [entry, is_new] = constants_.try_emplace({bits, wide});
  if (is_new) {
    entry->second = new_slot(wide);
    program_.constants.emplace_back(entry->second, bits);
  }
  return entry->second;
}

std::optional<Value> Linker::special(const std::string& name) {
  if (name.starts_with(reserved_prefix) && reserved_shared_) {
    const bool is_end = name.ends_with("_end");
    return constant(
        name.ends_with("_cap") ? reserved_bytes : *reserved_shared_ + (is_end ? reserved_bytes : 0), false);
  }
  const SpecialReader read = find_special_register(name);
  if (read == nullptr) return std::nullopt;
  const auto [entry, is_new] = specials_.try_emplace(name);
  if (is_new) {
    entry->second = new_slot(false);
    program_.specials.push_back({entry->second.slot, read});
  }
  return entry->second;
}

FrameSpan Linker::extend_frame(uint32_t routine, uint32_t size) {
  return add_to_frame(program_.routines[routine],
                      {.name = "an argument", .size = size, .line = function(routine).line});
}

}  // namespace lockstep::engine::cpu
