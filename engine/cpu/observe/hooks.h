#pragma once

// What the engine tells an Observer. Only a program that was decoded for one has operations that do so.

#include "engine/common/observer.h"
#include "engine/cpu/decoder.h"

namespace lockstep::engine::cpu {

/// Bits of Conditions::flags that only the engine sets, for an Observer::Detail.
namespace observing {
constexpr uint32_t accesses = 1U << 29;
constexpr uint32_t instructions = 1U << 30;
constexpr uint32_t unfused = 1U << 31;
}  // namespace observing

/// Call these around all the operations of the instruction at `index` in its function, guard included.
void observe_before(Decoder& d, uint32_t index);
void observe_after(Decoder& d, uint32_t index);

/// Call it only under `observing::accesses`. Returns as Observer::access() does.
bool report_access(Warp& warp, uint32_t lane, const Observer::Access& access);
/// Does nothing unless there is an observer. `thread` counts within the block.
void report_fault(const Grid& grid, const trace::Dim3& block, uint32_t thread);

}  // namespace lockstep::engine::cpu
