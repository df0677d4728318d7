#pragma once

#include <cstdio>
#include <filesystem>
#include <optional>

#include "base/bytes.h"

namespace lockstep {

/// An open file. Every failure throws an Error that names the path and the system's reason.
class File {
 public:
  static File open(const std::filesystem::path& path);
  /// Empties a file that exists. The product gives it only an OutputFile's draft.
  static File create(const std::filesystem::path& path);
  /// Of what exists. The name of a descriptor, or `-` for standard output, shares that descriptor's position.
  static File open_to_append(const std::filesystem::path& path);

  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const;

  /// Fills `into` or throws. Safe on many threads.
  void read_at(uint64_t offset, MutableByteView into) const;
  void append(ByteView bytes);

 private:
  // These hand open files to another process, or to a library.
  friend class ErrorCapture;
  friend class Worker;
  friend struct Backlog;

  File(intptr_t handle, std::filesystem::path path);

  intptr_t handle_;
  std::filesystem::path path_;
};

/// The same for all names of a file.
using FileId = std::pair<uint64_t, uint64_t>;
std::optional<FileId> file_id(const std::filesystem::path& path);

/// Whether the path itself names a descriptor of this process, as /dev/fd/1 does.
bool names_descriptor(const std::filesystem::path& path);
bool can_write(const std::filesystem::path& path);

/// Creates a file that is to replace `target`, and that is open to no more users than that. An Error names
/// the target.
void create_successor(const std::filesystem::path& path, const std::filesystem::path& target);
/// If there is a target, gives the file its mode and, where that is allowed, its owner. If the target has
/// contents to lose, the file's own reach the disk first.
void prepare_to_succeed(const std::filesystem::path& path, const std::filesystem::path& target);

/// Creates a folder with a new name under the system's temporary one. Throws an Error.
std::filesystem::path create_temporary_folder();
/// Creates the folder if it is missing. False unless it then exists and no other user can write to it.
bool create_private_folder(const std::filesystem::path& folder);
/// Empty if this user has none.
std::filesystem::path home_folder();
/// Where this user's programs keep their caches; empty if there is no such place.
std::filesystem::path user_cache_folder();

/// Whether the stream is a terminal that understands escape sequences.
bool is_terminal(std::FILE* stream);

}  // namespace lockstep
