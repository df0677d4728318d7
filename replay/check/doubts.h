#pragma once

#include "compare/result.h"
#include "replay/memory/memory.h"

namespace lockstep::replay {

/// Decides when a step cannot be blamed, because replay itself may have made it differ or fault: by
/// relocating a number, say, or by lacking a resource. A doubt is a clause that says so, such as "it may read
/// a variable that the engine could not provide", and is empty if there is none. It never makes a step pass.
class Doubts {
 public:
  Doubts(Replica& replica, MovedWords& moved_words) : replica_(replica), moved_words_(moved_words) {}

  /// From what the launch is given, and the memory that it can reach.
  std::string about_inputs(const trace::Kernel& kernel, const Parameters& parameters);
  /// From the code that runs, once it is known whether that is a `native` kernel or the recorded one.
  std::string about_code(const trace::Kernel& kernel, bool native);
  std::string about_copy(const trace::Copy& copy) const;
  /// From how the launch's results differ, before any rule is applied. If they do not, the pointers that it
  /// followed are doubted no more.
  std::string about_results(const trace::Kernel& kernel, const std::vector<Reference>& references,
                            const std::vector<compare::Difference>& differences);

  /// Leaves a step that differs unchecked, if there is a `doubt` or it inherits one.
  void withhold_blame(const trace::Step& step, const std::string& doubt, compare::StepResult& result);

 private:
  std::vector<trace::ResourceId> reached(const trace::Kernel& kernel,
                                         const std::vector<Reference>& references) const;
  bool may_meet_unknown_function(const trace::Kernel& kernel);

  Replica& replica_;
  MovedWords& moved_words_;
  /// Without step goldens a step's effects show only at later readbacks, which inherit the first doubt.
  std::string inherited_;
};

}  // namespace lockstep::replay
