// Stands in for csrc/cuda/kernels.cu: the same kernels, unchanged, on fibers and host memory.
#include "cuda/kernels.h"

#include <cmath>
#include <cstring>

#include "fibers.h"

#define __global__
#define PYTPP_ARGUMENT
#define __syncthreads() fibers::barrier(__COUNTER__ + 1)
#define __ffs __builtin_ffs

namespace pytpp::cuda {

using fibers::blockDim, fibers::blockIdx, fibers::gridDim, fibers::threadIdx;

template <class To, class From>
To same_bits(From from) {
  To to = {};
  std::memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

using __half = _Float16;
inline float __half2float(__half x) { return x; }
inline __half __float2half(float x) { return __half(x); }

using __nv_bfloat16 = std::uint16_t;
inline float __bfloat162float(__nv_bfloat16 x) { return same_bits<float>(std::uint32_t(x) << 16); }

inline __nv_bfloat16 __float2bfloat16(float x) {
  const auto bits = same_bits<std::uint32_t>(x);
  return std::isnan(x) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int step) {
  return same_bits<T>(fibers::shuffle_xor(mask, same_bits<std::uint64_t>(value), step));
}

template <class Item>
Item* shared_memory() {
  return static_cast<Item*>(fibers::shared_memory());
}

template <class... Arguments>
const char* start(void (*kernel)(Arguments...), Grid grid, Stream, Arguments... arguments) {
  return fibers::run_grid(grid.blocks, grid.threads, grid.shared_bytes,
                          [&] { kernel(arguments...); });
}

const char* use_device(int index) {
  return index < 0 ? nullptr : "the host build takes CPU tensors";
}
const char* check_device() { return nullptr; }

}  // namespace pytpp::cuda

#include "cuda/dispatch.cuh"
