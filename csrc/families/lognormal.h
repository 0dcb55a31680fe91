// log t is normal: (loc, log_scale).
#pragma once

#include "families/term.h"
#include "normal.h"

namespace pytpp {

template <class V>
struct LogNormal {
  static constexpr int kParameters = 2;
  using Result = Term<V, kParameters>;
  V loc, log_scale, precision;

  PYTPP_INLINE LogNormal(V first, V second)
      : loc(first), log_scale(second), precision(finite_exp(-log_scale)) {}

  PYTPP_INLINE Result density(const Gap<V>& gap) const {
    return per_time(normal_density(standardise(gap)), gap);
  }

  PYTPP_INLINE Result hazard(const Gap<V>& gap) const {
    return per_time(normal_hazard(standardise(gap)), gap);
  }

  PYTPP_INLINE Result survival(const Gap<V>& gap) const {
    Result term = in_parameters(normal_survival(standardise(gap)));
    term.slope = weighted(term.grad[0], -1 / gap.t);
    return term;
  }

  PYTPP_INLINE Result mass(const Cell<V>& cell) const {
    return in_parameters(normal_mass(standardise(cell.lower), standardise(cell.upper),
                                     at_most(cell.span.t * precision, kHuge<V>),
                                     cell.span.log_t - log_scale));
  }

 private:
  PYTPP_INLINE V standardise(const Gap<V>& gap) const {
    return bounded((gap.log_t - loc) * precision);
  }

  PYTPP_INLINE Result in_parameters(const Standardised<V>& normal) const {
    return {normal.exponent, normal.factor, {normal.shift * precision, normal.stretch}, 0};
  }

  // Turns a rate in z into a rate in t.
  PYTPP_INLINE Result per_time(const Standardised<V>& normal, const Gap<V>& gap) const {
    Result term = in_parameters(normal);
    term.exponent -= log_scale + gap.log_t;
    term.grad[1] -= 1;
    term.slope = -(1 + term.grad[0]) / gap.t;
    return term;
  }
};

}  // namespace pytpp
