// One mixture for each lane: from its components' terms to its value and gradient.
#pragma once

#include "cpu/runtime.h"
#include "cpu/terms.h"
#include "likelihood.h"

namespace pytpp::PYTPP_ISA {

template <class T>
class Components {
 public:
  using V = Vec<T>;

  using Mask = typename V::Mask;

  Components(Family family, Index count, bool gradient, bool slopes, Workspace& space)
      : formulas_(formulas<T>(family, gradient + slopes)),
        count_(count),
        parameters_(formulas_.parameters),
        gradient_(gradient),
        slopes_(slopes),
        weights_(space.take<V>(count)) {}

  Terms<T> make_terms(Workspace& space) const {
    const Index room = count_ + kPacked;
    return {space.take<V>(room),
            space.take<V>(room),
            gradient_ ? space.take<V>(room * parameters_) : nullptr,
            slopes_ ? space.take<V>(room * 2) : nullptr,
            0,
            0,
            0};
  }

  // The parameters and gradients that come next, which are fetched as fast as these are used.
  void expect(Lookahead params, Lookahead grads) { params_ahead_ = params, grads_ahead_ = grads; }

  // Points at the columns [1 + parameters, components], and takes the softmax of their logits.
  PYTPP_INLINE void bind(Panel<T> params) {
    params_ = params;
    V top = kLowest<V>;
    for (Index k = 0; k < count_; ++k) top = at_least(*params[k], top);
    top_ = top;
    total_ = exponentiate<false>(weights_, params, top);
    inverse_total_ = 1 / total_;
  }

  // Where `hit`, the log-mass of the cell or, without one, the log-density at the gap. Elsewhere,
  // the log-survival to the gap. Lanes outside `wanted` may be either.
  PYTPP_INLINE V log_value(const Gap<V>& gap, const Cell<V>* cell, Mask hit, Mask wanted,
                           Terms<T>& terms) const {
    const Formula event = cell ? kMass : kDensity,
                  both = cell ? kMassOrSurvival : kDensityOrSurvival;
    formulas_.fill[!any(hit)            ? kSurvival
                   : any(wanted & !hit) ? both
                                        : event](params_, count_, gap, cell, hit, terms);
    const V value = mix(terms),
            of_event = cell ? as_log_mass(*cell, value) : as_log_rate(gap, value);
    return terms.value = select(hit, of_event, as_log_survival(gap, value));
  }

  V log_survival(const Gap<V>& gap, Terms<T>& terms) const {
    return log_value(gap, nullptr, V::first(0), V::first(0), terms);
  }

  // The components' hazards, mixed by who survives. Rebinds to the survivors' logits.
  V log_hazard(const Gap<V>& gap, Terms<T>& survival, Terms<T>& hazard) {
    formulas_.fill[kSurvival](params_, count_, gap, nullptr, V::first(0), survival);
    for (Index k = 0; k < count_; ++k) {
      const V lead = at_least(survival.exponents[k] - survival.top, kLowest<V>);
      *params_[k] = lead + log(survival.shares[k]);
    }
    bind(params_);
    formulas_.fill[kHazard](params_, count_, gap, nullptr, V::first(0), hazard);
    return hazard.value = as_log_rate(gap, mix(hazard));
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
    return finite(weighted(where_finite(terms.value, upstream), sum / terms.total));
  }

  // After put_gradient(hazard), adds what flows through the survivors' logits, and returns the
  // same part of the derivative in t.
  V add_survivor_gradient(const Terms<T>& survival) const {
    const auto dominant = [&](Index k) { return weights_[k] * inverse_total_ > kDominant; };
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
  // Sets out[k] to exp(exponents[k] - top), or multiplies it by that, and returns the sum.
  template <bool Multiply>
  PYTPP_INLINE V exponentiate(V* out, Panel<T> exponents, V top) const {
    using Packs = Packing<T, kPacked>;
    const Index count = count_;
    V total = 0;
    Index k = 0;
    for (; k + kPacked <= count; k += kPacked) {
      auto terms =
          exp(Packs::load(exponents[k], exponents.stride, 0, kPacked) - typename Packs::Type(top));
      if (!Multiply) params_ahead_.fetch(kPacked * kVectorBytes * (parameters_ + 1));
      if (Multiply) terms *= Packs::load(out + k, 1, 0, kPacked);
      Packs::store(out + k, 1, terms);
      total += Packs::sum(terms);
    }
    for (; k < count; ++k) total += out[k] = exp(*exponents[k] - top) * (Multiply ? out[k] : 1);
    return total;
  }

  PYTPP_INLINE V mix(Terms<T>& terms) const {
    terms.total = exponentiate<true>(terms.shares, {terms.exponents, 1}, terms.top);
    return (terms.top - top_) + log(terms.total / total_);
  }

  template <bool Add, int Parameters>
  PYTPP_INLINE void put_gradient(const Terms<T>& terms, V upstream) const {
    upstream = where_finite(terms.value, upstream);
    const auto active = upstream != 0;
    const V inverse = 1 / terms.total, per_weight = upstream * inverse_total_;
    const V *const shares = terms.shares, *const grads = terms.grads, *const weights = weights_;
    const Panel<T> params = params_;
    const Index count = count_;
    for (Index k = 0; k < count; ++k) {
      if (!Add) grads_ahead_.fetch(kVectorBytes * (Parameters + 1));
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

  const Formulas<T>& formulas_;
  const Index count_;
  const int parameters_;
  const bool gradient_, slopes_;
  V* const weights_;
  Panel<T> params_ = {};
  mutable Lookahead params_ahead_, grads_ahead_;
  V top_, total_, inverse_total_;
};

}  // namespace pytpp::PYTPP_ISA
