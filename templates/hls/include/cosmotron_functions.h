// Rounding, powers and approximated functions of FP32 bit patterns. Results equal those of the RTL
// and of the numpy model bit for bit.
#ifndef COSMOTRON_FUNCTIONS_H
#define COSMOTRON_FUNCTIONS_H

#include "cosmotron_arith.h"
#include "cosmotron_tables.h"

namespace cosmotron {
namespace arith {

// |x| in fixed point, truncated; the largest such number if it does not fit.
template <int WHOLE_BITS, int FRACTION_BITS>
uint32_t fixed_magnitude(Single x) {
  if (x.field() >= Single::kBias + WHOLE_BITS) return (1u << (WHOLE_BITS + FRACTION_BITS)) - 1;
  const int left = x.last_place() + FRACTION_BITS;
  return left >= 0 ? x.significand() << left : uint32_t(shift_right(x.significand(), -left));
}

// A table's value at `position`, whose low OFFSET_BITS lie within a piece.
template <int OFFSET_BITS, int PIECES>
int64_t evaluate(const Parabola (&table)[PIECES], uint32_t position) {
  constexpr int64_t kPiece = 1 << OFFSET_BITS;
  const Parabola parabola = table[position >> OFFSET_BITS];
  const int64_t offset = (position & (kPiece - 1)) - kPiece / 2;
  const int64_t secant = parabola.slope + (parabola.curve * offset >> (OFFSET_BITS - 1));
  return parabola.value * kPiece + secant * offset;
}

template <int PIECES>
uint32_t logarithm(Single x, const Parabola (&table)[PIECES], int64_t log_of_two) {
  if (x.zero()) return infinity(true);
  if (x.nan() || x.negative()) return Single::kNan;
  if (x.special()) return x.bits;
  // x is 2^power times a number from 0.75 to 1.5, which `reduced` holds with 24 fraction bits.
  const int top = top_bit(x.significand());
  const uint32_t significand = x.significand() << (23 - top), halved = significand >> 22 & 1;
  const uint32_t reduced = halved ? significand : significand << 1;
  const int power = x.last_place() + top + int(halved);
  const int64_t total = power * log_of_two + evaluate<kLogOffsetBits>(table, reduced - kLogStart);
  return round_and_pack(total < 0, uint64_t(total < 0 ? -total : total), -kLogPoint);
}

}  // namespace arith

inline uint32_t f_round(uint32_t a) {
  using namespace arith;
  const Single x{a};
  if (x.last_place() >= 0) return canonical(a);
  if (x.field() < Single::kBias) {
    constexpr uint32_t kHalf = 0x3F000000;
    return Single::with_sign(x.negative(), truth(x.magnitude() > kHalf));
  }
  const uint32_t below_point = (1u << -x.last_place()) - 1;
  const uint32_t odd = x.significand() >> -x.last_place() & 1;
  return (a + (below_point >> 1) + odd) & ~below_point;
}

inline uint32_t f_ldexp(uint32_t a, uint32_t b) {
  using namespace arith;
  const Single x{a}, n{b};
  if (unordered(a, b)) return Single::kNan;
  if (x.special()) return a;
  const int steps = int(fixed_magnitude<9, 0>(n));
  const int last_place = x.last_place() + (n.negative() ? -steps : steps);
  return round_and_pack(x.negative(), x.significand(), last_place);
}

inline uint32_t f_exp2(uint32_t a) {
  using namespace arith;
  const Single x{a};
  if (x.nan()) return Single::kNan;
  // x + 256, with 23 fraction bits: 8 choose a straight piece, and 15 are the offset along it.
  const uint32_t magnitude = fixed_magnitude<8, 23>(x);
  const uint32_t fixed = (256u << 23) + (x.negative() ? 0 - magnitude : magnitude);
  const uint32_t piece = fixed >> 15 & 0xFF, offset = fixed & 0x7FFF;
  const uint32_t start = kExp2Table[piece], rise = kExp2Table[piece + 1] - start;
  return round_and_pack(false, start + (rise * offset >> 15), int(fixed >> 23) - 256 - 23);
}

inline uint32_t f_log(uint32_t a) {
  return arith::logarithm(arith::Single{a}, arith::kLogTable, arith::kLogOfTwo);
}

inline uint32_t f_log2(uint32_t a) {
  return arith::logarithm(arith::Single{a}, arith::kLog2Table, arith::kLog2OfTwo);
}

inline uint32_t f_erf(uint32_t a) {
  using namespace arith;
  const Single x{a};
  if (x.nan()) return Single::kNan;
  if (x.field() > Single::kBias + 1) return Single::with_sign(x.negative(), kOne);
  // The exponent chooses a section of the table. The numbers from 2 to 4 have two.
  const int section = x.field() < kErfLowestField ? x.field() > 0 : x.field() - kErfLowestField + 1;
  const uint32_t fraction = a & 0x7FFFFF;
  const uint32_t within = x.field() > Single::kBias ? fraction << 1 : fraction;
  const int64_t value = evaluate<kErfOffsetBits>(kErfTable, uint32_t(section) << 23 | within);
  const int exponent = x.field() < Single::kBias ? x.last_place() + 23 : -1;
  return round_and_pack(x.negative(), uint64_t(value), exponent - kErfPoint);
}

}  // namespace cosmotron

#endif  // COSMOTRON_FUNCTIONS_H
