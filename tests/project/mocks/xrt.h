// Stands in for the part of XRT that the example uses. The start bit runs the simulator that
// $MOCK_HARNESS names. In place of an .xclbin it reads the kernel's name and each argument's bank.
#pragma once
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

enum xclBOSyncDirection { XCL_BO_SYNC_BO_TO_DEVICE, XCL_BO_SYNC_BO_FROM_DEVICE };

namespace xrt {
using memory_group = uint32_t;
inline std::vector<char> card_memory;
struct uuid {};

struct xclbin {
  struct mem {
    int32_t index;
    int32_t get_index() const { return index; }
  };
  struct arg {
    std::vector<mem> mems;
    std::vector<mem> get_mems() const { return mems; }
  };
  struct ip {
    std::string name;
    std::vector<arg> args;
    std::string get_name() const { return name; }
    arg get_arg(int32_t index) const { return args.at(index); }
  };
  struct kernel {
    ip unit;
    std::vector<ip> get_cus() const { return {unit}; }
  };
  ip unit;

  explicit xclbin(const std::string& path) {
    std::ifstream file(path);
    file >> unit.name;
    for (int32_t bank; file >> bank;) unit.args.push_back(bank < 0 ? arg{} : arg{{mem{bank}}});
  }
  kernel get_kernel(const std::string& name) const {
    if (name != unit.name) throw std::runtime_error("no such kernel");
    return {unit};
  }
};

struct device {
  explicit device(unsigned) {}
  uuid register_xclbin(const xclbin&) { return {}; }
};

struct hw_context {
  enum class access_mode { exclusive, shared } mode;
  hw_context(const device&, const uuid&, access_mode mode) : mode(mode) {}
};

// The host's copy and the card's differ until `sync`.
class bo {
  std::shared_ptr<std::vector<char>> host_;
  uint64_t address_ = 0;

 public:
  bo() = default;
  bo(const hw_context&, size_t size, memory_group)
      : host_(std::make_shared<std::vector<char>>(size, 0x55)), address_(card_memory.size()) {
    card_memory.resize(address_ + (size / 4096 + 1) * 4096, 0x33);
  }
  uint64_t address() const { return address_; }
  template <typename Pointer>
  Pointer map() { return reinterpret_cast<Pointer>(host_->data()); }
  void sync(xclBOSyncDirection direction) {
    char *host = host_->data(), *card = &card_memory[address_];
    if (direction == XCL_BO_SYNC_BO_TO_DEVICE) std::swap(host, card);
    std::memcpy(host, card, host_->size());
  }
};

class ip {
  std::map<uint32_t, uint32_t> words_;

 public:
  ip(const hw_context& context, const std::string&) {
    if (context.mode != hw_context::access_mode::exclusive) throw std::runtime_error("shared");
  }
  uint32_t read_register(uint32_t offset) { return offset ? words_[offset] : 4; }
  void write_register(uint32_t offset, uint32_t word) {
    if (offset >= 16) words_[offset] = word;
    if (offset || !(word & 1)) return;
    std::ofstream job("job.txt");
    for (const auto& [at, value] : words_) job << "register " << at << " " << value << "\n";
    job << std::getenv("MOCK_MEMORY_TIMING");
    job.close();
    std::ofstream("memory.bin", std::ios::binary).write(card_memory.data(), card_memory.size());
    if (std::system("\"$MOCK_HARNESS\" job.txt memory.bin")) throw std::runtime_error("no run");
    std::ifstream("memory.bin", std::ios::binary).read(card_memory.data(), card_memory.size());
  }
};
}  // namespace xrt
