// The hazard is base + jump * exp(-decay * t): (log_base, log_jump, log_decay).
#pragma once

#include "families/term.h"

namespace pytpp {

template <class V>
struct ExpDecay {
  static constexpr int kParameters = 3;
  using Result = Term<V, kParameters>;
  V log_base, log_jump, rate;

  PYTPP_INLINE ExpDecay(V first, V second, V third)
      : log_base(first), log_jump(second), rate(finite_exp(third)) {}

  PYTPP_INLINE Result density(const Gap<V>& gap) const { return hazard(gap) * survival(gap); }

  PYTPP_INLINE Result hazard(const Gap<V>& gap) const {
    Result term = base_plus(log_jump - faded(gap), -faded(gap));
    term.slope = -rate * term.grad[1];
    return term;
  }

  PYTPP_INLINE Result survival(const Gap<V>& gap) const {
    const V base = finite_exp(log_base), jump = finite_exp(log_jump);
    const auto fall = decay(faded(gap));
    const V steady = base * gap.t, burst = jump * (gap.t * fall.mean);
    return {-(steady + burst),
            1,
            {-steady, -burst, jump * (gap.t * fall.mean_lead)},
            -(base + jump * fall.end)};
  }

  PYTPP_INLINE Result mass(const Cell<V>& cell) const {
    const auto fall = decay(faded(cell.width));
    Result increment = base_plus(log_jump - faded(cell.lower) + log(fall.mean),
                                 -faded(cell.lower) - fall.mean_lead / fall.mean);
    increment.exponent += cell.width.log_t;
    return mass_of_increment(survival(cell.lower), increment);
  }

 private:
  PYTPP_INLINE V faded(const Gap<V>& gap) const { return at_most(rate * gap.t, kHuge<V>); }

  // base + exp(log_burst), given the derivative of log_burst in log_decay.
  PYTPP_INLINE Result base_plus(V log_burst, V by_decay) const {
    const auto bursting = log_burst > log_base;
    const V ratio = exp(-abs(log_burst - log_base));
    const V major = 1 / (1 + ratio), minor = ratio * major;
    const V share = select(bursting, major, minor);
    return {select(bursting, log_burst, log_base),
            1 + ratio,
            {select(bursting, minor, major), share, share * by_decay},
            0};
  }
};

}  // namespace pytpp
