// t is normal, truncated to t > 0: (loc, log_scale).
#pragma once

#include "families/term.h"
#include "normal.h"

namespace pytpp {

template <class V>
struct Gaussian {
  static constexpr int kParameters = 2;
  using Result = Term<V, kParameters>;
  V loc, log_scale, precision;
  NormalTail<V> origin;  // at t = 0

  PYTPP_INLINE Gaussian(V first, V second)
      : loc(first),
        log_scale(second),
        precision(finite_exp(-log_scale)),
        origin(normal_tail(standardise(0))) {}

  PYTPP_INLINE Result density(const Gap<V>& gap) const {
    const V z = standardise(gap.t), step = scaled(gap.t);
    // With the mode left of 0, subtract the two large squares by hand.
    const auto right = origin.z > 0;
    const V square = select(right, step * (2 * origin.z + step), z * z);
    const V edge = select(right, origin.excess, origin.hazard);
    return {-0.5 * square - log_scale,
            kInverseRootTwoPi / origin.factor,
            {(select(right, step, z) - edge) * precision, square - 1 - origin.z * edge},
            -z * precision};
  }

  PYTPP_INLINE Result survival(const Gap<V>& gap) const {
    const auto tail = normal_tail(standardise(gap.t));
    Result term = in_parameters(normal_step(origin, tail, scaled(gap.t)));
    term.slope = -tail.hazard * precision;
    return term;
  }

  PYTPP_INLINE Result hazard(const Gap<V>& gap) const {
    Result term = in_parameters(normal_hazard(standardise(gap.t)));
    term.exponent -= log_scale;
    term.grad[1] -= 1;
    term.slope = -term.grad[0];
    return term;
  }

  PYTPP_INLINE Result mass(const Cell<V>& cell) const {
    const V lower = standardise(cell.lower.t), upper = standardise(cell.upper.t);
    const V width = scaled(cell.width.t);
    const Result bulk =
        in_parameters(normal_mass(lower, upper, width, cell.width.log_t - log_scale)) *
        in_parameters({0, 1 / origin.factor, -origin.hazard, -origin.hazard * origin.z});
    const auto right = origin.z > 0;
    if (!any(right)) return bulk;

    // With the mode left of 0, that ratio of two far tails would cancel: take steps instead.
    const auto from = normal_tail(lower), to = normal_tail(upper);
    const auto inside = normal_step(from, to, width);
    const auto fall = decay(at_most(normal_step_hazard(from, to, width), kHuge<V>));
    const V odds = select(fall.lost > 0, -fall.end / fall.lost, 0);
    const Result tail =
        in_parameters(normal_step(origin, from, scaled(cell.lower.t))) *
        in_parameters({0, fall.lost, weighted(odds, inside.shift), weighted(odds, inside.stretch)});
    return either(right, tail, bulk);
  }

 private:
  PYTPP_INLINE V standardise(V t) const { return bounded((t - loc) * precision); }

  PYTPP_INLINE V scaled(V t) const { return at_most(t * precision, kHuge<V>); }

  PYTPP_INLINE Result in_parameters(const Standardised<V>& normal) const {
    return {normal.exponent, normal.factor, {normal.shift * precision, normal.stretch}, 0};
  }
};

}  // namespace pytpp
