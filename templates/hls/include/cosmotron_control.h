// Integers and counters, and the marks through which a simulation follows the code.
#ifndef COSMOTRON_CONTROL_H
#define COSMOTRON_CONTROL_H

#include <hls_stream.h>
#include <hls_task.h>

#include <cstdint>
#include <type_traits>

// COSMOTRON_CYCLE opens each iteration of a pipelined loop, with the cycles from its reads to its
// writes. COSMOTRON_PROGRESS tells that an iteration did more than poll. The headers in csim/
// define all these, to run every process at once against a clock and to check the schedule.
#ifndef COSMOTRON_CSIM
#include <ap_int.h>

#define COSMOTRON_PROCESS(function, ...) function(__VA_ARGS__)
#define COSMOTRON_SIMULATE(stack_bytes)
#define COSMOTRON_WIRING
#define COSMOTRON_EXPECT(condition, name, fault)
#ifdef __SYNTHESIS__
#define COSMOTRON_CYCLE(depth)
#define COSMOTRON_PROGRESS()
#else
#include "cosmotron_threads.h"
#endif
#endif

namespace cosmotron {

// For expressions: wide enough for a size times any coefficient. Synthesis drops the bits that the
// counters and sizes in an expression cannot reach.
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

constexpr int divide_up(int value, int step) { return (value + step - 1) / step; }

constexpr int round_up(int value, int step) { return divide_up(value, step) * step; }

constexpr Index power_of_two(Index at_least) {
  return at_least <= 1 ? 1 : 2 * power_of_two((at_least + 1) / 2);
}

// The narrowest unsigned type with COUNT values.
template <int64_t COUNT>
using Below = std::conditional_t<COUNT <= 1 << 8, uint8_t,
                                 std::conditional_t<COUNT <= 1 << 16, uint16_t, uint32_t>>;

// An unsigned number of fewer than 32 bits, for streams and memories, which keep every bit they get.
template <int COUNT>
class Bits {
 public:
  Bits(uint32_t number = 0) : value(number & ((1u << COUNT) - 1)) {}
  template <int OTHER>
  Bits(Bits<OTHER> other) : Bits(int(other)) {}

  operator int() const { return value; }

  static constexpr int WIDTH = COUNT;

 private:
#ifdef COSMOTRON_CSIM
  Below<1 << COUNT> value;
#else
  ap_uint<COUNT> value;
#endif
};

constexpr int bits_for(Index values) { return values <= 2 ? 1 : 1 + bits_for((values + 1) / 2); }

// A number below COUNT, with no more bits than that takes.
template <Index COUNT>
using Tag = Bits<bits_for(COUNT)>;

// A pattern of COUNT bits.
template <int COUNT>
using Pattern = std::conditional_t<COUNT % 8 == 0, Below<Index(1) << COUNT>, Bits<COUNT % 32>>;

// A register that counts from 0 to below COUNT, with no more bits than that takes.
template <int64_t COUNT>
class Counter {
 public:
  operator Index() const { return value; }

  void set(Index to) {
#pragma HLS inline
    COSMOTRON_PROGRESS();
    value = to & MASK;
  }

  // Gives whether it has wrapped round.
  bool step() {
#pragma HLS inline
    const bool wraps = value == COUNT - 1;
    set(wraps ? 0 : value + 1);
    return wraps;
  }

 private:
  static constexpr Index MASK = power_of_two(COUNT) - 1;
  Below<COUNT> value = 0;
};

// Whether a loop may start on a beat for this stream. Those that are still in its pipeline will
// then fit too, so it never stalls and goes on with its other work.
template <unsigned IN_THE_PIPELINE = 3, class T>
bool has_room(hls::stream<T>& stream) {
#pragma HLS inline
  return stream.capacity() - stream.size() > IN_THE_PIPELINE;
}

}  // namespace cosmotron

#endif
