// One mixture for each group of threads, with a component for each thread. Up to a warp of
// components stay in registers between value and gradient; further ones are evaluated again.
#pragma once

#include "cuda/row.cuh"
#include "likelihood.h"

namespace pytpp::cuda {

// A component's term, with its logit in the exponent, and for a mass its derivative in the width.
template <class F, class V>
struct Weighted : F::Result {
  V logit, width_slope;
};

// A formula summed over the components.
template <class F, class V>
struct Mixed {
  Total<V> sum;
  Weighted<F, V> first;  // this thread's first component
  V value;
};

// The gradient in one component's logit and parameters.
template <class F, class V>
struct Gradient {
  V rows[1 + F::kParameters] = {};
};

template <class V>
struct Slopes {
  V lower = 0, width = 0;
};

// Where `hit`, the mass of the cell if InCell, or else the density at the gap; elsewhere the
// survival to the gap. Timed adds the derivatives of a mass in time.
template <class V, bool InCell, bool Timed>
struct Score {
  Gap<V> gap;
  Cell<V> cell;
  bool hit;

  template <class F>
  PYTPP_INLINE auto operator()(const F& family, V& width_slope) const {
    if (!hit) return family.survival(gap);
    if constexpr (!InCell) return family.density(gap);
    if constexpr (InCell) {
      auto term = family.mass(cell);
      if constexpr (Timed) {
        const MassSlopes<V> slopes = mass_slopes(family, cell, term);
        term.slope = slopes.lower, width_slope = slopes.width;
      }
      return term;
    }
  }

  PYTPP_INLINE V exact(V value) const {
    if (!hit) return as_log_survival(gap, value);
    return InCell ? as_log_mass(cell, value) : as_log_rate(gap, value);
  }

  // Survival to 0 is exactly 1, whatever the parameters.
  PYTPP_INLINE bool constant() const { return !hit && any(gap.t == 0); }
};

template <class V>
struct Survival {
  Gap<V> gap;

  template <class F>
  PYTPP_INLINE auto operator()(const F& family, V&) const {
    return family.survival(gap);
  }
  PYTPP_INLINE V exact(V value) const { return as_log_survival(gap, value); }
  PYTPP_INLINE bool constant() const { return any(gap.t == 0); }
};

template <template <class> class Family, class T>
class Components {
 public:
  using V = Value<T>;
  using F = Family<V>;
  static constexpr int kRows = 1 + F::kParameters;

  PYTPP_INLINE Components(const Group& group, Columns<T> columns, Index count)
      : group_(group), columns_(columns), count_(count) {
    for_each([&](Index k) PYTPP_INLINED { logits_.add(columns_[k], 1); });
    logits_.combine(group_);
  }

  // Calls visit(k) for this thread's components, its first one last.
  template <class Visit>
  PYTPP_INLINE void for_each(Visit visit) const {
    const Index last = group_.lane + ((count_ - 1 - group_.lane) & -Index(group_.size));
    PYTPP_ROLLED
    for (Index k = last; k >= 0; k -= group_.size) visit(k);
  }

  PYTPP_INLINE V logit(Index k) const { return columns_[k]; }

  PYTPP_INLINE F family(Index k) const {
    return make_family<F>([&](int row) PYTPP_INLINED { return columns_[row * count_ + k]; });
  }

  template <class Formula>
  PYTPP_INLINE Mixed<F, V> mix(const Formula& formula) const {
    Mixed<F, V> mixed = {};
    for_each([&](Index k) PYTPP_INLINED {
      mixed.first = evaluate(formula, k);
      mixed.sum.add(mixed.first.exponent, mixed.first.factor);
    });
    mixed.sum.combine(group_);
    mixed.value = formula.exact(mixed.sum.log_over(logits_));
    return mixed;
  }

  // Adds component k's part of the derivatives of upstream * mixed.value.
  template <class Formula>
  PYTPP_INLINE void add_gradient(const Formula& formula, const Mixed<F, V>& mixed, V upstream,
                                 Index k, Gradient<F, V>& grad, Slopes<V>& slopes) const {
    upstream = where_finite(mixed.value, upstream);
    if (any(upstream == 0)) return;
    const Weighted<F, V> term = k == group_.lane ? mixed.first : evaluate(formula, k);
    const V posterior = upstream * mixed.sum.share(term.exponent, term.factor);
    slopes.lower += finite(weighted(posterior, term.slope));
    slopes.width += finite(weighted(posterior, term.width_slope));
    if (formula.constant()) return;
    grad.rows[0] += posterior - upstream * logits_.share(term.logit, 1);
    each<F::kParameters>([&](auto i) PYTPP_INLINED {
      grad.rows[i + 1] += finite(weighted(posterior, term.grad[i]));
    });
  }

  PYTPP_INLINE void put_gradient(Index k, const Gradient<F, V>& grad) const {
    each<kRows>([&](auto row)
                    PYTPP_INLINED { columns_.put_gradient(row * count_ + k, grad.rows[row]); });
  }

 private:
  template <class Formula>
  PYTPP_INLINE Weighted<F, V> evaluate(const Formula& formula, Index k) const {
    V width_slope = 0;
    auto term = formula(family(k), width_slope);
    term.exponent += logit(k);
    return {term, logit(k), width_slope};
  }

  const Group& group_;
  const Columns<T> columns_;
  const Index count_;
  Total<V> logits_;
};

// The derivative of a score in a recorded gap. The first tick starts at 0 and grows with the gap;
// the others slide.
template <class V, bool InCell, bool Timed>
PYTPP_INLINE V slope_in_gap(const Score<V, InCell, Timed>& score, const Slopes<V>& slopes) {
  return finite(InCell && score.hit && any(score.cell.lower.t == 0) ? slopes.width : slopes.lower);
}

}  // namespace pytpp::cuda
