// Chooses each call's kernel and grid. The including file supplies CUDA's built-ins,
// PYTPP_ARGUMENT, shared_memory<Item>() and start(kernel, grid, stream, arguments...).
#pragma once

#include "cuda/cross_entropy.cuh"
#include "cuda/elementwise.cuh"
#include "cuda/mixture.cuh"
#include "cuda/recurrent.cuh"
#include "cuda/typewise.cuh"
#include "families/families.h"

namespace pytpp::cuda {

// Float64 has no separate kernels without derivatives in time, which shortens the build.
template <class T>
constexpr bool kAlwaysTimed = sizeof(T) == 8;

inline Grid grid_for(Index rows, int threads_a_row) {
  return {(rows * threads_a_row + kBlock - 1) / kBlock, kBlock, 0};
}

template <template <class> class F, class T>
const char* start_family(Tag<F>, const MixtureArgs<T>& args, Stream stream) {
  void (*const kernels[2][2])(MixtureArgs<T>, int) = {
      {mixture_kernel<F, T, false, kAlwaysTimed<T>>, mixture_kernel<F, T, false, true>},
      {mixture_kernel<F, T, true, kAlwaysTimed<T>>, mixture_kernel<F, T, true, true>}};
  const bool in_cell = args.quantity == Quantity::log_mass || args.gaps.resolution > 0;
  auto kernel = kernels[in_cell][args.gaps.t.grad || args.width.grad];
  if (args.quantity == Quantity::log_hazard) kernel = hazard_kernel<F, T>;
  const int threads = threads_for(args.gaps.components);
  return start(kernel, grid_for(args.rows.count, threads), stream, args, threads);
}

template <template <class> class F, class T>
const char* start_family(Tag<F>, const TypewiseArgs<T>& args, Stream stream) {
  void (*const kernels[2][2])(TypewiseArgs<T>, int, int) = {
      {typewise_kernel<F, T, false, kAlwaysTimed<T>>, typewise_kernel<F, T, false, true>},
      {typewise_kernel<F, T, true, kAlwaysTimed<T>>, typewise_kernel<F, T, true, true>}};
  const int group = threads_for(args.gaps.components), team = threads_for(group * args.num_types);
  return start(kernels[args.gaps.resolution > 0][args.gaps.t.grad != nullptr],
               grid_for(args.rows.count, team), stream, args, team, group);
}

template <class T>
const char* Kernels<T>::launch(const MixtureArgs<T>& args, Stream stream) {
  return with_family(args.gaps.family, [&](auto tag) { return start_family(tag, args, stream); });
}

template <class T>
const char* Kernels<T>::launch(const TypewiseArgs<T>& args, Stream stream) {
  return with_family(args.gaps.family, [&](auto tag) { return start_family(tag, args, stream); });
}

template <class T>
const char* Kernels<T>::launch(const CrossEntropyArgs<T>& args, Stream stream) {
  const int threads = threads_for(args.params.columns);
  return start(cross_entropy_kernel<T>, grid_for(args.rows.count, threads), stream, args, threads);
}

template <class T>
const char* Kernels<T>::launch(const IntegralArgs<T>& args, Stream stream) {
  auto kernel = integral_kernel<Gompertz, T>;
  if (args.family == Family::expdecay) kernel = integral_kernel<ExpDecay, T>;
  return start(kernel, grid_for(args.rows.count, 1), stream, args);
}

template <class Cell, class T>
const char* start_cell(Cell, const ScanArgs<T>& args, Stream stream) {
  constexpr int kMostThreads = 256;
  const int warps = (args.hidden + kWarp - 1) / kWarp;
  const int rows = Cell::kStates + (args.backward ? Cell::kGates : 1);
  const Grid grid = {args.sequences, args.hidden < kMostThreads ? warps * kWarp : kMostThreads,
                     int(rows * args.hidden * sizeof(T))};
  auto kernel = scan_forward_kernel<Cell, T>;
  if (args.backward) kernel = scan_backward_kernel<Cell, T>;
  return start(kernel, grid, stream, args);
}

template <class T>
const char* Kernels<T>::launch(const ScanArgs<T>& args, Stream stream) {
  return with_cell(args.cell, [&](auto cell) { return start_cell(cell, args, stream); });
}

template <class T>
const char* Kernels<T>::launch(const RescaleArgs<T>& args, Stream stream) {
  constexpr Index kEnoughToFillADevice = 1 << 19;
  const Index threads = args.count < kEnoughToFillADevice ? args.count : kEnoughToFillADevice;
  return start(rescale_kernel<T>, grid_for(threads, 1), stream, args);
}

template struct Kernels<float>;
template struct Kernels<double>;

}  // namespace pytpp::cuda
