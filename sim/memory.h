// The memory behind one AXI4 master port, against which cycles are counted.
//
// A beat costs whole 64-byte lines, however narrow it is. A read's beat comes `latency` cycles
// after its turn in `MemoryTiming`, and a write is answered in the cycle after its last beat's turn.
// An access outside the image gets an error response.
#pragma once

#include <array>
#include <cstring>
#include <deque>

#include "memory_timing.h"

// Declares `struct NAME`, which refers to the signals NAME_* of a `Top`.
#define AXI_SIGNAL(NAME, SIGNAL) \
  std::remove_reference_t<decltype(Top::NAME##_##SIGNAL)>& SIGNAL = top.NAME##_##SIGNAL;
#define AXI_PORT(NAME)                                                                       \
  template <class Top>                                                                       \
  struct NAME {                                                                              \
    Top& top;                                                                                \
    AXI_SIGNAL(NAME, arvalid) AXI_SIGNAL(NAME, arready) AXI_SIGNAL(NAME, araddr)             \
    AXI_SIGNAL(NAME, arlen) AXI_SIGNAL(NAME, arsize) AXI_SIGNAL(NAME, rvalid)                \
    AXI_SIGNAL(NAME, rready) AXI_SIGNAL(NAME, rdata) AXI_SIGNAL(NAME, rlast)                 \
    AXI_SIGNAL(NAME, rresp) AXI_SIGNAL(NAME, awvalid) AXI_SIGNAL(NAME, awready)              \
    AXI_SIGNAL(NAME, awaddr) AXI_SIGNAL(NAME, awlen) AXI_SIGNAL(NAME, awsize)                \
    AXI_SIGNAL(NAME, wvalid) AXI_SIGNAL(NAME, wready) AXI_SIGNAL(NAME, wdata)                \
    AXI_SIGNAL(NAME, wstrb) AXI_SIGNAL(NAME, wlast) AXI_SIGNAL(NAME, bvalid)                 \
    AXI_SIGNAL(NAME, bready) AXI_SIGNAL(NAME, bresp)                                         \
  };

// The bytes are those of whole lines.
struct Traffic {
  uint64_t bytes_read = 0, bytes_written = 0, read_bursts = 0, write_bursts = 0;
};

template <class Port>
class Memory {
 public:
  // The memories of all ports share `bytes`, and add to one `traffic`.
  Memory(Port port, const MemorySettings& settings, std::vector<uint8_t>& bytes, Traffic& traffic)
      : port_(port), timing_(settings), bytes_(bytes), traffic_(traffic) {}

  // Sets the design's inputs for this cycle.
  void drive(uint64_t cycle) {
    port_.arready = open_reads_ < timing_.requests;
    port_.awready = writes_.size() + responses_.size() < timing_.requests;
    port_.wready = cycle + 1 > next_write_;
    port_.bvalid = !responses_.empty() && cycle >= responses_.front().due;
    port_.bresp = port_.bvalid && responses_.front().failed ? kSlaveError : kOkay;
    port_.rvalid = !read_beats_.empty() && cycle >= read_beats_.front().due;
    if (!port_.rvalid) return;
    const ReadBeat& beat = read_beats_.front();
    port_.rlast = beat.last;
    port_.rresp = inside(beat.address) ? kOkay : kSlaveError;
    if (inside(beat.address)) std::memcpy(static_cast<void*>(&port_.rdata), &bytes_[beat.address], kBusBytes);
  }

  // Takes the transfers that the coming clock edge completes. Says whether there were any, or
  // whether the design has to wait for memory.
  bool sample(uint64_t cycle) {
    const bool ar = port_.arvalid && port_.arready, r = port_.rvalid && port_.rready;
    const bool aw = port_.awvalid && port_.awready, w = port_.wvalid && port_.wready;
    const bool b = port_.bvalid && port_.bready;
    const bool working = (!read_beats_.empty() && !port_.rvalid) ||
                         (!responses_.empty() && !port_.bvalid) || !port_.wready;
    if (ar) book_read(request(port_.araddr, port_.arlen, port_.arsize), cycle);
    if (r) {
      traffic_.bytes_read += kBeatBytes;
      open_reads_ -= read_beats_.front().last;
      read_beats_.pop_front();
    }
    if (aw) {
      ++traffic_.write_bursts;
      writes_.push_back(request(port_.awaddr, port_.awlen, port_.awsize));
    }
    if (w) {
      next_write_ = std::max<double>(next_write_, cycle) + kBeatBytes / timing_.bandwidth;
      traffic_.bytes_written += kBeatBytes;
      WriteBeat& beat = write_beats_.emplace_back();
      std::memcpy(beat.data.data(), &port_.wdata, kBusBytes);
      std::memcpy(beat.strobes.data(), &port_.wstrb, beat.strobes.size());
      beat.last = port_.wlast;
    }
    if (b) responses_.pop_front();
    while (!writes_.empty() && !write_beats_.empty()) store_beat(cycle);
    return ar || r || aw || w || b || working;
  }

  bool writing() const { return !writes_.empty() || !write_beats_.empty() || !responses_.empty(); }

 private:
  static constexpr uint64_t kBusBytes = sizeof(std::declval<Port&>().rdata);
  static constexpr uint64_t kLineBytes = 64, kPageBytes = 4096;
  static constexpr uint64_t kBeatBytes = std::max(kBusBytes, kLineBytes);
  static constexpr uint8_t kOkay = 0, kSlaveError = 2;

  struct Burst {
    uint64_t address, beats;
    bool failed = false;

    // Steps to the next beat. Says whether the burst is over.
    bool advance() {
      address += kBusBytes;
      return --beats == 0;
    }
  };

  struct ReadBeat {
    uint64_t address, due;
    bool last;
  };

  struct WriteBeat {
    std::array<uint8_t, kBusBytes> data;
    std::array<uint8_t, (kBusBytes + 7) / 8> strobes;
    bool last;
  };

  struct Response {
    uint64_t due;
    bool failed;
  };

  static Burst request(uint64_t address, unsigned length, unsigned size) {
    const Burst burst{address - address % kBusBytes, length + 1u};
    if ((1u << size) != kBusBytes) throw std::runtime_error("a burst is narrower than the bus");
    if (burst.address % kPageBytes + burst.beats * kBusBytes > kPageBytes) {
      throw std::runtime_error("a burst crosses a 4 KB boundary");
    }
    return burst;
  }

  bool inside(uint64_t address) const { return address / kBusBytes < bytes_.size() / kBusBytes; }

  void book_read(Burst burst, uint64_t cycle) {
    ++traffic_.read_bursts;
    ++open_reads_;
    do {
      const uint64_t turn = timing_.book(cycle, burst.address, kBeatBytes, false);
      read_beats_.push_back({burst.address, turn + timing_.latency, burst.beats == 1});
    } while (!burst.advance());
  }

  void store_beat(uint64_t cycle) {
    Burst& burst = writes_.front();
    const WriteBeat& beat = write_beats_.front();
    if (beat.last != (burst.beats == 1)) throw std::runtime_error("WLAST is on the wrong beat");
    burst.failed |= !inside(burst.address);
    for (uint64_t lane = 0; lane < kBusBytes && !burst.failed; ++lane) {
      if (beat.strobes[lane / 8] >> lane % 8 & 1) bytes_[burst.address + lane] = beat.data[lane];
    }
    write_beats_.pop_front();
    const uint64_t turn = timing_.book(cycle, burst.address, kBeatBytes, true);
    if (burst.advance()) {
      responses_.push_back({turn + 1, burst.failed});
      writes_.pop_front();
    }
  }

  Port port_;
  MemoryTiming timing_;
  std::vector<uint8_t>& bytes_;
  Traffic& traffic_;
  std::deque<ReadBeat> read_beats_;
  std::deque<Burst> writes_;
  std::deque<WriteBeat> write_beats_;
  std::deque<Response> responses_;
  uint64_t open_reads_ = 0;
  double next_write_ = 0;
};
