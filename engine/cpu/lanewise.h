#pragma once

// Turns a function of one thread's values into an operation on a warp.

#include <type_traits>
#include <utility>

#include "engine/cpu/vectorized.h"
#include "engine/cpu/warp.h"

namespace lockstep::engine::cpu {

template <class T>
constexpr bool is_wide = sizeof(T) == 8;

/// The word in which a register file holds a T.
template <class T>
using Word = std::conditional_t<is_wide<T>, uint64_t, uint32_t>;

template <class T>
T from_word(Word<T> word) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(word);
  } else {
    return static_cast<T>(word);
  }
}

template <class T>
Word<T> to_word(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<Word<T>>(value);
  } else if constexpr (std::is_same_v<T, bool>) {
    return value ? UINT32_MAX : 0;
  } else {
    return static_cast<Word<T>>(value);
  }
}

template <class Function, class R, class Indices, class... Arguments>
struct LaneLoop;

template <class Function, class R, size_t... Index, class... Arguments>
struct LaneLoop<Function, R, std::index_sequence<Index...>, Arguments...> {
  // Not always_inline: GCC would then leave its calls out when it flattens it into a vectorised handler.
  static void run(Warp& warp, const Op& op) {
    Lanes<Word<R>> results;
    for (uint32_t lane = 0; lane < warp_size; ++lane) {
      results[lane] = to_word<R>(
          Function{}(from_word<Arguments>(warp.file<Word<Arguments>>(op.sources[Index])[lane])...));
    }
    warp.commit(op.results[0], results);
  }
};

/// `Function` is a lambda without captures. It runs for inactive lanes too, so it must take any values.
template <class Function, class Signature = decltype(&Function::operator())>
struct Lanewise;

template <class Function, class R, class... Arguments>
struct Lanewise<Function, R (Function::*)(Arguments...) const>
    : LaneLoop<Function, R, std::index_sequence_for<Arguments...>, Arguments...> {
  using Result = R;
  static constexpr std::array<bool, sizeof...(Arguments)> wide_arguments{is_wide<Arguments>...};
};

}  // namespace lockstep::engine::cpu
