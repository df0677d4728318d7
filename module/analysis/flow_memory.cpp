#include "module/analysis/flow_memory.h"

namespace lockstep::module::flow {
namespace {

/// An offset outside any real variable is as good as unknown.
bool is_known(const std::optional<int64_t>& offset) {
  return offset && *offset >= 0 && *offset < source_band / 4;
}

}  // namespace

uint32_t Memory::add(const ptx::Variable& variable, bool is_kernel_parameter) {
  variables_.push_back({&variable, is_kernel_parameter});
  return static_cast<uint32_t>(variables_.size() - 1);
}

Value Memory::read(const Value& address, uint32_t size) {
  Value result;
  for (const auto& [index, offset] : address.places) {
    Variable& variable = variables_[index];
    if (!is_known(offset)) escape(index);
    if (variable.escaped && (!variable.is_kernel_parameter || !is_known(offset)))
      result.pieces[loaded] = whole;
    if (!is_known(offset)) continue;
    if (variable.is_kernel_parameter) {
      // Hand-written code may read past one parameter into the next.
      if (*offset < (1 << 20)) result.pieces[variable.declared->offset + *offset] = whole;
      continue;
    }
    const int within = static_cast<int>(*offset % 8);
    result.join(variable.cells[*offset / 8].shifted(-within));
    if (within + size > 8) result.join(variable.cells[*offset / 8 + 1].shifted(8 - within));
    work_ += result.weight();
  }
  return result.masked(low_bytes(size));
}

void Memory::write(const Value& address, uint32_t size, const Value& value) {
  const Value written = value.masked(low_bytes(size));
  for (const auto& [index, offset] : address.places) {
    Variable& variable = variables_[index];
    if (!is_known(offset) || variable.is_kernel_parameter) {
      escape(index);
      escape(written);
      findings_.lost_track_of(written);
      work_ += written.weight();
      continue;
    }
    const int within = static_cast<int>(*offset % 8);
    join(variable.cells[*offset / 8], written.shifted(within));
    if (within + size > 8) join(variable.cells[*offset / 8 + 1], written.shifted(within - 8));
  }
}

void Memory::copy(uint32_t from, uint32_t to) {
  if (variables_[from].escaped || variables_[from].is_kernel_parameter) {
    escape(from);
    escape(to);
  }
  for (const auto& [index, cell] : variables_[from].cells) join(variables_[to].cells[index], cell);
}

void Memory::escape(const Value& value) {
  for (const auto& [index, offset] : value.places) escape(index);
}

void Memory::escape(uint32_t variable) {
  grew_ |= !variables_[variable].escaped;
  variables_[variable].escaped = true;
}

void Memory::report_escapes() {
  work_ += variables_.size();
  for (const Variable& variable : variables_) {
    if (!variable.escaped) continue;
    if (variable.is_kernel_parameter)
      findings_.lost_track_of_bytes(variable.declared->offset, variable.declared->size);
    for (const auto& [index, cell] : variable.cells) {
      findings_.lost_track_of(cell);
      escape(cell);
      work_ += cell.weight();
    }
  }
}

Value Memory::with_bits(const Value& value, uint64_t bits) const {
  Value result = value.plus(0);
  for (auto& [index, offset] : result.places) {
    const bool known = offset && bits < variables_[index].declared->alignment;
    offset = known ? std::optional(*offset | static_cast<int64_t>(bits)) : std::nullopt;
  }
  return result;
}

void Memory::join(Value& cell, const Value& value) {
  grew_ |= cell.join(value);
  work_ += value.weight();
}

}  // namespace lockstep::module::flow
