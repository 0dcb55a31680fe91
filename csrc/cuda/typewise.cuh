// One mixture for each type. A team of threads takes a row, and its groups share out the types.
#pragma once

#include "cuda/components.cuh"

namespace pytpp::cuda {

template <template <class> class Family, class T, bool InCell, bool Timed>
__global__ void typewise_kernel(const PYTPP_ARGUMENT TypewiseArgs<T> args, int team_threads,
                                int group_threads) {
  using V = Value<T>;
  using Mixture = Components<Family, T>;
  const Group team(team_threads), group(group_threads);
  const Index row = team.number(), types = args.num_types, components = args.gaps.components;
  if (row >= args.rows.count) return;
  const auto at_risk = [&](Index type)
                           PYTPP_INLINED { return flagged(args.at_risk, row * types + type); };
  const V t = read(args.gaps.t.value, row);
  const bool observed = flagged(args.gaps.observed, row);
  const Index own = observed ? args.types[row] : -1;
  const bool valid = is_time(t) && (!observed || (own >= 0 && own < types && at_risk(own)));
  if (settled(args.rows, args.params, team, row, valid, args.gaps.t.grad)) return;

  Score<V, InCell, Timed> score = {make_gap(t), {}, false};
  const bool in_cell = InCell && observed;
  if constexpr (InCell) score.cell = make_tick(t, V(args.gaps.resolution));
  // The types that did not occur are known to survive to the start of the cell.
  if (in_cell) score.gap = score.cell.lower;
  const Survival<V> lower = {score.cell.lower}, upper = {score.cell.upper};
  const Index first_type = team.lane / group.size, type_step = team.size / group.size;
  const auto columns = [&](Index type) PYTPP_INLINED {
    return Columns<T>{args.params, (row * types + type) * Mixture::kRows * components};
  };

  Crowding<V> all = {}, alone = {};
  if (in_cell) {
    V accrued = 0, own_accrued = 0;
    PYTPP_ROLLED
    for (Index type = first_type; type < types; type += type_step) {
      if (!at_risk(type)) continue;
      const Mixture mixture(group, columns(type), components);
      const V fall = accrued_between(mixture.mix(lower).value, mixture.mix(upper).value);
      accrued += fall;
      if (type == own) own_accrued = fall;
    }
    all = crowding(team.sum(accrued, group.size));
    alone = crowding(team.sum(own_accrued, group.size));
  }

  const V upstream = -upstream_of(args.rows, row);
  // The first cell's lower end is fixed at 0.
  const bool pinned = in_cell && any(score.cell.lower.t == 0);
  V value = 0, slope = 0;
  PYTPP_ROLLED
  for (Index type = first_type; type < types; type += type_step) {
    if (!at_risk(type)) {
      columns(type).fill_gradient(group, Mixture::kRows * components, 0);
      continue;
    }
    const Mixture mixture(group, columns(type), components);
    score.hit = type == own;
    const auto mixed = mixture.mix(score);
    value += mixed.value;
    if (!Timed && !args.params.source.grad) continue;

    Mixed<Family<V>, V> from = {}, to = {};
    if (in_cell) from = mixture.mix(lower), to = mixture.mix(upper);
    const V to_upper = upstream * ((score.hit ? alone.slope : 0) - all.slope);
    Slopes<V> slopes, of_ends;
    mixture.for_each([&](Index k) PYTPP_INLINED {
      Gradient<Family<V>, V> grad;
      mixture.add_gradient(score, mixed, pinned && !score.hit ? 0 : upstream, k, grad, slopes);
      if (in_cell) {
        mixture.add_gradient(lower, from, pinned ? 0 : -to_upper, k, grad, of_ends);
        mixture.add_gradient(upper, to, to_upper, k, grad, of_ends);
      }
      mixture.put_gradient(k, grad);
    });
    slope += finite(slope_in_gap(score, slopes) + of_ends.lower);
  }

  value = team.sum(value, group.size);
  if (in_cell) value += all.log_mean - alone.log_mean - log(V(args.gaps.resolution));
  if constexpr (Timed) slope = team.finite_sum(slope);
  if (team.lane != 0) return;
  write(args.rows.out, row, -value);
  if constexpr (Timed) write(args.gaps.t.grad, row, slope);
}

}  // namespace pytpp::cuda
