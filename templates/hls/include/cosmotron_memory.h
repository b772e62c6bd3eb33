// Where tiles lie in memory, the bursts that move them, and the tables of a design with rounds.
#ifndef COSMOTRON_MEMORY_H
#define COSMOTRON_MEMORY_H

#include "cosmotron_beats.h"
#include "cosmotron_bus.h"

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

  // In elements of this many bits, from the pointer.
  Index row_start(int row, int bits) const {
    return (matrix_bytes + rows.place(row) * row_bytes) * 8 / bits + cols.start;
  }

  // The cut for one row, where the rows lie in pages of `length` and this one starts at `page_bytes`.
  Cut in_page(int row, int length, Index page_bytes) const {
    const Index earlier_rows = rows.place(row) / length * length;
    return {matrix_exists, matrix_bytes + page_bytes - earlier_rows * row_bytes, row_bytes, rows, cols};
  }
};

// Of the page that holds element `start` of an axis, the elements that lie on the axis.
inline Index page_extent(Index start, Index extent, int length) {
#pragma HLS inline
  return 0 <= start && start < extent ? least(extent - start / length * length, length) : 0;
}

// Lines that follow each other in memory. A line is a word of the bus, or several for a load that
// is spread over ports. On a stream, a burst of no lines ends the run.
struct Burst {
  uint64_t first;
  uint32_t lines;
};

// Joins lines that follow each other into bursts of up to LONGEST.
template <int LONGEST>
class BurstJoiner {
 public:
  // Gives the burst that these lines end, which may have none.
  Burst add(Burst next) {
#pragma HLS inline
    const bool joins = next.first == open.first + open.lines && open.lines + next.lines <= LONGEST;
    const Burst ended = {open.first, joins ? 0 : open.lines};
    open = joins ? Burst{open.first, open.lines + next.lines} : next;
    return ended;
  }

  Burst flush() {
#pragma HLS inline
    const Burst ended = open;
    open.lines = 0;
    return ended;
  }

 private:
  Burst open = {};
};

// Lines that follow each other in memory, and where they are kept. Without any, `first` is past `last`.
struct Run {
  uint64_t first, last, place;
};

// The latest run of each row of a panel.
template <int SLOTS>
class Runs {
 public:
  Runs() {
#pragma HLS inline
#pragma HLS aggregate variable=runs
#pragma HLS array_partition variable=known complete
  }

  // The slot that was written last is taken from a register, since the RAM does not have it yet.
  Run recall(int slot) {
#pragma HLS inline
#pragma HLS dependence variable=runs type=inter direction=RAW distance=2 dependent=true
    if (!known[slot]) return {1, 0, 0};
    if (slot == latest_slot) return latest;
    return runs[slot];
  }

  void keep(int slot, const Run& run) {
#pragma HLS inline
    runs[slot] = latest = run;
    known[slot] = true;
    latest_slot = slot;
  }

 private:
  Run runs[SLOTS];
  bool known[SLOTS] = {};
  Run latest = {};
  int latest_slot = 0;
};

template <>
class Runs<0> {
 public:
  Run recall(int) { return {1, 0, 0}; }
  void keep(int, const Run&) {}
};

// The INT32 that lies `offset` bytes from the pointer.
template <int BUS>
Index table_entry(hls::burst_maxi<Bytes<BUS>> port, uint64_t offset) {
#pragma HLS inline
  port.read_request(offset / BUS, 1);
  return int32_t(port.read().template element<32>(offset % BUS / 4));
}

// Whether `count` entries from there on all lie from 0 to below `bound`.
template <int BUS>
bool all_below(hls::burst_maxi<Bytes<BUS>> port, uint64_t offset, Index count, Index bound) {
#pragma HLS inline
  if (count <= 0) return true;
  constexpr int ENTRIES = BUS / 4;
  const int32_t begin = offset % BUS / 4, end = begin + count;
  port.read_request(offset / BUS, divide_up(end, ENTRIES));
  bool below = true;
  for (int32_t first = 0; first < end; first += ENTRIES) {
#pragma HLS pipeline II=1 style=flp
    COSMOTRON_CYCLE(1);
    const Bytes<BUS> word = port.read();
    for (int entry = 0; entry < ENTRIES; ++entry) {
#pragma HLS unroll
      const bool counts = begin <= first + entry && first + entry < end;
      below &= !counts || word.template element<32>(entry) < bound;
    }
  }
  return below;
}

}  // namespace cosmotron

#endif
