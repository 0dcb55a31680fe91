// How mixtures' scores combine into a row's log-likelihood.
#pragma once

#include "families/term.h"

namespace pytpp {

// The exact values at the edges, for a mixture's computed logarithm.

template <class V>
PYTPP_INLINE V as_log_survival(const Gap<V>& gap, V value) {
  return select(gap.t == 0, 0, at_most(value, 0));
}

template <class V>
PYTPP_INLINE V as_log_mass(const Cell<V>& cell, V value) {
  return select(cell.width.t == 0, -kInfinity, at_most(value, 0));
}

// log 0 is carried as a huge finite number, and so is a density or hazard that is 0 or infinite.
template <class V>
PYTPP_INLINE V as_log_rate(const Gap<V>& gap, V value) {
  return select((gap.t == 0) & (abs(value) > kHuge<V> * 1e-10), value * kInfinity, value);
}

// An infinite value has no gradient.
template <class V>
PYTPP_INLINE V where_finite(V value, V upstream) {
  return select(abs(value) == kInfinity, 0, upstream);
}

// The gradients of a log-hazard in the logits sum to 0. For a component with more than this share
// of the survivors, it is a difference of two numbers near 1 that is about to meet a huge factor,
// so it is taken from the others.
constexpr double kDominant = 0.75;

template <class V>
struct Ending {
  V value, by_value, by_logit;
};

// The log-likelihood `value`, given that with probability sigmoid(logit) no event ever comes.
template <class V, class Mask>
PYTPP_INLINE Ending<V> allow_ending(V value, V logit, Mask hit, V t) {
  const V ended = sigmoid(logit), shared = log_one_plus(exp(-abs(logit)));
  const V log_ended = at_most(logit, 0) - shared;
  const V log_going = value - at_least(logit, 0) - shared;
  const auto dead = value == -kInfinity;
  if (!any(!hit)) return {log_going, 1, select(dead, 0, -ended)};
  const V lead = select(dead, -kInfinity, value - logit);
  const V log_quiet = at_least(log_going, log_ended) + log_one_plus(exp(-abs(lead)));
  return {select(hit, log_going, select(t == 0, 0, log_quiet)), select(hit, 1, sigmoid(lead)),
          select(hit, select(dead, 0, -ended), sigmoid(-lead) - ended)};
}

// On a ticking clock, competing types share the mass of a cell in proportion to the hazard D_j that
// each accrues in it. With m the type that occurred and D the total, the log-likelihood is
//   log mass_m + sum over j != m of log S_j(lower) + log mean(D) - log mean(D_m),
// where mean(x) = (1 - exp(-x)) / x. In this form the D_j need only absolute accuracy.
template <class V>
struct Crowding {
  V log_mean, slope;
};

template <class V>
PYTPP_INLINE Crowding<V> crowding(V accrued) {
  const auto fall = decay(accrued);
  const V slope = select(accrued < (kSingle<V> ? 1e-10 : 1e-20), -0.5, -fall.mean_lead / fall.lost);
  return {log(fall.mean), slope};
}

template <class V>
PYTPP_INLINE V accrued_between(V log_survival_lower, V log_survival_upper) {
  const V fall =
      select(log_survival_upper == -kInfinity, kHuge<V>, log_survival_lower - log_survival_upper);
  return at_most(at_least(fall, 0), kHuge<V>);
}

}  // namespace pytpp
