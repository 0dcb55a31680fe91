// The hazard is rate * exp(growth * t): (log_rate, log_growth).
#pragma once

#include "families/term.h"

namespace pytpp {

template <class V>
struct Gompertz {
  static constexpr int kParameters = 2;
  using Result = Term<V, kParameters>;
  V log_rate, growth;

  PYTPP_INLINE Gompertz(V first, V second) : log_rate(first), growth(finite_exp(second)) {}

  PYTPP_INLINE Result density(const Gap<V>& gap) const { return hazard(gap) * survival(gap); }

  PYTPP_INLINE Result hazard(const Gap<V>& gap) const {
    return {log_rate + grown(gap), 1, {1, grown(gap)}, growth};
  }

  PYTPP_INLINE Result survival(const Gap<V>& gap) const {
    const V log_hazard = log_rate + grown(gap);
    // Seen from t, the hazard decays into the past; `peak` is what it would accrue if it did not.
    const V peak = exp(log_hazard + gap.log_t);
    const auto past = decay(grown(gap));
    const V exponent = -peak * past.mean;
    return {exponent, 1, {exponent, -peak * past.mean_lost}, -exp(log_hazard)};
  }

  PYTPP_INLINE Result mass(const Cell<V>& cell) const {
    const auto past = decay(grown(cell.width));
    return mass_of_increment(survival(cell.lower),
                             {log_rate + grown(cell.upper) + cell.width.log_t,
                              past.mean,
                              {1, grown(cell.lower) + past.mean_lost / past.mean},
                              0});
  }

 private:
  PYTPP_INLINE V grown(const Gap<V>& gap) const { return at_most(growth * gap.t, kHuge<V>); }
};

}  // namespace pytpp
