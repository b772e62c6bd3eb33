// The tile operators that stream: each takes or gives one beat a cycle and holds at most a row.
#ifndef COSMOTRON_VECTOR_H
#define COSMOTRON_VECTOR_H

#include "cosmotron_arith.h"
#include "cosmotron_beats.h"
#include "cosmotron_functions.h"

namespace cosmotron {

// The valid part of a row or a column whose first `length` elements are valid.
template <class Out>
Valid first_elements(Index length) {
#pragma HLS inline
  const Index last = greatest(length - 1, 0);
  return {int(least(last, Out::ROWS - 1)), int(least(last, Out::COLS - 1)), false};
}

// An operand seen in the result's shape: an axis of length 1 repeats.
template <class In, class Out>
class Broadcast {
  static_assert(In::COLS == 1 || In::LANES == Out::LANES, "operand and result share their lanes");
  static constexpr bool REPEATS_ROW = In::ROWS < Out::ROWS && In::ROW_BEATS > 1;
  using Shaped = Tiles<In::BITS, Out::ROWS, Out::COLS, Out::LANES>;

 public:
  // The process reads a beat into this wherever one is due.
  typename In::Beat latest = {};

  bool is_due(const Position<Out>& at) const { return at.row < In::ROWS && at.part < In::ROW_BEATS; }

  typename Shaped::Beat beat(const Position<Out>& at) {
#pragma HLS inline
#pragma HLS aggregate variable=row
    if (REPEATS_ROW && at.row == 0) row[at.part] = latest;
    const typename In::Beat source = REPEATS_ROW && at.row != 0 ? row[at.part] : latest;
    typename Shaped::Beat shaped = Shaped::blank();
    if (In::ROWS > 1) shaped.last_row = source.last_row, shaped.ends_early = source.ends_early;
    if (In::COLS > 1) shaped.last_col = source.last_col;
    for (int lane = 0; lane < Out::LANES; ++lane) {
#pragma HLS unroll
      shaped.data[lane] = source.data[In::COLS == 1 ? 0 : lane];
    }
    return shaped;
  }

 private:
  typename In::Beat row[REPEATS_ROW ? In::ROW_BEATS : 1];
};

// Follows operands of which some may end early. The result ends with the first of them, and the
// others are read to their ends.
template <int COUNT>
class EarlyEnds {
 public:
  bool goes_on(int operand) const { return !(ended >> operand & 1); }
  bool all_go_on() const { return ended == 0; }

  // Gives whether all have ended.
  template <class Out, class... Beats>
  bool step(Position<Out>& at, const Beats&... beats) {
#pragma HLS inline
    if (at.ends_row()) ended |= flags(beats...);
    if (!at.step(ended == (1 << COUNT) - 1)) return false;
    ended = 0;
    return true;
  }

 private:
  uint8_t ended = 0;

  static int flags() { return 0; }

  template <class First, class... Rest>
  static int flags(const First& first, const Rest&... rest) {
    return int(first.ends_early) | flags(rest...) << 1;
  }
};

struct RowSum {
  static constexpr uint32_t NEUTRAL = 0;

  template <int N>
  static uint32_t of(const uint32_t (&row)[N]) {
#pragma HLS inline
    return fused_sum<N>(row);
  }
};

// Combines a row's elements in a tree.
template <uint32_t (*COMBINE)(uint32_t, uint32_t), uint32_t NEUTRAL_>
struct RowTree {
  static constexpr uint32_t NEUTRAL = NEUTRAL_;

  template <int N>
  static uint32_t of(const uint32_t (&row)[N]) {
#pragma HLS inline
    // Even one element passes a node, which makes a NaN canonical.
    constexpr int LEAVES = power_of_two(greatest(N, 2));
    uint32_t nodes[2 * LEAVES];
#pragma HLS array_partition variable=nodes complete
    for (int node = 2 * LEAVES - 1; node > 0; --node) {
#pragma HLS unroll
      const int col = node - LEAVES;
      nodes[node] = col < 0 ? COMBINE(nodes[2 * node], nodes[2 * node + 1])
                            : col < N ? row[col] : NEUTRAL_;
    }
    return nodes[1];
  }
};

using RowMax = RowTree<f_max, 0xff800000u>;  // minus infinity

// One value for each row, from its valid columns.
template <class Kind, class In, class Out>
class RowReduction {
 public:
  // Gives whether the row has ended, with `result`.
  bool take(const typename In::Beat& beat, typename Out::Beat& result) {
#pragma HLS inline
#pragma HLS array_partition variable=elements complete
    for (int lane = 0; lane < In::LANES; ++lane) {
#pragma HLS unroll
      const int col = part * In::LANES + lane;
      elements[col] = col <= int(beat.last_col) ? uint32_t(beat.data[lane]) : uint32_t(Kind::NEUTRAL);
    }
    if (!part.step()) return false;
    result = Out::blank({int(beat.last_row), 0, beat.ends_early});
    result.data[0] = Kind::of(elements);
    return true;
  }

 private:
  uint32_t elements[In::PADDED_COLS] = {};
  Counter<In::ROW_BEATS> part;
};

}  // namespace cosmotron

#endif
