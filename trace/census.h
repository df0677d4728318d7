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
  std::string name;                         ///< A mangled kernel name, or else an operation.
  std::vector<uint64_t> varying;            ///< Steps whose output differs from run to run.
  Variation worst;                          ///< The largest variation among `varying`.
  std::vector<uint64_t> reading_unwritten;  ///< Steps that read memory that nothing has written.
};

struct KernelCount {
  Kernel kernel;
  uint64_t launches = 0;
  uint32_t load = 0;  ///< Its module's place in Census::modules, from 1; 0 if that was never loaded.
};

/// Statistics of a trace up to some point. Unlike a State, it also counts what has since been destroyed.
struct Census {
  Totals totals;  ///< `calls` and `pages` stay 0, since they are not events.
  Range steps{UINT64_MAX, 0};
  Range frames{UINT64_MAX, 0};               ///< The lowest and the highest.
  uint64_t frame = 0;                        ///< Of the last step.
  bool frames_fall = false;                  ///< A step's frame was lower than an earlier one's.
  std::optional<BlindSpot> last_blind_spot;  ///< Set only if no step has followed it.
  std::vector<Module> modules;
  std::vector<KernelCount> kernels;
  std::vector<MarkSummary> marks;  ///< In order of first marked step.

  /// By kernel name: the number of its last launch, which in an extract counts those that were cut off.
  std::map<std::string, uint64_t> launches_by_name() const;
};

/// Adds an event to `totals`. `frame` holds the frame of the previous step, and is updated.
void count_event(const Event& event, Totals& totals, uint64_t& frame);

/// Adds events to a Census. They need not be valid.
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
