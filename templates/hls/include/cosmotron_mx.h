// OCP Microscaling. In a tile an element is a word: its block's 8-bit scale above its code.
// In memory the codes and the scales are two arrays, the scales as [block][line].
#ifndef COSMOTRON_MX_H
#define COSMOTRON_MX_H

#include "cosmotron_arith.h"
#include "cosmotron_beats.h"
#include "cosmotron_memory.h"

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

template <class Words>
using Codes = Tiles<Words::BITS - 8, Words::ROWS, Words::COLS, Words::LANES>;

constexpr int blocks_in(int elements) { return round_up(elements, MX_BLOCK) / MX_BLOCK; }

// Blocks of up to 32 valid columns of a row. It takes in a row, then sends it.
template <class Format, class In, class Out, class Read, class Write>
void quantize(Read read, Write write) {
#pragma HLS inline
  constexpr int LANES = In::LANES;
  uint32_t line[In::PADDED_COLS];
#pragma HLS array_partition variable=line cyclic factor=LANES
  for (int row = 0; row < In::ROWS; ++row) {
    uint8_t scales[blocks_in(In::PADDED_COLS)] = {};
#pragma HLS array_partition variable=scales complete
    Valid valid = {};
    for (int part = 0; part < In::ROW_BEATS; ++part) {
#pragma HLS pipeline II=1 style=flp
      const typename In::Beat beat = read(row * In::ROW_BEATS + part);
      valid = valid_part(beat);
      for (int lane = 0; lane < LANES; ++lane) {
#pragma HLS unroll
        const int col = part * LANES + lane;
        line[col] = col <= valid.last_col ? beat.data[lane] : 0;
        scales[col / MX_BLOCK] = greatest(scales[col / MX_BLOCK], Format::scale_for(line[col]));
      }
    }
    for (int part = 0; part < In::ROW_BEATS; ++part) {
#pragma HLS pipeline II=1 style=flp
      typename Out::Beat result = Out::blank(valid);
      for (int lane = 0; lane < LANES; ++lane) {
#pragma HLS unroll
        const int col = part * LANES + lane;
        result.data[lane] = Format::encode(line[col], scales[col / MX_BLOCK]);
      }
      write(row * In::ROW_BEATS + part, result);
    }
  }
}

// Reads a tile's scales, then its elements. The blocks run along the rows or along the columns.
template <class Out, bool ALONG_ROWS, class Write>
void load_mx(const uint8_t* tensor, Cut cut, const uint8_t* scales, Cut scale_cut, Write write) {
#pragma HLS inline
  constexpr int LANES = Out::LANES;
  constexpr int BLOCKS = blocks_in(ALONG_ROWS ? Out::COLS : Out::ROWS);
  using Scales = Tiles<8, BLOCKS, ALONG_ROWS ? Out::ROWS : Out::COLS, 1>;
  uint8_t held[BLOCKS][Scales::COLS];
#pragma HLS array_partition variable=held cyclic factor=LANES dim=2
  const auto keep = [&](int beat, const typename Scales::Beat& scale) {
    held[Scales::row(beat)][Scales::first_col(beat)] = scale.data[0];
  };
  const auto join = [&](int beat, const typename Codes<Out>::Beat& codes) {
    typename Out::Beat result = Out::blank(valid_part(codes));
    for (int lane = 0; lane < LANES; ++lane) {
#pragma HLS unroll
      const int row = Out::row(beat), col = least(Out::first_col(beat) + lane, Out::COLS - 1);
      const uint8_t scale = ALONG_ROWS ? held[col / MX_BLOCK][row] : held[row / MX_BLOCK][col];
      result.data[lane] = scale << Codes<Out>::BITS | codes.data[lane];
    }
    write(beat, result);
  };
  load<Scales>(scales, scale_cut, 0, keep);
  load<Codes<Out>>(tensor, cut, 0, join);
}

// Writes a tile's elements, then its scales. The tile holds whole blocks along its rows.
template <class In, class Read>
void store_mx(uint8_t* tensor, Cut cut, uint8_t* scales, Cut scale_cut, Read read) {
#pragma HLS inline
  using Scales = Tiles<8, blocks_in(In::COLS), In::ROWS, 1>;
  uint8_t held[Scales::ROWS][Scales::COLS];
  Valid valid = {};
  const auto split = [&](int beat) {
    const typename In::Beat words = read(beat);
    valid = valid_part(words);
    typename Codes<In>::Beat codes = Codes<In>::blank(valid);
    for (int lane = 0; lane < In::LANES; ++lane) {
#pragma HLS unroll
      const int col = In::first_col(beat) + lane;
      codes.data[lane] = words.data[lane] % (1 << Codes<In>::BITS);
      if (col % MX_BLOCK == 0 && col < In::COLS) {
        held[col / MX_BLOCK][In::row(beat)] = words.data[lane] >> Codes<In>::BITS;
      }
    }
    return codes;
  };
  const auto kept = [&](int beat) {
    typename Scales::Beat scale = Scales::blank({valid.last_col / MX_BLOCK, valid.last_row});
    scale.data[0] = held[Scales::row(beat)][Scales::first_col(beat)];
    return scale;
  };
  store<Codes<In>>(tensor, cut, split);
  store<Scales>(scales, scale_cut, kept);
}

}  // namespace cosmotron

#endif
