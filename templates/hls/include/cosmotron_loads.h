// A loader is three processes, ahead of the one that sends its tiles. `Requests` runs ahead through
// the rows of the tiles and asks for the lines that they need. `fetch` reads those in bursts.
// `cut_beats` keeps the latest in a ring, and cuts the rows out of it.
#ifndef COSMOTRON_LOADS_H
#define COSMOTRON_LOADS_H

#include "cosmotron_memory.h"

namespace cosmotron {

// A row of a tile, among all the lines that are fetched. Both places count elements, and wrap.
template <class Out>
struct Row {
  uint32_t start;                   // of column 0
  uint32_t asked;                   // the end of the lines that are asked for, with this row's
  Tag<Out::COLS + 1> begin, end;    // the columns that lie inside the tensor
  Tag<Out::ROWS> last_row;
  Tag<Out::COLS> last_col;
  bool ends;  // It is no row, and the run is over.
};

template <int BYTES>
struct Line {
  Bytes<BYTES> bytes;
  bool ends_burst;
  bool ends;  // It is no line, and this port has no more in this run.
};

// These two reach one of several streams.
template <class T>
void write_to(int, const T&) {}

template <class T, class... Others>
void write_to(int number, const T& value, hls::stream<T>& first, Others&... others) {
#pragma HLS inline
  if (number == 0) first.write(value);
  write_to(number - 1, value, others...);
}

template <class T>
bool read_from(int, T&) { return false; }

template <class T, class... Others>
bool read_from(int number, T& value, hls::stream<T>& first, Others&... others) {
#pragma HLS inline
  return number == 0 ? first.read_nb(value) : read_from(number - 1, value, others...);
}

// A row that is not among the latest CACHE_LINES asks for a run of RUN_COLS, in which the tiles to
// its right will find their rows too. A burst waits for at most PATIENCE rows to join it, and the
// bursts are dealt to PORTS in turn.
template <class Out, int LINE_BYTES, int SLOTS, int RUN_COLS, int CACHE_LINES, int BURST_LINES,
          int PATIENCE, int PORTS>
class Requests {
  static constexpr uint64_t LINE = 8 * LINE_BYTES / Out::BITS;

 public:
  template <class... Bursts>
  void add(const Cut& cut, int row, int slot, hls::stream<Row<Out>>& rows, Bursts&... bursts) {
#pragma HLS inline
    Row<Out> found = {};
    found.begin = cut.cols.begin(Out::COLS);
    found.end = cut.holds(row) ? cut.cols.end(Out::COLS) : 0;
    found.last_row = cut.rows.last_valid(Out::ROWS);
    found.last_col = cut.cols.last_valid(Out::COLS);
    Burst missing = {};
    if (found.begin < found.end) {
      const uint64_t start = cut.row_start(row, Out::BITS);
      const uint64_t first = (start + found.begin * cut.cols.step) / LINE;
      const uint64_t last = (start + (found.end - 1) * cut.cols.step) / LINE;
      Run run = runs.recall(slot);
      if (first < run.first || run.last < last || asked - run.place > CACHE_LINES) {
        const bool shares = first == newest;
        newest = (start + least(RUN_COLS, cut.cols.extent - cut.cols.start) - 1) / LINE;
        run = {first, newest, asked - shares};
        missing = {first + shares, uint32_t(newest + 1 - first - shares)};
        asked += missing.lines;
        runs.keep(slot, run);
      }
      found.start = start + (run.place - run.first) * LINE;
    }
    found.asked = asked * LINE;
    rows.write(found);

    Burst ended = {};
    if (missing.lines) ended = joiner.add(missing);
    if (!ended.lines && waited == PATIENCE - 1) ended = joiner.flush();
    waited.set(ended.lines || waited == PATIENCE - 1 ? 0 : waited + 1);
    deal(ended, bursts...);
  }

  template <class... Bursts>
  void finish(hls::stream<Row<Out>>& rows, Bursts&... bursts) {
#pragma HLS inline
    deal(joiner.flush(), bursts...);
    for (int port = 0; port < PORTS; ++port) {
#pragma HLS unroll
      write_to(port, Burst{}, bursts...);
    }
    Row<Out> none = {};
    none.asked = asked * LINE;
    none.ends = true;
    rows.write(none);
  }

 private:
  Runs<SLOTS> runs;
  BurstJoiner<BURST_LINES> joiner;
  uint64_t asked = 0;             // lines so far
  uint64_t newest = ~uint64_t(0);  // the last of them, in memory
  Counter<PATIENCE> waited;
  Counter<PORTS> turn;

  template <class... Bursts>
  void deal(const Burst& burst, Bursts&... bursts) {
#pragma HLS inline
    if (!burst.lines) return;
    write_to(turn, burst, bursts...);
    turn.step();
  }
};

// Keeps up to OUTSTANDING bursts open. A read holds up the loop until its word is there, so
// requests go first, and for LATENCY cycles after one to an idle port nothing else is done.
template <int OUTSTANDING, int LATENCY, int BUS, int LINE_BYTES>
void fetch(hls::burst_maxi<Bytes<BUS>> port, hls::stream<Burst>& bursts,
           hls::stream<Line<LINE_BYTES>>& lines) {
#pragma HLS inline
  constexpr int WORDS = LINE_BYTES / BUS;
  uint32_t lengths[OUTSTANDING];
#pragma HLS array_partition variable=lengths complete
  Counter<OUTSTANDING> newest, oldest;
  Counter<OUTSTANDING + 1> open;
  Counter<LATENCY> wait;
  Counter<WORDS> word;
  uint32_t lines_read = 0;
  Line<LINE_BYTES> line = {};
#pragma HLS array_partition variable=line.bytes.at complete

  for (bool may_ask = true; may_ask || open != 0;) {
#pragma HLS pipeline II=1 style=flp
    COSMOTRON_CYCLE(2);
    const bool was_idle = open == 0;
    Burst burst;
    const bool has_burst = may_ask && open != OUTSTANDING && bursts.read_nb(burst);
    if (has_burst && burst.lines == 0) may_ask = false;
    if (has_burst && may_ask) {
      port.read_request(burst.first * WORDS, burst.lines * WORDS);
      lengths[newest] = burst.lines;
      newest.step();
      open.set(open + 1);
      if (was_idle) wait.set(LATENCY - 1);
    }
    const bool is_waiting = wait != 0;
    if (is_waiting) wait.set(wait - 1);
    if (was_idle || ((has_burst || is_waiting) && may_ask && open != OUTSTANDING)) continue;

    const Bytes<BUS> arrived = port.read();
    for (int byte = 0; byte < BUS; ++byte) {
#pragma HLS unroll
      line.bytes.at[word * BUS + byte] = arrived.at[byte];
    }
    if (!word.step()) continue;
    line.ends_burst = lines_read + 1 == lengths[oldest];
    lines.write(line);
    lines_read = line.ends_burst ? 0 : lines_read + 1;
    if (line.ends_burst) oldest.step(), open.set(open - 1);
  }
  lines.write({{}, true, true});
}

// The latest LINES lines, an even number. They lie in two banks by turns, since a beat may need two.
template <int BITS, int LINE_BYTES, int LINES>
class Ring {
 public:
  static constexpr uint32_t LINE = 8 * LINE_BYTES / BITS;
  uint32_t end = 0;  // in elements, like every place

  Ring() {
#pragma HLS inline
#pragma HLS aggregate variable=lines
#pragma HLS array_partition variable=lines cyclic factor=2 dim=1
#pragma HLS array_partition variable=pair complete
  }

  void push(const Bytes<LINE_BYTES>& line) {
#pragma HLS inline
#pragma HLS dependence variable=lines type=intra dependent=false
    lines[head % 2][head / 2] = line;
    head.step();
    end += LINE;
  }

  // Makes the elements from `first` to `last` available to `at`. They lie in at most two lines.
  void open(uint32_t first, uint32_t last) {
#pragma HLS inline
    for (uint32_t bank = 0; bank < 2; ++bank) {
#pragma HLS unroll
      const uint32_t line = (first / LINE % 2 == bank ? first : last) / LINE;
      const int back = head - Index((end - line * LINE) / LINE);
      if (line % 2 == bank) pair[bank] = lines[bank][(back < 0 ? back + LINES : back) / 2];
    }
  }

  uint32_t at(uint32_t place) const {
#pragma HLS inline
    return pair[place / LINE % 2].template element<BITS>(place % LINE);
  }

 private:
  Bytes<LINE_BYTES> lines[2][LINES / 2];
  Bytes<LINE_BYTES> pair[2];
  Counter<LINES> head;  // where the next line goes
};

// A row takes every STEP-th element, and `pad` outside the tensor. The ring goes on filling while
// nobody takes the beats, until it would lose one of the CACHE_LINES on which the row may count.
template <class Out, int LINE_BYTES, int RING_LINES, int CACHE_LINES, int STEP, class... Lines>
void cut_beats(uint32_t pad, hls::stream<Row<Out>>& rows, hls::stream<typename Out::Beat>& beats,
               Lines&... lines) {
#pragma HLS inline
  Ring<Out::BITS, LINE_BYTES, RING_LINES> ring;
  constexpr int32_t AHEAD = (RING_LINES - CACHE_LINES) * (8 * LINE_BYTES / Out::BITS);
  Counter<sizeof...(Lines)> turn;
  Counter<sizeof...(Lines)> ended_ports;
  Counter<Out::ROW_BEATS> part;
  Row<Out> row = rows.read();

  for (bool has_row = true, has_all_lines = false; !(row.ends && has_all_lines);) {
#pragma HLS pipeline II=1 style=flp
    COSMOTRON_CYCLE(3);
    const uint32_t arrived = ring.end;
    Line<LINE_BYTES> line;
    if (!has_all_lines && int32_t(arrived - row.asked) < AHEAD && read_from(turn, line, lines...)) {
      if (line.ends) has_all_lines = ended_ports.step();
      if (!line.ends) ring.push(line.bytes);
      if (line.ends_burst) turn.step();
    }
    Row<Out> next;
    if (!has_row && rows.read_nb(next)) row = next, has_row = true;
    if (!has_row || row.ends || !has_room(beats)) continue;

    const int first_col = part * Out::LANES;
    const int begin = greatest(row.begin, first_col), end = least(row.end, first_col + Out::LANES);
    const uint32_t last = row.start + (end - 1) * STEP;
    if (begin < end && int32_t(arrived - last) <= 0) continue;
    if (begin < end) ring.open(row.start + begin * STEP, last);
    typename Out::Beat beat = Out::blank({row.last_row, row.last_col, false});
    for (int lane = 0; lane < Out::LANES; ++lane) {
#pragma HLS unroll
      const int col = first_col + lane;
      beat.data[lane] = begin <= col && col < end ? ring.at(row.start + col * STEP) : pad;
    }
    beats.write(beat);
    has_row = !part.step();
  }
}

// Makes a tile of pieces that lie one below the other.
template <class Piece, class Out>
class Stacker {
 public:
  bool can_give() const { return has_beat; }
  void put(const typename Piece::Beat& beat) { held = beat, has_beat = true; }

  typename Out::Beat take(const Position<Out>&) {
#pragma HLS inline
    typename Out::Beat beat = Out::blank({Out::ROWS - 1, int(held.last_col)});
    for (int lane = 0; lane < Out::LANES; ++lane) {
#pragma HLS unroll
      beat.data[lane] = held.data[lane];
    }
    has_beat = false;
    return beat;
  }

 private:
  typename Piece::Beat held = {};
  bool has_beat = false;
};

// Makes each row of a tile from pieces of one row, which pass through a shift register. They come in
// trips of TRIP_BEATS. A row takes TAPS trips, TAP_STEP apart, and the next row begins ROW_STEP later.
template <class Piece, class Out, int TRIP_BEATS, int TAPS, int TAP_STEP, int ROW_STEP>
class Unroller {
  static constexpr int HELD = ((TAPS - 1) * TAP_STEP + 1) * TRIP_BEATS;

 public:
  bool can_give() const { return lacking == 0; }

  void put(const typename Piece::Beat& beat) {
#pragma HLS inline
#pragma HLS array_partition variable=held complete dim=0
    for (int at = 0; at < HELD; ++at) {
#pragma HLS unroll
      for (int lane = 0; lane < Piece::LANES; ++lane) {
#pragma HLS unroll
        held[at][lane] = at + 1 < HELD ? held[(at + 1) % HELD][lane] : beat.data[lane];
      }
    }
    --lacking;
  }

  typename Out::Beat take(const Position<Out>& at) {
#pragma HLS inline
    typename Out::Beat beat = Out::blank();
    for (int term = 0; term < Out::COLS; ++term) {
#pragma HLS unroll
      const int col = term % Piece::COLS, tap = term / Piece::COLS % TAPS;
      const int piece = term / Piece::COLS / TAPS;
      const int source = tap * TAP_STEP * TRIP_BEATS + piece * Piece::BEATS + col / Piece::LANES;
      if (term / Out::LANES == at.part) beat.data[term % Out::LANES] = held[source][col % Piece::LANES];
    }
    if (at.ends_row()) lacking = at.ends_tile() ? HELD : ROW_STEP * TRIP_BEATS;
    return beat;
  }

 private:
  typename Piece::Word held[HELD][Piece::LANES] = {};
  int lacking = HELD;
};

}  // namespace cosmotron

#endif
