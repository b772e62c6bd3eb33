// Memories of whole tiles. Each takes a beat and gives one in the same cycle.
#ifndef COSMOTRON_BUFFERS_H
#define COSMOTRON_BUFFERS_H

#include "cosmotron_beats.h"

namespace cosmotron {

// Which half of a ping-pong buffer is being filled, and which is being read.
struct Halves {
  Counter<2> filling, reading;
  Counter<3> full;

  void fill() {
#pragma HLS inline
    filling.step();
    full.set(full + 1);
  }

  void release() {
#pragma HLS inline
    reading.step();
    full.set(full - 1);
  }
};

// Two tiles in banks, transposed on the way in if TURNED. While one takes a beat a cycle, the other
// gives an aligned window of DOWN x ACROSS elements a cycle. With SCALE_BITS, each row of a window
// lies in one MX block, and keeps its scale once.
template <class In, bool TURNED, int DOWN, int ACROSS, int SCALE_BITS = 0>
class PingPong {
 public:
  static constexpr int ROWS = TURNED ? In::COLS : In::ROWS;
  static constexpr int COLS = TURNED ? In::ROWS : In::COLS;

  PingPong() {
#pragma HLS inline
#pragma HLS array_partition variable=cells cyclic factor=ROW_BANKS dim=1
#pragma HLS array_partition variable=cells cyclic factor=COL_BANKS dim=2
#pragma HLS array_partition variable=block_scales cyclic factor=ROW_BANKS dim=1
#pragma HLS array_partition variable=block_scales cyclic factor=SCALE_BANKS dim=2
#pragma HLS array_partition variable=tags complete
  }

  bool has_room() const { return halves.full != 2; }
  bool has_tile() const { return halves.full != 0; }

  // Gives whether the tile is now whole.
  bool put(const typename In::Beat& beat) {
#pragma HLS inline
    for (int lane = 0; lane < In::LANES; ++lane) {
#pragma HLS unroll
      set(intake.row, intake.col(lane), beat.data[lane]);
    }
    if (!intake.step(beat.ends_early)) return false;
    close(beat.last_row, beat.last_col);
    return true;
  }

  // For a tile that comes by elements, in any order.
  void set(int row, int col, typename In::Word element) {
#pragma HLS inline
#pragma HLS dependence variable=cells type=intra dependent=false
#pragma HLS dependence variable=block_scales type=intra dependent=false
    const int down = halves.filling * HALF + (TURNED ? col : row), across = TURNED ? row : col;
    cells[down][across] = Code(uint32_t(element));
    if (SCALE_BITS && across % ACROSS == 0) {
      block_scales[down][across / ACROSS] = uint64_t(element) >> CODE_BITS;
    }
  }

  void close(int last_row, int last_col) {
#pragma HLS inline
    tags[halves.filling] = {TURNED ? last_col : last_row, TURNED ? last_row : last_col, false};
    halves.fill();
  }

  typename In::Word at(int row, int col) {
#pragma HLS inline
    const int down = halves.reading * HALF + row;
    const Code code = cells[down][col];
    const uint64_t scale = SCALE_BITS ? uint8_t(block_scales[down][col / ACROSS]) : 0;
    return uint32_t(scale << CODE_BITS | uint32_t(code));
  }

  Valid valid() const { return tags[halves.reading]; }
  void release() { halves.release(); }

 private:
  static constexpr int ROW_BANKS = greatest(DOWN, TURNED ? In::LANES : 1);
  static constexpr int COL_BANKS = greatest(ACROSS, TURNED ? 1 : In::LANES);
  static constexpr int HALF = round_up(ROWS, ROW_BANKS);
  static constexpr int WIDTH = round_up(COLS, COL_BANKS), SCALE_BANKS = COL_BANKS / ACROSS;
  static constexpr int CODE_BITS = In::BITS - SCALE_BITS;
  using Code = Pattern<CODE_BITS>;

  Code cells[2 * HALF][WIDTH];
  uint8_t block_scales[SCALE_BITS ? 2 * HALF : ROW_BANKS][SCALE_BITS ? WIDTH / ACROSS : SCALE_BANKS];
  Valid tags[2] = {};
  Halves halves;
  Position<In> intake;
};

// What travels to a buffer of slots. After its last tile, the sender gives one that only `ends`.
template <class Stored>
struct SlotBeat {
  typename Stored::Beat beat;
  uint32_t slot;
  bool ends;
};

// Slots of one tile each, which are read any number of times and in any order. Only with
// SHORT_TILES may a tile end early.
template <class Stored, int SLOTS, bool SHORT_TILES = false>
class Slots {
 public:
  bool sender_has_ended = false;

  explicit Slots(const char* name) : name(name) {
#pragma HLS inline
#pragma HLS aggregate variable=beats
#pragma HLS array_partition variable=full complete
#pragma HLS array_partition variable=last_rows complete
  }

  // Takes the next beat, if it has come and its slot is free.
  void take(hls::stream<SlotBeat<Stored>>& arriving) {
#pragma HLS inline
#pragma HLS dependence variable=beats type=intra dependent=false
    if (!is_waiting && !sender_has_ended && arriving.read_nb(next)) {
      sender_has_ended = next.ends;
      is_waiting = !next.ends;
      COSMOTRON_EXPECT(next.slot < SLOTS, name, "is written outside its slots");
    }
    if (!is_waiting || full[next.slot]) return;
    beats[address(next.slot, written)] = next.beat;
    if (SHORT_TILES) last_rows[next.slot] = written.row;
    full[next.slot] = written.step(next.beat.ends_early);
    is_waiting = false;
  }

  bool holds(Index slot) const {
#pragma HLS inline
    COSMOTRON_EXPECT(0 <= slot && slot < SLOTS, name, "is read outside its slots");
    return full[slot];
  }

  // Sends a slot's next beat, and gives whether that was its last.
  bool send(Index slot, bool releases, hls::stream<typename Stored::Beat>& leaving) {
#pragma HLS inline
    leaving.write(beats[address(slot, sent)]);
    const bool is_last = sent.step(SHORT_TILES && sent.row == last_rows[slot]);
    if (is_last && releases) full[slot] = false;
    return is_last;
  }

  void expect_empty() const {
    for (int slot = 0; slot < SLOTS; ++slot) {
      COSMOTRON_EXPECT(!full[slot], name, "does not end empty");
    }
  }

 private:
  const char* name;
  typename Stored::Beat beats[SLOTS * Stored::BEATS];
  bool full[SLOTS] = {};
  SlotBeat<Stored> next = {};
  bool is_waiting = false;
  Below<Stored::ROWS> last_rows[SHORT_TILES ? SLOTS : 1] = {};
  Position<Stored> written, sent;

  static Index address(Index slot, const Position<Stored>& at) {
    return (slot * Stored::ROWS + at.row) * Stored::ROW_BEATS + at.part;
  }
};

}  // namespace cosmotron

#endif
