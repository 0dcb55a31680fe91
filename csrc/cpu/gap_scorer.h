// Scores a gap in each lane: as an event where `hit`, and as survival elsewhere.
#pragma once

#include "cpu/components.h"

namespace pytpp::PYTPP_ISA {

// A vector of gaps, with the logarithms that every component and type will need.
template <class T>
struct PreparedGaps {
  using V = Vec<T>;
  Gap<V> gap;
  Cell<V> tick;  // set if the resolution is positive

  PYTPP_INLINE void prepare(V t, double resolution) {
    gap = make_gap(t);
    if (resolution > 0) tick = make_tick(t, V(resolution));
  }
};

template <class T>
class GapScorer {
 public:
  using V = Vec<T>;
  using Mask = typename V::Mask;

  GapScorer(const Gaps<T>& gaps, bool gradient, bool slopes, Workspace& space)
      : mixture(gaps.family, gaps.components, gradient, slopes, space),
        event(mixture.make_terms(space)),
        quiet(mixture.make_terms(space)),
        resolution_(gaps.resolution),
        log_resolution_(log(V(gaps.resolution))),
        slopes_(slopes) {}

  // The log-likelihood of the bound mixture: of an event at the gap where `hit`, of none until
  // `quiet_until` where `missed`, and 0 elsewhere. Whatever no lane needs is skipped.
  PYTPP_INLINE V score(const PreparedGaps<T>& at, const Gap<V>& quiet_until, Mask hit,
                       Mask missed) {
    hit_ = hit, missed_ = missed;
    any_hit_ = any(hit), any_missed_ = any(missed) || !any_hit_;
    V value = 0;
    if (any_missed_) value = select(missed, mixture.log_survival(quiet_until, quiet), 0);
    if (!any_hit_) return value;
    return select(hit,
                  resolution_ > 0 ? mixture.log_mass(at.tick, event) - log_resolution_
                                  : mixture.log_prob(at.gap, event),
                  value);
  }

  // Overwrites the bound columns with the gradient of upstream * score, and returns the derivative
  // in the gap, if that is wanted.
  PYTPP_INLINE V put_gradient(const PreparedGaps<T>& at, const Gap<V>& quiet_until, V upstream) {
    const V to_event = select(hit_, upstream, 0), to_quiet = select(missed_, upstream, 0);
    if (any_missed_) {
      // Survival to 0 is exactly 1, whatever the parameters.
      mixture.template put_gradient<false>(quiet, select(quiet_until.t == 0, 0, to_quiet));
      if (any_hit_) mixture.template put_gradient<true>(event, to_event);
    } else {
      mixture.template put_gradient<false>(event, to_event);
    }
    if (!slopes_) return 0;
    const V from_quiet = any_missed_ ? mixture.slope(quiet, to_quiet) : 0;
    if (!any_hit_) return from_quiet;
    if (!(resolution_ > 0)) return from_quiet + mixture.slope(event, to_event);
    // The first tick starts at 0 and grows with the gap; the others slide.
    return from_quiet + select(at.tick.lower.t == 0, mixture.slope(event, to_event, 1),
                               mixture.slope(event, to_event, 0));
  }

  Components<T> mixture;
  Terms<T> event, quiet;

 private:
  const double resolution_;
  const V log_resolution_;
  const bool slopes_;
  Mask hit_, missed_;
  bool any_hit_ = false, any_missed_ = false;
};

}  // namespace pytpp::PYTPP_ISA
