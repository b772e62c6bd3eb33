// OCP Microscaling. In a tile an element is a word: its block's 8-bit scale above its code.
// In memory the codes and the scales are two arrays, the scales as [block][line].
#ifndef COSMOTRON_MX_H
#define COSMOTRON_MX_H

#include "cosmotron_arith.h"
#include "cosmotron_matrix.h"

namespace cosmotron {

constexpr int MX_BLOCK = 32;

// Elements with E exponent bits and F fraction bits. ROUND_UP is the scale rule rceil.
template <int E, int F, bool ROUND_UP>
struct Mx : Real<E, F> {
  using Element = arith::Float<E, F>;
  static constexpr int kCodeBits = 1 + E + F;
  static constexpr int kTopExponent = int(Element::kLargest >> F) - Element::kBias;
  static constexpr uint32_t kLargestFraction = Element::kLargest << (23 - F) & 0x7FFFFF;

  static uint32_t scale(uint32_t word) { return word >> kCodeBits; }

  // The scale that an FP32 number needs. A block's is the largest of its elements'.
  static uint32_t scale_for(uint32_t bits) {
    const arith::Single x{bits};
    const bool too_large = ROUND_UP && (bits & 0x7FFFFF) > kLargestFraction;
    return x.special() ? kNanScale : uint32_t(greatest(x.field() + too_large - kTopExponent, 0));
  }

  static uint32_t encode(uint32_t bits, uint32_t scale) {
    const arith::Single x{bits};
    const int last_place = x.last_place() - (int(scale) - kScaleBias);
    const uint32_t code = arith::round_and_saturate<E, F>(x.negative(), x.significand(), last_place);
    return scale << kCodeBits | (scale == kNanScale ? 0 : code);
  }

  static uint32_t decode(uint32_t word) {
    const Element x{word};
    if (x.nan() || scale(word) == kNanScale) return arith::Single::kNan;
    if (x.special()) return arith::infinity(x.negative());
    const int last_place = x.last_place() + int(scale(word)) - kScaleBias;
    return arith::round_and_pack(x.negative(), x.significand(), last_place);
  }
};

// How the beats of a row meet its blocks.
template <class Shape>
struct Blocks {
  static constexpr int IN_A_ROW = divide_up(Shape::COLS, MX_BLOCK);
  static constexpr int IN_A_BEAT = divide_up(Shape::LANES, MX_BLOCK);
  static constexpr int LANES = Shape::LANES / IN_A_BEAT;
  static constexpr int BEATS = least(divide_up(MX_BLOCK, Shape::LANES), Shape::ROW_BEATS);

  static bool end_at(const Position<Shape>& at) {
    return at.ends_row() || at.part % BEATS == BEATS - 1;
  }
};

// Makes blocks of up to 32 valid columns of a row. It takes one in while it sends the one before.
template <class Format, class In, class Out>
class Quantizer {
  using Block = Blocks<In>;

 public:
  Quantizer() {
#pragma HLS inline
#pragma HLS aggregate variable=beats
#pragma HLS array_partition variable=scales complete dim=0
  }

  bool has_room() const { return halves.full != 2; }
  bool can_work() const { return halves.full != 0; }

  // Gives whether the tile has ended.
  bool put(typename In::Beat beat) {
#pragma HLS inline
#pragma HLS dependence variable=beats type=intra dependent=false
    const int part = intake.part % Block::BEATS;
    for (int block = 0; block < Block::IN_A_BEAT; ++block) {
#pragma HLS unroll
      uint8_t needed = 0;
      for (int lane = block * Block::LANES; lane < (block + 1) * Block::LANES; ++lane) {
#pragma HLS unroll
        if (intake.col(lane) > int(beat.last_col)) beat.data[lane] = 0;
        needed = greatest(needed, Format::scale_for(beat.data[lane]));
      }
      uint8_t& scale = scales[halves.filling][block];
      scale = part == 0 ? needed : greatest(scale, needed);
    }
    beats[halves.filling * Block::BEATS + part] = beat;
    if (Block::end_at(intake)) halves.fill();
    return intake.step(beat.ends_early);
  }

  typename Out::Beat work(const Position<Out>& at) {
#pragma HLS inline
    const typename In::Beat beat = beats[halves.reading * Block::BEATS + at.part % Block::BEATS];
    typename Out::Beat result = Out::blank(valid_part(beat));
    for (int lane = 0; lane < Out::LANES; ++lane) {
#pragma HLS unroll
      result.data[lane] = Format::encode(beat.data[lane], scales[halves.reading][lane / MX_BLOCK]);
    }
    if (Blocks<Out>::end_at(at)) halves.release();
    return result;
  }

 private:
  typename In::Beat beats[2 * Block::BEATS];
  uint8_t scales[2][Block::IN_A_BEAT] = {};
  Halves halves;
  Position<In> intake;
};

// Holds the scales of a tile that is being loaded, and puts them above its codes. The blocks run
// along the rows or along the columns.
template <class Scales, class Codes, class Out, bool ALONG_ROWS>
class ScaleJoiner {
  static constexpr int IN_A_BEAT = ALONG_ROWS ? Blocks<Out>::IN_A_BEAT : Out::LANES;

 public:
  PingPong<Scales, false, ALONG_ROWS ? IN_A_BEAT : 1, ALONG_ROWS ? 1 : IN_A_BEAT> a;

  bool can_work() const { return a.has_tile(); }

  typename Out::Beat work(const Position<Out>& at, const typename Codes::Beat& codes) {
#pragma HLS inline
    constexpr int SHARERS = Out::LANES / IN_A_BEAT;
    typename Out::Beat result = Out::blank(valid_part(codes));
    for (int first = 0; first < Out::LANES; first += SHARERS) {
#pragma HLS unroll
      const int row = at.row, col = at.col(first);
      const uint8_t scale = ALONG_ROWS ? a.at(col / MX_BLOCK, row) : a.at(row / MX_BLOCK, col);
      for (int lane = first; lane < first + SHARERS; ++lane) {
#pragma HLS unroll
        result.data[lane] = scale << Codes::BITS | codes.data[lane];
      }
    }
    if (at.ends_tile()) a.release();
    return result;
  }
};

// Picks the scales out of a tile that is being stored, and gives them as memory holds them.
template <class In, class Scales>
class ScalePicker {
  using Block = Blocks<In>;
  using Picked = Tiles<8, In::ROWS, Block::IN_A_ROW, Block::IN_A_BEAT>;

 public:
  bool has_room() const { return turn.a.has_room(); }
  bool can_work() const { return turn.can_work(); }

  // Gives whether the tile has ended. Every word of a block has its scale, valid or not.
  bool put(const typename In::Beat& words) {
#pragma HLS inline
    typename Picked::Beat picked = Picked::blank(valid_part(words));
    picked.last_col = words.last_col / MX_BLOCK;
    for (int block = 0; block < Block::IN_A_BEAT; ++block) {
#pragma HLS unroll
      picked.data[block] = words.data[block * MX_BLOCK] >> (In::BITS - 8);
    }
    if (Block::end_at(intake)) turn.a.put(picked);
    return intake.step(words.ends_early);
  }

  typename Scales::Beat work(const Position<Scales>& at) { return turn.work(at); }

 private:
  Transpose<Picked, Scales> turn;
  Position<In> intake;
};

}  // namespace cosmotron

#endif
