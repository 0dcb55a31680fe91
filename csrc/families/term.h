// What a family is given and what it returns. A family is a struct over the value type V with
// kParameters, a constructor from that many values, and the four members density(Gap),
// survival(Gap), hazard(Gap) and mass(Cell). The compiler drops whatever a kernel does not read.
#pragma once

#include <type_traits>

#include "special.h"

namespace pytpp {

// Calls body(0) to body(N - 1). A loop would make the compiler keep the arrays in memory.
template <int N, class Body>
PYTPP_INLINE void each(Body body) {
  if constexpr (N > 1) each<N - 1>(body);
  body(std::integral_constant<int, N - 1>());
}

// A component, from rows 1 and up of its parameters; row 0 is its logit.
template <class F, class Row>
PYTPP_INLINE F make_family(Row row) {
  static_assert(F::kParameters == 2 || F::kParameters == 3);
  if constexpr (F::kParameters == 2) return F(row(1), row(2));
  if constexpr (F::kParameters == 3) return F(row(1), row(2), row(3));
}

template <class V>
struct Gap {
  V t, log_t;
};

template <class V>
PYTPP_INLINE Gap<V> make_gap(V t) {
  return {t, at_least(log(t), -kHuge<V>)};
}

template <class V>
struct Cell {
  Gap<V> lower, upper, width;
  Gap<V> span;  // log(upper / lower)
};

template <class V>
PYTPP_INLINE Cell<V> make_cell(V lower, V width) {
  const Gap<V> from = make_gap(lower), to = make_gap(lower + width);
  const V span = select(width < lower, log_one_plus(width / lower), to.log_t - from.log_t);
  return {from, to, make_gap(width), make_gap(span)};
}

// The times that a clock of this resolution records as `gap`.
template <class V>
PYTPP_INLINE Cell<V> make_tick(V gap, V resolution) {
  const V half = 0.5 * resolution;
  return make_cell(at_least(gap - half, 0), at_most(gap + half, resolution));
}

// The quantity factor * exp(exponent). Leaving the factor outside saves each component a logarithm.
template <class V, int N>
struct Term {
  V exponent, factor;
  V grad[N];  // of the quantity's logarithm, in the parameters
  V slope;    // of the same, in t; a mass has none
};

template <class V, int N>
PYTPP_INLINE Term<V, N> operator*(Term<V, N> left, const Term<V, N>& right) {
  left.exponent += right.exponent;
  left.factor *= right.factor;
  each<N>([&](auto i) PYTPP_INLINED { left.grad[i] += right.grad[i]; });
  left.slope += finite(right.slope);
  return left;
}

template <class Mask, class V, int N>
PYTPP_INLINE Term<V, N> either(Mask mask, const Term<V, N>& yes, const Term<V, N>& no) {
  Term<V, N> term = {select(mask, yes.exponent, no.exponent),
                     select(mask, yes.factor, no.factor),
                     {},
                     select(mask, yes.slope, no.slope)};
  each<N>([&](auto i) PYTPP_INLINED { term.grad[i] = select(mask, yes.grad[i], no.grad[i]); });
  return term;
}

// The mass of a cell, from the survival at its start and the hazard that accrues inside it.
template <class V, int N>
PYTPP_INLINE Term<V, N> mass_of_increment(Term<V, N> survival, const Term<V, N>& increment) {
  const V log_accrued = increment.exponent + log(increment.factor);
  const auto fall = decay(finite_exp(log_accrued));
  survival.exponent += at_most(log_accrued, 0);
  survival.factor *= select(log_accrued < 0, fall.mean, fall.lost);
  const V share = select(fall.end == 0, 0, fall.end / fall.mean);
  each<N>([&](auto i) PYTPP_INLINED { survival.grad[i] += weighted(share, increment.grad[i]); });
  return survival;
}

template <class V>
struct MassSlopes {
  V lower, width;
};

// The derivatives of log(mass) in the cell's start and in its width.
template <class F, class V, int N>
PYTPP_INLINE MassSlopes<V> mass_slopes(const F& family, const Cell<V>& cell,
                                       const Term<V, N>& mass) {
  const auto from = family.density(cell.lower), to = family.density(cell.upper);
  const V at_lower = weighted(exp(from.exponent - mass.exponent), from.factor / mass.factor);
  const V at_upper = weighted(exp(to.exponent - mass.exponent), to.factor / mass.factor);
  // Across a narrow cell the log-density's change is lost to rounding. The trapezoid rule is the
  // better estimate exactly when the two agree to within that rounding.
  const V direct = to.exponent - from.exponent + log(to.factor / from.factor);
  const V trapezoid = 0.5 * cell.width.t * (from.slope + to.slope);
  const V noise = (kSingle<V> ? 1e-6 : 2e-15) * (abs(to.exponent) + abs(cell.upper.log_t) + 1);
  const V change = select(abs(trapezoid - direct) < noise, trapezoid, direct);
  const V lower =
      weighted(finite(select(change > 0, at_upper, -at_lower)), decay(abs(change)).lost);
  // A density that is infinite at 0 has no derivative there.
  return {select((cell.lower.t == 0) & (at_lower > kHuge<V>), 0, lower), at_upper};
}

}  // namespace pytpp
