// A family's formulas over all components of a mixture: the only loop that knows the family.
#pragma once

#include "cpu/elementary.h"
#include "cpu/matrix.h"
#include "families/families.h"

namespace pytpp::PYTPP_ISA {

// Components are taken this many at a time, and scratch arrays are rounded up to it.
constexpr int kPacked = kRegisters == 32 ? 4 : 2;

// The last two give the first quantity in the lanes that are `hit`, and the survival in the others.
enum Formula {
  kDensity,
  kSurvival,
  kHazard,
  kMass,
  kDensityOrSurvival,
  kMassOrSurvival,
  kFormulas
};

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

template <class P, class V>
PYTPP_INLINE Gap<P> convert(const Gap<V>& gap) {
  return {P(gap.t), P(gap.log_t)};
}

// Order is 0 for values, 1 with the gradients in the parameters, and 2 with those in time too.
template <template <class> class Family, Formula Which, int Order, class T>
void fill_terms(Panel<T> params, Index components, const Gap<Vec<T>>& at, const Cell<Vec<T>>* in,
                typename Vec<T>::Mask hits, Terms<T>& terms) {
  constexpr bool kCell = Which == kMass || Which == kMassOrSurvival;
  // Packs multiply the code, so rare cases go without, and long formulas run out of registers.
  constexpr bool kLong = kCell || Which == kHazard || Family<Vec<T>>::kParameters > 2;
  constexpr int kWidth = Order == 2 || sizeof(T) == 8 ? 1 : kLong ? 2 : kPacked;
  using V = Vec<T>;
  using Packs = Packing<T, kWidth>;
  using P = typename Packs::Type;
  using F = Family<P>;
  // Copies, because the compiler must assume that every store could change the originals.
  const Gap<P> gap = convert<P>(at);
  Cell<P> cell;
  if constexpr (kCell) {
    cell = {convert<P>(in->lower), convert<P>(in->upper), convert<P>(in->width),
            convert<P>(in->span)};
  }
  const auto hit = P(select(hits, 1, 0)) > 0;
  V *const exponents = terms.exponents, *const shares = terms.shares;
  V *const grads = terms.grads, *const slopes = terms.slopes;
  V top = kLowest<V>;
  for (Index k = 0; k < components; k += kWidth) {
    const auto row = [&](int i) PYTPP_INLINED {
      return Packs::load(params[i * components], params.stride, k, components - 1);
    };
    const F family = make_family<F>(row);
    typename F::Result term;
    if constexpr (Which == kDensity || Which == kDensityOrSurvival) term = family.density(gap);
    if constexpr (Which == kSurvival) term = family.survival(gap);
    if constexpr (Which == kHazard) term = family.hazard(gap);
    if constexpr (kCell) term = family.mass(cell);
    if constexpr (kCell && Order == 2) {
      const MassSlopes<P> slope = mass_slopes(family, cell, term);
      term.slope = slope.lower;
      Packs::store(slopes + 2 * k + 1, 2, slope.width);
    }
    if constexpr (Which >= kDensityOrSurvival) term = either(hit, term, family.survival(gap));

    const P exponent = row(0) + term.exponent;
    top = at_least(Packs::max(exponent), top);
    Packs::store(exponents + k, 1, exponent);
    Packs::store(shares + k, 1, term.factor);
    if constexpr (Order > 0) {
      each<F::kParameters>([&](auto i) PYTPP_INLINED {
        Packs::store(grads + k * F::kParameters + i, F::kParameters, term.grad[i]);
      });
    }
    if constexpr (Order == 2) Packs::store(slopes + 2 * k, 2, term.slope);
  }
  terms.top = top;
}

template <class T>
struct Formulas {
  int parameters;
  void (*fill[kFormulas])(Panel<T>, Index, const Gap<Vec<T>>&, const Cell<Vec<T>>*,
                          typename Vec<T>::Mask, Terms<T>&);
};

template <template <class> class F, int Order, class T>
constexpr Formulas<T> kFormulasOf = {
    F<Vec<T>>::kParameters,
    {fill_terms<F, kDensity, Order>, fill_terms<F, kSurvival, Order>, fill_terms<F, kHazard, Order>,
     fill_terms<F, kMass, Order>, fill_terms<F, kDensityOrSurvival, Order>,
     fill_terms<F, kMassOrSurvival, Order>}};

template <class T, template <class> class F>
const Formulas<T>* formulas_of(Tag<F>, int order) {
  return order == 0   ? &kFormulasOf<F, 0, T>
         : order == 1 ? &kFormulasOf<F, 1, T>
                      : &kFormulasOf<F, 2, T>;
}

template <class T>
const Formulas<T>& formulas(Family family, int order) {
  return *with_family(family, [&](auto tag) { return formulas_of<T>(tag, order); });
}

}  // namespace pytpp::PYTPP_ISA
