#pragma once

#include "compare/result.h"
#include "replay/replica.h"

namespace lockstep::replay {

/// Decides when a step cannot be blamed, because the replay lacks something: a resource, or the address of a
/// function. What relocation does to a step is for the Experiment to find. A doubt is a clause such as "it
/// may read a variable that the engine could not provide", and is empty if there is none. It never makes a
/// step pass.
class Doubts {
 public:
  explicit Doubts(Replica& replica) : replica_(replica) {}

  /// From what the launch is given, and the memory that it can reach.
  std::string about_inputs(const trace::Kernel& kernel, const Parameters& parameters);
  /// From the code that runs, once it is known whether that is a `native` kernel or the recorded one.
  std::string about_code(const trace::Kernel& kernel, bool native);
  /// From how the launch's results differ, before any rule is applied.
  std::string about_results(const trace::Kernel& kernel, const std::vector<compare::Difference>& differences);

  /// Leaves a step that differs unchecked, if there is a `doubt` or it inherits one.
  void withhold_blame(const trace::Step& step, const std::string& doubt, compare::StepResult& result);

 private:
  bool may_meet_unknown_function(const trace::Kernel& kernel);

  Replica& replica_;
  /// Without step goldens a step's effects show only at later readbacks, which inherit the first doubt.
  std::string inherited_;
};

}  // namespace lockstep::replay
