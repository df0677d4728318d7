#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace lockstep::engine::cpu::tables {

/// A parabola for each segment of a function's domain, in fixed point.
template <size_t Size>
struct Table {
  struct Segment {
    int32_t constant, linear, square;
  };

  int constant_shift;
  int32_t bias;
  std::array<Segment, Size> segments;
};

extern const Table<128> reciprocal;         ///< On [1, 2), in units of 2^-39.
extern const Table<128> reciprocal_root;    ///< On [1, 2) and [2, 4), in units of 2^-40.
extern const Table<128> root;               ///< On [1, 2) and [2, 4), in units of 2^-40.
extern const Table<64> exponential;         ///< On [0, 1), in units of 2^-38.
extern const Table<64> logarithm;           ///< On [1, 2), in units of 2^-38.
extern const Table<64> sine;                ///< On a quarter turn, in units of 2^-37.
extern const Table<51> hyperbolic_tangent;  ///< On [2^-8, 8), in units of 2^-39 of the binade's end, or of 1.

}  // namespace lockstep::engine::cpu::tables
