// hls::burst_maxi for C simulation. Never on the synthesis include path.
#ifndef COSMOTRON_CSIM_HLS_BURST_MAXI_H
#define COSMOTRON_CSIM_HLS_BURST_MAXI_H

#include <memory>

#include "cosmotron_clock.h"

// Only as the byte mask of a write.
template <int BITS>
struct ap_int {
  bool bits[BITS] = {};
  ap_int(int) {}
  bool& operator[](int bit) { return bits[bit]; }
};

namespace cosmotron {
namespace csim {

// What Vitis builds behind a pointer. cosmotron_masters.h has the one that the test bench uses.
struct Adapter {
  virtual ~Adapter() {}
  virtual void read_request(uint64_t word, unsigned words) = 0;
  virtual void read(void* word) = 0;
  virtual void write_request(uint64_t word, unsigned words) = 0;
  virtual void write(const void* word, const bool* enabled) = 0;
  virtual void write_response() = 0;
};

// cosmotron_simulator.h defines it.
std::shared_ptr<Adapter> host_adapter(void* words, size_t word_bytes);

}  // namespace csim
}  // namespace cosmotron

namespace hls {

template <class T>
class burst_maxi {
 public:
  burst_maxi(cosmotron::csim::Adapter* adapter) : adapter(adapter) {}
  burst_maxi(T* words) : own(cosmotron::csim::host_adapter(words, sizeof(T))), adapter(own.get()) {}

  void read_request(size_t offset, unsigned length) { adapter->read_request(offset, length); }

  T read() {
    T word;
    adapter->read(&word);
    return word;
  }

  void write_request(size_t offset, unsigned length) { adapter->write_request(offset, length); }
  void write(const T& word, ap_int<sizeof(T)> mask) { adapter->write(&word, mask.bits); }
  void write_response() { adapter->write_response(); }

 private:
  std::shared_ptr<cosmotron::csim::Adapter> own;
  cosmotron::csim::Adapter* adapter;
};

}  // namespace hls

#endif
