// Integer arithmetic, on the bit patterns of INT32. Sums and products wrap round.
#ifndef COSMOTRON_INTEGER_H
#define COSMOTRON_INTEGER_H

#include "cosmotron_arith.h"
#include "cosmotron_vector.h"

namespace cosmotron {

inline uint32_t i_add(uint32_t a, uint32_t b) { return a + b; }
inline uint32_t i_sub(uint32_t a, uint32_t b) { return a - b; }
inline uint32_t i_mul(uint32_t a, uint32_t b) { return a * b; }
inline uint32_t i_neg(uint32_t x) { return 0 - x; }
inline uint32_t i_abs(uint32_t x) { return int32_t(x) < 0 ? 0 - x : x; }
inline uint32_t i_lt(uint32_t a, uint32_t b) { return int32_t(a) < int32_t(b); }
inline uint32_t i_le(uint32_t a, uint32_t b) { return int32_t(a) <= int32_t(b); }
inline uint32_t i_eq(uint32_t a, uint32_t b) { return a == b; }
inline uint32_t i_ne(uint32_t a, uint32_t b) { return a != b; }
inline uint32_t i_max(uint32_t a, uint32_t b) { return i_lt(a, b) ? b : a; }
inline uint32_t i_min(uint32_t a, uint32_t b) { return i_lt(a, b) ? a : b; }
inline uint32_t i_shr(uint32_t x, uint32_t n) { return int32_t(x) >> i_min(i_max(n, 0), 31); }
inline uint32_t i_where(uint32_t condition, uint32_t a, uint32_t b) { return condition ? a : b; }

template <int BITS, bool SIGNED>
struct Integer {
  static constexpr int64_t kLargest = (int64_t(1) << (BITS - SIGNED)) - 1;
  static constexpr int64_t kLowest = SIGNED ? -kLargest - 1 : 0;
  static constexpr uint32_t kMask = uint32_t(kLargest - kLowest);

  static int32_t value(uint32_t bits) { return int32_t(((bits - kLowest) & kMask) + kLowest); }

  static uint32_t saturate(int64_t x) {
    return uint32_t(x < kLowest ? kLowest : x > kLargest ? kLargest : x) & kMask;
  }

  // From FP32, to nearest even. NaN gives 0.
  static uint32_t encode(uint32_t bits) {
    const arith::Single x{bits};
    if (x.nan()) return 0;
    // With a guard and a sticky bit. From 2^40 on, every format has saturated.
    const int left = (x.last_place() < 17 ? x.last_place() : 17) + 2;
    const uint64_t significand = x.significand();
    const uint64_t fixed =
        left < 0 ? arith::shift_right_sticky(significand, -left) : significand << left;
    const int64_t magnitude = int64_t(fixed >> 2) + ((fixed & 2) && (fixed & 5));
    return saturate(x.negative() ? -magnitude : magnitude);
  }

  static uint32_t decode(uint32_t bits) { return from_integer(value(bits)); }

  // For a matrix unit whose other operand is a float.
  template <int E, int F>
  static uint32_t widen(uint32_t bits) { return from_integer<E, F>(value(bits)); }
  static uint32_t scale(uint32_t) { return kScaleBias; }
};

template <int BITS>
using Int = Integer<BITS, true>;
template <int BITS>
using Uint = Integer<BITS, false>;

template <class A, class B>
struct IntegerProducts {
  template <int TERMS>
  static uint32_t sum(const uint32_t (&a)[TERMS], const uint32_t (&b)[TERMS]) {
    uint32_t total = 0;
    for (int i = 0; i < TERMS; ++i) total += uint32_t(int64_t(A::value(a[i])) * B::value(b[i]));
    return total;
  }
  static uint32_t add(uint32_t a, uint32_t b) { return i_add(a, b); }
};

using IntegerRowSum = RowTree<i_add, 0>;
using IntegerRowMax = RowTree<i_max, 0x80000000u>;

}  // namespace cosmotron

#endif
