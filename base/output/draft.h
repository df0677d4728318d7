#pragma once

#include <filesystem>

#include "base/os/removed_on_signal.h"

namespace lockstep {

/// Moves `successor` to `target`, whose mode and owner it gets. If that fails, both stay.
void replace_file(const std::filesystem::path& target, const std::filesystem::path& successor);

/// A new, empty file beside `target`, with its mode and owner. Unless it is moved it is removed, on
/// destruction or by a signal. It asks nobody whether the target may go: OutputFile does that.
class Draft {
 public:
  explicit Draft(std::filesystem::path target);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  const std::filesystem::path& path() const { return path_; }

  void replace_target();
  /// False if a file is there. An empty one, as mktemp leaves, does not count.
  bool move_if_free(const std::filesystem::path& to) const;

 private:
  std::filesystem::path target_;
  std::filesystem::path path_;
  bool is_gone_ = false;
  RemovedOnSignal clean_up_{path_};
};

}  // namespace lockstep
