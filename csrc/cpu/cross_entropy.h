// -log softmax(logits)[type].
#pragma once

#include "cpu/tile.h"

namespace pytpp::PYTPP_ISA {

template <class T>
class CrossEntropyLoss {
 public:
  using V = Vec<T>;
  bool valid = true;

  static Index block_columns(const CrossEntropyArgs<T>& args) { return args.params.columns; }

  CrossEntropyLoss(const CrossEntropyArgs<T>& args, Workspace&) : args_(args) {}

  double operator()(Tile<T>& tile) {
    const Index types = args_.params.columns;
    const int vectors = tile.vectors();
    tile.load(0, types);
    // Each pass takes all of the tile's vectors at once: with many types it outgrows the cache.
    const Panel<T> logits = tile.columns(0);
    V top[kTileVectors], chosen[kTileVectors], total[kTileVectors];
    for (int i = 0; i < vectors; ++i) {
      const Lanes<T>& lanes = tile.lanes(i);
      lanes.read_types(args_.types, lanes.live, types, valid);
      if (!valid) return 0;
      top[i] = kLowest<V>, chosen[i] = total[i] = 0;
      for_each_target(tile, i, [&](Index lane, T& logit) { chosen[i].raw[lane] = logit; });
    }
    for (Index m = 0; m < types; ++m) {
      for (int i = 0; i < vectors; ++i) top[i] = at_least(logits[m][i], top[i]);
    }
    for (Index m = 0; m < types; ++m) {
      for (int i = 0; i < vectors; ++i) total[i] += logits[m][i] = exp(logits[m][i] - top[i]);
    }
    double sum = 0;
    for (int i = 0; i < vectors; ++i) {
      sum += tile.lanes(i).finish(args_.rows, log(total[i]) + (top[i] - chosen[i]));
    }
    if (wants_gradient(args_.params)) put_gradient(tile, total);
    return sum;
  }

 private:
  template <class Visit>
  PYTPP_INLINE void for_each_target(const Tile<T>& tile, int vector, Visit visit) const {
    const Lanes<T>& lanes = tile.lanes(vector);
    for (Index lane = 0; lane < lanes.count; ++lane) {
      if (!lanes.live.bits[lane]) continue;
      visit(lane, tile.columns(vector).scalars(args_.types[lanes.start + lane])[lane]);
    }
  }

  void put_gradient(Tile<T>& tile, const V* total) const {
    const Panel<T> weights = tile.columns(0);
    const int vectors = tile.vectors();
    V scale[kTileVectors];
    for (int i = 0; i < vectors; ++i) scale[i] = weighted(tile.lanes(i).upstream, 1 / total[i]);
    for (Index m = 0; m < args_.params.columns; ++m) {
      for (int i = 0; i < vectors; ++i) weights[m][i] = weighted(scale[i], weights[m][i]);
    }
    for (int i = 0; i < vectors; ++i) {
      const V upstream = tile.lanes(i).upstream;
      for_each_target(tile, i, [&](Index lane, T& grad) { grad -= upstream.raw[lane]; });
    }
    tile.store(0, args_.params.columns);
  }

  const CrossEntropyArgs<T>& args_;
};

}  // namespace pytpp::PYTPP_ISA
