// One SIMD register of floats or doubles, for the instruction set being compiled.
//
// Every kernel under cpu/ is compiled once for each instruction set, in the namespace PYTPP_ISA. It
// must not use standard-library functions that are defined in headers: the linker keeps one copy of
// each, and might keep the AVX-512 one.
#pragma once

#include <type_traits>
#include <utility>

#if defined(__SSE2__)
// GCC 12 warns of its own intrinsics' undefined lanes.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

#include "arguments.h"
#include "special.h"

#if defined(__AVX512F__)
#define PYTPP_X86(name) _mm512_##name
#elif defined(__AVX2__)
#define PYTPP_X86(name) _mm256_##name
#elif defined(__SSE2__)
#define PYTPP_X86(name) _mm_##name
#endif

namespace pytpp::PYTPP_ISA {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64, kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16, kRegisters = 32;
#else
constexpr int kVectorBytes = 16, kRegisters = 16;
#endif

constexpr Index lesser(Index a, Index b) { return a < b ? a : b; }
constexpr Index greater(Index a, Index b) { return a > b ? a : b; }
constexpr Index divide_up(Index a, Index b) { return (a + b - 1) / b; }

template <class T>
struct Vec {
  using Scalar = T;
  using Integer = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  static constexpr int kLanes = kVectorBytes / sizeof(T);
  typedef T Raw __attribute__((vector_size(kVectorBytes)));
  typedef Integer Bits __attribute__((vector_size(kVectorBytes)));

  struct Mask {
    Bits bits;

    friend PYTPP_INLINE Mask operator&(Mask a, Mask b) { return {a.bits & b.bits}; }
    friend PYTPP_INLINE Mask operator|(Mask a, Mask b) { return {a.bits | b.bits}; }
    friend PYTPP_INLINE Mask operator!(Mask a) { return {~a.bits}; }
    friend PYTPP_INLINE Vec select(Mask mask, Vec yes, Vec no) {
      return of(mask.bits ? yes.raw : no.raw);
    }

    friend PYTPP_INLINE bool any(Mask mask) {
#if defined(__AVX512F__)
      return _mm512_test_epi32_mask(__m512i(mask.bits), __m512i(mask.bits));
#elif defined(__AVX2__)
      return _mm256_movemask_epi8(__m256i(mask.bits));
#else
      typedef std::int64_t Halves __attribute__((vector_size(16)));
      return Halves(mask.bits)[0] | Halves(mask.bits)[1];
#endif
    }
  };

  Raw raw;

  Vec() = default;
  PYTPP_INLINE Vec(double value) : raw(T(value) - Raw{}) {}

  static PYTPP_INLINE Vec of(Raw raw) {
    Vec result;
    result.raw = raw;
    return result;
  }

  static PYTPP_INLINE Vec broadcast(T value) { return of(value - Raw{}); }

  // True in the first `count` lanes.
  static PYTPP_INLINE Mask first(Index count) {
    Bits lane;
    for (int i = 0; i < kLanes; ++i) lane[i] = i;
    return {lane < Integer(lesser(count, kLanes))};
  }

  // True in those of the first `count` lanes whose flag is set; absent flags are all set.
  static PYTPP_INLINE Mask flagged(const Flag* flags, Index start, Index count, Index stride = 1) {
    if (!flags) return first(count);
    Flag bytes[kLanes] = {};
    if (stride == 1 && count >= kLanes) {
      __builtin_memcpy(bytes, flags + start, kLanes);
    } else {
      for (Index i = 0; i < lesser(count, kLanes); ++i) bytes[i] = flags[start + i * stride];
    }
    Bits wide;
    for (int i = 0; i < kLanes; ++i) wide[i] = bytes[i];
    return {wide != 0};
  }

  // Reads at most `count` values, and fills up with zeros.
  static PYTPP_INLINE Vec load(const T* from, Index count = kLanes) {
    Vec result = 0;
    if (count >= kLanes) {
      __builtin_memcpy(&result.raw, from, kVectorBytes);
      return result;
    }
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 4) return of(_mm512_maskz_loadu_ps((1u << count) - 1, from));
    if constexpr (sizeof(T) == 8) return of(_mm512_maskz_loadu_pd((1u << count) - 1, from));
#else
    for (int i = 0; i < kLanes; ++i) result.raw[i] = i < count ? from[i] : 0;
#endif
    return result;
  }

  // Writes at most `count` values.
  PYTPP_INLINE void store(T* to, Index count = kLanes) const {
    if (count >= kLanes) {
      __builtin_memcpy(to, &raw, kVectorBytes);
      return;
    }
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 4) _mm512_mask_storeu_ps(to, (1u << count) - 1, raw);
    if constexpr (sizeof(T) == 8) _mm512_mask_storeu_pd(to, (1u << count) - 1, raw);
#else
    for (int i = 0; i < kLanes; ++i) {
      if (i < count) to[i] = raw[i];
    }
#endif
  }

  friend PYTPP_INLINE Vec operator+(Vec a, Vec b) { return of(a.raw + b.raw); }
  friend PYTPP_INLINE Vec operator-(Vec a, Vec b) { return of(a.raw - b.raw); }
  friend PYTPP_INLINE Vec operator*(Vec a, Vec b) { return of(a.raw * b.raw); }
  friend PYTPP_INLINE Vec operator/(Vec a, Vec b) { return of(a.raw / b.raw); }
  friend PYTPP_INLINE Vec operator-(Vec a) { return of(-a.raw); }
  PYTPP_INLINE void operator+=(Vec other) { raw += other.raw; }
  PYTPP_INLINE void operator-=(Vec other) { raw -= other.raw; }
  PYTPP_INLINE void operator*=(Vec other) { raw *= other.raw; }
  friend PYTPP_INLINE Mask operator<(Vec a, Vec b) { return {Bits(a.raw < b.raw)}; }
  friend PYTPP_INLINE Mask operator>(Vec a, Vec b) { return {Bits(a.raw > b.raw)}; }
  friend PYTPP_INLINE Mask operator>=(Vec a, Vec b) { return {Bits(a.raw >= b.raw)}; }
  friend PYTPP_INLINE Mask operator==(Vec a, Vec b) { return {Bits(a.raw == b.raw)}; }
  friend PYTPP_INLINE Mask operator!=(Vec a, Vec b) { return {Bits(a.raw != b.raw)}; }
  friend PYTPP_INLINE Vec abs(Vec x) { return of(Raw(Bits(x.raw) & ~Bits(Vec(-0.0).raw))); }

  // Both keep a NaN in x.
  friend PYTPP_INLINE Vec at_least(Vec x, Vec bound) {
#if defined(PYTPP_X86)
    if constexpr (sizeof(T) == 4) return of(PYTPP_X86(max_ps)(bound.raw, x.raw));
    if constexpr (sizeof(T) == 8) return of(PYTPP_X86(max_pd)(bound.raw, x.raw));
#endif
    return select(bound > x, bound, x);
  }

  friend PYTPP_INLINE Vec at_most(Vec x, Vec bound) {
#if defined(PYTPP_X86)
    if constexpr (sizeof(T) == 4) return of(PYTPP_X86(min_ps)(bound.raw, x.raw));
    if constexpr (sizeof(T) == 8) return of(PYTPP_X86(min_pd)(bound.raw, x.raw));
#endif
    return select(bound < x, bound, x);
  }
};

// Lane i of the result is lane i & ~Bit (or i | Bit, if High) of a, or of b where i has that bit.
template <int Bit, bool High, class T, int... Lane>
PYTPP_INLINE Vec<T> interleave(Vec<T> a, Vec<T> b, std::integer_sequence<int, Lane...>) {
#define PYTPP_SOURCE_LANES \
  ((High ? Lane | Bit : Lane & ~Bit) + (Lane & Bit ? Vec<T>::kLanes : 0))...
#if defined(__clang__)
  return Vec<T>::of(__builtin_shufflevector(a.raw, b.raw, PYTPP_SOURCE_LANES));
#else
  return Vec<T>::of(__builtin_shuffle(a.raw, b.raw, typename Vec<T>::Bits{PYTPP_SOURCE_LANES}));
#endif
#undef PYTPP_SOURCE_LANES
}

// Transposes a square of kLanes vectors.
template <class T, int Bit = Vec<T>::kLanes / 2>
PYTPP_INLINE void transpose(Vec<T>* square) {
  constexpr std::make_integer_sequence<int, Vec<T>::kLanes> lanes;
#pragma GCC unroll 16
  for (int row = 0; row < Vec<T>::kLanes; ++row) {
    if (row & Bit) continue;
    const Vec<T> a = square[row], b = square[row | Bit];
    square[row] = interleave<Bit, false>(a, b, lanes);
    square[row | Bit] = interleave<Bit, true>(a, b, lanes);
  }
  if constexpr (Bit > 1) transpose<T, Bit / 2>(square);
}

template <class T, int Bit = Vec<T>::kLanes / 2>
PYTPP_INLINE T lane_sum(Vec<T> x) {
  constexpr std::make_integer_sequence<int, Vec<T>::kLanes> lanes;
  x += interleave<Bit, true>(x, x, lanes);
  if constexpr (Bit > 1) return lane_sum<T, Bit / 2>(x);
  return x.raw[0];
}

}  // namespace pytpp::PYTPP_ISA
