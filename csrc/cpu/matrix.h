// Small matrices in cache: products, and copies between scalars and vectors.
#pragma once

#include "cpu/vector.h"

namespace pytpp::PYTPP_ISA {

// A read-only matrix of scalars.
template <class T>
struct Strided {
  const T* data;
  Index row_stride, column_stride;
};

// A matrix whose rows are whole vectors.
template <class T>
struct Panel {
  Vec<T>* data;
  Index stride;  // in vectors

  Vec<T>* operator[](Index row) const { return data + row * stride; }
  Panel from(Index row, Index vector = 0) const { return {(*this)[row] + vector, stride}; }
  T* scalars(Index row = 0) const { return reinterpret_cast<T*>((*this)[row]); }
  Strided<T> strided() const { return {scalars(), stride * Vec<T>::kLanes, 1}; }
  Strided<T> transposed() const { return {scalars(), 1, stride * Vec<T>::kLanes}; }
};

// An odd stride spreads a column over all the sets of the cache.
constexpr Index odd(Index vectors) { return vectors | 1; }

template <class T>
constexpr Index vectors_for(Index scalars) {
  return divide_up(scalars, Vec<T>::kLanes);
}

template <class T>
PYTPP_INLINE void load_row(Vec<T>* to, const T* from, Index count) {
  for (Index i = 0; i < count; i += Vec<T>::kLanes) *to++ = Vec<T>::load(from + i, count - i);
}

template <class T>
PYTPP_INLINE void store_row(T* to, const Vec<T>* from, Index count) {
  for (Index i = 0; i < count; i += Vec<T>::kLanes) from++->store(to + i, count - i);
}

template <class T>
PYTPP_INLINE void load_square(Panel<T> to, const T* from, Index row_stride, Index rows,
                              Index columns) {
  Vec<T> square[Vec<T>::kLanes];
#pragma GCC unroll 16
  for (int i = 0; i < Vec<T>::kLanes; ++i, from += i < rows ? row_stride : 0) {
    square[i] = i < rows ? Vec<T>::load(from, columns) : 0;
  }
  transpose(square);
#pragma GCC unroll 16
  for (int i = 0; i < Vec<T>::kLanes; ++i) {
    if (i < columns) *to[i] = square[i];
  }
}

template <class T>
PYTPP_INLINE void store_square(T* to, Panel<T> from, Index row_stride, Index rows, Index columns) {
  Vec<T> square[Vec<T>::kLanes];
#pragma GCC unroll 16
  for (int i = 0; i < Vec<T>::kLanes; ++i) square[i] = i < columns ? *from[i] : 0;
  transpose(square);
#pragma GCC unroll 16
  for (int i = 0; i < Vec<T>::kLanes; ++i, to += i < rows ? row_stride : 0) {
    if (i < rows) square[i].store(to, columns);
  }
}

// to[column][0] takes, in its lanes, that column of up to kLanes rows.
template <class T>
void load_columns(Panel<T> to, const T* from, Index row_stride, Index rows, Index columns) {
  constexpr int kLanes = Vec<T>::kLanes;
  Index i = 0;
  for (; rows == kLanes && i + kLanes <= columns; i += kLanes) {
    load_square(to.from(i), from + i, row_stride, kLanes, kLanes);
  }
  for (; i < columns; i += kLanes) load_square(to.from(i), from + i, row_stride, rows, columns - i);
}

// The inverse of load_columns.
template <class T>
void store_columns(T* to, Panel<T> from, Index row_stride, Index rows, Index columns) {
  constexpr int kLanes = Vec<T>::kLanes;
  Index i = 0;
  for (; rows == kLanes && i + kLanes <= columns; i += kLanes) {
    store_square(to + i, from.from(i), row_stride, kLanes, kLanes);
  }
  for (; i < columns; i += kLanes)
    store_square(to + i, from.from(i), row_stride, rows, columns - i);
}

// What a product is added to.
template <class T>
struct Addend {
  bool target;            // what the target holds
  const T* for_each_row;  // else one scalar a row, if there are any
};

template <class T>
constexpr Addend<T> kOverwrite = {false, nullptr};
template <class T>
constexpr Addend<T> kAccumulate = {true, nullptr};

// Height rows by Width vectors of a product, held in registers.
template <int Height, int Width, class T>
__attribute__((noinline)) void multiply_block(Panel<T> target, Strided<T> left, Panel<T> right,
                                              Index depth, Addend<T> addend) {
  using V = Vec<T>;
  V sums[Height][Width];
#pragma GCC unroll 12
  for (int i = 0; i < Height; ++i) {
    const V start = V::broadcast(addend.for_each_row ? addend.for_each_row[i] : 0);
#pragma GCC unroll 4
    for (int j = 0; j < Width; ++j) sums[i][j] = start;
  }
  for (Index k = 0; k < depth; ++k) {
    const T* const column = left.data + k * left.column_stride;
    V row[Width];
#pragma GCC unroll 4
    for (int j = 0; j < Width; ++j) row[j] = right[k][j];
#pragma GCC unroll 12
    for (int i = 0; i < Height; ++i) {
      const V scalar = V::broadcast(column[i * left.row_stride]);
#pragma GCC unroll 4
      for (int j = 0; j < Width; ++j) sums[i][j] += scalar * row[j];
    }
  }
#pragma GCC unroll 12
  for (int i = 0; i < Height; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < Width; ++j) {
      target[i][j] = addend.target ? target[i][j] + sums[i][j] : sums[i][j];
    }
  }
}

// A strip Width vectors wide, in blocks of at most Height rows.
template <int Width, int Height, class T>
PYTPP_INLINE void multiply_strip(Panel<T> target, Strided<T> left, Panel<T> right, Index rows,
                                 Index depth, Addend<T> addend) {
  // A last block of one or two rows would wait on its own results, so share the rows out.
  for (; rows == Height || rows > Height + (Height > 3 ? 2 : 0); rows -= Height) {
    multiply_block<Height, Width>(target, left, right, depth, addend);
    if (rows == Height) return;
    target = target.from(Height);
    left.data += Height * left.row_stride;
    if (addend.for_each_row) addend.for_each_row += Height;
  }
  if constexpr (Height > 1)
    multiply_strip<Width, Height - 1>(target, left, right, rows, depth, addend);
}

// target[rows, vectors] = left[rows, depth] * right[depth, vectors] + addend.
template <class T>
void multiply(Panel<T> target, Strided<T> left, Panel<T> right, Index rows, Index vectors,
              Index depth, Addend<T> addend) {
  constexpr bool kRoomy = kRegisters == 32;
  for (Index done = 0, width; done < vectors; done += width) {
    const Index left_over = vectors - done;
    width = kRoomy ? (left_over == 5 || left_over == 6 ? 3 : lesser(left_over, 4))
                   : (left_over == 4 ? 2 : lesser(left_over, 3));
    const Panel<T> to = target.from(0, done), from = right.from(0, done);
    if (width == 1) multiply_strip<1, 8>(to, left, from, rows, depth, addend);
    if (width == 2) multiply_strip<2, kRoomy ? 8 : 6>(to, left, from, rows, depth, addend);
    if (width == 3) multiply_strip<3, kRoomy ? 8 : 4>(to, left, from, rows, depth, addend);
    if constexpr (kRoomy) {
      if (width == 4) multiply_strip<4, 6>(to, left, from, rows, depth, addend);
    }
  }
}

}  // namespace pytpp::PYTPP_ISA
