// log t is Cauchy: (loc, log_scale).
#pragma once

#include "families/term.h"

namespace pytpp {

template <class V>
struct LogCauchy {
  static constexpr int kParameters = 2;
  using Result = Term<V, kParameters>;
  V loc, log_scale, precision;

  PYTPP_INLINE LogCauchy(V first, V second)
      : loc(first), log_scale(second), precision(finite_exp(-log_scale)) {}

  PYTPP_INLINE Result density(const Gap<V>& gap) const {
    const V z = standardise(gap), bell = 1 / (1 + z * z), by_loc = 2 * z * bell * precision;
    return {
        -log_scale - gap.log_t, bell * (1 / kPi), {by_loc, 1 - 2 * bell}, -(1 + by_loc) / gap.t};
  }

  PYTPP_INLINE Result survival(const Gap<V>& gap) const {
    const V z = standardise(gap), angle = upper_angle(V(1), z);
    const V rate = select(gap.t == 0, 0, 1 / ((1 + z * z) * angle));
    return {0, angle * (1 / kPi), {rate * precision, rate * z}, weighted(rate, -precision / gap.t)};
  }

  PYTPP_INLINE Result hazard(const Gap<V>& gap) const {
    const Result tail = survival(gap);
    return density(gap) * Result{0, 1 / tail.factor, {-tail.grad[0], -tail.grad[1]}, -tail.slope};
  }

  PYTPP_INLINE Result mass(const Cell<V>& cell) const {
    const V lower = standardise(cell.lower), upper = standardise(cell.upper);
    const auto clipped = (lower == -kFar) | (upper == kFar);
    const V width = at_most(select(clipped, upper - lower, cell.span.t * precision), 2 * kFar);
    const V angle = upper_angle(width, 1 + lower * upper);
    // Grouped so that no product overflows.
    const V near = width / (1 + lower * lower), far = finite(1 / ((1 + upper * upper) * angle));
    return {0,
            angle * (1 / kPi),
            {(lower + upper) * near * far * precision, (lower * near * upper - near) * far},
            0};
  }

 private:
  static constexpr double kFar = kSingle<V> ? 1e18 : 1e150;  // its square is finite

  PYTPP_INLINE V standardise(const Gap<V>& gap) const {
    return bounded((gap.log_t - loc) * precision, kFar);
  }
};

}  // namespace pytpp
