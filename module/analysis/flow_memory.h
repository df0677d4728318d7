#pragma once

#include <deque>

#include "module/analysis/flow_findings.h"
#include "module/ptx/syntax.h"

namespace lockstep::module::flow {

/// The memory whose contents the analysis follows: parameters, call arguments and local variables.
class Memory {
 public:
  /// `grew` is set whenever something new is learnt.
  Memory(Findings& findings, bool& grew) : findings_(findings), grew_(grew) {}

  /// Returns the variable's number, which is its key in Value::places.
  uint32_t add(const ptx::Variable& variable, bool is_kernel_parameter);

  /// What up to 8 bytes at the places in `address` may hold.
  Value read(const Value& address, uint32_t size);
  void write(const Value& address, uint32_t size, const Value& value);
  /// Passes an argument or a result.
  void copy(uint32_t from, uint32_t to);

  /// Notes that the variables which `value` points into are exposed to code that cannot be followed.
  void escape(const Value& value);
  /// Reports what escaped variables hold. Ends each pass over the code.
  void report_escapes();

  /// `place | bits`, which compilers write for an addition to an aligned address.
  Value with_bits(const Value& value, uint64_t bits) const;

  template <class Visit>
  void for_each_value(const Visit& visit) {
    for (Variable& variable : variables_) {
      for (auto& [index, cell] : variable.cells) visit(cell);
    }
  }

  uint64_t work() const { return work_; }

 private:
  struct Variable {
    const ptx::Variable* declared = nullptr;
    bool is_kernel_parameter = false;
    bool escaped = false;
    std::map<int64_t, Value> cells;  ///< By offset / 8.
  };

  void escape(uint32_t variable);
  void join(Value& cell, const Value& value);

  Findings& findings_;
  bool& grew_;
  std::deque<Variable> variables_;
  uint64_t work_ = 0;
};

}  // namespace lockstep::module::flow
