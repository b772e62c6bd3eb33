// Tiles as beats, and the two ends of a channel.
#ifndef COSMOTRON_BEATS_H
#define COSMOTRON_BEATS_H

#include <hls_stream.h>
#include <hls_task.h>

#include <cstdint>
#include <type_traits>

// The headers in csim/ define these, to run every process at once and to check the schedule.
#ifndef COSMOTRON_CSIM
#define COSMOTRON_PROCESS(function, ...) function(__VA_ARGS__)
#define COSMOTRON_SIMULATE(stack_bytes)
#define COSMOTRON_WIRING
#define COSMOTRON_EXPECT(condition, name, fault)
#endif

namespace cosmotron {

// Wide enough for a size times any coefficient.
using Index = int64_t;

inline Index floor_div(Index numerator, Index divisor) {
#pragma HLS inline
  return (numerator < 0 ? numerator - (divisor - 1) : numerator) / divisor;
}

constexpr Index least(Index only) { return only; }

template <class... Rest>
constexpr Index least(Index a, Index b, Rest... rest) {
  return least(a < b ? a : b, rest...);
}

constexpr Index greatest(Index a, Index b) { return a < b ? b : a; }

constexpr int round_up(int value, int step) { return (value + step - 1) / step * step; }

// The narrowest unsigned type with COUNT values.
template <int64_t COUNT>
using Below = std::conditional_t<COUNT <= 1 << 8, uint8_t,
                                 std::conditional_t<COUNT <= 1 << 16, uint16_t, uint32_t>>;

// The last valid row and column of a tile.
struct Valid {
  int last_row;
  int last_col;
};

// Tiles of one padded shape, as row-major beats of LANES elements. No beat holds two rows.
template <int BITS_, int ROWS_, int COLS_, int LANES_>
struct Tiles {
  static constexpr int BITS = BITS_;
  static constexpr int ROWS = ROWS_;
  static constexpr int COLS = COLS_;
  static constexpr int LANES = LANES_;
  static constexpr int PADDED_COLS = round_up(COLS, LANES);
  static constexpr int ROW_BEATS = PADDED_COLS / LANES;
  static constexpr int BEATS = ROWS * ROW_BEATS;

  using Word = Below<int64_t(1) << BITS>;

  struct Beat {
    Word data[LANES];
    Below<ROWS> last_row;
    Below<COLS> last_col;
  };

  // What travels to a buffer.
  struct SlotBeat {
    Beat beat;
    uint32_t slot;
  };

  static constexpr int row(int beat) { return beat / ROW_BEATS; }
  static constexpr int first_col(int beat) { return beat % ROW_BEATS * LANES; }
  static constexpr bool ends_row(int beat) { return beat % ROW_BEATS == ROW_BEATS - 1; }

  static Beat blank(Valid valid) {
#pragma HLS inline
    Beat beat = {};
    beat.last_row = valid.last_row;
    beat.last_col = valid.last_col;
    return beat;
  }
};

template <class Beat>
Valid valid_part(const Beat& beat) {
#pragma HLS inline
  return {int(beat.last_row), int(beat.last_col)};
}

// Gathers a process's beats into a channel's, which are at least as wide.
template <class Narrow, class Wide>
class Pack {
  static_assert(Wide::LANES % Narrow::LANES == 0, "a channel has at least its sender's lanes");

 public:
  // Whether the channel's beat is now complete.
  bool add(int beat, const typename Narrow::Beat& part) {
#pragma HLS inline
    const int first = Narrow::first_col(beat) % Wide::LANES;
    for (int lane = 0; lane < Narrow::LANES; ++lane) {
#pragma HLS unroll
      wide.data[first + lane] = part.data[lane];
    }
    wide.last_row = part.last_row;
    wide.last_col = part.last_col;
    return first + Narrow::LANES == Wide::LANES || Narrow::ends_row(beat);
  }

  typename Wide::Beat wide = {};
};

// Cuts a channel's beats into a process's. The source is a stream or a `Slots`.
template <class Narrow, class Wide>
class Unpack {
  static_assert(Wide::LANES % Narrow::LANES == 0, "a channel has at least its receiver's lanes");

 public:
  template <class Source>
  typename Narrow::Beat read(Source& source, int beat) {
#pragma HLS inline
    const int first = Narrow::first_col(beat) % Wide::LANES;
    if (first == 0) wide = source.read();
    typename Narrow::Beat part = Narrow::blank(valid_part(wide));
    for (int lane = 0; lane < Narrow::LANES; ++lane) {
#pragma HLS unroll
      part.data[lane] = wide.data[first + lane];
    }
    return part;
  }

 private:
  typename Wide::Beat wide = {};
};

// The receiver's half of a buffer. Tiles wait in the stream until a read needs them, or needs one
// behind them. The schedule frees a slot before it is written again, so theirs are free by then.
template <class Stored, int SLOTS>
class Slots {
 public:
  explicit Slots(const char* name) : name(name) {
#pragma HLS inline
#pragma HLS aggregate variable=memory
    for (int slot = 0; slot < SLOTS; ++slot) full[slot] = false;
  }

  // Waits until the slot is full. The next calls of `read` give its beats.
  void open(hls::stream<typename Stored::SlotBeat>& arriving, int slot, bool release) {
#pragma HLS inline
    COSMOTRON_EXPECT(0 <= slot && slot < SLOTS, name, "is read outside its slots");
    while (!full[slot]) {
      uint32_t target = 0;
      for (int beat = 0; beat < Stored::BEATS; ++beat) {
#pragma HLS pipeline II=1 style=flp
        const typename Stored::SlotBeat next = arriving.read();
        target = next.slot;
        COSMOTRON_EXPECT(target < SLOTS && !full[target], name, "is written where no slot is free");
        memory[target * Stored::BEATS + beat] = next.beat;
      }
      full[target] = true;
    }
    full[slot] = !release;
    address = slot * Stored::BEATS;
  }

  typename Stored::Beat read() {
#pragma HLS inline
    return memory[address++];
  }

  void expect_empty() const {
    for (int slot = 0; slot < SLOTS; ++slot) {
      COSMOTRON_EXPECT(!full[slot], name, "does not end empty");
    }
  }

 private:
  const char* name;
  typename Stored::Beat memory[SLOTS * Stored::BEATS];
  bool full[SLOTS];
  int address = 0;
};

}  // namespace cosmotron

#endif
