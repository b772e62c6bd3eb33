// Stands in for the part of XRT that the host program of the GEMM uses. Its kernel is the C
// simulation, so a call that does not fit the kernel's arguments does not compile.
#ifndef XRT_ON_CSIM_H
#define XRT_ON_CSIM_H

#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#define COSMOTRON_TOP_ONLY
#include "kernel.h"

enum xclBOSyncDirection { XCL_BO_SYNC_BO_TO_DEVICE, XCL_BO_SYNC_BO_FROM_DEVICE };

namespace xrt {

struct uuid {};
struct xclbin {
  std::string path;
};

struct device {
  explicit device(unsigned) {}
  uuid register_xclbin(const xclbin&) { return {}; }
};

struct hw_context {
  enum class access_mode { exclusive };
  hw_context(const device&, const uuid&, access_mode) {}
};

// The host's copy and the card's differ until `sync`.
struct bo {
  std::vector<char> host, card;

  bo(const hw_context&, size_t bytes, int) : host(bytes, 0x55), card(bytes, 0x33) {}
  template <class Pointer>
  Pointer map() { return reinterpret_cast<Pointer>(host.data()); }
  void sync(xclBOSyncDirection way) { way == XCL_BO_SYNC_BO_TO_DEVICE ? card = host : host = card; }
};

// A pointer to a buffer, whose memory answers at once.
struct Port : cosmotron::csim::Adapter {
  char* const bytes;
  std::deque<uint64_t> words;

  explicit Port(bo& buffer) : bytes(buffer.card.data()) {}
  char* next() {
    char* const word = bytes + words.front() * sizeof(BusWord);
    return words.pop_front(), word;
  }
  void read_request(uint64_t word, unsigned count) override {
    while (count--) words.push_back(word++);
  }
  void read(void* word) override { std::memcpy(word, next(), sizeof(BusWord)); }
  void write_request(uint64_t word, unsigned count) override { read_request(word, count); }
  void write(const void* word, const bool* enabled) override {
    char* const into = next();
    for (size_t n = 0; n < sizeof(BusWord); ++n) {
      if (enabled[n]) into[n] = static_cast<const char*>(word)[n];
    }
  }
  void write_response() override {}
};

// As XRT does, it takes a buffer for a pointer, and a scalar only of the argument's own width.
template <class Given>
struct Argument {
  Given& given;
  template <class Wanted>
  operator Wanted() const {
    if constexpr (std::is_same_v<Wanted, BusPort>) return new Port(given);
    else if constexpr (std::is_pointer_v<Wanted>) return reinterpret_cast<Wanted>(given.card.data());
    else {
      static_assert(sizeof(Wanted) == sizeof(Given));
      return given;
    }
  }
};

struct kernel {
  kernel(const hw_context&, const std::string& name) {
    if (name != "gemm_top") std::abort();
  }
  int group_id(int) const { return 0; }
  void wait() const {}

  template <class... Given>
  kernel& operator()(Given&&... given) { return call(gemm_top, given...), *this; }

  template <class... Wanted, class... Given>
  static void call(void (*top)(Wanted...), Given&... given) {
    top(Argument<Given>{given}.operator Wanted()...);
  }
};

}  // namespace xrt

#endif
