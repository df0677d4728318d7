#pragma once

#include <filesystem>

namespace lockstep {

/// While this exists, a signal that ends the process first removes a file, or a folder and the files in it.
class RemovedOnSignal {
 public:
  /// Catches those signals, but for any that is ignored. Only main() may: a library's signals are not its
  /// own.
  static void install();

  explicit RemovedOnSignal(const std::filesystem::path& path);
  RemovedOnSignal(const RemovedOnSignal&) = delete;
  RemovedOnSignal& operator=(const RemovedOnSignal&) = delete;
  ~RemovedOnSignal();

 private:
  static void remove_all_and_die(int signal);

  std::filesystem::path path_;
  RemovedOnSignal* next_ = nullptr;
};

}  // namespace lockstep
