// A bounded hls::stream for C simulation. Never on the synthesis include path.
#ifndef COSMOTRON_CSIM_HLS_STREAM_H
#define COSMOTRON_CSIM_HLS_STREAM_H

#include "cosmotron_clock.h"

namespace hls {

template <class T, int DEPTH = 0>
class stream;

template <class T>
class stream<T, 0> : public cosmotron::csim::Queue {
 public:
  T read() {
    T value;
    take(&value, true);
    return value;
  }

  bool read_nb(T& value) { return take(&value, false); }

  void write(const T& value) { give(&value); }

 protected:
  stream(const char* name, size_t depth) : Queue(name, depth, sizeof(T)) {}
};

template <class T, int DEPTH>
class stream : public stream<T, 0> {
 public:
  stream(const char* name = nullptr) noexcept : stream<T, 0>(name, DEPTH) {}
};

}  // namespace hls

#endif
