#pragma once

#include <filesystem>

namespace lockstep {

/// Waits until no other process holds one for this file, so that reading it, changing the text and replacing
/// it are one step. A missing file is created empty, and goes again unless it has been replaced. Throws an
/// Error.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& path);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

 private:
  bool is_current() const;

  std::filesystem::path path_;
  intptr_t handle_ = -1;
  bool created_ = false;
};

}  // namespace lockstep
