// The matrix product and the transpose. Like every unit that needs whole tiles, they have a
// ping-pong buffer for each operand, which their process fills while `work` does a cycle's work.
#ifndef COSMOTRON_MATRIX_H
#define COSMOTRON_MATRIX_H

#include "cosmotron_arith.h"
#include "cosmotron_buffers.h"

namespace cosmotron {

template <class In, class Out>
struct Transpose {
  PingPong<In, true, 1, Out::LANES> a;

  bool can_work() const { return a.has_tile(); }

  typename Out::Beat work(const Position<Out>& at) {
#pragma HLS inline
    typename Out::Beat result = Out::blank(a.valid());
    for (int lane = 0; lane < Out::LANES; ++lane) {
#pragma HLS unroll
      result.data[lane] = a.at(at.row, at.col(lane));
    }
    if (at.ends_tile()) a.release();
    return result;
  }
};

// `a @ b` with GROUP multipliers for each lane of the result. Each GROUP products are rounded once,
// and the sums of these chunks are added in order.
//
// The loops are: band of rows, chunk, row, beat. A band's beats, and IDLE cycles where a whole tile
// has too few, lie between two additions to one element.
template <class A, class B, class Out, class Products, int GROUP, bool TRANSPOSE_A,
          bool TRANSPOSE_B, int BANDS, int IDLE>
class Matmul {
  static constexpr int LANES = Out::LANES;

 public:
  // Both operands are held with the contracted axis last.
  PingPong<A, TRANSPOSE_A, 1, GROUP> a;
  PingPong<B, !TRANSPOSE_B, LANES, GROUP> b;

  Matmul() {
#pragma HLS inline
#pragma HLS array_partition variable=partials cyclic factor=LANES dim=2
#pragma HLS bind_storage variable=partials type=ram_s2p
  }

  bool can_work() const { return a.has_tile() && b.has_tile(); }

  // Gives whether `result` is the next beat of the product.
  bool work(typename Out::Beat& result) {
#pragma HLS inline
#pragma HLS dependence variable=partials type=inter direction=RAW distance=DISTANCE dependent=true
    if (idle != 0) {
      idle.set(idle - 1);
      return false;
    }
    const bool finishes = chunk == CHUNKS - 1;
    const int kept = row * Out::ROW_BEATS + part;
    uint32_t left[GROUP], right[GROUP];
#pragma HLS array_partition variable=left complete
#pragma HLS array_partition variable=right complete
    fetch(a, band * BAND_ROWS + row, left);
    result = Out::blank({a.valid().last_row, b.valid().last_row});
    for (int lane = 0; lane < LANES; ++lane) {
#pragma HLS unroll
      fetch(b, part * LANES + lane, right);
      const uint32_t sum = Products::sum(left, right);
      const uint32_t total = chunk == 0 ? sum : Products::add(partials[kept][lane], sum);
      if (!finishes) partials[kept][lane] = total;
      result.data[lane] = total;
    }
    advance();
    return finishes;
  }

 private:
  static constexpr int CHUNKS = divide_up(TRANSPOSE_A ? A::ROWS : A::COLS, GROUP);
  static constexpr int BAND_ROWS = Out::ROWS / BANDS;
  static constexpr int LAST_BAND_ROWS = Out::ROWS - (BANDS - 1) * BAND_ROWS;
  static constexpr int DISTANCE = BAND_ROWS * Out::ROW_BEATS + IDLE;

  uint32_t partials[LAST_BAND_ROWS * Out::ROW_BEATS][LANES];
  Counter<BANDS> band;
  Counter<CHUNKS> chunk;
  Counter<LAST_BAND_ROWS> row;
  Counter<Out::ROW_BEATS> part;
  Counter<IDLE + 1> idle;

  // Both operands are masked, since zero times a NaN in the padding is NaN.
  template <class Operand>
  void fetch(Operand& operand, int line, uint32_t (&terms)[GROUP]) {
#pragma HLS inline
    const int first = chunk * GROUP, last = least(a.valid().last_col, b.valid().last_col);
    for (int term = 0; term < GROUP; ++term) {
#pragma HLS unroll
      terms[term] = first + term <= last ? operand.at(line, first + term) : 0;
    }
  }

  void advance() {
#pragma HLS inline
    if (!part.step()) return;
    const bool band_ends = row == (band == BANDS - 1 ? LAST_BAND_ROWS : BAND_ROWS) - 1;
    row.set(band_ends ? 0 : row + 1);
    if (!band_ends) return;
    if (!chunk.step()) return idle.set(IDLE);
    if (!band.step()) return;
    a.release();
    b.release();
  }
};

}  // namespace cosmotron

#endif
