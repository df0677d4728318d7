#pragma once

// `lockstep compare`: two image files, or two folders of numbered frames.

#include <filesystem>
#include <functional>

#include "compare/files/result.h"
#include "compare/policy/policy.h"

namespace lockstep::compare {

struct FrameSize {
  uint64_t width = 0;
  uint64_t height = 0;
};

/// Reads "WxH".
FrameSize parse_frame_size(std::string_view text);

struct FileOptions {
  Policy policy;
  /// The element and channels of headerless frames. Without it, each file's extension must name them.
  std::optional<image::Layout> format;
  std::optional<FrameSize> size;  ///< Of headerless frames.
  bool flip = false;
  bool ssim = false;
  uint64_t evidence_budget = 0;  ///< As in replay::Observer.
};

/// Throws an Error if a file cannot be read, or frames cannot be paired.
FileResult compare_files(const std::filesystem::path& golden, const std::filesystem::path& actual,
                         const FileOptions& options,
                         const std::function<void(uint64_t done, uint64_t total)>& progress = {});

}  // namespace lockstep::compare
