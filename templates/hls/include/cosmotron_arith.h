// Floating-point arithmetic on bit patterns, in integers only. Every loop has a fixed trip count.
// Results equal those of the RTL and of the numpy model bit for bit: rounding is to nearest even,
// subnormals work, and every NaN result is canonical.
#ifndef COSMOTRON_ARITH_H
#define COSMOTRON_ARITH_H

#include <cstdint>

namespace cosmotron {
namespace arith {

// A number with E exponent bits and F fraction bits. If finite, it is significand * 2^last_place.
template <int E, int F>
struct Float {
  static constexpr int kBias = (1 << (E - 1)) - 1;
  static constexpr uint32_t kSign = 1u << (E + F);
  static constexpr uint32_t kInfinity = ((1u << E) - 1) << F;
  static constexpr uint32_t kNan = kInfinity | 1u << (F - 1);

  uint32_t bits;

  static uint32_t with_sign(bool negative, uint32_t magnitude) {
    return uint32_t(negative) << (E + F) | magnitude;
  }
  bool negative() const { return bits & kSign; }
  uint32_t magnitude() const { return bits & (kSign - 1); }
  bool zero() const { return magnitude() == 0; }
  // E4M3 has no infinities, and only its largest magnitude is NaN.
  bool special() const { return magnitude() >= (E == 4 ? kSign - 1 : kInfinity); }
  bool nan() const { return special() && magnitude() != kInfinity; }
  int field() const { return int(magnitude() >> F); }
  int last_place() const { return (field() ? field() : 1) - kBias - F; }
  uint32_t significand() const { return (bits & ((1u << F) - 1)) | uint32_t(field() != 0) << F; }
};

using Single = Float<8, 23>;
constexpr uint32_t kOne = 0x3F800000;

inline int top_bit(uint64_t value) {
  int position = 0;
  for (int step = 32; step > 0; step /= 2) {
    if (value >> (position + step)) position += step;
  }
  return position;
}

inline uint64_t shift_right(uint64_t value, int distance) {
  return distance < 64 ? value >> distance : 0;
}

// The lowest bit is also set if a set bit falls off.
inline uint64_t shift_right_sticky(uint64_t value, int distance) {
  if (distance >= 64) return value != 0;
  return value >> distance | uint64_t((value & ((uint64_t(1) << distance) - 1)) != 0);
}

// The number nearest magnitude * 2^last_place.
template <int E = 8, int F = 23>
uint32_t round_and_pack(bool negative, uint64_t magnitude, int last_place) {
  using Result = Float<E, F>;
  if (magnitude == 0) return Result::with_sign(negative, 0);
  int field = top_bit(magnitude) + last_place + Result::kBias;
  if (field >= (1 << E) - 1) return Result::with_sign(negative, Result::kInfinity);
  if (field < 1) field = 1;
  const int excess = field - Result::kBias - F - 2 - last_place;  // keeps guard and sticky bits
  const uint32_t kept =
      uint32_t(excess > 0 ? shift_right_sticky(magnitude, excess) : magnitude << -excess);
  const bool up = (kept & 2) && (kept & 5);
  // The hidden bit adds the missing 1 to the exponent field.
  return Result::with_sign(negative, (uint32_t(field - 1) << F) + (kept >> 2) + up);
}

inline uint32_t canonical(uint32_t x) {
  if (Single{x}.nan()) return Single::kNan;
  return x;
}

inline uint32_t infinity(bool negative) { return Single::with_sign(negative, Single::kInfinity); }

inline uint32_t truth(bool holds) { return holds ? kOne : 0; }

inline bool unordered(uint32_t a, uint32_t b) { return Single{a}.nan() || Single{b}.nan(); }

// Orders numbers as their values do, with -0 below +0.
inline uint32_t rank(uint32_t x) { return Single{x}.negative() ? ~x : x | Single::kSign; }

inline bool equal(uint32_t a, uint32_t b) {
  return !unordered(a, b) && (a == b || Single{a | b}.zero());
}

// |x| in fixed point, truncated; the largest such number if it does not fit.
template <int WHOLE_BITS, int FRACTION_BITS>
uint32_t fixed_magnitude(Single x) {
  if (x.field() >= Single::kBias + WHOLE_BITS) return (1u << (WHOLE_BITS + FRACTION_BITS)) - 1;
  const int left = x.last_place() + FRACTION_BITS;
  return left >= 0 ? x.significand() << left : uint32_t(shift_right(x.significand(), -left));
}

// One term of a fused sum: magnitude * 2^last_place, unless it is infinite or NaN.
struct Term {
  uint64_t magnitude;
  int last_place;
  bool negative, special, nan;
};

// Aligns the terms to the largest last place, keeps EXTRA more bits (or fewer, if it is negative),
// truncates, adds exactly and rounds once.
template <int EXTRA, int N>
uint32_t sum_terms(const Term (&terms)[N]) {
  constexpr int kLeft = EXTRA > 0 ? EXTRA : 0;
  int top = -1024;
  bool plus_infinity = false, minus_infinity = false;
  for (int i = 0; i < N; ++i) {
    const Term& term = terms[i];
    if (term.magnitude != 0 && term.last_place > top) top = term.last_place;
    plus_infinity |= term.special && (term.nan || !term.negative);
    minus_infinity |= term.special && (term.nan || term.negative);
  }
  if (plus_infinity && minus_infinity) return Single::kNan;
  if (plus_infinity || minus_infinity) return infinity(minus_infinity);

  int64_t total = 0;
  for (int i = 0; i < N; ++i) {
    const Term& term = terms[i];
    const int distance = term.magnitude ? top - term.last_place + kLeft - EXTRA : 0;
    const int64_t aligned = int64_t(shift_right(term.magnitude << kLeft, distance));
    total += term.negative ? -aligned : aligned;
  }
  return round_and_pack(total < 0, uint64_t(total < 0 ? -total : total), top - EXTRA);
}

// Entry i is the integer nearest 2^(23 + i / 256).
constexpr uint32_t kExp2Table[257] = {
    0x800000, 0x8058D8, 0x80B1ED, 0x810B41, 0x8164D2, 0x81BEA1, 0x8218AF, 0x8272FC,
    0x82CD87, 0x832850, 0x838359, 0x83DEA1, 0x843A29, 0x8495F0, 0x84F1F6, 0x854E3D,
    0x85AAC3, 0x86078A, 0x866491, 0x86C1D9, 0x871F62, 0x877D2B, 0x87DB35, 0x883981,
    0x88980F, 0x88F6DD, 0x8955EE, 0x89B541, 0x8A14D5, 0x8A74AD, 0x8AD4C6, 0x8B3523,
    0x8B95C2, 0x8BF6A4, 0x8C57CA, 0x8CB933, 0x8D1ADF, 0x8D7CD0, 0x8DDF04, 0x8E417D,
    0x8EA43A, 0x8F073B, 0x8F6A81, 0x8FCE0C, 0x9031DC, 0x9095F2, 0x90FA4D, 0x915EED,
    0x91C3D3, 0x922900, 0x928E72, 0x92F42C, 0x935A2B, 0x93C072, 0x9426FF, 0x948DD4,
    0x94F4F0, 0x955C53, 0x95C3FF, 0x962BF2, 0x96942D, 0x96FCB1, 0x97657D, 0x97CE92,
    0x9837F0, 0x98A197, 0x990B88, 0x9975C2, 0x99E046, 0x9A4B13, 0x9AB62B, 0x9B218D,
    0x9B8D3A, 0x9BF931, 0x9C6573, 0x9CD201, 0x9D3EDA, 0x9DABFE, 0x9E196E, 0x9E872A,
    0x9EF532, 0x9F6387, 0x9FD228, 0xA04116, 0xA0B051, 0xA11FD9, 0xA18FAF, 0xA1FFD2,
    0xA27043, 0xA2E102, 0xA3520F, 0xA3C36B, 0xA43516, 0xA4A70F, 0xA51958, 0xA58BEF,
    0xA5FED7, 0xA6720E, 0xA6E595, 0xA7596C, 0xA7CD94, 0xA8420C, 0xA8B6D5, 0xA92BEF,
    0xA9A15B, 0xAA1718, 0xAA8D26, 0xAB0387, 0xAB7A3A, 0xABF13F, 0xAC6897, 0xACE041,
    0xAD583F, 0xADD090, 0xAE4934, 0xAEC22D, 0xAF3B79, 0xAFB519, 0xB02F0E, 0xB0A957,
    0xB123F6, 0xB19EE9, 0xB21A32, 0xB295D0, 0xB311C4, 0xB38E0E, 0xB40AAF, 0xB487A6,
    0xB504F3, 0xB58298, 0xB60094, 0xB67EE7, 0xB6FD92, 0xB77C95, 0xB7FBF0, 0xB87BA3,
    0xB8FBAF, 0xB97C14, 0xB9FCD2, 0xBA7DEA, 0xBAFF5B, 0xBB8126, 0xBC034A, 0xBC85CA,
    0xBD08A4, 0xBD8BD8, 0xBE0F68, 0xBE9353, 0xBF179A, 0xBF9C3C, 0xC0213B, 0xC0A695,
    0xC12C4D, 0xC1B261, 0xC238D2, 0xC2BFA1, 0xC346CD, 0xC3CE57, 0xC4563F, 0xC4DE85,
    0xC5672A, 0xC5F02E, 0xC67991, 0xC70353, 0xC78D75, 0xC817F7, 0xC8A2D8, 0xC92E1B,
    0xC9B9BE, 0xCA45C1, 0xCAD226, 0xCB5EED, 0xCBEC15, 0xCC799F, 0xCD078C, 0xCD95DA,
    0xCE248C, 0xCEB3A1, 0xCF4319, 0xCFD2F4, 0xD06334, 0xD0F3D7, 0xD184DF, 0xD2164C,
    0xD2A81E, 0xD33A54, 0xD3CCF1, 0xD45FF3, 0xD4F35B, 0xD58729, 0xD61B5E, 0xD6AFFA,
    0xD744FD, 0xD7DA67, 0xD87039, 0xD90673, 0xD99D16, 0xDA3421, 0xDACB94, 0xDB6371,
    0xDBFBB8, 0xDC9468, 0xDD2D82, 0xDDC706, 0xDE60F5, 0xDEFB4E, 0xDF9613, 0xE03143,
    0xE0CCDF, 0xE168E7, 0xE2055B, 0xE2A23C, 0xE33F89, 0xE3DD44, 0xE47B6D, 0xE51A03,
    0xE5B907, 0xE65879, 0xE6F85B, 0xE798AB, 0xE8396A, 0xE8DA99, 0xE97C38, 0xEA1E47,
    0xEAC0C7, 0xEB63B7, 0xEC0719, 0xECAAEC, 0xED4F30, 0xEDF3E7, 0xEE9910, 0xEF3EAB,
    0xEFE4BA, 0xF08B3B, 0xF13231, 0xF1D99A, 0xF28177, 0xF329C9, 0xF3D290, 0xF47BCC,
    0xF5257D, 0xF5CFA4, 0xF67A41, 0xF72555, 0xF7D0DF, 0xF87CE1, 0xF9295A, 0xF9D64A,
    0xFA83B3, 0xFB3194, 0xFBDFED, 0xFC8EC0, 0xFD3E0C, 0xFDEDD2, 0xFE9E11, 0xFF4ECB,
    0x1000000,
};

}  // namespace arith

inline uint32_t f_neg(uint32_t x) { return arith::canonical(x ^ arith::Single::kSign); }

inline uint32_t f_abs(uint32_t x) { return arith::canonical(arith::Single{x}.magnitude()); }

inline uint32_t f_add(uint32_t a, uint32_t b) {
  using namespace arith;
  const bool swap = Single{a}.magnitude() < Single{b}.magnitude();
  const Single larger{swap ? b : a}, smaller{swap ? a : b};
  const bool opposed = larger.negative() != smaller.negative();
  if (larger.nan() || (smaller.special() && opposed)) return Single::kNan;
  if (larger.special()) return larger.bits;

  const int gap = larger.last_place() - smaller.last_place();
  const uint32_t addend = uint32_t(shift_right_sticky(smaller.significand() << 3, gap));
  const uint32_t base = larger.significand() << 3;
  const uint32_t total = opposed ? base - addend : base + addend;
  if (opposed && total == 0) return 0;
  return round_and_pack(larger.negative(), total, larger.last_place() - 3);
}

inline uint32_t f_sub(uint32_t a, uint32_t b) { return f_add(a, b ^ arith::Single::kSign); }

inline uint32_t f_mul(uint32_t a, uint32_t b) {
  using namespace arith;
  const Single x{a}, y{b};
  const bool negative = x.negative() != y.negative();
  if (x.special() || y.special()) {
    if (unordered(a, b) || x.zero() || y.zero()) return Single::kNan;
    return infinity(negative);
  }
  const uint64_t product = uint64_t(x.significand()) * y.significand();
  return round_and_pack(negative, product, x.last_place() + y.last_place());
}

inline uint32_t f_div(uint32_t a, uint32_t b) {
  using namespace arith;
  const Single x{a}, y{b};
  const bool negative = x.negative() != y.negative();
  if (unordered(a, b) || (x.special() && y.special()) || (x.zero() && y.zero())) {
    return Single::kNan;
  }
  if (x.special() || y.zero()) return infinity(negative);
  if (x.zero() || y.special()) return Single::with_sign(negative, 0);

  const int x_zeros = 23 - top_bit(x.significand()), y_zeros = 23 - top_bit(y.significand());
  const uint32_t divisor = y.significand() << y_zeros;
  uint32_t remainder = x.significand() << x_zeros, quotient = 0;
  constexpr int kDigits = 26;
  for (int digit = 0; digit < kDigits; ++digit) {
    const bool fits = remainder >= divisor;
    remainder = (fits ? remainder - divisor : remainder) << 1;
    quotient = quotient << 1 | fits;
  }
  const int last_place = (x.last_place() - x_zeros) - (y.last_place() - y_zeros) - kDigits;
  return round_and_pack(negative, quotient << 1 | (remainder != 0), last_place);
}

inline uint32_t f_sqrt(uint32_t a) {
  using namespace arith;
  const Single x{a};
  if (x.zero()) return a;
  if (x.nan() || x.negative()) return Single::kNan;
  if (x.special()) return a;

  // The radicand fills 50 bits, or 49 where that makes its last place even.
  constexpr int kDigits = 25;
  int left = 2 * kDigits - 1 - top_bit(x.significand());
  left -= (x.last_place() - left) & 1;
  const uint64_t radicand = uint64_t(x.significand()) << left;
  uint32_t remainder = 0, root = 0;
  for (int digit = kDigits - 1; digit >= 0; --digit) {
    remainder = remainder << 2 | uint32_t(radicand >> (2 * digit) & 3);
    const uint32_t step = root << 2 | 1;
    const bool fits = remainder >= step;
    if (fits) remainder -= step;
    root = root << 1 | fits;
  }
  return round_and_pack(false, root << 1 | (remainder != 0), (x.last_place() - left) / 2 - 1);
}

inline uint32_t f_max(uint32_t a, uint32_t b) {
  if (arith::unordered(a, b)) return arith::Single::kNan;
  return arith::rank(a) < arith::rank(b) ? b : a;
}

inline uint32_t f_min(uint32_t a, uint32_t b) {
  if (arith::unordered(a, b)) return arith::Single::kNan;
  return arith::rank(a) < arith::rank(b) ? a : b;
}

inline uint32_t f_ceil(uint32_t a) {
  using namespace arith;
  const Single x{a};
  if (x.last_place() >= 0) return canonical(a);
  if (x.field() < Single::kBias) return x.negative() ? a & Single::kSign : truth(!x.zero());
  const uint32_t below_point = (1u << -x.last_place()) - 1;
  return (x.negative() ? a : a + below_point) & ~below_point;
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

inline uint32_t f_lt(uint32_t a, uint32_t b) {
  using namespace arith;
  return truth(!unordered(a, b) && !equal(a, b) && rank(a) < rank(b));
}

inline uint32_t f_le(uint32_t a, uint32_t b) {
  using namespace arith;
  return truth(!unordered(a, b) && (equal(a, b) || rank(a) < rank(b)));
}

inline uint32_t f_eq(uint32_t a, uint32_t b) { return arith::truth(arith::equal(a, b)); }

inline uint32_t f_ne(uint32_t a, uint32_t b) { return arith::truth(!arith::equal(a, b)); }

inline uint32_t f_where(uint32_t condition, uint32_t a, uint32_t b) {
  return arith::canonical(arith::Single{condition}.zero() ? b : a);
}

// From SE exponent bits and SF fraction bits to TE and TF. Equal formats pass the bits unchanged.
template <int SE, int SF, int TE, int TF>
uint32_t convert(uint32_t bits) {
  using Target = arith::Float<TE, TF>;
  const arith::Float<SE, SF> x{bits};
  if (SE == TE && SF == TF) return bits;
  if (x.nan()) return Target::kNan;
  if (x.special()) return Target::with_sign(x.negative(), Target::kInfinity);
  return arith::round_and_pack<TE, TF>(x.negative(), x.significand(), x.last_place());
}

inline uint32_t from_integer(int32_t value) {
  return arith::round_and_pack(value < 0, uint64_t(value < 0 ? -int64_t(value) : value), 0);
}

// The fused sum of a[i] * b[i], times 2^scale, as FP32. The operands are anything that can be
// indexed, and their bits above the format's are ignored.
template <int E, int F, int TERMS, class A, class B>
uint32_t dot(const A& a, const B& b, int scale = 0) {
  constexpr int kFractionBits = F == 23 ? 32 : E == 4 ? 34 : 25;
  arith::Term terms[TERMS];
  for (int i = 0; i < TERMS; ++i) {
    const arith::Float<E, F> x{uint32_t(a[i])}, y{uint32_t(b[i])};
    const bool special = x.special() || y.special();
    terms[i] = {uint64_t(x.significand()) * y.significand(),
                x.last_place() + y.last_place() + scale, x.negative() != y.negative(), special,
                x.nan() || y.nan() || (special && (x.zero() || y.zero()))};
  }
  return arith::sum_terms<kFractionBits - 2 * F>(terms);
}

// How a matrix unit multiplies and adds operands of a floating-point format.
template <int E, int F>
struct FloatProducts {
  template <int TERMS>
  static uint32_t sum(const uint32_t (&a)[TERMS], const uint32_t (&b)[TERMS]) {
    return dot<E, F, TERMS>(a, b);
  }
  static uint32_t add(uint32_t a, uint32_t b) { return f_add(a, b); }
};

// The fused sum of N FP32 numbers. Neither their order nor added zeros change it.
template <int N, class Row>
uint32_t fused_sum(const Row& row) {
  constexpr int kFractionBits = 32;
  arith::Term terms[N];
  for (int i = 0; i < N; ++i) {
    const arith::Single x{uint32_t(row[i])};
    terms[i] = {x.significand(), x.last_place(), x.negative(), x.special(), x.nan()};
  }
  return arith::sum_terms<kFractionBits - 23>(terms);
}

}  // namespace cosmotron

#endif  // COSMOTRON_ARITH_H
