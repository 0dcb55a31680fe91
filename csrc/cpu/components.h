// One mixture for each lane. Only the loop over components knows the family.
#pragma once

#include "cpu/elementary.h"
#include "cpu/matrix.h"
#include "cpu/runtime.h"
#include "families/families.h"

namespace pytpp::PYTPP_ISA {

// One quantity of every component.
template <class T>
struct Terms {
  using V = Vec<T>;
  V* exponents;  // with the logit added
  V* shares;     // the factors at first, then the unnormalised posterior weights
  V* grads;      // [components, parameters], or null
  V* slopes;     // [components, 2]: in t or the cell's start, then in its width; or null
  V top, total, value;
};

template <class F, Quantity Q, bool Gradient, class T, class Where>
void fill_terms(Panel<T> params, Index components, const Where& at, Terms<T>& terms) {
  using V = Vec<T>;
  // Copies, because the compiler must assume that every store could change the originals.
  const Where where = at;
  V *const exponents = terms.exponents, *const shares = terms.shares;
  V *const grads = terms.grads, *const slopes = terms.slopes;
  V top = kLowest<V>;
  for (Index k = 0; k < components; ++k) {
    V theta[F::kParameters];
    for (int i = 0; i < F::kParameters; ++i) theta[i] = *params[(i + 1) * components + k];
    const F family(theta);
    typename F::Result term;
    if constexpr (Q == Quantity::log_prob) term = family.density(where);
    if constexpr (Q == Quantity::log_survival) term = family.survival(where);
    if constexpr (Q == Quantity::log_hazard) term = family.hazard(where);
    if constexpr (Q == Quantity::log_mass) term = family.mass(where);
    const V exponent = *params[k] + term.exponent;
    top = at_least(exponent, top);
    exponents[k] = exponent;
    shares[k] = term.factor;
    if constexpr (Gradient) {
      for (int i = 0; i < F::kParameters; ++i) grads[k * F::kParameters + i] = term.grad[i];
      if (__builtin_expect(!slopes, 1)) continue;
      if constexpr (Q == Quantity::log_mass) {
        const MassSlopes<V> slope = mass_slopes(family, where, term);
        slopes[2 * k] = slope.lower, slopes[2 * k + 1] = slope.width;
      } else {
        slopes[2 * k] = term.slope;
      }
    }
  }
  terms.top = top;
}

template <class T>
class Components {
 public:
  using V = Vec<T>;

  // Columns for each component: the logit and the family's parameters.
  static int rows_of(Family family) {
    return with_family<V>(family, [](auto tag) { return decltype(tag)::Type::kParameters + 1; });
  }

  Components(Family family, Index count, bool gradient, bool slopes, Workspace& space)
      : count_(count), parameters_(rows_of(family) - 1), gradient_(gradient), slopes_(slopes) {
    weights_ = space.take<V>(count);
    with_family<V>(family, [&](auto tag) {
      using F = typename decltype(tag)::Type;
      gradient ? choose<F, true>() : choose<F, false>();
    });
  }

  Terms<T> make_terms(Workspace& space) const {
    return {space.take<V>(count_),
            space.take<V>(count_),
            gradient_ ? space.take<V>(count_ * parameters_) : nullptr,
            slopes_ ? space.take<V>(count_ * 2) : nullptr,
            0,
            0,
            0};
  }

  // Points at the columns [1 + parameters, components], and takes the softmax of their logits.
  PYTPP_INLINE void bind(Panel<T> params) {
    params_ = params;
    V top = kLowest<V>, total = 0;
    for (Index k = 0; k < count_; ++k) top = at_least(*params[k], top);
    V* const weights = weights_;
    for (Index k = 0; k < count_; ++k) total += weights[k] = exp(*params[k] - top);
    top_ = top;
    inverse_total_ = 1 / total;
    total_ = total;
  }

  PYTPP_INLINE V log_prob(const Gap<V>& gap, Terms<T>& terms) const {
    density_(params_, count_, gap, terms);
    const V value = mix(terms);
    // log 0 is carried as a huge finite number, and so is an infinite density there.
    const auto infinite = (gap.t == 0) & (abs(value) > kHuge<V> * 1e-10);
    return terms.value = select(infinite, value * kInfinity, value);
  }

  PYTPP_INLINE V log_survival(const Gap<V>& gap, Terms<T>& terms) const {
    survival_(params_, count_, gap, terms);
    return terms.value = select(gap.t == 0, 0, at_most(mix(terms), 0));
  }

  PYTPP_INLINE V log_mass(const Cell<V>& cell, Terms<T>& terms) const {
    mass_(params_, count_, cell, terms);
    return terms.value = select(cell.width.t == 0, -kInfinity, at_most(mix(terms), 0));
  }

  // The components' hazards, mixed by who survives. Rebinds to the survivors' logits.
  V log_hazard(const Gap<V>& gap, Terms<T>& survival, Terms<T>& hazard) {
    survival_(params_, count_, gap, survival);
    for (Index k = 0; k < count_; ++k) {
      const V lead = at_least(survival.exponents[k] - survival.top, kLowest<V>);
      *params_[k] = lead + log(survival.shares[k]);
    }
    bind(params_);
    hazard_(params_, count_, gap, hazard);
    const V value = mix(hazard);
    const auto infinite = (gap.t == 0) & (abs(value) > kHuge<V> * 1e-10);
    return hazard.value = select(infinite, value * kInfinity, value);
  }

  // Overwrites the bound columns with the gradient of upstream * value, or adds that to them.
  template <bool Add>
  PYTPP_INLINE void put_gradient(const Terms<T>& terms, V upstream) const {
    if (parameters_ == 2) return put_gradient<Add, 2>(terms, upstream);
    put_gradient<Add, 3>(terms, upstream);
  }

  // The derivative of upstream * value in t or the cell's start (0), or in the cell's width (1).
  V slope(const Terms<T>& terms, V upstream, int which = 0) const {
    V sum = 0;
    for (Index k = 0; k < count_; ++k) {
      sum += finite(weighted(terms.shares[k], terms.slopes[2 * k + which]));
    }
    return finite(weighted(where_finite(terms, upstream), sum / terms.total));
  }

  // After put_gradient(hazard), adds what flows through the survivors' logits, and returns the
  // same part of the derivative in t.
  V add_survivor_gradient(const Terms<T>& survival) const {
    // The logits' gradients sum to 0. A dominant component's is a difference of two numbers near 1
    // that is about to meet a huge factor, so take it from the others.
    const auto dominant = [&](Index k) { return weights_[k] * inverse_total_ > 0.75; };
    V others = 0, slope = 0;
    for (Index k = 0; k < count_; ++k) others += select(dominant(k), 0, *params_[k]);
    for (Index k = 0; k < count_; ++k) {
      const V flow = *params_[k] = select(dominant(k), -others, *params_[k]);
      for (int i = 0; i < parameters_; ++i) {
        *params_[(i + 1) * count_ + k] +=
            finite(weighted(flow, survival.grads[k * parameters_ + i]));
      }
      if (slopes_) slope += finite(weighted(flow, survival.slopes[2 * k]));
    }
    return slope;
  }

 private:
  template <class F, bool Gradient>
  void choose() {
    static_assert(F::kParameters == 2 || F::kParameters == 3, "extend put_gradient");
    density_ = fill_terms<F, Quantity::log_prob, Gradient>;
    survival_ = fill_terms<F, Quantity::log_survival, Gradient>;
    hazard_ = fill_terms<F, Quantity::log_hazard, Gradient>;
    mass_ = fill_terms<F, Quantity::log_mass, Gradient>;
  }

  PYTPP_INLINE V mix(Terms<T>& terms) const {
    const V top = terms.top;
    V *const exponents = terms.exponents, *const shares = terms.shares, total = 0;
    for (Index k = 0; k < count_; ++k) total += shares[k] = shares[k] * exp(exponents[k] - top);
    terms.total = total;
    return (top - top_) + log(total / total_);
  }

  // An infinite value has no gradient.
  static PYTPP_INLINE V where_finite(const Terms<T>& terms, V upstream) {
    return select(abs(terms.value) == kInfinity, 0, upstream);
  }

  template <bool Add, int Parameters>
  PYTPP_INLINE void put_gradient(const Terms<T>& terms, V upstream) const {
    upstream = where_finite(terms, upstream);
    const auto active = upstream != 0;
    const V inverse = 1 / terms.total, per_weight = upstream * inverse_total_;
    const V *const shares = terms.shares, *const grads = terms.grads, *const weights = weights_;
    const Panel<T> params = params_;
    const Index count = count_;
    for (Index k = 0; k < count; ++k) {
      const V posterior = select(active, shares[k] * inverse * upstream, 0);
      const auto put = [&](int row, V grad) {
        V& column = *params[row * count + k];
        column = Add ? column + finite(grad) : grad;
      };
      put(0, select(active, posterior - weights[k] * per_weight, 0));
      for (int i = 0; i < Parameters; ++i)
        put(i + 1, weighted(posterior, grads[k * Parameters + i]));
    }
  }

  template <class Where>
  using Fill = void (*)(Panel<T>, Index, const Where&, Terms<T>&);

  const Index count_;
  const int parameters_;
  const bool gradient_, slopes_;
  Fill<Gap<V>> density_, survival_, hazard_;
  Fill<Cell<V>> mass_;
  Panel<T> params_ = {};
  V* weights_;
  V top_, total_, inverse_total_;
};

}  // namespace pytpp::PYTPP_ISA
