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

// One cycle's work for LANES dot products of GROUP terms.
template <class WordA, class WordB, int GROUP, int LANES>
struct DotStep {
  WordA left[GROUP];
  WordB right[LANES][GROUP];
  Valid valid;
  uint16_t kept;     // the place of its partial sums
  bool resumes;      // Its sums are added to those there,
  bool adds_zero;    // or to the +0 of the chunks that are skipped.
  bool continues;    // They go back there,
  bool finishes;     // or they are a beat of the result. With neither, the cycle is idle.
};

// The operands and the loops of `a @ b`: band of rows, chunk of GROUP terms, row, beat. They cover
// only the valid part of a tile, but the last chunk also gives the beats that pad a row.
//
// A band takes rows until it has ADDER_LOOP beats, or else waits: that many cycles lie between two
// additions to one element.
template <class A, class B, class Out, int GROUP, bool TRANSPOSE_A, bool TRANSPOSE_B,
          int ADDER_LOOP>
class MatmulLoops {
  static constexpr int LANES = Out::LANES;
  static constexpr int CHUNKS = divide_up(TRANSPOSE_A ? A::ROWS : A::COLS, GROUP);

 public:
  // Both operands are held with the contracted axis last.
  PingPong<A, TRANSPOSE_A, 1, GROUP, A::SCALE_BITS> a;
  PingPong<B, !TRANSPOSE_B, LANES, GROUP, B::SCALE_BITS> b;

  bool can_work() const { return a.has_tile() && b.has_tile(); }

  // The next cycle's work. This product's partial sums are kept from place `first` on.
  template <class Step>
  Step next(int first) {
#pragma HLS inline
    Step step = {};
#pragma HLS array_partition variable=step.left complete
#pragma HLS array_partition variable=step.right complete dim=0
    if (waits) return end_pass_if(is_long()), step;
    const int last_term = least(a.valid().last_col, b.valid().last_col);
    const bool is_padding = CHUNKS > 1 && part * LANES > b.valid().last_row;
    step.valid = {a.valid().last_row, b.valid().last_row, row == a.valid().last_row};
    step.finishes = chunk == last_term / GROUP;
    step.continues = !step.finishes;
    step.resumes = chunk != 0 && !is_padding;
    step.adds_zero = last_term / GROUP != CHUNKS - 1;
    step.kept = first + kept;
    // Both operands are masked, since zero times a NaN in the padding is NaN.
    for (int term = 0; term < GROUP; ++term) {
#pragma HLS unroll
      const int col = chunk * GROUP + term;
      if (col > last_term) continue;
      step.left[term] = a.at(row, col);
      for (int lane = 0; lane < LANES; ++lane) {
#pragma HLS unroll
        step.right[lane][term] = b.at(part * LANES + lane, col);
      }
    }
    advance(step.finishes);
    return step;
  }

 private:
  // The last row that can end a band early, so that a whole tile never waits at its end.
  static constexpr int LAST_SPLIT = Out::ROWS - 1 - divide_up(ADDER_LOOP, Out::ROW_BEATS);

  Counter<Out::ROWS> band_start, row;
  Counter<CHUNKS> chunk;
  Counter<Out::ROW_BEATS> part;
  Counter<Out::ROW_BEATS + 3 * ADDER_LOOP> kept;  // the cycles of this pass, without padding
  bool waits = false;

  bool is_long() const { return kept >= ADDER_LOOP - 1; }

  void end_pass_if(bool ends) {
#pragma HLS inline
    kept.set(ends ? 0 : kept + 1);
    waits = !ends;
  }

  void advance(bool finishes) {
#pragma HLS inline
    const bool last_valid = part >= b.valid().last_row / LANES;
    const bool row_ends = finishes ? part == Out::ROW_BEATS - 1 : last_valid;
    const bool in_last_row = row == a.valid().last_row;
    part.set(row_ends ? 0 : part + 1);
    if (!row_ends) return kept.set(kept + !last_valid);
    if (!in_last_row && !(is_long() && row <= LAST_SPLIT)) {
      return kept.set(kept + 1), row.set(row + 1);
    }
    if (finishes) band_start.set(in_last_row ? 0 : row + 1);
    row.set(band_start);
    chunk.set(finishes ? 0 : chunk + 1);
    end_pass_if(finishes || is_long());
    if (finishes && in_last_row) a.release(), b.release();
  }
};

template <int LANES>
struct Totals {
  uint32_t data[LANES];
};

// The beat that a step finishes. A pool may have more lanes than the product.
template <class Out, class Step, int LANES>
typename Out::Beat result_of(const Step& step, const Totals<LANES>& totals) {
#pragma HLS inline
  typename Out::Beat result = Out::blank(step.valid);
  for (int lane = 0; lane < Out::LANES; ++lane) {
#pragma HLS unroll
    result.data[lane] = totals.data[lane];
  }
  return result;
}

// LANES dot products of GROUP terms, each rounded once, and the adders that join their chunks in
// order. There is room for PARTIALS beats of partial sums, and with 0 there are no adders.
template <class Products, int GROUP, int LANES, int PARTIALS, int ADDER_LOOP>
class Dots {
 public:
  Dots() {
#pragma HLS inline
#pragma HLS array_partition variable=partials cyclic factor=LANES dim=2
#pragma HLS bind_storage variable=partials type=ram_s2p
  }

  template <class Step>
  Totals<LANES> work(const Step& step) {
#pragma HLS inline
#pragma HLS dependence variable=partials type=inter direction=RAW distance=ADDER_LOOP dependent=true
    Totals<LANES> totals;
    uint32_t left[GROUP], right[GROUP];
#pragma HLS array_partition variable=totals.data complete
#pragma HLS array_partition variable=left complete
#pragma HLS array_partition variable=right complete
    for (int lane = 0; lane < LANES; ++lane) {
#pragma HLS unroll
      for (int term = 0; term < GROUP; ++term) {
#pragma HLS unroll
        left[term] = step.left[term], right[term] = step.right[lane][term];
      }
      uint32_t total = Products::sum(left, right);
      if (PARTIALS != 0) {
        const uint32_t earlier = step.resumes ? uint32_t(partials[step.kept][lane]) : 0;
        if (step.resumes || step.adds_zero) total = Products::add(earlier, total);
        if (step.continues) partials[step.kept][lane] = total;
      }
      totals.data[lane] = total;
    }
    return totals;
  }

 private:
  uint32_t partials[greatest(PARTIALS, 1)][LANES];
};

// `a @ b` with GROUP multipliers of its own for each lane of the result.
template <class A, class B, class Out, class Products, int PARTIALS, int GROUP, bool TRANSPOSE_A,
          bool TRANSPOSE_B, int ADDER_LOOP>
class Matmul : public MatmulLoops<A, B, Out, GROUP, TRANSPOSE_A, TRANSPOSE_B, ADDER_LOOP> {
 public:
  // Gives whether `result` is the next beat of the product.
  bool work(typename Out::Beat& result) {
#pragma HLS inline
    using Step = DotStep<typename A::Word, typename B::Word, GROUP, Out::LANES>;
    const Step step = this->template next<Step>(0);
    result = result_of<Out>(step, dots.work(step));
    return step.finishes;
  }

 private:
  Dots<Products, GROUP, Out::LANES, PARTIALS, ADDER_LOOP> dots;
};

// Chooses among the products of a pool in each cycle. One keeps its turn for as long as it is ready,
// which takes room for its results, so that no reader can hold up the others.
template <int COUNT>
class Turns {
 public:
  // Gives -1 if none is ready.
  int next(const bool (&ready)[COUNT]) {
#pragma HLS inline
    int turn = -1;
    for (int later = COUNT - 1; later >= 0; --later) {
#pragma HLS unroll
      const int product = owner + later - (owner + later < COUNT ? 0 : COUNT);
      if (ready[product]) turn = product;
    }
    if (turn >= 0) owner.set(turn);
    return turn;
  }

 private:
  Counter<COUNT> owner;
};

}  // namespace cosmotron

#endif
