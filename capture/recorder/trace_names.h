#pragma once

#include <filesystem>

#include "base/output/draft.h"

namespace lockstep::capture {

/// Where the traces of one run go. A trace is never written over an existing file. It is written under
/// the name that it keeps if the run fails, so it is found there even when the recorder dies.
class TraceNames {
 public:
  explicit TraceNames(std::filesystem::path output) : output_(std::move(output)) {}

  /// `app.lockstep` for the first process, then `app.process2.lockstep` and so on.
  std::filesystem::path name(unsigned process) const;

  struct Place {
    std::filesystem::path path;
    std::filesystem::path name;  ///< Where it belongs if the run succeeds.
  };
  /// Moves `file`, the trace of the next process, to its name. If that is taken it goes to
  /// `app.new.lockstep`, `app.new2.lockstep` and so on, and those of later processes go with it.
  Place claim(const Draft& file);
  unsigned claimed() const { return claimed_; }

 private:
  std::filesystem::path output_;
  std::filesystem::path first_;
  unsigned claimed_ = 0;
};

}  // namespace lockstep::capture
