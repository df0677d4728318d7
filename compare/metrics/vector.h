#pragma once

// Plain loops, compiled once for each set of vector instructions and chosen at run time.
//
// Every version gives the same bits: nothing is fused or reassociated, and a sum of floats keeps a fixed
// number of lanes whatever the width of the registers.

#include <cstdint>
#include <new>
#include <vector>

#include "base/vector_level.h"

namespace lockstep::compare {

inline constexpr size_t cache_line = 64;

template <class T>
struct LineAllocator {
  using value_type = T;
  LineAllocator() = default;
  template <class Other>
  explicit LineAllocator(const LineAllocator<Other>&) {}
  T* allocate(size_t count) {
    return static_cast<T*>(::operator new (count * sizeof(T), std::align_val_t{cache_line}));
  }
  void deallocate(T* values, size_t) { ::operator delete (values, std::align_val_t{cache_line}); }
  friend bool operator==(const LineAllocator&, const LineAllocator&) = default;
};

/// Starts on a cache line, so that no register straddles two.
template <class T>
using AlignedVector = std::vector<T, LineAllocator<T>>;

/// A register's worth of values, for the loops that a compiler does not keep in registers by itself.
template <class T, size_t Size>
struct Register {
  using Type [[gnu::vector_size(Size), gnu::aligned(alignof(T)), gnu::may_alias]] = T;
  static constexpr size_t lanes = Size / sizeof(T);

  static const Type& at(const T* values) { return *reinterpret_cast<const Type*>(values); }
  static Type& at(T* values) { return *reinterpret_cast<Type*>(values); }
};

namespace detail {

#if defined(__x86_64__)
template <auto Loop, class... Args>
[[gnu::target("avx2"), gnu::flatten]] auto with_avx2(Args... args) {
  return Loop(args...);
}

template <auto Loop, class... Args>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl"), gnu::flatten]] auto with_avx512(Args... args) {
  return Loop(args...);
}
#endif

}  // namespace detail

/// Calls the version of a loop that is written for registers of 16, 32 or 64 bytes.
template <auto Loop16, auto Loop32, auto Loop64, class... Args>
auto vectorized_by_size(Args... args) {
#if defined(__x86_64__)
  switch (vector_level()) {
    case VectorLevel::avx512: return detail::with_avx512<Loop64>(args...);
    case VectorLevel::avx2: return detail::with_avx2<Loop32>(args...);
    case VectorLevel::baseline: break;
  }
#endif
  return Loop16(args...);
}

/// Calls `Loop(args...)`.
template <auto Loop, class... Args>
auto vectorized(Args... args) {
  return vectorized_by_size<Loop, Loop, Loop>(args...);
}

}  // namespace lockstep::compare
