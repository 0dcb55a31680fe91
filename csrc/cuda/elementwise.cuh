// Kernels with a thread for each element.
#pragma once

#include "cuda/kernels.h"
#include "cuda/row.cuh"
#include "likelihood.h"

namespace pytpp::cuda {

// The cumulative hazard of one component.
template <template <class> class Family, class T>
__global__ void integral_kernel(const PYTPP_ARGUMENT IntegralArgs<T> args) {
  using V = Value<T>;
  using F = Family<V>;
  const Index i = Group(1).number();
  if (i >= args.rows.count) return;
  const V t = read(args.t.value, i), poison = is_time(t) ? 0 : kNotANumber;
  const F family =
      make_family<F>([&](int row) PYTPP_INLINED { return read(args.theta[row - 1].value, i); });
  const auto term = family.survival(make_gap(t));
  write(args.rows.out, i, poison - term.exponent);
  const V upstream = poison + where_finite(term.exponent, -upstream_of(args.rows, i));
  write(args.t.grad, i, weighted(upstream, term.slope));
  each<F::kParameters>([&](auto j) PYTPP_INLINED {
    write(args.theta[j].grad, i, weighted(upstream, term.grad[j]));
  });
}

// The factor is nearly always 1, which only the device can know without a wait.
template <class T>
__global__ void rescale_kernel(const RescaleArgs<T> args) {
  const T factor = *args.factor;
  if (factor == 1) return;
  const Index stride = Index(gridDim.x) * blockDim.x;
  for (Index i = Group(1).number(); i < args.count; i += stride) args.values[i] *= factor;
}

}  // namespace pytpp::cuda
