// The standard normal distribution's tails and intervals, accurate however far out they lie.
#pragma once

#include "special.h"

namespace pytpp {

// The hazard at z >= 0, less z. Fitting this small difference gives both with relative accuracy.
template <class V>
PYTPP_INLINE V normal_excess(V z) {
  const V inverse = 1 / (z + 3), s = 1 - 6 * inverse, square = s * s;
  // excess * (z + 3) on s in [-1, 1], as even and odd halves that run side by side.
  V even, odd;
  if constexpr (kSingle<V>) {
    even = polynomial(square, 1.69859193, 0.017163427, -0.0254427472, 0.00776677466, -0.00119311701,
                      -0.000147866956, 8.845455e-5);
    odd = polynomial(square, -0.841537926, 0.185675017, -0.0544375255, 0.0177119258, -0.00507739757,
                     0.000839116733);
  } else {
    even = polynomial(square, 1.698591929582619, 0.017163146774301481, -0.02543475064091443,
                      0.0076997622976093706, -0.00094288561398672086, -0.00063400397321718311,
                      0.00061213383393837741, -0.00032290895011529293, 0.00012232195777018319,
                      -3.29825121031514e-5, 5.2067489371397772e-6, 6.1271734407451145e-8,
                      -2.2527724230138959e-7, 3.5704967233193359e-8);
    odd = polynomial(square, -0.84153879468703074, 0.18569957991761691, -0.054638605933403477,
                     0.018431224806709197, -0.0063715418574429494, 0.0020435141167136456,
                     -0.00054210394102941271, 9.1715971270433517e-5, 5.7160076359006776e-6,
                     -1.0969839039832057e-5, 4.2052442006278455e-6, -8.6121355498586777e-7,
                     8.0203056668004012e-8);
  }
  return (odd * s + even) * inverse;
}

// P(Z > z) = factor * exp(exponent).
template <class V>
struct NormalTail {
  V z, exponent, factor;
  V hazard;
  V excess;  // hazard - z
};

template <class V>
PYTPP_INLINE NormalTail<V> normal_tail(V z) {
  const V exponent = -0.5 * z * z, bell = exp(exponent);
  const V excess = normal_excess(abs(z)), hazard = abs(z) + excess;
  const V ratio = kInverseRootTwoPi / hazard;
  const V bulk = 1 - bell * ratio, bulk_hazard = kInverseRootTwoPi * bell / bulk;
  const auto right = z > 0;
  return {z, select(right, exponent, 0), select(right, ratio, bulk),
          select(right, hazard, bulk_hazard), select(right, excess, bulk_hazard - z)};
}

// A positive quantity factor * exp(exponent) of standardised points, with the derivatives of its
// logarithm as the points all move down by one (`shift`), and as they all shrink (`stretch`).
template <class V>
struct Standardised {
  V exponent, factor, shift, stretch;
};

template <class V>
PYTPP_INLINE Standardised<V> normal_density(V z) {
  return {-0.5 * z * z - kLogRootTwoPi, 1, z, z * z};
}

template <class V>
PYTPP_INLINE Standardised<V> normal_survival(V z) {
  const auto tail = normal_tail(z);
  return {tail.exponent, tail.factor, tail.hazard, tail.hazard * z};
}

template <class V>
PYTPP_INLINE Standardised<V> normal_hazard(V z) {
  const auto tail = normal_tail(z);
  const auto right = z > 0;
  return {select(right, 0, -0.5 * z * z),
          select(right, tail.hazard, kInverseRootTwoPi / tail.factor), -tail.excess,
          -tail.excess * z};
}

// P(lower < Z <= upper). The width comes on its own because upper - lower may round to 0.
template <class V>
PYTPP_INLINE Standardised<V> normal_mass(V lower, V upper, V width, V log_width) {
  const V middle = 0.5 * (lower + upper);
  const auto narrow = width * at_least(abs(middle), 1) < (kSingle<V> ? 0.5 : 0.05);

  // Narrow: the density at the middle, times the width, times a Hermite series in x and q.
  const V x = width * width, q = (middle * width) * (middle * width);
  const V second = (q - x) * (1. / 24);
  const V fourth = (q * (q - 6 * x) + 3 * x * x) * (1. / 1920);
  const V sixth = (q * q * (q - 15 * x) + 15 * x * x * (3 * q - x)) * (1. / 322560);
  const V series = 1 + second + fourth + sixth;
  const V by_q =
      1. / 24 + (q - 3 * x) * (1. / 960) + (q * (q - 10 * x) + 15 * x * x) * (1. / 107520);
  const V inverse = 1 / series;
  const Standardised<V> thin = {
      log_width - kLogRootTwoPi - 0.5 * middle * middle, series,
      middle * (1 - 2 * x * by_q * inverse),
      middle * middle - 1 - 2 * (q * by_q + second + 2 * fourth + 3 * sixth) * inverse};
  if (!any(!narrow)) return thin;

  // Wide: reflect into the right half, where the far tail is a safe fraction of the near one.
  const auto reflect = middle < 0;
  const V far = select(reflect, -lower, upper);
  const auto near = normal_tail(select(reflect, -upper, lower));
  const V drop = exp(-width * abs(middle));
  const V kept = 1 - drop * near.hazard / (far + normal_excess(far));
  const V edge = near.hazard / kept;
  return {select(narrow, thin.exponent, near.exponent),
          select(narrow, thin.factor, near.factor * kept),
          select(narrow, thin.shift, edge * select(reflect, drop - 1, 1 - drop)),
          select(narrow, thin.stretch, edge * (near.z - far * drop))};
}

// P(Z > to | Z > from), where the points are `step` apart.
template <class V>
PYTPP_INLINE Standardised<V> normal_step(const NormalTail<V>& from, const NormalTail<V>& to,
                                         V step) {
  // The hazard's rise; over a short step, by the trapezoid rule with its end correction.
  const V slope = from.hazard * from.excess, slope_to = to.hazard * to.excess;
  const V bend = slope * from.excess + from.hazard * (slope - 1);
  const V bend_to = slope_to * to.excess + to.hazard * (slope_to - 1);
  const auto narrow = step * at_least(abs(from.z), 1) < (kSingle<V> ? 0.1 : 0.003);
  const auto right = from.z > 0;
  const V rise =
      select(narrow, step * (0.5 * (slope + slope_to) + step * (bend - bend_to) * (1. / 12)),
             select(right, step + (to.excess - from.excess), to.hazard - from.hazard));
  return {select(right, -step * (from.z + 0.5 * step), to.exponent), to.factor / from.factor, rise,
          select(right | narrow, step * to.hazard + from.z * rise,
                 to.z * to.hazard - from.z * from.hazard)};
}

// -log P(Z > to | Z > from) for from > 0, with relative accuracy.
template <class V>
PYTPP_INLINE V normal_step_hazard(const NormalTail<V>& from, const NormalTail<V>& to, V step) {
  const V bend = from.hazard * from.excess - to.hazard * to.excess;
  return select(step * at_least(from.z, 1) < (kSingle<V> ? 0.1 : 0.003),
                step * (0.5 * (from.hazard + to.hazard) + step * bend * (1. / 12)),
                step * (from.z + 0.5 * step) + log(to.hazard / from.hazard));
}

}  // namespace pytpp
