#pragma once

// Which files of two folders belong together.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "compare/files/result.h"

namespace lockstep::compare {

/// The last run of digits before a file name's extension.
std::optional<uint64_t> frame_number(const std::filesystem::path& name);

/// The format that an extension such as ".rgba16f" names; the layout has no size.
std::optional<image::Layout> format_from_extension(const std::filesystem::path& name);

struct Pairing {
  /// Numbered frames in order, then images with no number, which pair by name and have frame 0.
  std::vector<FileComparison::Pair> pairs;
  std::vector<std::string> ignored;  ///< The paths of subfolders, and of files that are no images.
  std::vector<std::string>
      unreadable;  ///< The paths of images that cannot be read, and of other data that differs.
  std::vector<std::string> golden_subfolders;  ///< Those that hold frames.
};

/// Throws an Error if two files of one folder have the same number.
Pairing pair_frames(const std::filesystem::path& golden, const std::filesystem::path& actual);

}  // namespace lockstep::compare
