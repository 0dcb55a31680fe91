// The loop shared by the losses. Rows are taken a tile at a time, one row to a lane. A loss asks
// for a block of columns, overwrites it with its gradient and hands it back, so projected
// parameters never leave the cache.
#pragma once

#include "cpu/elementary.h"
#include "cpu/matrix.h"
#include "cpu/runtime.h"

namespace pytpp::PYTPP_ISA {

// One vector of rows.
template <class T>
struct Lanes {
  using V = Vec<T>;
  Index start, count;
  typename V::Mask live;  // in range, and not masked
  V upstream;             // 0 unless live

  Lanes() = default;

  PYTPP_INLINE Lanes(const Rows<T>& rows, Index first)
      : start(first),
        count(lesser(rows.count - first, V::kLanes)),
        live(V::flagged(rows.mask, start, count)),
        upstream(select(live, rows.scale * (rows.upstream ? read(rows.upstream) : 1), 0)) {}

  PYTPP_INLINE V read(const T* array) const { return V::load(array + start, count); }

  PYTPP_INLINE void write(T* array, V value) const {
    if (array) select(live, value, 0).store(array + start, count);
  }

  // Dead lanes read as 1. A negative, infinite or NaN time clears `valid`.
  PYTPP_INLINE V read_times(const T* array, bool& valid) const {
    const V t = select(live, read(array), 1);
    valid &= !any(!((t >= 0) & (t < kInfinity)));
    return t;
  }

  // Lanes outside `wanted` read as -1. A type out of range clears `valid`.
  V read_types(const Index* types, typename V::Mask wanted, Index num_types, bool& valid) const {
    V result = -1;
    for (Index i = 0; i < count; ++i) {
      if (!wanted.bits[i]) continue;
      valid &= types[start + i] >= 0 && types[start + i] < num_types;
      result.raw[i] = T(types[start + i]);
    }
    return result;
  }

  // Writes the rows' values and returns their sum.
  PYTPP_INLINE double finish(const Rows<T>& rows, V value) const {
    write(rows.out, value);
    return lane_sum(select(live, value, 0));
  }
};

template <class T>
bool wants_gradient(const Params<T>& params) {
  return params.source.grad || params.weight.grad || params.bias.grad;
}

// A projection reuses each weight over several vectors of rows; stored parameters need only one.
constexpr int kTileVectors = 4;

template <class T>
class Tile {
 public:
  using V = Vec<T>;

  static int vectors_in(const Params<T>& params) { return params.projected ? kTileVectors : 1; }

  // The weight's gradient, a padded row for each column; then the bias's.
  static Index sums_size(const Params<T>& params) {
    if (!params.weight.grad && !params.bias.grad) return 0;
    return params.columns * vectors_for<T>(params.features) + vectors_for<T>(params.columns);
  }

  Tile(const Rows<T>& rows, const Params<T>& params, Index block_columns, V* sums, Workspace& space)
      : rows_(rows), params_(params), feature_vectors_(vectors_for<T>(params.features)) {
    const Index stride = odd(vectors_in(params));
    block_ = {space.take<V>(block_columns * stride), stride};
    if (!params.projected) return;
    hidden_ = {space.take<V>(kTileVectors * V::kLanes * feature_vectors_), feature_vectors_};
    features_ = {space.take<V>(params.features * stride), stride};
    grad_features_ = {space.take<V>(params.features * stride), stride};
    if (!sums) return;
    __builtin_memset(static_cast<void*>(sums), 0, sums_size(params) * sizeof(V));
    grad_weight_ = {sums, feature_vectors_};
  }

  int vectors() const { return vectors_; }
  const Lanes<T>& lanes(int vector) const { return lanes_[vector]; }

  // The loaded columns of one vector of rows.
  Panel<T> columns(int vector) const { return block_.from(0, vector); }

  // Where the next tile's stored parameters, or their gradients, begin.
  Lookahead after(const T* array) const {
    // A longer row streams well enough, and its tile would not stay in the cache.
    constexpr Index kLongestRow = 2048;
    if (params_.projected || !array || params_.columns > kLongestRow) return {};
    return {reinterpret_cast<std::uintptr_t>(array + (lanes_[0].start + count_) * params_.columns)};
  }

  void begin(Index first) {
    count_ = lesser(rows_.count - first, vectors_in(params_) * V::kLanes);
    vectors_ = int(vectors_for<T>(count_));
    for (int i = 0; i < vectors_; ++i) lanes_[i] = Lanes<T>(rows_, first + i * V::kLanes);
    if (!params_.projected) return;
    for (Index i = 0; i < count_; ++i) {
      // A masked row may hold NaN, which would reach the weight's gradient.
      if (rows_.mask && !rows_.mask[first + i]) {
        for (Index j = 0; j < feature_vectors_; ++j) hidden_[i][j] = 0;
      } else {
        load_row(hidden_[i], params_.source.value + (first + i) * params_.features,
                 params_.features);
      }
    }
    for (int i = 0; i < vectors_; ++i) {
      load_columns(features_.from(0, i), hidden_.scalars(i * V::kLanes),
                   feature_vectors_ * V::kLanes, lanes_[i].count, params_.features);
    }
    touched_ = false;
  }

  void load(Index column, Index count) {
    if (!params_.projected) {
      return load_columns(block_, params_.source.value + stored_at(column), params_.columns, count_,
                          count);
    }
    const T* const bias = params_.bias.value ? params_.bias.value + column : nullptr;
    multiply(block_, {weights_at(column), params_.features, 1}, features_, count, vectors_,
             params_.features, {false, bias});
  }

  // Takes the loaded block as the gradient of those columns.
  void store(Index column, Index count) {
    if (!params_.projected) {
      if (!params_.source.grad) return;
      return store_columns(params_.source.grad + stored_at(column), block_, params_.columns, count_,
                           count);
    }
    // In slices, so that each is still in the first-level cache for its second product.
    constexpr Index kSlice = 96;
    for (Index done = 0; done < count; done += kSlice) {
      project_back(block_.from(done), column + done, lesser(kSlice, count - done));
    }
  }

  void end() {
    if (!params_.projected || !params_.source.grad) return;
    for (int i = 0; i < vectors_; ++i) {
      store_columns(params_.source.grad + lanes_[i].start * params_.features,
                    grad_features_.from(0, i), params_.features, lanes_[i].count, params_.features);
    }
  }

 private:
  Index stored_at(Index column) const { return lanes_[0].start * params_.columns + column; }

  const T* weights_at(Index column) const {
    return params_.weight.value + column * params_.features;
  }

  void project_back(Panel<T> grad, Index column, Index count) {
    if (params_.source.grad) {
      multiply(grad_features_, {weights_at(column), 1, params_.features}, grad, params_.features,
               vectors_, count, {touched_, nullptr});
      touched_ = true;
    }
    if (params_.weight.grad) {
      multiply(grad_weight_.from(column), grad.strided(), hidden_, count, feature_vectors_, count_,
               kAccumulate<T>);
    }
    if (!params_.bias.grad) return;
    T* const grad_bias = grad_weight_.scalars(params_.columns) + column;
    for (Index i = 0; i < count; ++i) {
      V sum = grad[i][0];
      for (int j = 1; j < vectors_; ++j) sum += grad[i][j];
      grad_bias[i] += lane_sum(sum);
    }
  }

  const Rows<T>& rows_;
  const Params<T>& params_;
  const Index feature_vectors_;
  Panel<T> block_ = {}, hidden_ = {}, features_ = {}, grad_features_ = {}, grad_weight_ = {};
  Lanes<T> lanes_[kTileVectors];
  Index count_ = 0;
  int vectors_ = 0;
  bool touched_ = false;
};

template <class T>
void write_projection_gradients(const Params<T>& params, Vec<T>* sums, int parts) {
  const Index size = Tile<T>::sums_size(params);
  for (int part = 1; part < parts; ++part) {
    for (Index i = 0; i < size; ++i) sums[i] += sums[part * size + i];
  }
  const Panel<T> total = {sums, vectors_for<T>(params.features)};
  if (params.bias.grad) store_row(params.bias.grad, total[params.columns], params.columns);
  for (Index i = 0; params.weight.grad && i < params.columns; ++i) {
    store_row(params.weight.grad + i * params.features, total[i], params.features);
  }
}

// Runs a loss over all rows. A Loss is built from (args, workspace), has the static
// block_columns(args), and has `valid` and a call operator that returns a tile's sum.
template <class Loss, class T, template <class> class Args>
Outcome run_tiles(const Args<T>& args) {
  const Rows<T>& rows = args.rows;
  const Params<T>& params = args.params;
  const Index tile_rows = Tile<T>::vectors_in(params) * Vec<T>::kLanes;
  const Index tiles = divide_up(rows.count, tile_rows);
  const double work = double(vectors_for<T>(rows.count)) * params.columns * (40 + params.features);
  const int parts = count_parts(rows.threads, tiles, work);
  const Index sums_size = Tile<T>::sums_size(params);
  Workspace shared;
  Vec<T>* const sums = sums_size ? shared.take<Vec<T>>(parts * sums_size) : nullptr;
  if (shared.failed()) return {Status::out_of_memory, 0};

  const Outcome outcome = sum_parts(parts, [&](int part) -> Outcome {
    Workspace space;
    Tile<T> tile(rows, params, Loss::block_columns(args), sums ? sums + part * sums_size : nullptr,
                 space);
    Loss loss(args, space);
    if (space.failed()) return {Status::out_of_memory, 0};
    double sum = 0;
    for (Index i = tiles * part / parts; i < tiles * (part + 1) / parts; ++i) {
      tile.begin(i * tile_rows);
      sum += loss(tile);
      if (!loss.valid) return {Status::invalid_value, 0};
      tile.end();
    }
    return {Status::ok, sum};
  });
  if (sums && outcome.status == Status::ok) write_projection_gradients(params, sums, parts);
  return outcome;
}

}  // namespace pytpp::PYTPP_ISA
