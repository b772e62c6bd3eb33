// The memory against which cycle counts are defined.
//
// It moves one 64-byte line a cycle in each direction, and a beat costs whole lines however
// narrow it is. A read's first beat comes 64 cycles after its request, and at most 32 requests
// are outstanding. An access outside the image gets an error response.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <stdexcept>
#include <vector>

template <class Top>
class ReferenceMemory {
 public:
  ReferenceMemory(Top& top, std::vector<uint8_t>& bytes) : top_(top), bytes_(bytes) {}

  // Sets the design's inputs for this cycle.
  void drive(uint64_t cycle) {
    top_.m_axi_gmem_arready = reads_.size() < kOutstanding;
    top_.m_axi_gmem_awready = writes_.size() < kOutstanding;
    top_.m_axi_gmem_wready = cycle >= next_write_;
    top_.m_axi_gmem_bvalid = !responses_.empty();
    top_.m_axi_gmem_bresp = responses_.empty() ? kOkay : responses_.front();
    top_.m_axi_gmem_rvalid = !reads_.empty() && cycle >= std::max(reads_.front().due, next_read_);
    if (!top_.m_axi_gmem_rvalid) return;
    const Burst& burst = reads_.front();
    top_.m_axi_gmem_rlast = burst.beats == 1;
    top_.m_axi_gmem_rresp = inside(burst) ? kOkay : kSlaveError;
    if (inside(burst)) {
      std::memcpy(static_cast<void*>(&top_.m_axi_gmem_rdata), &bytes_[burst.address], kBusBytes);
    }
  }

  // Takes the transfers that the coming clock edge completes. Says whether there were any.
  bool sample(uint64_t cycle) {
    const bool ar = top_.m_axi_gmem_arvalid && top_.m_axi_gmem_arready;
    const bool r = top_.m_axi_gmem_rvalid && top_.m_axi_gmem_rready;
    const bool aw = top_.m_axi_gmem_awvalid && top_.m_axi_gmem_awready;
    const bool w = top_.m_axi_gmem_wvalid && top_.m_axi_gmem_wready;
    const bool b = top_.m_axi_gmem_bvalid && top_.m_axi_gmem_bready;
    if (ar) {
      reads_.push_back(request(top_.m_axi_gmem_araddr, top_.m_axi_gmem_arlen,
                               top_.m_axi_gmem_arsize, cycle + kLatency));
    }
    if (r) {
      next_read_ = cycle + kBeatCycles;
      bytes_read += kBeatCycles * kLineBytes;
      if (reads_.front().advance()) reads_.pop_front();
    }
    if (aw) {
      writes_.push_back(
          request(top_.m_axi_gmem_awaddr, top_.m_axi_gmem_awlen, top_.m_axi_gmem_awsize, cycle));
    }
    if (w) {
      next_write_ = cycle + kBeatCycles;
      bytes_written += kBeatCycles * kLineBytes;
      WriteBeat& beat = write_beats_.emplace_back();
      std::memcpy(beat.data.data(), &top_.m_axi_gmem_wdata, kBusBytes);
      std::memcpy(beat.strobes.data(), &top_.m_axi_gmem_wstrb, beat.strobes.size());
      beat.last = top_.m_axi_gmem_wlast;
    }
    if (b) responses_.pop_front();
    while (!writes_.empty() && !write_beats_.empty()) store_beat();
    return ar || r || aw || w || b;
  }

  // The traffic so far, in whole lines.
  uint64_t bytes_read = 0, bytes_written = 0;

  bool writing() const { return !writes_.empty() || !write_beats_.empty() || !responses_.empty(); }

 private:
  static constexpr uint64_t kBusBytes = sizeof(std::declval<Top&>().m_axi_gmem_rdata);
  static constexpr uint64_t kLineBytes = 64, kPageBytes = 4096, kLatency = 64, kOutstanding = 32;
  static constexpr uint64_t kBeatCycles = (kBusBytes + kLineBytes - 1) / kLineBytes;
  static constexpr uint8_t kOkay = 0, kSlaveError = 2;

  struct Burst {
    uint64_t address, beats, due;
    bool failed = false;

    // Steps to the next beat. Says whether the burst is over.
    bool advance() {
      address += kBusBytes;
      return --beats == 0;
    }
  };

  struct WriteBeat {
    std::array<uint8_t, kBusBytes> data;
    std::array<uint8_t, (kBusBytes + 7) / 8> strobes;
    bool last;
  };

  static Burst request(uint64_t address, unsigned length, unsigned size, uint64_t due) {
    const Burst burst{address - address % kBusBytes, length + 1u, due};
    if ((1u << size) != kBusBytes) throw std::runtime_error("a burst is narrower than the bus");
    if (burst.address % kPageBytes + burst.beats * kBusBytes > kPageBytes) {
      throw std::runtime_error("a burst crosses a 4 KB boundary");
    }
    return burst;
  }

  bool inside(const Burst& burst) const { return burst.address / kBusBytes < bytes_.size() / kBusBytes; }

  void store_beat() {
    Burst& burst = writes_.front();
    const WriteBeat& beat = write_beats_.front();
    if (beat.last != (burst.beats == 1)) throw std::runtime_error("WLAST is on the wrong beat");
    burst.failed |= !inside(burst);
    for (uint64_t lane = 0; lane < kBusBytes && !burst.failed; ++lane) {
      if (beat.strobes[lane / 8] >> lane % 8 & 1) bytes_[burst.address + lane] = beat.data[lane];
    }
    write_beats_.pop_front();
    if (burst.advance()) {
      responses_.push_back(burst.failed ? kSlaveError : kOkay);
      writes_.pop_front();
    }
  }

  Top& top_;
  std::vector<uint8_t>& bytes_;
  std::deque<Burst> reads_, writes_;
  std::deque<WriteBeat> write_beats_;
  std::deque<uint8_t> responses_;
  uint64_t next_read_ = 0, next_write_ = 0;
};
