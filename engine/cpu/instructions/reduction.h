#pragma once

// The operations of `redux` and `sured`.

#include "engine/cpu/decoder.h"

namespace lockstep::engine::cpu {

enum class Reduction : uint32_t { sum, least, greatest, conjunction, disjunction, parity };

inline Reduction take_reduction(Decoder& d) {
  return static_cast<Reduction>(d.require_one_of({"add", "min", "max", "and", "or", "xor"}));
}

/// T is an unsigned word.
template <class T>
T combine(Reduction reduction, T a, T b, bool is_signed) {
  const T sign = is_signed ? ~(~T{0} >> 1) : 0;
  const bool below = (a ^ sign) < (b ^ sign);
  switch (reduction) {
    case Reduction::sum: return a + b;
    case Reduction::least: return below ? a : b;
    case Reduction::greatest: return below ? b : a;
    case Reduction::conjunction: return a & b;
    case Reduction::disjunction: return a | b;
    default: return a ^ b;
  }
}

}  // namespace lockstep::engine::cpu
