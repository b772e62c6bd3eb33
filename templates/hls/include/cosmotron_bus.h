// The words of a memory bus, and the elements in them.
#ifndef COSMOTRON_BUS_H
#define COSMOTRON_BUS_H

#include <hls_burst_maxi.h>

#include <cstdint>

namespace cosmotron {

// Elements are little-endian. Two of 4 bits share a byte, the first in its low half.
template <int COUNT>
struct Bytes {
  uint8_t at[COUNT];

  template <int BITS>
  uint32_t element(unsigned number) const {
#pragma HLS inline
    if (BITS == 4) return at[number / 2] >> number % 2 * 4 & 0xF;
    uint32_t bits = 0;
    for (int byte = 0; byte < BITS / 8; ++byte) {
#pragma HLS unroll
      bits |= uint32_t(at[number * (BITS / 8) + byte]) << 8 * byte;
    }
    return bits;
  }
};

}  // namespace cosmotron

#endif
