#pragma once

#include <atomic>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"

namespace lockstep::report {

/// The folder of a page. It lists each file that it writes there, and without --force replaces no other.
class Folder {
 public:
  /// Makes the folder, or removes an earlier report from it. Throws an Error if a file is in the way.
  explicit Folder(std::filesystem::path path);
  /// Adds to the report that an earlier Folder of this process began there.
  static Folder resume(std::filesystem::path path) { return {std::move(path), Resuming()}; }

  /// `name` is a file of the folder or of its subfolder "page/". Safe on many threads.
  void write(const std::string& name, ByteView contents);
  uint64_t bytes_written() const { return bytes_written_; }

 private:
  struct Resuming {};

  Folder(std::filesystem::path path, Resuming);
  void refuse_if_taken(const std::string& name) const;

  std::filesystem::path path_;
  std::mutex mutex_;
  std::optional<File> list_;
  std::atomic<uint64_t> bytes_written_ = 0;
};

inline constexpr const char* page_name = "index.html";
inline constexpr const char* page_data_name = "page/data.js";

/// The files that an earlier report wrote in `folder`.
std::vector<std::filesystem::path> report_files(const std::filesystem::path& folder);
/// Removes one of report_files(), unless something other than a plain file has taken its place.
void remove_report_file(const std::filesystem::path& file);

}  // namespace lockstep::report
