// Neighbouring threads of a warp that work on one thing. Groups shuffle under their own mask, so
// they may branch apart; the threads of one group must stay together.
#pragma once

#include "cuda/value.cuh"

namespace pytpp::cuda {

constexpr int kWarp = 32, kBlock = 128;

// The least power of two that covers `items`, up to a warp.
constexpr int threads_for(Index items) {
  int threads = 1;
  while (threads < items && threads < kWarp) threads *= 2;
  return threads;
}

struct Group {
  int size, lane;
  unsigned mask;

  // `threads` is a power of two, up to a warp.
  PYTPP_INLINE explicit Group(int threads)
      : size(threads),
        lane(threadIdx.x & (threads - 1)),
        mask(0xffffffffu >> (kWarp - threads) << (threadIdx.x % kWarp - lane)) {}

  // The group's number in the grid.
  PYTPP_INLINE Index number() const {
    return (Index(blockIdx.x) * blockDim.x + threadIdx.x) >> (__ffs(size) - 1);
  }

  // Over the threads that are a multiple of `apart` away; each gets the same bits.
  template <class V>
  PYTPP_INLINE V sum(V x, int apart = 1) const {
    PYTPP_ROLLED
    for (int step = size / 2; step >= apart; step /= 2)
      x += V::of(__shfl_xor_sync(mask, x.raw, step));
    return x;
  }

  // For gradients, whose partial sums may overflow in both directions.
  template <class V>
  PYTPP_INLINE V finite_sum(V x) const {
    PYTPP_ROLLED
    for (int step = size / 2; step > 0; step /= 2) {
      x = finite(x);
      x += V::of(__shfl_xor_sync(mask, x.raw, step));
    }
    return x;
  }

  template <class V>
  PYTPP_INLINE V max(V x) const {
    PYTPP_ROLLED
    for (int step = size / 2; step > 0; step /= 2) {
      x = at_least(V::of(__shfl_xor_sync(mask, x.raw, step)), x);
    }
    return x;
  }
};

// The sum of factor * exp(exponent) over a group's terms, as total * exp(top).
template <class V>
struct Total {
  V top = kLowest<V>, total = 0;
  bool empty = true;

  PYTPP_INLINE void add(V exponent, V factor) {
    if (empty) {
      // Most threads hold one term, and need no exponential until the group is combined.
      const auto vanishes = exponent < top;
      top = select(vanishes, top, exponent), total = select(vanishes, 0, factor), empty = false;
      return;
    }
    const V higher = at_least(exponent, top);
    total = total * exp(top - higher) + factor * exp(exponent - higher);
    top = higher;
  }

  PYTPP_INLINE void combine(const Group& group) {
    const V highest = group.max(select(top == top, top, 0));  // a NaN spreads through the sum
    total = group.sum(total * exp(top - highest));
    top = highest;
  }

  PYTPP_INLINE V share(V exponent, V factor) const { return factor * exp(exponent - top) / total; }

  PYTPP_INLINE V log_over(const Total& other) const {
    return (top - other.top) + log(total / other.total);
  }
};

}  // namespace pytpp::cuda
