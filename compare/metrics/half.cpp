#include "compare/metrics/half.h"

#include "compare/metrics/vector.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace lockstep::compare {

#if defined(__x86_64__)

namespace {

[[gnu::target("avx2,f16c")]] size_t with_f16c(const uint8_t* golden, const uint8_t* actual, size_t count,
                                              float* errors, float* magnitudes) {
  const __m256 sign = _mm256_set1_ps(-0.0F);
  const size_t whole = count - count % 8;
  for (size_t i = 0; i < whole; i += 8) {
    const __m256 expected =
        _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(golden + 2 * i)));
    const __m256 found = _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(actual + 2 * i)));
    _mm256_storeu_ps(errors + i, _mm256_andnot_ps(sign, _mm256_sub_ps(found, expected)));
    _mm256_storeu_ps(magnitudes + i, _mm256_andnot_ps(sign, expected));
  }
  return whole;
}

[[gnu::target("avx512f")]] size_t with_avx512(const uint8_t* golden, const uint8_t* actual, size_t count,
                                              float* errors, float* magnitudes) {
  const size_t whole = count - count % 16;
  for (size_t i = 0; i < whole; i += 16) {
    // The unmasked form makes GCC 12 warn of its own header.
    const __m512 expected =
        _mm512_maskz_cvtph_ps(0xffff, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(golden + 2 * i)));
    const __m512 found =
        _mm512_maskz_cvtph_ps(0xffff, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(actual + 2 * i)));
    _mm512_storeu_ps(errors + i, _mm512_abs_ps(found - expected));
    _mm512_storeu_ps(magnitudes + i, _mm512_abs_ps(expected));
  }
  return whole;
}

template <class Real>
[[gnu::target("avx2,f16c")]] size_t decode_with_f16c(const uint8_t* halves, size_t count, Real* out) {
  const size_t whole = count - count % 8;
  for (size_t i = 0; i < whole; i += 8) {
    const __m256 values = _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(halves + 2 * i)));
    if constexpr (sizeof(Real) == 4) {
      _mm256_storeu_ps(out + i, values);
    } else {
      _mm256_storeu_pd(out + i, _mm256_cvtps_pd(_mm256_castps256_ps128(values)));
      _mm256_storeu_pd(out + i + 4, _mm256_cvtps_pd(_mm256_extractf128_ps(values, 1)));
    }
  }
  return whole;
}

}  // namespace

size_t find_half_errors(const uint8_t* golden, const uint8_t* actual, size_t count, float* errors,
                        float* magnitudes) {
  if (vector_level() == VectorLevel::avx512) return with_avx512(golden, actual, count, errors, magnitudes);
  return vector_level() == VectorLevel::baseline ? 0 : with_f16c(golden, actual, count, errors, magnitudes);
}

size_t decode_halves(const uint8_t* halves, size_t count, float* out) {
  return vector_level() == VectorLevel::baseline ? 0 : decode_with_f16c(halves, count, out);
}

size_t decode_halves(const uint8_t* halves, size_t count, double* out) {
  return vector_level() == VectorLevel::baseline ? 0 : decode_with_f16c(halves, count, out);
}

#else

size_t decode_halves(const uint8_t*, size_t, float*) {
  return 0;
}
size_t decode_halves(const uint8_t*, size_t, double*) {
  return 0;
}
size_t find_half_errors(const uint8_t*, const uint8_t*, size_t, float*, float*) {
  return 0;
}

#endif

}  // namespace lockstep::compare
