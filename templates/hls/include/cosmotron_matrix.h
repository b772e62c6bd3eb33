// The tile operators that need whole tiles: each takes in its operands, computes, then sends.
//
// An operator handles one tile a call. `read(beat)` gives an operand's beats, in order, and
// `write(beat, value)` takes the result's.
#ifndef COSMOTRON_MATRIX_H
#define COSMOTRON_MATRIX_H

#include "cosmotron_arith.h"
#include "cosmotron_beats.h"

namespace cosmotron {

// A tile in banked memory, transposed on the way in if TURNED. It takes a beat a cycle, and gives
// DOWN x ACROSS neighbouring elements a cycle.
template <class In, bool TURNED, int DOWN, int ACROSS>
struct Held {
  static constexpr int ROWS = TURNED ? In::COLS : In::ROWS;
  static constexpr int COLS = TURNED ? In::ROWS : In::COLS;
  static constexpr int ROW_BANKS = greatest(DOWN, TURNED ? In::LANES : 1);
  static constexpr int COL_BANKS = greatest(ACROSS, TURNED ? 1 : In::LANES);

  typename In::Word at[round_up(ROWS, ROW_BANKS)][round_up(COLS, COL_BANKS)];
  Valid valid = {};

  Held() {
#pragma HLS inline
#pragma HLS array_partition variable=at cyclic factor=ROW_BANKS dim=1
#pragma HLS array_partition variable=at cyclic factor=COL_BANKS dim=2
  }

  void put(int beat, const typename In::Beat& part) {
#pragma HLS inline
    const int row = In::row(beat);
    for (int lane = 0; lane < In::LANES; ++lane) {
#pragma HLS unroll
      const int col = In::first_col(beat) + lane;
      at[TURNED ? col : row][TURNED ? row : col] = part.data[lane];
    }
    const Valid sent = valid_part(part);
    valid = TURNED ? Valid{sent.last_col, sent.last_row} : sent;
  }
};

template <class In, class Tile, class Read>
void gather(Tile& tile, Read read) {
#pragma HLS inline
  for (int beat = 0; beat < In::BEATS; ++beat) {
#pragma HLS pipeline II=1 style=flp
    tile.put(beat, read(beat));
  }
}

template <class A, class B, class TileA, class TileB, class ReadA, class ReadB>
void gather_both(TileA& a, TileB& b, ReadA read_a, ReadB read_b) {
#pragma HLS inline
  for (int beat = 0; beat < greatest(A::BEATS, B::BEATS); ++beat) {
#pragma HLS pipeline II=1 style=flp
    if (beat < A::BEATS) a.put(beat, read_a(beat));
    if (beat < B::BEATS) b.put(beat, read_b(beat));
  }
}

// Sends the tile whose elements are `element(row, col)`.
template <class Out, class Element, class Write>
void scatter(Valid valid, Element element, Write write) {
#pragma HLS inline
  for (int beat = 0; beat < Out::BEATS; ++beat) {
#pragma HLS pipeline II=1 style=flp
    typename Out::Beat result = Out::blank(valid);
    for (int lane = 0; lane < Out::LANES; ++lane) {
#pragma HLS unroll
      const int col = Out::first_col(beat) + lane;
      if (col < Out::COLS) result.data[lane] = element(Out::row(beat), col);
    }
    write(beat, result);
  }
}

template <class In, class Out, class Read, class Write>
void transpose(Read read, Write write) {
#pragma HLS inline
  Held<In, true, 1, Out::LANES> tile;
  gather<In>(tile, read);
  scatter<Out>(tile.valid, [&](int row, int col) { return tile.at[row][col]; }, write);
}

// `a @ b` with GROUP * LANES multipliers. Each GROUP products are rounded once, and the groups' sums
// are added in order.
template <class A, class B, class Out, class Products, int GROUP, int LANES,
          bool TRANSPOSE_A, bool TRANSPOSE_B, class ReadA, class ReadB, class Write>
void matmul(ReadA read_a, ReadB read_b, Write write) {
#pragma HLS inline
  // Both operands are held with the contracted axis last.
  using Left = Held<A, TRANSPOSE_A, 1, GROUP>;
  using Right = Held<B, !TRANSPOSE_B, LANES, GROUP>;
  constexpr int BANKS = greatest(LANES, Out::LANES);
  Left left;
  Right right;
  uint32_t total[Out::ROWS][round_up(Out::COLS, BANKS)];
#pragma HLS array_partition variable=total cyclic factor=BANKS dim=2

  gather_both<A, B>(left, right, read_a, read_b);
  const int last_term = least(left.valid.last_col, right.valid.last_col);

  // Groups go outermost, so that a whole tile lies between two additions to one element.
  for (int first_term = 0; first_term < Left::COLS; first_term += GROUP) {
    for (int row = 0; row < Out::ROWS; ++row) {
      for (int first_col = 0; first_col < Out::COLS; first_col += LANES) {
#pragma HLS pipeline II=1 style=flp
        for (int lane = 0; lane < LANES; ++lane) {
#pragma HLS unroll
          const int col = first_col + lane;
          uint32_t a[GROUP], b[GROUP];
#pragma HLS array_partition variable=a complete
#pragma HLS array_partition variable=b complete
          for (int term = 0; term < GROUP; ++term) {
#pragma HLS unroll
            // Both are masked, since zero times a NaN in the padding is NaN.
            const bool used = first_term + term <= last_term && col < Out::COLS;
            a[term] = used ? left.at[row][first_term + term] : 0;
            b[term] = used ? right.at[col][first_term + term] : 0;
          }
          const uint32_t sum = Products::sum(a, b);
          total[row][col] = first_term == 0 ? sum : Products::add(total[row][col], sum);
        }
      }
    }
  }

  const Valid valid = {left.valid.last_row, right.valid.last_row};
  scatter<Out>(valid, [&](int row, int col) { return total[row][col]; }, write);
}

// Solves `l x = b` by forward substitution, from the lower triangle of `l`.
template <class L, class B, class Out, class ReadL, class ReadB, class Write>
void trsm(ReadL read_l, ReadB read_b, Write write) {
#pragma HLS inline
  Held<L, false, 1, 1> l;
  Held<B, false, 1, Out::LANES> x;
  gather_both<L, B>(l, x, read_l, read_b);
  const int last = least(l.valid.last_row, l.valid.last_col, x.valid.last_row);

  for (int k = 0; k <= last; ++k) {
    for (int col = 0; col < B::COLS; ++col) {
#pragma HLS pipeline II=1 style=flp
      x.at[k][col] = f_div(x.at[k][col], l.at[k][k]);
    }
    for (int row = k + 1; row <= last; ++row) {
      for (int col = 0; col < B::COLS; ++col) {
#pragma HLS pipeline II=1 style=flp
        x.at[row][col] = f_sub(x.at[row][col], f_mul(l.at[row][k], x.at[k][col]));
      }
    }
  }

  scatter<Out>({last, x.valid.last_col}, [&](int row, int col) { return x.at[row][col]; }, write);
}

// The lower Cholesky factor, from the operand's lower triangle; zero above the diagonal.
template <class In, class Out, class Read, class Write>
void potrf(Read read, Write write) {
#pragma HLS inline
  Held<In, false, 1, Out::LANES> a;
  gather<In>(a, read);
  const int last = least(a.valid.last_row, a.valid.last_col);

  for (int k = 0; k <= last; ++k) {
    const uint32_t pivot = a.at[k][k] = f_sqrt(a.at[k][k]);
    for (int row = k + 1; row <= last; ++row) {
#pragma HLS pipeline II=1 style=flp
      a.at[row][k] = f_div(a.at[row][k], pivot);
    }
    for (int row = k + 1; row <= last; ++row) {
      for (int col = k + 1; col <= row; ++col) {
#pragma HLS pipeline II=1 style=flp
        a.at[row][col] = f_sub(a.at[row][col], f_mul(a.at[row][k], a.at[col][k]));
      }
    }
  }

  const auto lower = [&](int row, int col) { return col <= row ? a.at[row][col] : 0; };
  scatter<Out>({last, last}, lower, write);
}

}  // namespace cosmotron

#endif
