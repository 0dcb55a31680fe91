// What the bindings see of the CUDA kernels. Each launch returns an error's text, or null.
#pragma once

#include "arguments.h"

namespace pytpp::cuda {

// The widest recurrent layer whose gates fit in any device's shared memory.
constexpr int kMostHidden = 1024;

// The sequential part of a recurrent layer. A state is [parts, sequences, hidden].
template <class T>
struct ScanArgs {
  CellKind cell;
  bool backward;
  Index events, sequences;
  int hidden;
  const Index* offsets;
  const T *weight, *bias;  // on the state; the weight is transposed for the forward pass
  Input<T> state;
  T *outputs, *final_state, *saved;
  // Forward, the input's part of the gates. Backward, the gradients of both parts, which differ
  // only in a GRU, and the h that each event met.
  T *input_gates, *state_gates, *before;
  const T *grad_outputs, *grad_final_state;
};

template <class T>
struct RescaleArgs {
  T* values;
  Index count;
  const T* factor;
};

using Stream = void*;

struct Grid {
  Index blocks;
  int threads, shared_bytes;
};

// Makes a device current for this thread.
const char* use_device(int index);

// Why the current device cannot run these kernels, or null.
const char* check_device();

template <class T>
struct Kernels {
  static const char* launch(const MixtureArgs<T>&, Stream);
  static const char* launch(const TypewiseArgs<T>&, Stream);
  static const char* launch(const CrossEntropyArgs<T>&, Stream);
  static const char* launch(const IntegralArgs<T>&, Stream);
  static const char* launch(const ScanArgs<T>&, Stream);
  static const char* launch(const RescaleArgs<T>&, Stream);
};

}  // namespace pytpp::cuda
