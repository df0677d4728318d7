#pragma once

// The arithmetic of the plain metrics on one block, for each element type.

#include <array>
#include <memory>

#include "compare/metrics/block.h"

namespace lockstep::compare {

/// The sums that round, and so depend on the order of adding.
struct RoundedSums {
  // The range of long double holds the square of any double.
  long double abs = 0;
  long double rel = 0;
  long double squares = 0;

  void add(const RoundedSums& more) { *this = {abs + more.abs, rel + more.rel, squares + more.squares}; }
};

/// What blocks add up to in any order.
struct BlockSums {
  NonFinite non_finite;
  double largest_golden = 0;
  uint64_t left_out = 0;    ///< Values that count, but are not finite on one side or both.
  uint64_t mismatched = 0;  ///< The values of `left_out` that are a non-finite mismatch.

  double max_abs = 0;
  double max_rel = 0;
  uint64_t max_steps = 0;
  std::array<uint64_t, 65> over_bucket{};  ///< Values with more steps than bucket_limit().
  std::vector<uint64_t> over_threshold;

  void add(const BlockSums& other);
};

/// One for each thread.
class Kernel {
 public:
  /// `thresholds` are absolute errors.
  static std::unique_ptr<Kernel> create(const image::Layout& layout, const std::vector<double>& thresholds);
  virtual ~Kernel() = default;

  /// The largest finite golden magnitude that counts.
  virtual double largest_golden(const Block& block) = 0;
  /// Adds a block. If a value that counts differs, returns the largest error, and the four below
  /// describe this block.
  virtual std::optional<double> add(const Block& block, BlockSums& sums) = 0;

  virtual RoundedSums sums() const = 0;
  /// 1 for each value that counts and differs, else 0.
  virtual const uint8_t* differing() const = 0;
  /// Infinite for a non-finite mismatch.
  virtual double error(size_t value) const = 0;
  /// An upper bound on the block's share of OwnSize::wrong.
  virtual size_t suspects(const Block& block) const = 0;
};

}  // namespace lockstep::compare
