// The cumulative hazard of one component, element by element.
#pragma once

#include "cpu/tile.h"
#include "families/expdecay.h"
#include "families/gompertz.h"
#include "likelihood.h"

namespace pytpp::PYTPP_ISA {

template <class F, class T>
Outcome integrate(const IntegralArgs<T>& args) {
  using V = Vec<T>;
  const Index vectors = vectors_for<T>(args.rows.count);
  const int parts = count_parts(args.rows.threads, vectors, 80.0 * vectors);
  return sum_parts(parts, [&](int part) -> Outcome {
    bool valid = true;
    for (Index i = vectors * part / parts; i < vectors * (part + 1) / parts; ++i) {
      const Lanes<T> lanes(args.rows, i * V::kLanes);
      const F family =
          make_family<F>([&](int row) { return lanes.read(args.theta[row - 1].value); });
      const auto term = family.survival(make_gap(lanes.read_times(args.t.value, valid)));
      lanes.write(args.rows.out, 0 - term.exponent);
      const V upstream = where_finite(term.exponent, -lanes.upstream);
      if (args.t.grad) lanes.write(args.t.grad, weighted(upstream, term.slope));
      for (int j = 0; j < F::kParameters; ++j) {
        lanes.write(args.theta[j].grad, weighted(upstream, term.grad[j]));
      }
    }
    return {valid ? Status::ok : Status::invalid_value, 0};
  });
}

template <class T>
Outcome integral(const IntegralArgs<T>& args) {
  if (args.family == Family::gompertz) return integrate<Gompertz<Vec<T>>>(args);
  return integrate<ExpDecay<Vec<T>>>(args);
}

}  // namespace pytpp::PYTPP_ISA
