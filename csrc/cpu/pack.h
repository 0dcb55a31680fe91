// Several vectors as one value. A formula is a long chain of dependent instructions, and the
// processor cannot look far enough ahead to overlap two of them; in a pack their steps alternate.
//
// A pack is two halves rather than an array, which GCC would keep in memory.
#pragma once

#include "cpu/vector.h"

namespace pytpp::PYTPP_ISA {

template <class Half>
struct Pair {
  using Scalar = typename Half::Scalar;

  struct Mask {
    typename Half::Mask low, high;

    friend PYTPP_INLINE Mask operator&(Mask a, Mask b) { return {a.low & b.low, a.high & b.high}; }
    friend PYTPP_INLINE Mask operator|(Mask a, Mask b) { return {a.low | b.low, a.high | b.high}; }
    friend PYTPP_INLINE Mask operator!(Mask a) { return {!a.low, !a.high}; }
    friend PYTPP_INLINE bool any(Mask mask) { return any(mask.low | mask.high); }

    friend PYTPP_INLINE Pair select(Mask mask, Pair yes, Pair no) {
      return {select(mask.low, yes.low, no.low), select(mask.high, yes.high, no.high)};
    }
  };

  Half low, high;

  Pair() = default;
  PYTPP_INLINE Pair(Half first, Half second) : low(first), high(second) {}
  PYTPP_INLINE Pair(double value) : low(value), high(value) {}
  PYTPP_INLINE explicit Pair(Vec<Scalar> vector) : low(vector), high(vector) {}

  friend PYTPP_INLINE Pair operator+(Pair a, Pair b) { return {a.low + b.low, a.high + b.high}; }
  friend PYTPP_INLINE Pair operator-(Pair a, Pair b) { return {a.low - b.low, a.high - b.high}; }
  friend PYTPP_INLINE Pair operator*(Pair a, Pair b) { return {a.low * b.low, a.high * b.high}; }
  friend PYTPP_INLINE Pair operator/(Pair a, Pair b) { return {a.low / b.low, a.high / b.high}; }
  friend PYTPP_INLINE Pair operator-(Pair a) { return {-a.low, -a.high}; }
  PYTPP_INLINE void operator+=(Pair other) { *this = *this + other; }
  PYTPP_INLINE void operator-=(Pair other) { *this = *this - other; }
  PYTPP_INLINE void operator*=(Pair other) { *this = *this * other; }
  friend PYTPP_INLINE Mask operator<(Pair a, Pair b) { return {a.low < b.low, a.high < b.high}; }
  friend PYTPP_INLINE Mask operator>(Pair a, Pair b) { return {a.low > b.low, a.high > b.high}; }
  friend PYTPP_INLINE Mask operator==(Pair a, Pair b) { return {a.low == b.low, a.high == b.high}; }
  friend PYTPP_INLINE Pair abs(Pair x) { return {abs(x.low), abs(x.high)}; }

  friend PYTPP_INLINE Pair at_least(Pair x, Pair bound) {
    return {at_least(x.low, bound.low), at_least(x.high, bound.high)};
  }

  friend PYTPP_INLINE Pair at_most(Pair x, Pair bound) {
    return {at_most(x.low, bound.low), at_most(x.high, bound.high)};
  }
};

template <class T, int N>
struct Packing {
  using Halves = Packing<T, N / 2>;
  using Type = Pair<typename Halves::Type>;

  // Items `first`, `first + 1` and so on of an array; any past `last` repeat that one.
  static PYTPP_INLINE Type load(const Vec<T>* items, Index stride, Index first, Index last) {
    return {Halves::load(items, stride, first, last),
            Halves::load(items, stride, first + N / 2, last)};
  }

  static PYTPP_INLINE void store(Vec<T>* items, Index stride, Type pack) {
    Halves::store(items, stride, pack.low);
    Halves::store(items + N / 2 * stride, stride, pack.high);
  }

  static PYTPP_INLINE Vec<T> sum(Type pack) { return Halves::sum(pack.low + pack.high); }
  static PYTPP_INLINE Vec<T> max(Type pack) { return Halves::max(at_least(pack.low, pack.high)); }
};

template <class T>
struct Packing<T, 1> {
  using Type = Vec<T>;

  static PYTPP_INLINE Type load(const Type* items, Index stride, Index first, Index last) {
    return items[lesser(first, last) * stride];
  }

  static PYTPP_INLINE void store(Type* items, Index, Type vector) { *items = vector; }
  static PYTPP_INLINE Type sum(Type vector) { return vector; }
  static PYTPP_INLINE Type max(Type vector) { return vector; }
};

}  // namespace pytpp::PYTPP_ISA
