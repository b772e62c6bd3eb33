// Works out when the memory behind one port moves each line.
//
// Lines are served in the order in which they are booked. A line waits for the bus to be free and
// turned its way, then for its bank to open its row, and for any refresh to end.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

// The `memory_` keys of a machine file, without that prefix.
using MemorySettings = std::map<std::string, double>;

class MemoryTiming {
 public:
  explicit MemoryTiming(const MemorySettings& settings)
      : latency(required(settings, "latency")),
        requests(required(settings, "requests")),
        bandwidth(required(settings, "bandwidth")),
        turnaround_(given(settings, "turnaround")),
        row_bytes_(given(settings, "row_bytes").value_or(0)),
        row_miss_(given(settings, "row_miss").value_or(0)),
        row_cycle_(given(settings, "row_cycle").value_or(0)),
        refresh_(given(settings, "refresh").value_or(0)),
        refresh_interval_(given(settings, "refresh_interval").value_or(0)),
        banks_(static_cast<size_t>(given(settings, "banks").value_or(0))) {}

  // Books the transfer of `bytes` at `address`, from `cycle` on. Gives the cycle of its start.
  uint64_t book(uint64_t cycle, uint64_t address, uint64_t bytes, bool writes) {
    Bus& bus = buses_[writes && !turnaround_];
    const bool turns = bus.writes && *bus.writes != writes;
    double start = std::max<double>(cycle, bus.free + (turns ? *turnaround_ : 0));
    if (!banks_.empty()) {
      const uint64_t row = address / row_bytes_;
      Bank& bank = banks_[row % banks_.size()];
      if (bank.row != row) {
        const double opens = after_refresh(std::max(start, bank.may_open));
        bank = {row, opens + row_cycle_};
        start = opens + row_miss_;
      }
    }
    start = after_refresh(start);
    bus = {start + bytes / bandwidth, writes};
    return start;
  }

  const uint64_t latency, requests;
  const double bandwidth;

 private:
  struct Bus {
    double free = 0;
    std::optional<bool> writes;
  };

  struct Bank {
    std::optional<uint64_t> row;
    double may_open = 0;
  };

  static std::optional<double> given(const MemorySettings& settings, const std::string& key) {
    const auto found = settings.find(key);
    return found == settings.end() ? std::nullopt : std::optional(found->second);
  }

  static double required(const MemorySettings& settings, const std::string& key) {
    if (const auto value = given(settings, key)) return *value;
    throw std::runtime_error("the job does not give the memory's " + key);
  }

  // A refresh takes the last cycles of each interval.
  double after_refresh(double time) const {
    if (!refresh_) return time;
    const double ends = (std::floor(time / refresh_interval_) + 1) * refresh_interval_;
    return time < ends - refresh_ ? time : ends;
  }

  const std::optional<double> turnaround_;  // Without it, each direction has a bus of its own.
  const uint64_t row_bytes_;
  const double row_miss_, row_cycle_, refresh_, refresh_interval_;
  std::vector<Bank> banks_;
  Bus buses_[2];
};
