// One thread's number, with the interface that the formulas expect of a value type.
#pragma once

#include <math.h>

#include "arguments.h"
#include "special.h"

// Keeps a loop with a long body from being unrolled, and a long routine from being inlined.
#if defined(__CUDACC__)
#define PYTPP_ROLLED _Pragma("unroll 1")
#define PYTPP_CALLED static __device__ __noinline__
#else
#define PYTPP_ROLLED
#define PYTPP_CALLED inline
#endif

namespace pytpp::cuda {

PYTPP_INLINE float exponential(float x) { return expf(x); }
PYTPP_INLINE float logarithm(float x) { return logf(x); }
PYTPP_INLINE float quotient(float a, float b) { return a / b; }
PYTPP_CALLED double exponential(double x) { return ::exp(x); }
PYTPP_CALLED double logarithm(double x) { return ::log(x); }
PYTPP_CALLED double quotient(double a, double b) { return a / b; }

template <class T>
struct Value {
  using Scalar = T;

  struct Mask {
    bool set;

    friend PYTPP_INLINE Mask operator&(Mask a, Mask b) { return {a.set && b.set}; }
    friend PYTPP_INLINE Mask operator|(Mask a, Mask b) { return {a.set || b.set}; }
    friend PYTPP_INLINE Mask operator!(Mask a) { return {!a.set}; }
    friend PYTPP_INLINE bool any(Mask mask) { return mask.set; }
    friend PYTPP_INLINE Value select(Mask mask, Value yes, Value no) {
      return of(mask.set ? yes.raw : no.raw);
    }
  };

  T raw;

  Value() = default;
  PYTPP_INLINE Value(double value) : raw(T(value)) {}

  static PYTPP_INLINE Value of(T raw) {
    Value result;
    result.raw = raw;
    return result;
  }

  friend PYTPP_INLINE Value operator+(Value a, Value b) { return of(a.raw + b.raw); }
  friend PYTPP_INLINE Value operator-(Value a, Value b) { return of(a.raw - b.raw); }
  friend PYTPP_INLINE Value operator*(Value a, Value b) { return of(a.raw * b.raw); }
  friend PYTPP_INLINE Value operator/(Value a, Value b) { return of(quotient(a.raw, b.raw)); }
  friend PYTPP_INLINE Value operator-(Value a) { return of(-a.raw); }
  PYTPP_INLINE void operator+=(Value other) { raw += other.raw; }
  PYTPP_INLINE void operator-=(Value other) { raw -= other.raw; }
  PYTPP_INLINE void operator*=(Value other) { raw *= other.raw; }
  friend PYTPP_INLINE Mask operator<(Value a, Value b) { return {a.raw < b.raw}; }
  friend PYTPP_INLINE Mask operator>(Value a, Value b) { return {a.raw > b.raw}; }
  friend PYTPP_INLINE Mask operator==(Value a, Value b) { return {a.raw == b.raw}; }
  friend PYTPP_INLINE Value abs(Value x) { return of(::fabs(x.raw)); }
  friend PYTPP_INLINE Value exp(Value x) { return of(exponential(x.raw)); }
  friend PYTPP_INLINE Value log(Value x) { return of(logarithm(x.raw)); }

  // Both keep a NaN in x.
  friend PYTPP_INLINE Value at_least(Value x, Value bound) { return select(bound > x, bound, x); }
  friend PYTPP_INLINE Value at_most(Value x, Value bound) { return select(bound < x, bound, x); }
};

constexpr double kNotANumber = __builtin_nan("");

template <class T>
PYTPP_INLINE Value<T> read(const T* array, Index i) {
  return Value<T>::of(array[i]);
}

template <class T>
PYTPP_INLINE Value<T> read_or_zero(const T* array, Index i) {
  return array ? read(array, i) : 0;
}

template <class T>
PYTPP_INLINE void write(T* array, Index i, Value<T> value) {
  if (array) array[i] = value.raw;
}

PYTPP_INLINE bool flagged(const Flag* flags, Index i) { return !flags || flags[i]; }

}  // namespace pytpp::cuda
