// The CUDA runtime under the kernels.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include "cuda/kernels.h"

// Lets a kernel refer to its argument without first copying it for each thread.
#define PYTPP_ARGUMENT __grid_constant__

namespace pytpp::cuda {

template <class Item>
__device__ __forceinline__ Item* shared_memory() {
  extern __shared__ double memory[];
  return reinterpret_cast<Item*>(memory);
}

inline const char* describe(cudaError_t error) {
  if (error == cudaSuccess) return nullptr;
  cudaGetLastError();  // or it would be reported again by the next call
  return cudaGetErrorString(error);
}

template <class... Arguments>
const char* start(void (*kernel)(Arguments...), Grid grid, Stream stream, Arguments... arguments) {
  if (grid.blocks == 0) return nullptr;
  if (grid.blocks > 0x7fffffff) return "too many rows for one launch";
  void* addresses[] = {&arguments...};
  return describe(cudaLaunchKernel(reinterpret_cast<const void*>(kernel),
                                   dim3(unsigned(grid.blocks)), dim3(grid.threads), addresses,
                                   grid.shared_bytes, static_cast<cudaStream_t>(stream)));
}

}  // namespace pytpp::cuda

#include "cuda/dispatch.cuh"

namespace pytpp::cuda {

const char* use_device(int index) { return describe(cudaSetDevice(index)); }

const char* check_device() {
  cudaFuncAttributes attributes;
  return describe(cudaFuncGetAttributes(&attributes, rescale_kernel<float>));
}

}  // namespace pytpp::cuda
