#pragma once

#include <filesystem>

namespace lockstep {

/// A temporary name beside the output. Write to path(), then publish() renames it to the output. Without that
/// it is deleted, so failed work replaces nothing.
class PartialFile {
 public:
  /// Throws an Error if the output cannot be a regular file.
  explicit PartialFile(std::filesystem::path output);
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile();

  const std::filesystem::path& path() const { return path_; }
  void publish() const;

 private:
  std::filesystem::path output_;
  std::filesystem::path path_;
};

/// Throws an Error if `output` is the same file as `input`, which the message calls `what`.
void refuse_to_overwrite(const std::filesystem::path& input, const std::filesystem::path& output,
                         const char* what = "the trace");

}  // namespace lockstep
