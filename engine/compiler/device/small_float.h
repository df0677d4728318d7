// A 16-bit float and its pair, with the functions that halves and bf16 share. It is included once for each:
//
//   __LOCKSTEP_ONE, __LOCKSTEP_TWO   the names of the type and of its pair
//   __LOCKSTEP_FORMAT                a struct of static functions on the bits: from_real, to_float, add, sub,
//                                    mul and fma
//
// Names are in parentheses where a port may have a macro of that name.

#define __LOCKSTEP_PASTE(a, b) a##b
#define __LOCKSTEP_RAW(name) __LOCKSTEP_PASTE(name, _raw)
#define _One __LOCKSTEP_ONE
#define _Two __LOCKSTEP_TWO
#define _Format __LOCKSTEP_FORMAT
#define _Function __device__ inline

// clang-format off
struct alignas(2) __LOCKSTEP_RAW(_One) { unsigned short x; };
struct alignas(4) __LOCKSTEP_RAW(_Two) { unsigned short x, y; };

struct alignas(2) _One {
  _One() = default;
  __device__ constexpr _One(__LOCKSTEP_RAW(_One) raw) : __x(raw.x) {}
  __device__ _One(float value) : __x(_Format::from_real(value)) {}
  template <class _Number, __LOCKSTEP_IF(__lockstep::is_number<_Number>)>
  __device__ _One(_Number value) : __x(_Format::from_real(static_cast<double>(value))) {}

  __device__ operator float() const { return _Format::to_float(__x); }
  __device__ operator __LOCKSTEP_RAW(_One)() const { return {__x}; }
  __device__ static _One __of(unsigned short bits) { return __LOCKSTEP_RAW(_One){bits}; }

  unsigned short __x;
};

struct alignas(4) _Two {
  _Two() = default;
  __device__ constexpr _Two(_One low, _One high) : x(low), y(high) {}
  __device__ _Two(__LOCKSTEP_RAW(_Two) raw) : x(_One::__of(raw.x)), y(_One::__of(raw.y)) {}
  __device__ operator __LOCKSTEP_RAW(_Two)() const { return {x.__x, y.__x}; }

  _One x, y;
};

_Function _One __hadd(_One a, _One b) { return _One::__of(_Format::add(a.__x, b.__x)); }
_Function _One __hsub(_One a, _One b) { return _One::__of(_Format::sub(a.__x, b.__x)); }
_Function _One __hmul(_One a, _One b) { return _One::__of(_Format::mul(a.__x, b.__x)); }
_Function _One __hfma(_One a, _One b, _One c) { return _One::__of(_Format::fma(a.__x, b.__x, c.__x)); }
_Function _One __hdiv(_One a, _One b) { return float(a) / float(b); }
_Function _One __hadd_rn(_One a, _One b) { return float(a) + float(b); }
_Function _One __hsub_rn(_One a, _One b) { return float(a) - float(b); }
_Function _One __hmul_rn(_One a, _One b) { return float(a) * float(b); }
_Function _One __hmax(_One a, _One b) { return fmaxf(a, b); }
_Function _One __hmin(_One a, _One b) { return fminf(a, b); }
_Function bool __hisnan(_One a) { return isnan(float(a)); }
#ifdef __LOCKSTEP_HIP
_Function _One __hneg(_One a) { return _One::__of(a.__x ^ 0x8000); }
_Function _One __habs(_One a) { return _One::__of(a.__x & 0x7fff); }
_Function int __hisinf(_One a) { return isinf(float(a)); }
_Function _One __hmax_nan(_One a, _One b) { return __hisnan(a) ? a : __hisnan(b) ? b : __hmax(a, b); }
_Function _One __hmin_nan(_One a, _One b) { return __hisnan(a) ? a : __hisnan(b) ? b : __hmin(a, b); }
_Function _One __saturate(_One a) { return float(a) < 0 ? _One(0.0f) : float(a) > 1 ? _One(1.0f) : a; }
#else
_Function _One __hneg(_One a) { return -float(a); }
_Function _One __habs(_One a) { return fabsf(a); }
_Function int __hisinf(_One a) { return isinf(float(a)) ? (float(a) < 0 ? -1 : 1) : 0; }
_Function _One __hmax_nan(_One a, _One b) { return __hisnan(a) || __hisnan(b) ? a.__of(0x7fff) : __hmax(a, b); }
_Function _One __hmin_nan(_One a, _One b) { return __hisnan(a) || __hisnan(b) ? a.__of(0x7fff) : __hmin(a, b); }
_Function _One __saturate(_One a) { return __saturatef(a); }
#endif
_Function _One __hadd_sat(_One a, _One b) { return __saturate(__hadd(a, b)); }
_Function _One __hsub_sat(_One a, _One b) { return __saturate(__hsub(a, b)); }
_Function _One __hmul_sat(_One a, _One b) { return __saturate(__hmul(a, b)); }
_Function _One __hfma_sat(_One a, _One b, _One c) { return __saturate(__hfma(a, b, c)); }

#define _Pairwise(pair, one) _Function _Two pair(_Two a, _Two b) { return {one(a.x, b.x), one(a.y, b.y)}; }
_Pairwise(__hadd2, __hadd) _Pairwise(__hsub2, __hsub) _Pairwise(__hmul2, __hmul) _Pairwise(__h2div, __hdiv)
_Pairwise(__hadd2_rn, __hadd_rn) _Pairwise(__hsub2_rn, __hsub_rn) _Pairwise(__hmul2_rn, __hmul_rn)
_Pairwise(__hadd2_sat, __hadd_sat) _Pairwise(__hsub2_sat, __hsub_sat) _Pairwise(__hmul2_sat, __hmul_sat)
_Pairwise(__hmax2, __hmax) _Pairwise(__hmin2, __hmin)
_Function _Two __hfma2(_Two a, _Two b, _Two c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }
_Function _Two __hfma2_sat(_Two a, _Two b, _Two c) { return {__hfma_sat(a.x, b.x, c.x), __hfma_sat(a.y, b.y, c.y)}; }
_Function _Two __hneg2(_Two a) { return {__hneg(a.x), __hneg(a.y)}; }
_Function _Two __habs2(_Two a) { return {__habs(a.x), __habs(a.y)}; }
_Function _Two __hisnan2(_Two a) { return {float(__hisnan(a.x)), float(__hisnan(a.y))}; }

// Each is worked out in floats, and then rounded.
#define _Math(name, of_x) \
  _Function _One h##name(_One a) { const float x = a; return of_x; } \
  _Function _Two h2##name(_Two a) { return {h##name(a.x), h##name(a.y)}; }
_Math(ceil, ceilf(x)) _Math(floor, floorf(x)) _Math(trunc, truncf(x)) _Math(rint, rintf(x))
_Math(sqrt, sqrtf(x)) _Math(rsqrt, rsqrtf(x)) _Math(rcp, 1 / x) _Math(sin, sinf(x)) _Math(cos, cosf(x))
_Math(exp, expf(x)) _Math(exp2, exp2f(x)) _Math(exp10, exp10f(x)) _Math(tanh, tanhf(x))
_Math(log, logf(x)) _Math(log2, log2f(x)) _Math(log10, log10f(x))

#define _Comparison(name, of_x_and_y) \
  _Function bool __h##name(_One a, _One b) { const float x = a, y = b; return of_x_and_y; } \
  _Function _Two __h##name##2(_Two a, _Two b) { return {float(__h##name(a.x, b.x)), float(__h##name(a.y, b.y))}; } \
  _Function bool __hb##name##2(_Two a, _Two b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
_Comparison(eq, x == y) _Comparison(lt, x < y) _Comparison(le, x <= y) _Comparison(gt, x > y)
_Comparison(ge, x >= y) _Comparison(equ, !(x < y || x > y)) _Comparison(neu, x != y)
_Comparison(ltu, !(x >= y)) _Comparison(leu, !(x > y)) _Comparison(gtu, !(x <= y)) _Comparison(geu, !(x < y))
#ifdef __LOCKSTEP_HIP
_Comparison(ne, x != y)
#else
_Comparison(ne, x < y || x > y)
#endif

#define _Operators(op, one, pair) \
  _Function _One operator op(const _One& a, const _One& b) { return one(a, b); } \
  _Function _Two operator op(const _Two& a, const _Two& b) { return pair(a, b); } \
  _Function _One& operator op##=(_One& a, const _One& b) { return a = one(a, b); } \
  _Function _Two& operator op##=(_Two& a, const _Two& b) { return a = pair(a, b); }
_Operators(+, __hadd, __hadd2) _Operators(-, __hsub, __hsub2)
_Operators(*, __hmul, __hmul2) _Operators(/, __hdiv, __h2div)
#define _Relation(op) \
  _Function bool operator op(const _One& a, const _One& b) { return float(a) op float(b); } \
  _Function bool operator op(const _Two& a, const _Two& b) { return a.x op b.x && a.y op b.y; }
_Relation(==) _Relation(<) _Relation(<=) _Relation(>) _Relation(>=)
_Function bool operator!=(const _One& a, const _One& b) { return !(a == b); }
_Function bool operator!=(const _Two& a, const _Two& b) { return !(a == b); }
_Function _One operator+(const _One& a) { return a; }
_Function _Two operator+(const _Two& a) { return a; }
_Function _One operator-(const _One& a) { return __hneg(a); }
_Function _Two operator-(const _Two& a) { return __hneg2(a); }
_Function _One& operator++(_One& a) { return a += _One(1.0f); }
_Function _One& operator--(_One& a) { return a -= _One(1.0f); }
_Function _One operator++(_One& a, int) { const _One old = a; return ++a, old; }
_Function _One operator--(_One& a, int) { const _One old = a; return --a, old; }

_Function float __low2float(_Two a) { return a.x; }
_Function float __high2float(_Two a) { return a.y; }
_Function _Two __lowhigh2highlow(_Two a) { return {a.y, a.x}; }

#define _Shuffle(name, parameters, ...) \
  template <class _Small, __LOCKSTEP_IF(__lockstep::is_one_of<_Small, _One, _Two>)> \
  _Function _Small (name) parameters { \
    unsigned word = 0; \
    memcpy(&word, &a, sizeof a); \
    word = (name)(__VA_ARGS__); \
    memcpy(&a, &word, sizeof a); \
    return a; \
  }
#ifdef __HIPCC_RTC__
// Its `_sync` shuffles call these.
#define _Shuffles(name) _Shuffle(name, (_Small a, int lane, int width = warpSize), word, lane, width)
_Shuffles(__shfl) _Shuffles(__shfl_up) _Shuffles(__shfl_down) _Shuffles(__shfl_xor)
#else
#define _Shuffles(name) _Shuffle(name, (unsigned mask, _Small a, int lane, int width = 32), mask, word, lane, width)
_Shuffles(__shfl_sync) _Shuffles(__shfl_up_sync) _Shuffles(__shfl_down_sync) _Shuffles(__shfl_xor_sync)
#endif

// Hints for the caches change no result.
#define _Access(load, store) \
  _Function _One (load)(const _One* address) { return *address; } \
  _Function _Two (load)(const _Two* address) { return *address; } \
  _Function void (store)(_One* address, _One value) { *address = value; } \
  _Function void (store)(_Two* address, _Two value) { *address = value; }
_Access(__ldg, __stwb) _Access(__ldca, __stwt) _Access(__ldcg, __stcg) _Access(__ldcs, __stcs)
// clang-format on

#ifndef __HIPCC_RTC__
    /// As templates they give way to a port's own.
    template <class = void>
    _One atomicAdd(_One* address, _One value) {
  for (ushort expected = 0;;) {
    const _One old = _One::__of(expected);
    const ushort found = atomicCAS(&address->__x, expected, __hadd_rn(old, value).__x);
    if (found == expected) return old;
    expected = found;
  }
}

template <class = void>
_Two atomicAdd(_Two* address, _Two value) {
  return {atomicAdd(&address->x, value.x), atomicAdd(&address->y, value.y)};
}
#endif

#undef _Access
#undef _Shuffles
#undef _Shuffle
#undef _Relation
#undef _Operators
#undef _Comparison
#undef _Math
#undef _Pairwise
#undef _Function
#undef _Format
#undef _Two
#undef _One
#undef __LOCKSTEP_RAW
#undef __LOCKSTEP_PASTE
#undef __LOCKSTEP_FORMAT
#undef __LOCKSTEP_TWO
#undef __LOCKSTEP_ONE
