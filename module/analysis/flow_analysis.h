#pragma once

// Follows one kernel's parameters through its code and the functions that it calls. The order of
// instructions is ignored: a register may hold all that any instruction writes to it.

#include "module/analysis/flow_memory.h"

namespace lockstep::module::flow {

class Analysis {
 public:
  /// `indirect_targets` are the functions whose addresses the module takes.
  Analysis(const ptx::Module& module, const ptx::Function& kernel,
           const std::vector<uint32_t>& indirect_targets);

  KernelUse run();

 private:
  /// A function as called from one place, so that what one caller passes does not reach another.
  struct Frame {
    const ptx::Function* function = nullptr;
    const Frame* caller = nullptr;
    uint64_t first_site = 0;
    std::vector<Value> registers;
    /// Their numbers, as Memory::add() returned them.
    std::vector<uint32_t> variables, parameters, results;
    std::map<const ptx::Instruction*, Frame*> callees;
  };

  // In flow_analysis.cpp: the passes, operands and calls.
  bool reach_fixed_point();
  Frame& add_frame(const ptx::Function& function, const Frame* caller);
  Frame& shared_frame(const ptx::Function& function);
  Frame& frame_for_call(const ptx::Function& callee);
  std::optional<uint32_t> variable_of(const ptx::Operand& operand) const;
  Value value_of(const ptx::Operand& operand);
  void assign(const ptx::Operand& operand, const Value& value);
  void call();
  void bind(Frame& callee, const ptx::Operand& results, const ptx::Operand& arguments);
  void call_unknown(const ptx::Operand& results, const ptx::Operand& arguments);

  // In flow_instructions.cpp: each returns false for a form that it does not know.
  void step();
  bool move();
  bool convert();
  bool convert_address();
  bool add();
  bool subtract();
  bool multiply_add();
  bool compare();
  bool select();
  bool bitwise();
  bool shift();
  bool bit_field();
  bool permute();
  bool load();
  bool store();
  bool atomic();
  bool access_image();
  void other();

  const ptx::Operand& operand(size_t index) const;
  Value source(size_t index) { return value_of(operand(index)); }
  std::optional<uint64_t> constant(size_t index) const;
  /// The size of the instruction's last type; 0 if it has none.
  uint32_t type_bytes() const;
  bool is_integer() const;
  bool in_space(std::string_view space) const;
  Value dereference(const ptx::Operand& address);
  Value from_unknown_memory(uint32_t size) const;
  void consume(const Value& value);
  void lose(const Value& value);

  const ptx::Module& module_;
  const ptx::Function& kernel_;
  const std::vector<uint32_t>& indirect_targets_;
  Findings findings_;
  bool grew_ = false;
  Memory memory_{findings_, grew_};
  std::deque<Frame> frames_;
  std::map<const ptx::Function*, Frame*> shared_frames_;
  uint64_t instructions_ = 0;  ///< In all frames.
  uint64_t work_ = 0;
  Frame* frame_ = nullptr;
  const ptx::Instruction* instruction_ = nullptr;
};

}  // namespace lockstep::module::flow
