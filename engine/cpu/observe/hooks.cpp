#include "engine/cpu/observe/hooks.h"

#include "engine/cpu/perturb/observations.h"

namespace lockstep::engine::cpu {
namespace {

uint64_t first_thread_of(Warp& warp) {
  return warp.block().number() * warp.grid().launch.block.count() + warp.first_thread();
}

/// Op::mode is the routine, Op::count its function, and Op::sources the instruction's index and line.
class WarpLanes final : public Observer::Lanes {
 public:
  WarpLanes(Warp& warp, const Op& op)
      : warp_(warp), registers_(warp.grid().program.routines[op.mode].registers) {
    function = op.count;
    instruction = op.sources[0];
    line = op.sources[1];
    first_thread = first_thread_of(warp);
    mask = warp.active();
  }

  uint64_t read(uint32_t reg, uint32_t lane) const override {
    const auto [slot, is_wide] = registers_[reg];
    return is_wide ? warp_.wide(slot)[lane] : warp_.narrow(slot)[lane];
  }

  void write(uint32_t reg, uint32_t lane, uint64_t bits) override {
    const auto [slot, is_wide] = registers_[reg];
    if (is_wide) {
      warp_.wide(slot)[lane] = bits;
    } else {
      warp_.narrow(slot)[lane] = static_cast<uint32_t>(bits);
    }
  }

 private:
  Warp& warp_;
  const std::vector<Value>& registers_;
};

template <void (Observer::*Call)(Observer::Lanes&)>
void emit_hook(Decoder& d, uint32_t index) {
  const Handler run = [](Warp& warp, const Op& op) {
    WarpLanes lanes(warp, op);
    (warp.grid().observations.observer->*Call)(lanes);
  };
  const ptx::Function& function = d.linker().function(d.routine());
  d.emit(Op{.run = run,
            .sources = {index, function.body[index].line},
            .mode = d.routine(),
            .count = static_cast<uint32_t>(&function - d.linker().module().tree().functions.data())});
}

}  // namespace

void observe_before(Decoder& d, uint32_t index) {
  // The observer reads a product's register even if only fused sums need the product.
  if (Product* product = d.assembler().product_of(d.linker().function(d.routine()).body[index]))
    product->needed = true;
  emit_hook<&Observer::before>(d, index);
}

void observe_after(Decoder& d, uint32_t index) {
  emit_hook<&Observer::after>(d, index);
}

bool report_access(Warp& warp, uint32_t lane, const Observer::Access& access) {
  return warp.grid().observations.observer->access(first_thread_of(warp) + lane, access);
}

void report_fault(const Grid& grid, const trace::Dim3& block, uint32_t thread) {
  if (grid.observations.observer == nullptr) return;
  const trace::Dim3& size = grid.launch.grid;
  const uint64_t number = (uint64_t{block.z} * size.y + block.y) * size.x + block.x;
  grid.observations.observer->fault(number * grid.launch.block.count() + thread);
}

}  // namespace lockstep::engine::cpu
