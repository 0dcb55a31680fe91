// The cumulative hazard is (rate * t)^shape: (log_rate, log_shape).
#pragma once

#include "families/term.h"

namespace pytpp {

template <class V>
struct Weibull {
  static constexpr int kParameters = 2;
  using Result = Term<V, kParameters>;
  V log_rate, log_shape, shape;

  PYTPP_INLINE Weibull(V first, V second)
      : log_rate(first), log_shape(second), shape(finite_exp(log_shape)) {}

  PYTPP_INLINE Result density(const Gap<V>& gap) const { return hazard(gap) * survival(gap); }

  PYTPP_INLINE Result hazard(const Gap<V>& gap) const {
    // Written with shape - 1 so that the exponential case is exact at t = 0.
    const V power = bounded((shape - 1) * (log_rate + gap.log_t));
    return {log_shape + log_rate + power,
            1,
            {shape, 1 + log_accrued(gap)},
            weighted(shape - 1, 1 / gap.t)};
  }

  PYTPP_INLINE Result survival(const Gap<V>& gap) const {
    const V power = log_accrued(gap), exponent = -exp(power);
    const V slope_at_zero = select(shape == 1, -exp(log_rate), 0);
    return {exponent,
            1,
            {exponent * shape, exponent * power},
            select(gap.t == 0, slope_at_zero, exponent * shape / gap.t)};
  }

  PYTPP_INLINE Result mass(const Cell<V>& cell) const {
    const V power = log_accrued(cell.upper);
    const auto fall = decay(at_most(shape * cell.span.t, kHuge<V>));
    return mass_of_increment(survival(cell.lower),
                             {power, fall.lost, {shape, power + fall.end / fall.mean}, 0});
  }

 private:
  PYTPP_INLINE V log_accrued(const Gap<V>& gap) const {
    return bounded(shape * (log_rate + gap.log_t));
  }
};

}  // namespace pytpp
