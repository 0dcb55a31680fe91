// One mixture a row: its density, survival, hazard or mass, or the loss that combines them.
#pragma once

#include "cpu/gap_scorer.h"
#include "cpu/tile.h"
#include "likelihood.h"

namespace pytpp::PYTPP_ISA {

template <class T>
class MixtureLoss {
 public:
  using V = Vec<T>;
  bool valid = true;

  static Index block_columns(const MixtureArgs<T>& args) { return args.params.columns; }

  MixtureLoss(const MixtureArgs<T>& args, Workspace& space)
      : args_(args),
        gradient_(wants_gradient(args.params) || args.gaps.t.grad || args.width.grad),
        scorer_(args.gaps, gradient_, args.gaps.t.grad || args.width.grad, space) {
    if (args.quantity == Quantity::log_hazard) survival_ = scorer_.mixture.make_terms(space);
  }

  double operator()(Tile<T>& tile) {
    double sum = 0;
    scorer_.mixture.expect(tile.after(args_.params.source.value),
                           tile.after(args_.params.source.grad));
    tile.load(0, args_.params.columns);
    for (int i = 0; i < tile.vectors(); ++i) {
      const Lanes<T>& lanes = tile.lanes(i);
      scorer_.mixture.bind(tile.columns(i));
      sum += lanes.finish(args_.rows, evaluate(lanes, tile.columns(i)));
    }
    tile.store(0, args_.params.columns);
    return sum;
  }

 private:
  PYTPP_INLINE V evaluate(const Lanes<T>& lanes, Panel<T> columns) {
    const V t = lanes.read_times(args_.gaps.t.value, valid);
    if (args_.quantity == Quantity::log_hazard) return log_hazard(lanes, t);
    if (args_.quantity == Quantity::log_mass) return log_mass(lanes, t);

    const Index events = args_.quantity == Quantity::log_survival ? 0 : lanes.count;
    const auto hit = lanes.live & V::flagged(args_.gaps.observed, lanes.start, events);
    const V sign = args_.quantity == Quantity::nll ? -1 : 1;
    V upstream = sign * lanes.upstream, to_end = 0;
    at_.prepare(t, args_.gaps.resolution);
    V value = scorer_.score(at_, hit, lanes.live);
    V* const end_logit = columns[args_.params.columns - 1];
    if (args_.may_end) {
      const Ending<V> ending = allow_ending(value, *end_logit, hit, t);
      value = ending.value;
      to_end = weighted(upstream, ending.by_logit);
      upstream = weighted(upstream, ending.by_value);
    }
    if (gradient_) {
      lanes.write(args_.gaps.t.grad, scorer_.put_gradient(at_, hit, upstream));
      if (args_.may_end) *end_logit = to_end;
    }
    return sign * value;
  }

  V log_hazard(const Lanes<T>& lanes, V t) {
    Components<T>& mixture = scorer_.mixture;
    Terms<T>& hazard = scorer_.terms;
    const V value = mixture.log_hazard(make_gap(t), survival_, hazard);
    if (!gradient_) return value;
    mixture.template put_gradient<false>(hazard, lanes.upstream);
    const V slope = mixture.add_survivor_gradient(survival_);
    if (hazard.slopes)
      lanes.write(args_.gaps.t.grad, slope + mixture.slope(hazard, lanes.upstream));
    return value;
  }

  V log_mass(const Lanes<T>& lanes, V lower) {
    const Components<T>& mixture = scorer_.mixture;
    Terms<T>& mass = scorer_.terms;
    const Cell<V> cell = make_cell(lower, lanes.read_times(args_.width.value, valid));
    const V value = mixture.log_value(cell.lower, &cell, lanes.live, lanes.live, mass);
    if (gradient_) mixture.template put_gradient<false>(mass, lanes.upstream);
    if (!mass.slopes) return value;
    lanes.write(args_.gaps.t.grad, mixture.slope(mass, lanes.upstream, 0));
    lanes.write(args_.width.grad, mixture.slope(mass, lanes.upstream, 1));
    return value;
  }

  const MixtureArgs<T>& args_;
  const bool gradient_;
  GapScorer<T> scorer_;
  Terms<T> survival_ = {};
  PreparedGaps<T> at_;
};

}  // namespace pytpp::PYTPP_ISA
