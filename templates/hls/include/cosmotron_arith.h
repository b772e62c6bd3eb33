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
  // E4M3 has no infinities, and only its largest magnitude is NaN. E2M1 has only numbers.
  static constexpr uint32_t kLargest = E == 2 ? kSign - 1 : E == 4 ? kSign - 2 : kInfinity - 1;
  static constexpr uint32_t kNan = E == 4 ? kSign - 1 : kInfinity | 1u << (F - 1);

  uint32_t bits;

  static uint32_t with_sign(bool negative, uint32_t magnitude) {
    return uint32_t(negative) << (E + F) | magnitude;
  }
  bool negative() const { return bits & kSign; }
  uint32_t magnitude() const { return bits & (kSign - 1); }
  bool zero() const { return magnitude() == 0; }
  bool special() const { return magnitude() > kLargest; }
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

// The same, but the largest finite number in place of any beyond it.
template <int E, int F>
uint32_t round_and_saturate(bool negative, uint64_t magnitude, int last_place) {
  using Result = Float<E, F>;
  // With one more exponent bit and the result's bias, nothing in range rounds to an infinity.
  constexpr int kRebias = Result::kBias - Float<E + 1, F>::kBias;
  const uint32_t rounded = round_and_pack<E + 1, F>(false, magnitude, last_place + kRebias);
  return Result::with_sign(negative, rounded < Result::kLargest ? rounded : Result::kLargest);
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

// From FP32. It saturates, but E5M2 keeps an infinity.
template <int E, int F>
uint32_t to_fp8(uint32_t bits) {
  const arith::Single x{bits};
  if (x.nan() || (x.special() && E == 5)) return convert<8, 23, E, F>(bits);
  return arith::round_and_saturate<E, F>(x.negative(), x.significand(), x.last_place());
}

template <int E = 8, int F = 23>
uint32_t from_integer(int32_t value) {
  return arith::round_and_pack<E, F>(value < 0, uint64_t(value < 0 ? -int64_t(value) : value), 0);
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

constexpr int kScaleBias = 127;
constexpr uint32_t kNanScale = 0xFF;

// The elements of a floating-point tensor, as an operand of a matrix unit.
template <int E, int F>
struct Real {
  template <int TE, int TF>
  static uint32_t widen(uint32_t bits) { return convert<E, F, TE, TF>(bits); }
  static uint32_t scale(uint32_t) { return kScaleBias; }
};

// How a matrix unit multiplies and adds in a floating-point format, to which operands widen exactly.
// The terms of an MX operand lie in one block.
template <int E, int F, class A = Real<E, F>, class B = A>
struct FloatProducts {
  template <int TERMS>
  static uint32_t sum(const uint32_t (&a)[TERMS], const uint32_t (&b)[TERMS]) {
    const uint32_t a_scale = A::scale(a[0]), b_scale = B::scale(b[0]);
    if (a_scale == kNanScale || b_scale == kNanScale) return arith::Single::kNan;
    uint32_t x[TERMS], y[TERMS];
    for (int i = 0; i < TERMS; ++i) {
      x[i] = A::template widen<E, F>(a[i]);
      y[i] = B::template widen<E, F>(b[i]);
    }
    return dot<E, F, TERMS>(x, y, int(a_scale + b_scale) - 2 * kScaleBias);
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
