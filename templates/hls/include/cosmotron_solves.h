// The units for `trsm` and `potrf`, which eliminate one pivot after another.
//
// For pivot `k`, each visits the elements `(i, j)` that are not yet final, one a cycle. Those in
// line with the pivot are divided by it, and the others lose a product of two factors. An invalid
// element only ever feeds other invalid ones.
//
// ROOT, DIVIDE and UPDATE are the cycles until such a result can be read again.
#ifndef COSMOTRON_SOLVES_H
#define COSMOTRON_SOLVES_H

#include "cosmotron_arith.h"
#include "cosmotron_buffers.h"

namespace cosmotron {

// Holds a phase back until the first result of the one before can be read. That is then true of
// the others in time.
template <int LONGEST>
class Phases {
 public:
  // Counts a cycle, and gives whether it must stay empty.
  bool must_wait() {
#pragma HLS inline
    if (wait == 0) return false;
    wait.set(wait - 1);
    return begins;
  }

  void issue(int least_cycles, bool phase_ends, bool tile_ends) {
#pragma HLS inline
    if (begins || tile_ends) wait.set(tile_ends ? 0 : least_cycles - 1);
    begins = phase_ends;
  }

 private:
  Counter<LONGEST> wait;
  bool begins = true;
};

// Solves `l x = b` by forward substitution, from the lower triangle of `l`.
template <class L, class B, class Out, int DIVIDE, int UPDATE>
class Trsm {
 public:
  PingPong<L, false, 1, 1> a;
  PingPong<B, false, 1, 1> b;

  Trsm() {
#pragma HLS inline
#pragma HLS bind_storage variable=updated type=ram_s2p
#pragma HLS bind_storage variable=solved type=ram_s2p
  }

  bool can_work() const { return a.has_tile() && b.has_tile(); }

  // Gives whether `result` is the next beat of the solution.
  bool work(typename Out::Beat& result) {
#pragma HLS inline
#pragma HLS dependence variable=updated type=inter direction=RAW distance=UPDATE dependent=true
#pragma HLS dependence variable=solved type=inter direction=RAW distance=DIVIDE dependent=true
    if (phases.must_wait()) return false;
    const int kept = (i - 1) * COLS + j;
    const uint32_t coefficient = a.at(i, k);
    const uint32_t element = k == 0 ? b.at(i, j) : uint32_t(updated[kept]);
    bool is_complete = false;
    if (i == k) {
      const int last = least(a.valid().last_row, a.valid().last_col, b.valid().last_row);
      typename Elements::Beat quotient = Elements::blank({last, b.valid().last_col, false});
      solved[j] = quotient.data[0] = f_div(element, coefficient);
      is_complete = gathered.add(quotient);
      result = gathered.wide;
    } else {
      updated[kept] = f_sub(element, f_mul(coefficient, solved[j]));
    }
    advance();
    return is_complete;
  }

 private:
  static constexpr int ROWS = Out::ROWS, COLS = Out::COLS;
  using Elements = Tiles<32, ROWS, COLS, 1>;

  // The first row is final before any update, so it needs no room.
  uint32_t updated[greatest(ROWS - 1, 1) * COLS];
  uint32_t solved[COLS];
  Pack<Elements, Out> gathered;
  Phases<greatest(DIVIDE, UPDATE)> phases;
  Counter<ROWS> k, i;
  Counter<COLS> j;

  void advance() {
#pragma HLS inline
    const bool divides = i == k, is_last_row = i == ROWS - 1, row_ends = j.step();
    const bool tile_ends = row_ends && k == ROWS - 1;
    phases.issue(divides ? DIVIDE : UPDATE, row_ends && (divides || is_last_row), tile_ends);
    if (row_ends && is_last_row) k.step();
    if (row_ends) i.set(is_last_row ? Index(k) : i + 1);
    if (tile_ends) a.release(), b.release();
  }
};

// The lower Cholesky factor, from the operand's lower triangle; zero above the diagonal. It comes
// out by columns, and is sent by rows while the next one is worked out.
template <class In, class Out, int ROOT, int DIVIDE, int UPDATE>
class Potrf {
 public:
  PingPong<In, false, 1, 1> a;

  Potrf() {
#pragma HLS inline
#pragma HLS bind_storage variable=updated type=ram_s2p
#pragma HLS bind_storage variable=roots type=ram_s2p
#pragma HLS array_partition variable=solved cyclic factor=2 dim=1
#pragma HLS bind_storage variable=solved type=ram_s2p
  }

  // Also notes what there is to do, before this cycle's beat comes in.
  bool can_work() {
#pragma HLS inline
    eliminates = a.has_tile() && factor.has_room();
    return eliminates || factor.has_tile();
  }

  // Gives whether `result` is the next beat of the factor.
  bool work(typename Out::Beat& result) {
#pragma HLS inline
    const bool sends = factor.has_tile();
    if (eliminates && !phases.must_wait()) eliminate();
    if (!sends) return false;
    result = Out::blank(factor.valid());
    for (int lane = 0; lane < Out::LANES; ++lane) {
#pragma HLS unroll
      if (sent.col(lane) <= sent.row) result.data[lane] = factor.at(sent.row, sent.col(lane));
    }
    if (sent.step()) factor.release();
    return true;
  }

 private:
  static constexpr int N = Out::ROWS;

  uint32_t updated[greatest(N - 1, 1) * N];
  uint32_t roots[N];
  uint32_t solved[2][N];  // the pivot's column, once for each factor of an update
  PingPong<Tiles<32, N, N, 1>, false, 1, Out::LANES> factor;
  Phases<greatest(ROOT, greatest(DIVIDE, UPDATE))> phases;
  Counter<N> k, i, j;
  Position<Out> sent;
  bool eliminates = false;

  void eliminate() {
#pragma HLS inline
#pragma HLS dependence variable=updated type=inter direction=RAW distance=UPDATE dependent=true
#pragma HLS dependence variable=roots type=inter direction=RAW distance=ROOT dependent=true
#pragma HLS dependence variable=solved type=inter direction=RAW distance=DIVIDE dependent=true
    const int kept = (i - 1) * N + j;
    const uint32_t element = k == 0 ? a.at(i, j) : uint32_t(updated[kept]);
    uint32_t final = 0;
    if (i == k) {
      roots[k] = final = f_sqrt(element);
    } else if (j == k) {
      final = f_div(element, roots[k]);
      solved[0][i] = final;
      solved[1][i] = final;
    } else {
      updated[kept] = f_sub(element, f_mul(solved[0][i], solved[1][j]));
    }
    if (j == k) factor.set(i, j, final);
    advance();
  }

  void advance() {
#pragma HLS inline
    const bool is_root = i == k, in_line = j == k, column_ends = i == N - 1;
    const bool pivot_ends = j == N - 1, tile_ends = k == N - 1;
    phases.issue(is_root ? ROOT : in_line ? DIVIDE : UPDATE,
                 is_root || (in_line && column_ends) || pivot_ends, tile_ends);
    if (pivot_ends) k.step();
    if (column_ends) j.set(pivot_ends ? Index(k) : j + 1);
    i.set(column_ends ? Index(j) : i + 1);
    if (!tile_ends) return;
    const int last = least(a.valid().last_row, a.valid().last_col);
    factor.close(last, last);
    a.release();
  }
};

}  // namespace cosmotron

#endif
