#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "trace/event.h"
#include "trace/metadata.h"

namespace lockstep::trace {

/// The steps of one kernel, or of one other operation, that `record --verify` has marked.
struct MarkSummary {
  std::string name;  ///< A mangled kernel name, or else an operation.
  std::vector<uint64_t> varying;
  Variation worst;  ///< Of those.
  std::vector<uint64_t> reading_unwritten;
};

struct KernelCount {
  Kernel kernel;
  uint64_t launches = 0;
  uint32_t load = 0;  ///< Its module's place in Census::modules, from 1; 0 if that was never loaded.
};

/// What the events of some prefix of a trace add up to, those that have left no state too.
struct Census {
  Totals totals;  ///< Without calls and pages.
  Range steps{UINT64_MAX, 0};
  Range frames{UINT64_MAX, 0};               ///< The lowest and the highest.
  uint64_t frame = 0;                        ///< Of the last step.
  bool frames_fall = false;                  ///< A step's frame was lower than an earlier one's.
  std::optional<BlindSpot> last_blind_spot;  ///< One that no step follows.
  std::vector<Module> modules;
  std::vector<KernelCount> kernels;
  std::vector<MarkSummary> marks;  ///< In order of first marked step.

  /// By kernel name: the number of its last launch, which in an extract counts those that were cut off.
  std::map<std::string, uint64_t> launches_by_name() const;
};

/// Adds an event to totals. `frame` is that of the step before, and is kept up.
void count_event(const Event& event, Totals& totals, uint64_t& frame);

/// Carries a census on. The events need not be valid.
class CensusTaker {
 public:
  explicit CensusTaker(Census so_far = {});

  void take(const Event& event);
  const Census& census() const { return census_; }

 private:
  void take_step(const Step& step);
  void add_marks(const std::string& name, const Step& step);

  Census census_;
  std::unordered_map<ModuleId, uint32_t> loads_;
  std::unordered_map<KernelId, size_t> kernel_rows_;
  std::map<std::string, size_t> mark_rows_;
};

}  // namespace lockstep::trace
