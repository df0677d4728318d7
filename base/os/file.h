#pragma once

#include <cstdio>
#include <filesystem>

#include "base/bytes.h"

namespace lockstep {

/// An open file. Every failure throws an Error that names the path and the system's reason.
class File {
 public:
  static File open(const std::filesystem::path& path);
  static File create(const std::filesystem::path& path);

  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const;

  /// Fills `into` or throws. Safe on many threads.
  void read_at(uint64_t offset, MutableByteView into) const;
  void append(ByteView bytes);

 private:
  friend class Worker;  // It hands open files to another process.

  File(intptr_t handle, std::filesystem::path path);

  intptr_t handle_;
  std::filesystem::path path_;
};

/// Creates a folder with a new name under the system's temporary one. Throws an Error.
std::filesystem::path create_temporary_folder();
/// Creates the folder if it is missing. False unless it then exists and no other user can write to it.
bool create_private_folder(const std::filesystem::path& folder);
/// Where this user's programs keep their caches; empty if there is no such place.
std::filesystem::path user_cache_folder();

/// Whether the stream is a terminal that understands escape sequences.
bool is_terminal(std::FILE* stream);

}  // namespace lockstep
