// Special functions, for any value type V that has arithmetic, comparisons, select, at_least,
// at_most, abs, any, exp and log. The polynomials are Chebyshev interpolants of the stated
// functions, with the fewest terms that reach the type's precision.
#pragma once

// PYTPP_INLINED is for lambdas.
#if defined(__CUDACC__)
#define PYTPP_INLINED
#define PYTPP_INLINE __device__ __forceinline__
#elif defined(__SANITIZE_ADDRESS__)
// Forced inlining would make the instrumented build take many minutes.
#define PYTPP_INLINED
#define PYTPP_INLINE inline
#else
#define PYTPP_INLINED __attribute__((always_inline))
#define PYTPP_INLINE inline PYTPP_INLINED
#endif

namespace pytpp {

constexpr double kPi = 3.14159265358979323846;
constexpr double kLogRootTwoPi = 0.91893853320467274178;
constexpr double kInverseRootTwoPi = 0.39894228040143267794;
constexpr double kInfinity = __builtin_huge_val();

template <class V>
constexpr bool kSingle = sizeof(typename V::Scalar) == 4;

// Stands in for infinity wherever a product with 0 must be 0. Its square overflows.
template <class V>
constexpr double kHuge = kSingle<V> ? 1e30 : 1e290;

template <class V>
constexpr double kLowest = kSingle<V> ? -3.4e38 : -1.79e308;

template <class V>
PYTPP_INLINE V polynomial(V, double constant) {
  return constant;
}

// Coefficients run from the constant term up.
template <class V, class... Rest>
PYTPP_INLINE V polynomial(V x, double constant, Rest... rest) {
  return polynomial(x, rest...) * x + constant;
}

template <class V>
PYTPP_INLINE V bounded(V x, double bound = kHuge<V>) {
  return at_most(at_least(x, -bound), bound);
}

// A sum of such terms may overflow, but is never infinity less infinity.
template <class V>
PYTPP_INLINE V finite(V x) {
  return bounded(x, -kLowest<V>);
}

// exp that stays finite, for a parameter that is about to be multiplied by something that may be 0.
template <class V>
PYTPP_INLINE V finite_exp(V x) {
  return exp(at_most(x, kSingle<V> ? 88.0 : 709.0));
}

// weight * x, where a weight of 0 also silences an infinite or NaN x.
template <class V>
PYTPP_INLINE V weighted(V weight, V x) {
  return select(weight == 0, 0, weight * x);
}

template <class V>
PYTPP_INLINE V log_one_plus(V x) {
  // The quotient undoes the rounding of 1 + x.
  const V sum = 1 + x;
  return select(sum == 1, x, log(sum) * (x / (sum - 1)));
}

template <class V>
PYTPP_INLINE V softplus(V x) {
  return at_least(x, 0) + log_one_plus(exp(-abs(x)));
}

template <class V>
PYTPP_INLINE V sigmoid(V x) {
  return 1 / (1 + exp(-x));
}

template <class V>
PYTPP_INLINE V hyperbolic_tangent(V x) {
  return 1 - 2 / (1 + exp(x + x));
}

// exp(-s) over 0 <= s <= x. Every field keeps its relative accuracy as x goes to 0.
template <class V>
struct Decay {
  V end;        // exp(-x)
  V lost;       // 1 - end
  V mean;       // lost / x
  V mean_lost;  // 1 - mean
  V mean_lead;  // mean - end
};

template <class V>
PYTPP_INLINE Decay<V> decay(V x) {
  V near;  // (1 - mean) / x on [0, 1/2]
  if constexpr (kSingle<V>) {
    near = polynomial(x, 0.49999999, -0.166665628, 0.04164993, -0.00823822135, 0.00116428703);
  } else {
    near = polynomial(x, 0.5, -0.16666666666666538, 0.041666666666581761, -0.0083333333311557023,
                      0.0013888888604959756, -0.00019841248546681164, 2.4800612832459926e-5,
                      -2.7529613436538966e-6, 2.7077661631340098e-7, -2.0367831165025622e-8);
  }
  const auto small = x < 0.5;
  const V end = exp(-x);
  const V mean = select(small, 1 - x * near, (1 - end) / x);
  const V lost = select(small, x * mean, 1 - end);
  const V mean_lost = select(small, x * near, 1 - mean);
  return {end, lost, mean, mean_lost, select(small, lost - mean_lost, mean - end)};
}

// atan2(y, x) for y >= 0.
template <class V>
PYTPP_INLINE V upper_angle(V y, V x) {
  const auto steep = y > abs(x);
  const V slope = select(steep, abs(x), y) / select(steep, y, abs(x));
  const V square = slope * slope;
  V angle;  // atan(slope) / slope on [0, 1]
  if constexpr (kSingle<V>) {
    angle = polynomial(square, 0.999999882, -0.333318127, 0.199669618, -0.140032902, 0.0986886546,
                       -0.0588297531, 0.0237805186, -0.00455979199);
  } else {
    angle = polynomial(
        square, 0.9999999999999998, -0.33333333333318798, 0.19999999998244406, -0.14285714201153485,
        0.11111108947215684, -0.090908751000999817, 0.076919504187967953, -0.066640076076540456,
        0.058677760017067189, -0.052025829246698209, 0.045668724719449943, -0.038526068346106736,
        0.02992405293802711, -0.020330870033027461, 0.011430023675054508, -0.0050003664537326492,
        0.0015739493241755761, -0.00031420077366807336, 2.9696356601657792e-5);
  }
  angle = select(steep, kPi / 2 - slope * angle, slope * angle);
  return select(x < 0, kPi - angle, angle);
}

}  // namespace pytpp
