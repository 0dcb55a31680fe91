// Scores a gap in each lane: as an event where `hit`, and as survival elsewhere.
#pragma once

#include "cpu/components.h"

namespace pytpp::PYTPP_ISA {

// A vector of gaps, with the logarithms that every component and type will need.
template <class T>
struct PreparedGaps {
  using V = Vec<T>;
  Gap<V> gap;    // for survival, and for an event's density
  Cell<V> tick;  // for an event's mass, if the resolution is positive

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
        terms(mixture.make_terms(space)),
        ticks_(gaps.resolution > 0),
        log_resolution_(ticks_ ? log(V(gaps.resolution)) : 0) {}

  // The log-likelihood of the bound mixture in the `live` lanes, and 0 in the others.
  PYTPP_INLINE V score(const PreparedGaps<T>& at, Mask hit, Mask live) {
    const V value = mixture.log_value(at.gap, ticks_ ? &at.tick : nullptr, hit, live, terms);
    return select(hit, value - log_resolution_, select(live, value, 0));
  }

  // Overwrites the bound columns with the gradient of upstream * score, and returns the derivative
  // in the gap, if that is wanted. `upstream` must be 0 in the lanes that were not live.
  PYTPP_INLINE V put_gradient(const PreparedGaps<T>& at, Mask hit, V upstream) {
    // Survival to 0 is exactly 1, whatever the parameters.
    mixture.template put_gradient<false>(terms, select((at.gap.t == 0) & !hit, 0, upstream));
    if (!terms.slopes) return 0;
    const V slope = mixture.slope(terms, upstream);
    if (!ticks_ || !any(hit)) return slope;
    // The first tick starts at 0 and grows with the gap; the others slide.
    return select(hit & (at.tick.lower.t == 0), mixture.slope(terms, upstream, 1), slope);
  }

  Components<T> mixture;
  Terms<T> terms;

 private:
  const bool ticks_;
  const V log_resolution_;
};

}  // namespace pytpp::PYTPP_ISA
