#pragma once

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

  /// Fills `into` or throws. Safe on many threads, and across a fork.
  void read_at(uint64_t offset, MutableByteView into) const;
  void append(ByteView bytes);
  /// Replaces bytes that are there already. Safe while another thread appends.
  void overwrite(uint64_t offset, ByteView bytes);

 private:
  File(int descriptor, std::filesystem::path path);

  int descriptor_;
  std::filesystem::path path_;
};

/// The system's reason why the path cannot be used, and a hint if its accents may be the cause.
std::string describe_failure(const std::filesystem::path& path, std::error_code code);

Bytes read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, ByteView contents);

/// A new folder under the system's temporary one, removed with all it holds on destruction.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

/// The folder of Lockstep's own libraries: `../lib/lockstep` from the running program.
std::filesystem::path support_folder();

}  // namespace lockstep
