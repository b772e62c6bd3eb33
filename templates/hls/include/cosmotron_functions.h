// Powers and approximated functions of FP32 bit patterns. Results equal those of the RTL and of the
// numpy model bit for bit.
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

}  // namespace arith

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

}  // namespace cosmotron

#endif  // COSMOTRON_FUNCTIONS_H
