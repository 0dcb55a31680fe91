// One mixture a row: its density, survival, hazard or mass, or the loss that combines them.
#pragma once

#include "cuda/components.cuh"

namespace pytpp::cuda {

template <template <class> class Family, class T, bool InCell, bool Timed>
__global__ void mixture_kernel(const PYTPP_ARGUMENT MixtureArgs<T> args, int threads) {
  using V = Value<T>;
  const Group group(threads);
  const Index row = group.number();
  if (row >= args.rows.count) return;
  const bool interval = args.quantity == Quantity::log_mass;
  const V t = read(args.gaps.t.value, row), width = read_or_zero(args.width.value, row);
  const bool valid = is_time(t) && is_time(width);
  if (settled(args.rows, args.params, group, row, valid, args.gaps.t.grad, args.width.grad)) return;

  Score<V, InCell, Timed> score = {make_gap(t), {}, false};
  score.hit = args.quantity != Quantity::log_survival && flagged(args.gaps.observed, row);
  if constexpr (InCell)
    score.cell = interval ? make_cell(t, width) : make_tick(t, V(args.gaps.resolution));
  const Columns<T> columns = {args.params, row * args.params.columns};
  const Index end_column = args.params.columns - 1;
  const V end_logit = args.may_end && group.lane == 0 ? columns[end_column] : 0;
  const Components<Family, T> mixture(group, columns, args.gaps.components);
  const auto mixed = mixture.mix(score);

  const V sign = args.quantity == Quantity::nll ? -1 : 1;
  V value = mixed.value, upstream = sign * upstream_of(args.rows, row);
  if (InCell && !interval && score.hit) value -= log(V(args.gaps.resolution));
  if (args.may_end) {
    // One thread reads the logit and shares it, since the same thread will overwrite it.
    const auto ending = allow_ending(value, group.sum(end_logit), typename V::Mask{score.hit}, t);
    if (group.lane == 0) columns.put_gradient(end_column, weighted(upstream, ending.by_logit));
    value = ending.value, upstream = weighted(upstream, ending.by_value);
  }
  if (group.lane == 0) write(args.rows.out, row, sign * value);
  if (!Timed && !columns.wants_gradient()) return;

  Slopes<V> slopes;
  mixture.for_each([&](Index k) PYTPP_INLINED {
    Gradient<Family<V>, V> grad;
    mixture.add_gradient(score, mixed, upstream, k, grad, slopes);
    mixture.put_gradient(k, grad);
  });
  if constexpr (Timed) {
    slopes = {group.finite_sum(slopes.lower), group.finite_sum(slopes.width)};
    if (group.lane != 0) return;
    write(args.gaps.t.grad, row, interval ? slopes.lower : slope_in_gap(score, slopes));
    write(args.width.grad, row, slopes.width);
  }
}

// The components' hazards, mixed by who survives.
template <template <class> class Family, class T>
__global__ void hazard_kernel(const PYTPP_ARGUMENT MixtureArgs<T> args, int threads) {
  using V = Value<T>;
  using F = Family<V>;
  const Group group(threads);
  const Index row = group.number();
  if (row >= args.rows.count) return;
  const V t = read(args.gaps.t.value, row);
  if (settled(args.rows, args.params, group, row, is_time(t), args.gaps.t.grad)) return;
  const Gap<V> gap = make_gap(t);
  const Columns<T> columns = {args.params, row * args.params.columns};
  const Components<Family, T> mixture(group, columns, args.gaps.components);

  const auto survival = [&](Index k) PYTPP_INLINED {
    auto term = mixture.family(k).survival(gap);
    term.exponent = at_least(term.exponent + mixture.logit(k), kLowest<V>);
    return term;
  };
  Total<V> survivors, rates;
  mixture.for_each([&](Index k) PYTPP_INLINED {
    const auto alive = survival(k);
    survivors.add(alive.exponent, alive.factor);
  });
  survivors.combine(group);
  // Calls visit(k, survival, hazard, the two's product over the survivors' top).
  const auto for_each_rate = [&](auto visit) PYTPP_INLINED {
    mixture.for_each([&](Index k) PYTPP_INLINED {
      const auto alive = survival(k), hazard = mixture.family(k).hazard(gap);
      visit(k, alive, hazard,
            (alive.exponent - survivors.top) + log(alive.factor) + hazard.exponent);
    });
  };
  for_each_rate([&](Index, const auto&, const auto& hazard, V exponent)
                    PYTPP_INLINED { rates.add(exponent, hazard.factor); });
  rates.combine(group);
  const V value = as_log_rate(gap, rates.top + log(rates.total / survivors.total));
  if (group.lane == 0) write(args.rows.out, row, value);
  if (!columns.wants_gradient() && !args.gaps.t.grad) return;

  const V upstream = where_finite(value, upstream_of(args.rows, row));
  V others = 0, slope = 0;
  for_each_rate([&](Index, const auto& alive, const auto& hazard, V exponent) PYTPP_INLINED {
    const V prior = survivors.share(alive.exponent, alive.factor);
    others += select(prior > kDominant, 0, rates.share(exponent, hazard.factor) - prior);
  });
  others = group.sum(others);
  for_each_rate([&](Index k, const auto& alive, const auto& hazard, V exponent) PYTPP_INLINED {
    const V prior = survivors.share(alive.exponent, alive.factor);
    const V share = rates.share(exponent, hazard.factor), posterior = weighted(upstream, share);
    const V flow = weighted(upstream, select(prior > kDominant, -others, share - prior));
    const auto both = [&](V by_hazard, V by_survival) PYTPP_INLINED {
      return finite(weighted(posterior, by_hazard) + finite(weighted(flow, by_survival)));
    };
    Gradient<F, V> grad;
    grad.rows[0] = flow;
    each<F::kParameters>(
        [&](auto i) PYTPP_INLINED { grad.rows[i + 1] = both(hazard.grad[i], alive.grad[i]); });
    mixture.put_gradient(k, grad);
    slope += both(hazard.slope, alive.slope);
  });
  slope = group.finite_sum(slope);
  if (group.lane == 0) write(args.gaps.t.grad, row, slope);
}

}  // namespace pytpp::cuda
