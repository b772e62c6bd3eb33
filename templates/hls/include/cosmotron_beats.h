// Tiles as beats, and the repackers at the ends of a channel.
#ifndef COSMOTRON_BEATS_H
#define COSMOTRON_BEATS_H

#include "cosmotron_control.h"

namespace cosmotron {

// The last valid row and column of a tile, and whether the tile ends early, with the present row.
struct Valid {
  int last_row;
  int last_col;
  bool ends_early;
};

// Tiles of one padded shape, as row-major beats of LANES elements. No beat holds two rows.
// The upper SCALE_BITS of an element are the scale of its MX block.
template <int BITS_, int ROWS_, int COLS_, int LANES_, int SCALE_BITS_ = 0>
struct Tiles {
  static constexpr int BITS = BITS_;
  static constexpr int SCALE_BITS = SCALE_BITS_;
  static constexpr int ROWS = ROWS_;
  static constexpr int COLS = COLS_;
  static constexpr int LANES = LANES_;
  static constexpr int PADDED_COLS = round_up(COLS, LANES);
  static constexpr int ROW_BEATS = PADDED_COLS / LANES;
  static constexpr int BEATS = ROWS * ROW_BEATS;

  using Word = Pattern<BITS>;

  struct Beat {
    Word data[LANES];
    Tag<ROWS> last_row;
    Tag<COLS> last_col;
    bool ends_early;
  };

  static Beat blank(Valid valid = {ROWS - 1, COLS - 1, false}) {
#pragma HLS inline
    Beat beat = {};
    beat.last_row = valid.last_row;
    beat.last_col = valid.last_col;
    beat.ends_early = valid.ends_early;
    return beat;
  }
};

// What is valid in all of these beats' tiles.
template <class... Beats>
Valid valid_part(const Beats&... beats) {
#pragma HLS inline
  const bool all_go_on = least(!beats.ends_early...);
  return {int(least(beats.last_row...)), int(least(beats.last_col...)), !all_go_on};
}

// Counts through the beats of a tile.
template <class Shape>
struct Position {
  Counter<Shape::ROWS> row;
  Counter<Shape::ROW_BEATS> part;

  int col(int lane) const { return part * Shape::LANES + lane; }
  bool ends_row() const { return part == Shape::ROW_BEATS - 1; }
  bool ends_tile() const { return ends_row() && row == Shape::ROWS - 1; }

  // Gives whether the tile has ended.
  bool step(bool ends_early = false) {
#pragma HLS inline
    if (!part.step()) return false;
    if (!ends_early) return row.step();
    row.set(0);
    return true;
  }
};

// Gathers a process's beats into a channel's, which are wider.
template <class Narrow, class Wide>
class Pack {
 public:
  typename Wide::Beat wide = {};

  // Gives whether `wide` is now complete.
  bool add(const typename Narrow::Beat& beat) {
#pragma HLS inline
#pragma HLS array_partition variable=wide.data complete
    const int first = part * Narrow::LANES % Wide::LANES;
    for (int lane = 0; lane < Narrow::LANES; ++lane) {
#pragma HLS unroll
      wide.data[first + lane] = beat.data[lane];
    }
    wide.last_row = beat.last_row;
    wide.last_col = beat.last_col;
    wide.ends_early = beat.ends_early;
    return part.step() || first + Narrow::LANES == Wide::LANES;
  }

 private:
  Counter<Narrow::ROW_BEATS> part;
};

// Cuts a channel's beats into a process's, which are narrower.
template <class Narrow, class Wide>
class Unpack {
 public:
  typename Narrow::Beat read(hls::stream<typename Wide::Beat>& stream) {
#pragma HLS inline
    if (first() == 0) wide = stream.read();
    return next();
  }

  bool read_nb(hls::stream<typename Wide::Beat>& stream, typename Narrow::Beat& beat) {
#pragma HLS inline
    if (first() == 0 && !stream.read_nb(wide)) return false;
    beat = next();
    return true;
  }

 private:
  typename Wide::Beat wide = {};
  Counter<Narrow::ROW_BEATS> part;

  int first() const { return part * Narrow::LANES % Wide::LANES; }

  typename Narrow::Beat next() {
#pragma HLS inline
#pragma HLS array_partition variable=wide.data complete
    typename Narrow::Beat beat = Narrow::blank(valid_part(wide));
    for (int lane = 0; lane < Narrow::LANES; ++lane) {
#pragma HLS unroll
      beat.data[lane] = wide.data[first() + lane];
    }
    part.step();
    return beat;
  }
};

}  // namespace cosmotron

#endif
