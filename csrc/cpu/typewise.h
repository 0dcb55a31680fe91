// One mixture for each type, all competing to come first.
#pragma once

#include "cpu/gap_scorer.h"
#include "cpu/tile.h"
#include "likelihood.h"

namespace pytpp::PYTPP_ISA {

template <class T>
class TypewiseLoss {
 public:
  using V = Vec<T>;
  using Mask = typename V::Mask;
  bool valid = true;

  static Index block_columns(const TypewiseArgs<T>& args) {
    constexpr Index kFitsInCache = 96;
    const Index per_type = args.params.columns / args.num_types;
    return per_type * lesser(args.num_types, greater(1, kFitsInCache / per_type));
  }

  TypewiseLoss(const TypewiseArgs<T>& args, Workspace& space)
      : args_(args),
        gradient_(wants_gradient(args.params) || args.gaps.t.grad),
        ticks_(args.gaps.resolution > 0),
        scorer_(args.gaps, gradient_, args.gaps.t.grad, space),
        lower_(scorer_.mixture.make_terms(space)),
        upper_(scorer_.mixture.make_terms(space)) {}

  double operator()(Tile<T>& tile) {
    for (int i = 0; i < tile.vectors(); ++i) start(tile.lanes(i), rows_[i]);
    if (!valid) return 0;
    scorer_.mixture.expect(tile.after(args_.params.source.value),
                           tile.after(args_.params.source.grad));
    // A cell's gradient depends on the hazard of all types together, so it takes a second pass.
    const bool two_passes = ticks_ && gradient_;
    for_each_type(tile, !two_passes, [&](Row& row, Mask hit, Mask at_risk) PYTPP_INLINED {
      if (!two_passes) score(row, hit, at_risk);
      if (ticks_) accrue(row, hit, at_risk & row.observed);
      if (gradient_ && !ticks_) {
        row.slope += scorer_.put_gradient(row.at, hit, select(at_risk, row.upstream, 0));
      }
    });
    for (int i = 0; ticks_ && i < tile.vectors(); ++i) {
      Row& row = rows_[i];
      row.all = crowding(row.accrued), row.own = crowding(row.own_accrued);
      row.value += row.all.log_mean - row.own.log_mean;
    }
    if (two_passes) {
      for_each_type(tile, true, [&](Row& row, Mask hit, Mask at_risk) {
        score(row, hit, at_risk);
        put_cell_gradient(row, hit, at_risk);
      });
    }
    double sum = 0;
    for (int i = 0; i < tile.vectors(); ++i) {
      tile.lanes(i).write(args_.gaps.t.grad, rows_[i].slope);
      sum += tile.lanes(i).finish(args_.rows, -rows_[i].value);
    }
    return sum;
  }

 private:
  // What one vector of rows carries from type to type.
  struct Row {
    PreparedGaps<T> at;
    Mask observed;
    V type, upstream, value, slope, accrued, own_accrued;
    Crowding<V> all, own;
  };

  void start(const Lanes<T>& lanes, Row& row) {
    row.observed = lanes.live & V::flagged(args_.gaps.observed, lanes.start, lanes.count);
    row.type = lanes.read_types(args_.types, row.observed, args_.num_types, valid);
    row.at.prepare(lanes.read_times(args_.gaps.t.value, valid), args_.gaps.resolution);
    // The types that did not occur are known to survive to the start of the cell.
    if (ticks_) row.at.gap = make_gap(select(row.observed, row.at.tick.lower.t, row.at.gap.t));
    row.upstream = -lanes.upstream;
    row.value = row.slope = row.accrued = row.own_accrued = 0;
  }

  // Binds each type's mixture in turn and calls visit(row, hit, at_risk).
  template <class Visit>
  PYTPP_INLINE void for_each_type(Tile<T>& tile, bool store, Visit visit) {
    const Index types = args_.num_types, per_type = args_.params.columns / types;
    const Index block = block_columns(args_) / per_type;
    for (Index first = 0; first < types; first += block) {
      const Index count = lesser(block, types - first);
      tile.load(first * per_type, count * per_type);
      for (int i = 0; i < tile.vectors(); ++i) {
        const Lanes<T>& lanes = tile.lanes(i);
        for (Index type = first; type < first + count; ++type) {
          const Mask hit = rows_[i].type == double(type);
          Mask at_risk = lanes.live;
          if (args_.at_risk) {
            at_risk =
                at_risk & V::flagged(args_.at_risk, lanes.start * types + type, lanes.count, types);
            valid &= !any(hit & !at_risk);
          }
          scorer_.mixture.bind(tile.columns(i).from((type - first) * per_type));
          visit(rows_[i], hit, at_risk);
        }
      }
      if (store) tile.store(first * per_type, count * per_type);
    }
  }

  PYTPP_INLINE void score(Row& row, Mask hit, Mask at_risk) {
    row.value += scorer_.score(row.at, hit, at_risk);
  }

  V accrued_in_cell(const Row& row) {
    return accrued_between(scorer_.mixture.log_survival(row.at.tick.lower, lower_),
                           scorer_.mixture.log_survival(row.at.tick.upper, upper_));
  }

  void accrue(Row& row, Mask hit, Mask competing) {
    const V accrued = select(competing, accrued_in_cell(row), 0);
    row.accrued += accrued;
    row.own_accrued += select(hit, accrued, 0);
  }

  void put_cell_gradient(Row& row, Mask hit, Mask at_risk) {
    const Components<T>& mixture = scorer_.mixture;
    accrued_in_cell(row);
    const V by_accrued = row.all.slope - select(hit, row.own.slope, 0);
    const V to_upper = select(at_risk & row.observed, -row.upstream * by_accrued, 0);
    // The first cell's lower end is fixed at 0.
    const auto pinned = row.observed & (row.at.tick.lower.t == 0);
    const V to_lower = select(pinned, 0, -to_upper);
    const V to_score = select(at_risk & (hit | !pinned), row.upstream, 0);
    row.slope += scorer_.put_gradient(row.at, hit, to_score);
    mixture.template put_gradient<true>(lower_, to_lower);
    mixture.template put_gradient<true>(upper_, to_upper);
    if (lower_.slopes) {
      row.slope += finite(mixture.slope(lower_, to_lower) + mixture.slope(upper_, to_upper));
    }
  }

  const TypewiseArgs<T>& args_;
  const bool gradient_, ticks_;
  GapScorer<T> scorer_;
  Terms<T> lower_, upper_;
  Row rows_[kTileVectors];
};

}  // namespace pytpp::PYTPP_ISA
