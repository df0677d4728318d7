#include "module/analysis/flow_analysis.h"

#include <algorithm>

namespace lockstep::module::flow {
namespace {

using ptx::Operand;
using ptx::OperandKind;
using ptx::SymbolKind;

/// Past this many instructions in all frames, the callers of a function share one frame.
constexpr uint64_t most_cloned_instructions = 200'000;
/// Bounds time and memory on code that is made to be slow. Real kernels need a small part of it.
constexpr uint64_t most_work = 30'000'000;

Value place(uint32_t variable, int64_t offset = 0) {
  return {.places = {{variable, offset}}};
}

bool accepts(const ptx::Function& function, const Operand& results, const Operand& arguments) {
  return function.defined && !function.is_kernel && function.results.size() == results.elements.size() &&
         function.parameters.size() == arguments.elements.size();
}

}  // namespace

Analysis::Analysis(const ptx::Module& module, const ptx::Function& kernel,
                   const std::vector<uint32_t>& indirect_targets)
    : module_(module),
      kernel_(kernel),
      indirect_targets_(indirect_targets),
      findings_(kernel.parameter_bytes) {}

KernelUse Analysis::run() {
  add_frame(kernel_, nullptr);
  // Which operand of an addition is the pointer depends on which is anchored, and that is known only at
  // the end. So the first round finds the anchors, and the second starts from them alone.
  bool finished = reach_fixed_point();
  const auto keep_anchor = [](Value& value) {
    std::erase_if(value.pieces, [](const auto& piece) { return piece.first != anchor; });
  };
  for (Frame& frame : frames_) std::ranges::for_each(frame.registers, keep_anchor);
  memory_.for_each_value(keep_anchor);
  finished = finished && reach_fixed_point();
  if (finished) return findings_.summarize();

  findings_ = Findings(kernel_.parameter_bytes);
  findings_.lost_track_of_bytes(0, kernel_.parameter_bytes);
  return {findings_.summarize().words, true, true, !indirect_targets_.empty()};
}

/// The findings are those of the last pass, in which every value was complete.
bool Analysis::reach_fixed_point() {
  do {
    grew_ = false;
    findings_ = Findings(kernel_.parameter_bytes);
    work_ += kernel_.parameter_bytes / 64;
    for (size_t i = 0; i < frames_.size(); ++i) {
      frame_ = &frames_[i];
      for (const ptx::Instruction& instruction : frame_->function->body) {
        instruction_ = &instruction;
        step();
        if (++work_ + memory_.work() > most_work) return false;
      }
    }
    memory_.report_escapes();
  } while (grew_);
  return true;
}

Analysis::Frame& Analysis::add_frame(const ptx::Function& function, const Frame* caller) {
  Frame& frame = frames_.emplace_back(Frame{&function, caller, instructions_});
  frame.registers.resize(function.registers.size());
  for (const auto& variable : function.variables) frame.variables.push_back(memory_.add(variable, false));
  for (const auto& result : function.results) frame.results.push_back(memory_.add(result, false));
  for (const auto& parameter : function.parameters)
    frame.parameters.push_back(memory_.add(parameter, function.is_kernel));
  instructions_ += 1 + function.body.size() + function.registers.size() + function.variables.size() +
                   function.parameters.size() + function.results.size();
  return frame;
}

Analysis::Frame& Analysis::shared_frame(const ptx::Function& function) {
  Frame*& frame = shared_frames_[&function];
  if (frame == nullptr) frame = &add_frame(function, nullptr);
  return *frame;
}

Analysis::Frame& Analysis::frame_for_call(const ptx::Function& callee) {
  Frame*& frame = frame_->callees[instruction_];
  if (frame != nullptr) return *frame;
  bool shares = instructions_ > most_cloned_instructions || shared_frames_.contains(&callee);
  for (const Frame* outer = frame_; outer != nullptr; outer = outer->caller, ++work_) {
    shares |= outer->function == &callee;
  }
  frame = shares ? &shared_frame(callee) : &add_frame(callee, frame_);
  return *frame;
}

std::optional<uint32_t> Analysis::variable_of(const Operand& operand) const {
  if (operand.kind != OperandKind::symbol) return std::nullopt;
  const auto [kind, index] = operand.symbol;
  if (kind == SymbolKind::parameter) return frame_->parameters[index];
  if (kind == SymbolKind::result) return frame_->results[index];
  if (kind != SymbolKind::variable) return std::nullopt;
  // Other threads write shared memory.
  if (frame_->function->variables[index].space == ptx::Space::shared) return std::nullopt;
  return frame_->variables[index];
}

Value Analysis::value_of(const Operand& operand) {
  Value value;
  if (operand.kind == OperandKind::reg) {
    value = frame_->registers[operand.reg];
  } else if (const auto variable = variable_of(operand)) {
    value = place(*variable, static_cast<int64_t>(operand.value));
  } else if (operand.kind == OperandKind::symbol) {
    if (operand.symbol.kind == SymbolKind::function) findings_.found_function_address();
    value.pieces[anchor] = whole;
  }
  for (const Operand& element : operand.elements) value.join(value_of(element));
  work_ += value.weight();
  return value;
}

void Analysis::assign(const Operand& operand, const Value& value) {
  work_ += value.weight();
  for (const Operand& element : operand.elements) assign(element, value);
  if (operand.kind != OperandKind::reg) return;
  const ptx::Type type = frame_->function->registers[operand.reg].type;
  if (type.kind != ptx::TypeKind::predicate) {
    grew_ |= frame_->registers[operand.reg].join(value.masked(low_bytes(type.bytes)));
  }
}

void Analysis::call() {
  static const Operand none;
  const size_t at = operand(0).kind == OperandKind::list ? 1 : 0;
  const Operand& results = at == 1 ? operand(0) : none;
  const Operand& target = operand(at);
  const Operand& arguments = operand(at + 1).kind == OperandKind::list ? operand(at + 1) : none;
  if (target.kind == OperandKind::symbol && target.symbol.kind == SymbolKind::function) {
    const ptx::Function& callee = module_.functions[target.symbol.index];
    if (!accepts(callee, results, arguments)) return call_unknown(results, arguments);
    return bind(frame_for_call(callee), results, arguments);
  }

  findings_.used_as_address(value_of(target));
  findings_.found_indirect_call();
  bool found = false;
  for (const uint32_t index : indirect_targets_) {
    ++work_;
    if (!accepts(module_.functions[index], results, arguments)) continue;
    bind(shared_frame(module_.functions[index]), results, arguments);
    found = true;
  }
  if (!found) call_unknown(results, arguments);
}

void Analysis::bind(Frame& callee, const Operand& results, const Operand& arguments) {
  for (size_t i = 0; i < arguments.elements.size(); ++i) {
    const ptx::Variable& formal = callee.function->parameters[i];
    const std::optional<uint32_t> variable = variable_of(arguments.elements[i]);
    if (variable && formal.space == ptx::Space::param) {
      memory_.copy(*variable, callee.parameters[i]);
      continue;
    }
    const Value value = variable ? memory_.read(place(*variable), 8) : value_of(arguments.elements[i]);
    if (formal.space == ptx::Space::reg) grew_ |= callee.registers[formal.reg].join(value);
    memory_.write(place(callee.parameters[i]), 8, value);
  }
  for (size_t i = 0; i < results.elements.size(); ++i) {
    const ptx::Variable& formal = callee.function->results[i];
    if (formal.space == ptx::Space::reg)
      memory_.write(place(callee.results[i]), 8, callee.registers[formal.reg]);
    if (const auto variable = variable_of(results.elements[i])) {
      memory_.copy(callee.results[i], *variable);
    } else {
      assign(results.elements[i], memory_.read(place(callee.results[i]), 8));
    }
  }
}

void Analysis::call_unknown(const Operand& results, const Operand& arguments) {
  lose(value_of(arguments));
  for (const Operand& result : results.elements) {
    if (const auto variable = variable_of(result)) memory_.escape(place(*variable));
    assign(result, from_unknown_memory(8));
  }
}

}  // namespace lockstep::module::flow
