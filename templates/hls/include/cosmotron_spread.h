// Loads one tile through several masters, which all point at the same tensor.
#ifndef COSMOTRON_SPREAD_H
#define COSMOTRON_SPREAD_H

#include "cosmotron_memory.h"

namespace cosmotron {

// Copies every `STEP`th row of a tile, from row `first` on.
template <class Out, int STEP>
void read_rows(const typename Out::Word* tensor, Cut cut, int first, typename Out::Word* tile) {
#pragma HLS inline
  for (int row = first; row < Out::ROWS; row += STEP) {
    const int begin = cut.cols.begin(Out::COLS);
    const int end = cut.holds(row) ? cut.cols.end(Out::COLS) : begin;
    const Index start = cut.row_start(row, Out::BITS);
    for (int col = begin; col < end; ++col) {
#pragma HLS pipeline II=1 style=flp
      tile[row * Out::COLS + col] = element_at<Out::BITS>(tensor, start + col);
    }
  }
}

// The rows are dealt to the pointers in turn.
template <class Out, class Write, class... Words>
void load_spread(Cut cut, uint32_t pad, Write write, const Words*... pointers) {
#pragma HLS inline
  using Word = typename Out::Word;
  Word tile[Out::ROWS * Out::COLS];
  int first = 0;
  (read_rows<Out, sizeof...(Words)>(pointers, cut, first++, tile), ...);

  // The same windows, placed so that their corner is the first element of `tile`.
  cut.row_bytes = Out::COLS * sizeof(Word);
  cut.matrix_bytes = -cut.rows.start * cut.row_bytes - cut.cols.start * Index(sizeof(Word));
  load<Out, 8 * sizeof(Word)>(tile, cut, pad, write);
}

}  // namespace cosmotron

#endif
