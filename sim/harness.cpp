// Runs one job on a Verilated design, through its host driver and against a timed memory.
//
//   harness job.txt memory.bin
//
// memory.bin is a flat image, updated in place. job.txt has these lines, in decimal:
//   register OFFSET VALUE   one word of the arguments
//   memory KEY VALUE        `memory_KEY` of a machine file; latency, bandwidth and requests are needed
//   patience CYCLES         how long nothing may move before the run is ended
// It prints `cycles N`, from the start write to done, `bytes_read N`, `bytes_written N`,
// `read_bursts N`, `write_bursts N` and `status N`. If the design is stuck, it prints the numbers of
// the `blocked` and the `starved` channels instead, and exits with 1.
//
// As each command of a list ends, it prints `command`, then the cycles since the start of that end,
// of the command's first product and of its last write, and the bytes read and written so far.
#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <map>
#include <optional>
#include <string>

#include "Vtop.h"
#include "driver.h"
#include "ports.h"
#include "verilated.h"
#include "verilated_syms.h"

namespace {

constexpr int kResetCycles = 8, kControlPatience = 1000;
constexpr uint64_t kReportEvery = 100000;

struct Job {
  std::map<uint32_t, uint32_t> words;
  MemorySettings memory;
  uint64_t patience = 100000;
};

Job read_job(const char* path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error(std::string("cannot read ") + path);
  Job job;
  for (std::string word; file >> word;) {
    if (word == "register") {
      uint32_t offset = 0;
      file >> offset;
      file >> job.words[offset];
    } else if (word == "memory") {
      file >> word;
      file >> job.memory[word];
    } else if (word == "patience") {
      file >> job.patience;
    } else {
      throw std::runtime_error("unknown word in the job: " + word);
    }
  }
  return job;
}

// A signal of the top module that expose.vlt makes public.
class Probe {
 public:
  Probe(VerilatedContext& context, const char* name, bool is_needed = true) {
    for (const auto& [path, scope] : *context.scopeNameMap()) {
      if (const VerilatedVar* found = scope->varFind(name)) {
        bytes_ = static_cast<const uint8_t*>(found->datap());
        bits_ = 8 * found->totalSize();
      }
    }
    if (!bytes_ && is_needed) throw std::runtime_error(std::string("the top module has no signal named ") + name);
  }

  bool bit(size_t number) const { return bytes_ && bytes_[number / 8] >> number % 8 & 1; }

  void print_set_bits(const char* label) const {
    std::printf("%s", label);
    for (size_t number = 0; number < bits_; ++number) {
      if (bit(number)) std::printf(" %zu", number);
    }
    std::printf("\n");
  }

 private:
  const uint8_t* bytes_ = nullptr;
  size_t bits_ = 0;
};

class Host {
 public:
  Host(const Job& job, std::vector<uint8_t>& bytes) : job_(job), memory_(top_, job.memory, bytes) {}

  bool run() {
    const driver::Bus bus{
        this,
        [](void* host, uint32_t offset) { return static_cast<Host*>(host)->read(offset); },
        [](void* host, uint32_t offset, uint32_t word) { static_cast<Host*>(host)->write(offset, word); },
        [](void* host) -> int { return !static_cast<Host*>(host)->await_interrupt(); },
    };
    const auto arguments = driver::arguments(job_.words);
    reset();
    driver::enable_interrupt(&bus);
    const auto status = driver::run(&bus, &arguments);
    if (status == driver::kGaveUp) {
      Probe(context_, "blocked").print_set_bits("blocked");
      Probe(context_, "starved").print_set_bits("starved");
      return false;
    }
    if (!started_ || !done_) throw std::runtime_error("the driver returned before a run had ended");
    std::printf("cycles %" PRIu64 "\n", *done_ - *started_);
    std::printf("bytes_read %" PRIu64 "\n", memory_.traffic.bytes_read);
    std::printf("bytes_written %" PRIu64 "\n", memory_.traffic.bytes_written);
    std::printf("read_bursts %" PRIu64 "\n", memory_.traffic.read_bursts);
    std::printf("write_bursts %" PRIu64 "\n", memory_.traffic.write_bursts);
    std::printf("status %d\n", status);
    return true;
  }

 private:
  // False once nothing has moved for too long.
  bool await_interrupt() {
    do {
      if (cycle_ - last_progress_ > job_.patience) return false;
      settle();
      edge();
      if (cycle_ % kReportEvery == 0) {
        std::printf("reached %" PRIu64 "\n", cycle_);
        std::fflush(stdout);
      }
    } while (!done_);
    return true;
  }

  // The first half of a cycle, after which the handshakes can be read.
  void settle() {
    memory_.drive(cycle_);
    top_.ap_clk = 0;
    top_.eval();
  }

  void edge() {
    if (top_.ap_rst_n && (memory_.sample(cycle_) || progress_.bit(0))) last_progress_ = cycle_;
    if (started_) watch_command(cycle_ - *started_);
    top_.ap_clk = 1;
    top_.eval();
    ++cycle_;
    if (top_.ap_rst_n && !done_ && interrupt_.bit(0)) {
      if (memory_.writing()) throw std::runtime_error("done came before the last write response");
      done_ = cycle_;
    }
  }

  void watch_command(uint64_t now) {
    if (!first_product_ && multiplying_.bit(0)) first_product_ = now;
    if (memory_.takes_write_data()) last_write_ = now;
    if (!retires_.bit(0)) return;
    std::printf("command %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", now, first_product_,
                last_write_, memory_.traffic.bytes_read, memory_.traffic.bytes_written);
    first_product_ = last_write_ = 0;
  }

  void reset() {
    top_.ap_rst_n = 0;
    for (int count = 0; count < kResetCycles; ++count) {
      settle();
      edge();
    }
    top_.ap_rst_n = 1;
    top_.s_axi_control_bready = top_.s_axi_control_rready = 1;
  }

  void write(uint32_t offset, uint32_t value) {
    top_.s_axi_control_awaddr = offset;
    top_.s_axi_control_wdata = value;
    top_.s_axi_control_wstrb = 0xF;
    top_.s_axi_control_awvalid = top_.s_axi_control_wvalid = 1;
    uint64_t taken = cycle_;
    for (int waited = 0; waited < kControlPatience; ++waited) {
      settle();
      if (top_.s_axi_control_awvalid || top_.s_axi_control_wvalid) taken = cycle_;
      const bool address = top_.s_axi_control_awready, data = top_.s_axi_control_wready;
      const bool answered = top_.s_axi_control_bvalid;
      edge();
      if (address) top_.s_axi_control_awvalid = 0;
      if (data) top_.s_axi_control_wvalid = 0;
      if (!answered) continue;
      if (offset == driver::kControl) started_ = taken;
      return;
    }
    throw std::runtime_error("the control port does not answer a write");
  }

  uint32_t read(uint32_t offset) {
    top_.s_axi_control_araddr = offset;
    top_.s_axi_control_arvalid = 1;
    for (int waited = 0; waited < kControlPatience; ++waited) {
      settle();
      const bool address = top_.s_axi_control_arready, answered = top_.s_axi_control_rvalid;
      const uint32_t value = top_.s_axi_control_rdata;
      edge();
      if (address) top_.s_axi_control_arvalid = 0;
      if (answered) return value;
    }
    throw std::runtime_error("the control port does not answer a read");
  }

  const Job& job_;
  VerilatedContext context_;
  Vtop top_{&context_};
  Memories memory_;
  Probe progress_{context_, "progress"};
  Probe interrupt_{context_, "interrupt"};  // As a port, Verilator renames it.
  Probe retires_{context_, "retires", false}, multiplying_{context_, "multiplying", false};
  uint64_t cycle_ = 0, last_progress_ = 0, first_product_ = 0, last_write_ = 0;
  std::optional<uint64_t> started_, done_;  // The write that starts the run, and its interrupt.
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: harness job.txt memory.bin");
  const Job job = read_job(argv[1]);
  std::fstream image(argv[2], std::ios::in | std::ios::out | std::ios::binary | std::ios::ate);
  if (!image) throw std::runtime_error(std::string("cannot open ") + argv[2]);
  std::vector<uint8_t> bytes(image.tellg());
  image.seekg(0).read(reinterpret_cast<char*>(bytes.data()), bytes.size());
  if (!Host(job, bytes).run()) return 1;
  image.seekp(0).write(reinterpret_cast<char*>(bytes.data()), bytes.size()).flush();
  if (!image) throw std::runtime_error(std::string("cannot write ") + argv[2]);
  return 0;
} catch (const std::exception& error) {
  std::printf("error: %s\n", error.what());
  return 1;
}
