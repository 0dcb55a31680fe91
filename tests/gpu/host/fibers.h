// Runs a CUDA block on the host, with a fiber for each thread. A fiber runs until it must wait, so
// a missing barrier shows as a wrong result, and a barrier or shuffle that some thread never
// reaches as a deadlock.
//
// PYTPP_HOST_REVERSE=1 runs the threads last to first. PYTPP_HOST_SKIP_BARRIER=n ignores the
// kernels' n-th call site of __syncthreads(), to show that the tests would notice.
#pragma once

#include <cstdint>
#include <functional>

namespace fibers {

struct Coordinate {
  unsigned x;
};

extern thread_local Coordinate threadIdx, blockIdx, blockDim, gridDim;

// Returns an error's text, or null.
const char* run_grid(long blocks, int threads, int shared_bytes,
                     const std::function<void()>& kernel);

void* shared_memory();
void barrier(int site);
std::uint64_t shuffle_xor(unsigned mask, std::uint64_t bits, int step);

}  // namespace fibers
