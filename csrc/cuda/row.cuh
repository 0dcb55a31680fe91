// One row of an operation with one value a row.
#pragma once

#include "cuda/group.cuh"

namespace pytpp::cuda {

// Consecutive parameters and their gradients, which may be the same memory: a thread reads a
// parameter for the last time before it writes that gradient.
template <class T>
struct Columns {
  using V = Value<T>;
  const Params<T>& params;
  Index start;

  PYTPP_INLINE bool wants_gradient() const { return params.source.grad; }

  PYTPP_INLINE V operator[](Index i) const {
    const T* const values = params.source.value;
    if constexpr (sizeof(T) == 4) {
      if (params.storage == Storage::half) {
        return V::of(__half2float(reinterpret_cast<const __half*>(values)[start + i]));
      }
      if (params.storage == Storage::bfloat16) {
        return V::of(__bfloat162float(reinterpret_cast<const __nv_bfloat16*>(values)[start + i]));
      }
    }
    return read(values, start + i);
  }

  PYTPP_INLINE void put_gradient(Index i, V grad) const {
    T* const grads = params.source.grad;
    if (!grads) return;
    if constexpr (sizeof(T) == 4) {
      if (params.storage == Storage::half) {
        reinterpret_cast<__half*>(grads)[start + i] = __float2half(grad.raw);
        return;
      }
      if (params.storage == Storage::bfloat16) {
        reinterpret_cast<__nv_bfloat16*>(grads)[start + i] = __float2bfloat16(grad.raw);
        return;
      }
    }
    grads[start + i] = grad.raw;
  }

  PYTPP_INLINE void fill_gradient(const Group& group, Index count, V grad) const {
    PYTPP_ROLLED
    for (Index i = group.lane; i < count; i += group.size) put_gradient(i, grad);
  }
};

template <class T>
PYTPP_INLINE Value<T> upstream_of(const Rows<T>& rows, Index row) {
  const Value<T> scale = rows.scale;
  return rows.upstream ? scale * read(rows.upstream, row * rows.upstream_stride) : scale;
}

template <class V>
PYTPP_INLINE bool is_time(V t) {
  return t.raw >= 0 && any(t < kInfinity);
}

// Settles a row that is masked, with zeros, or invalid, with NaN: a kernel cannot raise an error.
// Returns false for any other row.
template <class T>
PYTPP_INLINE bool settled(const Rows<T>& rows, const Params<T>& params, const Group& group,
                          Index row, bool valid, T* first_grad = nullptr,
                          T* second_grad = nullptr) {
  const bool live = flagged(rows.mask, row);
  if (live && valid) return false;
  const Value<T> filler = live ? kNotANumber : 0;
  Columns<T>{params, row * params.columns}.fill_gradient(group, params.columns, filler);
  if (group.lane == 0) {
    write(rows.out, row, filler), write(first_grad, row, filler), write(second_grad, row, filler);
  }
  return true;
}

}  // namespace pytpp::cuda
