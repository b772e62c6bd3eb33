// Loads and stores of one tile. Each row is one run of consecutive elements, so that it can burst.
#ifndef COSMOTRON_MEMORY_H
#define COSMOTRON_MEMORY_H

#include "cosmotron_beats.h"

namespace cosmotron {

// Where a tile starts along one axis of a tensor, and how long that axis is. The tile takes every
// `step`th element.
struct Window {
  Index start;
  Index extent;
  bool fill;
  int step = 1;

  Index place(Index at) const { return start + at * step; }
  bool holds(Index at) const { return 0 <= place(at) && place(at) < extent; }

  // Of a tile's `length` elements, the first one inside the tensor and the first one past it.
  int begin(int length) const { return before(0, length); }
  int end(int length) const { return before(extent, length); }
  int before(Index limit, int length) const {
    return least((greatest(limit - start, 0) + step - 1) / step, length);
  }

  // A window that starts inside the tensor is cut short at its end, unless it is filled.
  int last_valid(int length) const { return (holds(0) && !fill ? end(length) : length) - 1; }
};

// A tile's place in a tensor. The axes before the last two only choose a matrix.
struct Cut {
  bool matrix_exists;
  Index matrix_bytes;
  Index row_bytes;
  Window rows;
  Window cols;

  bool holds(int row) const { return matrix_exists && rows.holds(row); }

  // In elements of this many bits, from the tensor's address.
  Index row_start(int row, int bits) const {
    return (matrix_bytes + rows.place(row) * row_bytes) * 8 / bits + cols.start;
  }
};

// Two 4-bit elements share a byte, the first in its low half.
template <int BITS, class Word>
Word element_at(const Word* tensor, Index at) {
#pragma HLS inline
  return BITS == 4 ? tensor[at / 2] >> at % 2 * 4 & 0xF : tensor[at];
}

// The page that holds element `start` of an axis of this extent, or -1 outside it.
inline Index page_number(const uint32_t* pages, Index start, Index extent, int length) {
#pragma HLS inline
  return 0 <= start && start < extent ? Index(int32_t(pages[start / length])) : -1;
}

// The elements of that page that lie on the axis.
inline Index page_extent(Index start, Index extent, int length) {
#pragma HLS inline
  return 0 <= start && start < extent ? least(extent - start / length * length, length) : 0;
}

// A tile whose rows lie in several pages of `length` rows each.
struct PagedCut : Cut {
  const uint32_t* pages;
  int length;
  Index page_bytes;

  Index row_start(int row, int bits) const {
    const Index at = rows.start + row;
    const Index page = page_number(pages, at, rows.extent, length);
    return (matrix_bytes + page * page_bytes + at % length * row_bytes) * 8 / bits + cols.start;
  }
};

inline bool all_below(const uint32_t* numbers, Index count, Index bound) {
#pragma HLS inline
  bool below = true;
  for (Index n = 0; n < count; ++n) {
#pragma HLS pipeline II=1 style=flp
    below &= numbers[n] < bound;
  }
  return below;
}

// A port whose elements are all zero where `blank` is set.
template <class In, class Read>
auto zeroed(Read read, bool blank) {
#pragma HLS inline
  return [=](int number) {
#pragma HLS inline
    const typename In::Beat beat = read(number);
    return blank ? In::blank(valid_part(beat)) : beat;
  };
}

// BITS is what an element takes in `tensor`.
template <class Out, int BITS = Out::BITS, class Place, class Write>
void load(const typename Out::Word* tensor, Place cut, uint32_t pad, Write write) {
#pragma HLS inline
  using Word = typename Out::Word;
  constexpr int LANES = Out::LANES;
  const Valid valid = {cut.rows.last_valid(Out::ROWS), cut.cols.last_valid(Out::COLS)};
  Word line[Out::PADDED_COLS];
#pragma HLS array_partition variable=line cyclic factor=LANES

  for (int row = 0; row < Out::ROWS; ++row) {
    const int begin = cut.cols.begin(Out::COLS);
    const int end = cut.holds(row) ? cut.cols.end(Out::COLS) : begin;
    const Index start = cut.row_start(row, BITS);
    for (int col = begin; col < end; ++col) {
#pragma HLS pipeline II=1 style=flp
      line[col] = element_at<BITS>(tensor, start + col * cut.cols.step);
    }
    for (int part = 0; part < Out::ROW_BEATS; ++part) {
#pragma HLS pipeline II=1 style=flp
      typename Out::Beat result = Out::blank(valid);
      for (int lane = 0; lane < LANES; ++lane) {
#pragma HLS unroll
        const int col = part * LANES + lane;
        result.data[lane] = begin <= col && col < end ? line[col] : Word(pad);
      }
      write(row * Out::ROW_BEATS + part, result);
    }
  }
}

// Writes the valid elements that lie inside the tensor.
template <class In, class Read>
void store(typename In::Word* tensor, Cut cut, Read read) {
#pragma HLS inline
  using Word = typename In::Word;
  constexpr int LANES = In::LANES;
  Word line[In::PADDED_COLS];
#pragma HLS array_partition variable=line cyclic factor=LANES

  for (int row = 0; row < In::ROWS; ++row) {
    Valid valid = {};
    for (int part = 0; part < In::ROW_BEATS; ++part) {
#pragma HLS pipeline II=1 style=flp
      const typename In::Beat beat = read(row * In::ROW_BEATS + part);
      valid = valid_part(beat);
      for (int lane = 0; lane < LANES; ++lane) {
#pragma HLS unroll
        line[part * LANES + lane] = beat.data[lane];
      }
    }
    const int begin = cut.cols.begin(In::COLS);
    const int end = cut.holds(row) && row <= valid.last_row ? cut.cols.end(valid.last_col + 1) : 0;
    const Index start = cut.row_start(row, In::BITS);
    constexpr int PACKED = In::BITS == 4 ? 2 : 1;
    for (int col = begin; col < end; col += PACKED) {
#pragma HLS pipeline II=1 style=flp
      const Word high = PACKED == 2 && col + 1 < end ? line[col + 1] << 4 : 0;
      tensor[(start + col) / PACKED] = line[col] | high;
    }
  }
}

}  // namespace cosmotron

#endif
