// The arithmetic of int8 designs, on the bit patterns of INT32. Sums and products wrap round.
#ifndef COSMOTRON_INTEGER_H
#define COSMOTRON_INTEGER_H

#include <cstdint>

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
inline uint32_t i_where(uint32_t condition, uint32_t a, uint32_t b) { return condition ? a : b; }

inline uint32_t to_int32(uint32_t byte) { return uint32_t(int32_t(int8_t(byte))); }
inline uint32_t to_int8(uint32_t x) { return i_max(i_min(x, 127), uint32_t(-128)) & 0xFF; }

struct IntegerProducts {
  template <int TERMS>
  static uint32_t sum(const uint32_t (&a)[TERMS], const uint32_t (&b)[TERMS]) {
    int32_t total = 0;
    for (int i = 0; i < TERMS; ++i) total += int8_t(a[i]) * int8_t(b[i]);
    return uint32_t(total);
  }
  static uint32_t add(uint32_t a, uint32_t b) { return a + b; }
};

template <uint32_t (*COMBINE)(uint32_t, uint32_t), uint32_t NEUTRAL_>
struct IntegerRow {
  static constexpr uint32_t NEUTRAL = NEUTRAL_;

  template <int N>
  static uint32_t of(const uint32_t (&row)[N]) {
#pragma HLS inline
    uint32_t result = NEUTRAL;
    for (int col = 0; col < N; ++col) {
#pragma HLS unroll
      result = COMBINE(result, row[col]);
    }
    return result;
  }
};

using IntegerRowSum = IntegerRow<i_add, 0>;
using IntegerRowMax = IntegerRow<i_max, 0x80000000u>;

}  // namespace cosmotron

#endif
