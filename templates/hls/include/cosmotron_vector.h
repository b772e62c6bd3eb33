// The tile operators that stream: each takes or gives one beat a cycle and holds at most a row.
//
// An operator handles one tile a call. `read(beat)` gives an operand's beats, in order, and
// `write(beat, value)` takes the result's.
#ifndef COSMOTRON_VECTOR_H
#define COSMOTRON_VECTOR_H

#include "cosmotron_arith.h"
#include "cosmotron_functions.h"
#include "cosmotron_beats.h"

namespace cosmotron {

template <class In, class Read, class Write>
void hand_on(Read read, Write write) {
#pragma HLS inline
  for (int beat = 0; beat < In::BEATS; ++beat) {
#pragma HLS pipeline II=1 style=flp
    write(beat, read(beat));
  }
}

// A tile whose elements are `element(position)`, counted in row-major order.
template <class Out, class Element, class Write>
void generate(Valid valid, Element element, Write write) {
#pragma HLS inline
  for (int beat = 0; beat < Out::BEATS; ++beat) {
#pragma HLS pipeline II=1 style=flp
    typename Out::Beat result = Out::blank(valid);
    for (int lane = 0; lane < Out::LANES; ++lane) {
#pragma HLS unroll
      result.data[lane] = element(Out::row(beat) * Out::COLS + Out::first_col(beat) + lane);
    }
    write(beat, result);
  }
}

template <class Out, class Write>
void fill(uint32_t bits, Write write) {
#pragma HLS inline
  generate<Out>(Valid{Out::ROWS - 1, Out::COLS - 1}, [=](int) { return bits; }, write);
}

// A row or column of the integers from `start` on. The first `length` of them are valid.
template <class Out, bool AS_FLOATS, class Write>
void count_from(Index start, Index length, Write write) {
#pragma HLS inline
  const Index last = greatest(length - 1, 0);
  const Valid valid = {int(least(last, Out::ROWS - 1)), int(least(last, Out::COLS - 1))};
  const auto number = [=](int at) {
    return AS_FLOATS ? from_integer(int32_t(start + at)) : uint32_t(start + at);
  };
  generate<Out>(valid, number, write);
}

// An operand seen in the result's shape: an axis of length 1 repeats.
template <class In, class Out, class Read>
class Broadcast {
  static_assert(In::COLS == 1 || In::LANES == Out::LANES, "operand and result share their lanes");
  static constexpr int KEPT = In::ROWS < Out::ROWS ? In::ROW_BEATS : 1;

 public:
  explicit Broadcast(Read read) : read(read) {}

  // Moves to a beat of the result.
  void advance(int beat) {
#pragma HLS inline
    const int row = Out::row(beat);
    const int part = beat % Out::ROW_BEATS;
    if (part >= In::ROW_BEATS) return;
    if (row < In::ROWS) {
      current = read(row * In::ROW_BEATS + part);
      kept[part % KEPT] = current;
    } else {
      current = kept[part % KEPT];
    }
  }

  uint32_t at(int lane) const { return current.data[In::COLS == 1 ? 0 : lane]; }
  Index last_row() const { return In::ROWS == 1 ? Out::ROWS - 1 : current.last_row; }
  Index last_col() const { return In::COLS == 1 ? Out::COLS - 1 : current.last_col; }

 private:
  Read read;
  typename In::Beat current = {};
  typename In::Beat kept[KEPT] = {};
};

template <class In, class Out, class Read>
Broadcast<In, Out, Read> broadcast(Read read) {
#pragma HLS inline
  return Broadcast<In, Out, Read>(read);
}

template <class Out, class Function, class Write, class... Operands>
void elementwise(Function function, Write write, Operands... operands) {
#pragma HLS inline
  for (int beat = 0; beat < Out::BEATS; ++beat) {
#pragma HLS pipeline II=1 style=flp
    const int in_order[] = {0, (operands.advance(beat), 0)...};
    (void)in_order;
    typename Out::Beat result = Out::blank({int(least(Out::ROWS - 1, operands.last_row()...)),
                                            int(least(Out::COLS - 1, operands.last_col()...))});
    for (int lane = 0; lane < Out::LANES; ++lane) {
#pragma HLS unroll
      result.data[lane] = function(operands.at(lane)...);
    }
    write(beat, result);
  }
}

struct RowSum {
  static constexpr uint32_t NEUTRAL = 0;

  template <int N>
  static uint32_t of(const uint32_t (&row)[N]) {
#pragma HLS inline
    return fused_sum<N>(row);
  }
};

struct RowMax {
  static constexpr uint32_t NEUTRAL = 0xff800000u;  // minus infinity

  template <int N>
  static uint32_t of(const uint32_t (&row)[N]) {
#pragma HLS inline
    uint32_t result = NEUTRAL;
    for (int col = 0; col < N; ++col) {
#pragma HLS unroll
      result = f_max(result, row[col]);
    }
    return result;
  }
};

// One value for each row, from its valid columns.
template <class Kind, class In, class Out, class Read, class Write>
void reduce_rows(Read read, Write write) {
#pragma HLS inline
  uint32_t row[In::PADDED_COLS] = {};
#pragma HLS array_partition variable=row complete
  for (int beat = 0; beat < In::BEATS; ++beat) {
#pragma HLS pipeline II=1 style=flp
    const typename In::Beat part = read(beat);
    const Valid valid = valid_part(part);
    for (int lane = 0; lane < In::LANES; ++lane) {
#pragma HLS unroll
      const int col = In::first_col(beat) + lane;
      row[col] = col <= valid.last_col ? part.data[lane] : uint32_t(Kind::NEUTRAL);
    }
    if (In::ends_row(beat)) {
      typename Out::Beat result = Out::blank({valid.last_row, 0});
      result.data[0] = Kind::of(row);
      write(In::row(beat), result);
    }
  }
}

}  // namespace cosmotron

#endif
