#pragma once

// HIP's atomics on the types for which CUDA has none. Each is a template, and so gives way to a port's own.

namespace __lockstep {
template <size_t>
struct atomic_word {
  using type = unsigned;
};
template <>
struct atomic_word<8> {
  using type = unsigned long long;
};

/// Replaces the value at `address` by `change` of it, and returns the old one.
template <class _T, class _Change>
_T update(_T* address, _Change change) {
  using Word = typename atomic_word<sizeof(_T)>::type;
  Word* const word = reinterpret_cast<Word*>(address);
  for (Word expected = 0;;) {
    const _T old = __builtin_bit_cast(_T, expected);
    const Word found = atomicCAS(word, expected, __builtin_bit_cast(Word, change(old)));
    if (found == expected) return old;
    expected = found;
  }
}
}  // namespace __lockstep

#define __LOCKSTEP_ATOMIC(name, type, result)                                     \
  template <class = void>                                                         \
  type name(type* address, type value) {                                          \
    return __lockstep::update(address, [=](type old) -> type { return result; }); \
  }

#define __LOCKSTEP_REAL_ATOMICS(type)                                                         \
  __LOCKSTEP_ATOMIC(atomicMin, type, value < old ? value : old)                               \
  __LOCKSTEP_ATOMIC(atomicMax, type, value > old ? value : old)                               \
  __LOCKSTEP_ATOMIC(atomicSub, type, old - value)                                             \
  template <class = void>                                                                     \
  type atomicCAS(type* address, type expected, type value) {                                  \
    using Word = __lockstep::atomic_word<sizeof(type)>::type;                                 \
    return __builtin_bit_cast(                                                                \
        type, atomicCAS(reinterpret_cast<Word*>(address), __builtin_bit_cast(Word, expected), \
                        __builtin_bit_cast(Word, value)));                                    \
  }

__LOCKSTEP_REAL_ATOMICS(float)
__LOCKSTEP_REAL_ATOMICS(double)
__LOCKSTEP_REAL_ATOMICS(unsigned long)
__LOCKSTEP_ATOMIC(atomicAdd, unsigned long, old + value)
__LOCKSTEP_ATOMIC(atomicAnd, unsigned long, (old & value))
__LOCKSTEP_ATOMIC(atomicOr, unsigned long, old | value)
__LOCKSTEP_ATOMIC(atomicXor, unsigned long, old ^ value)
__LOCKSTEP_ATOMIC(atomicExch, unsigned long, value)
__LOCKSTEP_ATOMIC(atomicExch, double, value)
__LOCKSTEP_ATOMIC(atomicSub, unsigned long long, old - value)
#undef __LOCKSTEP_REAL_ATOMICS
#undef __LOCKSTEP_ATOMIC

// These differ only in the instructions that AMD's compiler may choose.
#define atomicAddNoRet atomicAdd
#define safeAtomicAdd atomicAdd
#define safeAtomicMin atomicMin
#define safeAtomicMax atomicMax
#define unsafeAtomicAdd atomicAdd
#define unsafeAtomicMin atomicMin
#define unsafeAtomicMax atomicMax
