#pragma once

#include <tuple>

#include "compare/result.h"

namespace lockstep::compare {

/// The `metrics` of `lockstep compare`, over all that was measured, identical or not.
struct FileMetrics {
  uint64_t pixels = 0;  ///< The three counts are sums.
  uint64_t differing_pixels = 0;
  uint64_t non_finite = 0;  ///< As NonFinite::mismatched().
  double max_abs = 0;       ///< From here on, each is the worst of any image.
  double psnr = std::numeric_limits<double>::infinity();
  std::optional<double> ssim;
  std::optional<double> flip_mean;
  std::optional<double> flip_max;
};

/// What `lockstep compare` was given. Each pair of files is a step of Operation::file; one that
/// could not be measured (a missing frame, another size) has a `reason` and no differences.
struct FileComparison {
  struct Pair {
    uint64_t frame = 1;  ///< The number in the files' names.
    std::string golden;  ///< Without the folder. Empty if the file is missing.
    std::string actual;
    Status status = Status::unchecked;
    std::optional<FileMetrics> metrics;
  };

  std::string golden;
  std::string actual;
  bool folders = false;
  std::vector<Pair> pairs;             ///< Step N is pairs[N - 1].
  std::optional<FileMetrics> metrics;  ///< Nothing if no pair could be measured.
};

struct FileResult : Findings, FileComparison {
  using Bases = std::tuple<Findings, FileComparison>;
};

}  // namespace lockstep::compare
