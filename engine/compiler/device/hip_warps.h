#pragma once

// HIP's wave functions, for waves of 32. Those without a mask act on the lanes that are together, and a mask
// has 64 bits. CUDA's own `_sync` shuffles and votes serve as they are.

#ifdef __LOCKSTEP_WAVE64
constexpr int __lockstep_warpSize = 64;
#else
constexpr int __lockstep_warpSize = 32;
#endif
#define warpSize __lockstep_warpSize

namespace __lockstep {
/// A warp cannot do the work of more than 32 lanes.
inline void span(int width) {
  if (width > 32 && warpSize > 32) __LOCKSTEP_NEEDS("-mwavefrontsize64");
}

inline int lane() {
  int number;
  asm("mov.u32 %0, %%laneid;" : "=r"(number));
  return number;
}

/// As on AMD, a lane that is not here gives zeros.
template <class _T>
_T from_lane(_T value, int source, int width) {
  span(width);
  const unsigned here = __activemask();
  unsigned words[(sizeof(_T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(_T));
  for (unsigned& word : words) {
    const unsigned other = __shfl_sync(here, word, source & 31);
    word = (here >> (source & 31) & 1) != 0 ? other : 0;
  }
  memcpy(&value, words, sizeof(_T));
  return value;
}

inline unsigned whole(unsigned long long mask) {
  span(warpSize);
  return static_cast<unsigned>(mask);
}
}  // namespace __lockstep

template <class _T>
_T __shfl(_T value, int source, int width = warpSize) {
  return __lockstep::from_lane(value, (__lockstep::lane() & -width) + (source & (width - 1)), width);
}

template <class _T>
_T __shfl_up(_T value, unsigned distance, int width = warpSize) {
  const int self = __lockstep::lane(), source = self - distance;
  return __lockstep::from_lane(value, source < (self & -width) ? self : source, width);
}

template <class _T>
_T __shfl_down(_T value, unsigned distance, int width = warpSize) {
  const int self = __lockstep::lane(), source = self + distance;
  return __lockstep::from_lane(value, source >= (self & -width) + width ? self : source, width);
}

template <class _T>
_T __shfl_xor(_T value, int bits, int width = warpSize) {
  const int self = __lockstep::lane(), source = self ^ bits;
  return __lockstep::from_lane(value, source >= (self & -width) + width ? self : source, width);
}

// clang-format off
inline unsigned long long __lockstep_activemask() { return __lockstep::whole(__activemask()); }
inline unsigned long long __lockstep_ballot_sync(unsigned long long mask, int vote) {
  return __ballot_sync(__lockstep::whole(mask), vote);
}
inline unsigned long long __lockstep_ballot(int vote) { return __lockstep_ballot_sync(__activemask(), vote); }
inline int __lockstep_any(int vote) { return __lockstep_ballot(vote) != 0; }
inline int __lockstep_all(int vote) { return __lockstep_ballot(!vote) == 0; }
inline unsigned __lane_id() { return __lockstep::whole(__lockstep::lane()); }
inline unsigned long long __lanemask_eq() { return 1ull << __lane_id(); }
inline unsigned long long __lanemask_lt() { return __activemask() & (__lanemask_eq() - 1); }
inline unsigned long long __lanemask_gt() { return __activemask() & -(__lanemask_eq() << 1); }
// clang-format on

template <class _T>
unsigned long long __match_any(_T value) {
  return __match_any_sync(__lockstep_activemask(), value);
}

template <class _T>
unsigned long long __match_all(_T value, int* is_unanimous) {
  return __match_all_sync(__lockstep_activemask(), value, is_unanimous);
}

// NVRTC declares these with masks of 32 bits.
#define __activemask __lockstep_activemask
#define __ballot_sync __lockstep_ballot_sync
#define __ballot __lockstep_ballot
#define __ballot64 __lockstep_ballot
#define __any __lockstep_any
#define __all __lockstep_all

#ifdef __LOCKSTEP_WAVE64
#define __shfl_sync(mask, ...) __shfl(__VA_ARGS__)
#define __shfl_up_sync(mask, ...) __shfl_up(__VA_ARGS__)
#define __shfl_down_sync(mask, ...) __shfl_down(__VA_ARGS__)
#define __shfl_xor_sync(mask, ...) __shfl_xor(__VA_ARGS__)
#define __any_sync(mask, vote) __any(vote)
#define __all_sync(mask, vote) __all(vote)
#define __match_any_sync(mask, value) __match_any(value)
#define __match_all_sync(mask, ...) __match_all(__VA_ARGS__)
#define __syncwarp(...) __lockstep::span(warpSize)
#endif
