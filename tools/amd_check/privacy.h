#pragma once

// The result file is sent to strangers, so it names none of the user's folders and holds no secrets.

#include <filesystem>
#include <string>
#include <vector>

namespace lockstep::amd_check {

/// Gives folders other names wherever a text mentions them.
class FolderAliases {
 public:
  /// `folder` is absolute. One that is empty or a root is ignored, since it tells nothing of the user.
  void add(const std::filesystem::path& folder, const std::string& alias);

  /// A folder is found with `/` or `\` between its parts, single or doubled, and with ASCII letters in either
  /// case, as Windows allows. Of two that start at one place, the longer counts.
  std::string applied_to(std::string_view text) const;

 private:
  struct Entry {
    std::string folder;
    std::string alias;
  };

  std::vector<Entry> entries_;  ///< The longest folder first.
};

/// `corpora` for the corpus, `.` for the folder above it, and `~` for the home folder.
FolderAliases private_folders(const std::filesystem::path& corpus);

/// The variables that steer AMD's runtimes, ZLUDA and d4r, as NAME=VALUE and without secrets.
std::vector<std::string> runtime_variables();

}  // namespace lockstep::amd_check
