// The way from a pointer to memory in the timed C simulation: the adapter that Vitis builds for the
// pointer, and the master that it shares with others, behind which lies the machine's memory.
// Never on the synthesis include path.
#ifndef COSMOTRON_MASTERS_H
#define COSMOTRON_MASTERS_H

#include "cosmotron_simulator.h"
#include "hls_burst_maxi.h"
#include "memory_timing.h"

namespace cosmotron {
namespace csim {

// What an adapter adds to the time of a burst.
constexpr uint64_t ADAPTER_CYCLES = 8;
constexpr uint64_t LINE_BYTES = 64, PAGE_BYTES = 4096;

// The bytes are those of whole lines.
struct Traffic {
  uint64_t bytes_read = 0, bytes_written = 0, read_bursts = 0, write_bursts = 0;
};

// Words that follow each other in memory, and the cycle from which the master may take them.
struct Span {
  uint64_t word, words, due;
};

// What a master sees of an adapter.
struct Client {
  std::deque<Span> read_bursts, write_bursts;
  uint64_t free_words = 0;  // in its buffer for read data
  uint64_t arrived_words = 0, responses = 0;
  Process* waiting = nullptr;
};

// Takes its clients' bursts in turn. It moves a word a cycle each way.
class Master : public Agent {
 public:
  std::vector<Client*> clients;
  const uint64_t word_bytes;

  Master(const MemorySettings& settings, uint64_t word_bytes, Traffic& traffic)
      : word_bytes(word_bytes), timing(settings), traffic(traffic) {}

  bool step() override {
    if (!words.empty() && words.front().due <= simulator.now) {
      open_reads -= words.front().is_last;
      deliver(words, &Client::arrived_words);
    }
    if (!responses.empty() && responses.front().due <= simulator.now) {
      deliver(responses, &Client::responses);
    }
    bool is_asked = false;
    for (size_t n = 0, reader = read_turn, writer = write_turn; n < clients.size(); ++n) {
      is_asked |= take_read((reader + n) % clients.size());
      is_asked |= take_write((writer + n) % clients.size());
    }
    return is_asked || !words.empty() || !responses.empty();
  }

 private:
  struct Answer {
    Client* client;
    uint64_t due;
    bool is_last;
  };

  MemoryTiming timing;
  Traffic& traffic;
  std::deque<Answer> words, responses;
  size_t read_turn = 0, write_turn = 0;
  uint64_t open_reads = 0, reads_from = 0, writes_from = 0;

  static void deliver(std::deque<Answer>& answers, uint64_t Client::*count) {
    ++(answers.front().client->*count);
    Process::wake(answers.front().client->waiting);
    answers.pop_front();
  }

  uint64_t book(uint64_t cycle, uint64_t word, bool writes) {
    const uint64_t bytes = std::max(word_bytes, LINE_BYTES);
    (writes ? traffic.bytes_written : traffic.bytes_read) += bytes;
    return timing.book(cycle, word * word_bytes, bytes, writes);
  }

  // These two give whether the client has a burst for which only time is needed.
  bool take_read(size_t number) {
    Client& client = *clients[number];
    if (client.read_bursts.empty()) return false;
    const Span burst = client.read_bursts.front();
    if (burst.words > client.free_words) return false;
    if (simulator.now < std::max(burst.due, reads_from) || open_reads == timing.requests) return true;
    for (uint64_t n = 0; n < burst.words; ++n) {
      const uint64_t turn = book(simulator.now, burst.word + n, false);
      words.push_back({&client, turn + timing.latency, n + 1 == burst.words});
    }
    client.read_bursts.pop_front();
    client.free_words -= burst.words;
    ++open_reads, ++traffic.read_bursts;
    reads_from = simulator.now + 1, read_turn = number + 1;
    return true;
  }

  bool take_write(size_t number) {
    Client& client = *clients[number];
    if (client.write_bursts.empty()) return false;
    const Span burst = client.write_bursts.front();
    if (simulator.now < std::max(burst.due, writes_from)) return true;
    for (uint64_t n = 0; n < burst.words; ++n) {
      writes_from = book(simulator.now + n, burst.word + n, true) + 1;
    }
    responses.push_back({&client, writes_from, true});
    client.write_bursts.pop_front();
    ++traffic.write_bursts;
    write_turn = number + 1;
    return true;
  }
};

// An adapter with the settings of its pointer's interface pragma.
class TimedAdapter : public Adapter, Client {
 public:
  TimedAdapter(const char* name, std::vector<char>& memory, Master& master, uint64_t burst_words,
               uint64_t outstanding)
      : name(name), memory(memory), master(master), burst_words(burst_words),
        outstanding(outstanding) {
    free_words = burst_words * outstanding;
    master.clients.push_back(this);
  }

  void read_request(uint64_t word, unsigned words) override {
    const Access access;
    reads.push_back(checked(word, words, reads.size()));
    const uint64_t page = PAGE_BYTES / master.word_bytes;
    for (uint64_t end = word + words, length; word < end; word += length) {
      length = std::min({end - word, burst_words, page - word % page});
      read_bursts.push_back({word, length, simulator.now + ADAPTER_CYCLES});
    }
    master.wake();
  }

  void read(void* word) override {
    const Access access;
    const char* const from = next_word(reads);
    await(arrived_words);
    std::memcpy(word, from, master.word_bytes);
    ++free_words;
    if (!read_bursts.empty()) master.wake();
  }

  void write_request(uint64_t word, unsigned words) override {
    const Access access;
    writes.push_back(checked(word, words, unanswered.size()));
    unanswered.push_back(writes.back());
  }

  // A burst leaves once all its words are in the adapter.
  void write(const void* word, const bool* enabled) override {
    const Access access;
    const size_t open = writes.size();
    char* const into = next_word(writes);
    for (uint64_t byte = 0; byte < master.word_bytes; ++byte) {
      if (enabled[byte]) into[byte] = static_cast<const char*>(word)[byte];
    }
    if (writes.size() == open) return;
    write_bursts.push_back(unanswered[unanswered.size() - open]);
    write_bursts.back().due = simulator.now + ADAPTER_CYCLES;
    master.wake();
  }

  void write_response() override {
    const Access access;
    if (unanswered.size() == writes.size()) fail(name, "waits for a response to no whole burst");
    await(responses);
    unanswered.pop_front();
  }

 private:
  const char* const name;
  std::vector<char>& memory;
  Master& master;
  const uint64_t burst_words, outstanding;
  std::deque<Span> reads, writes, unanswered;

  Span checked(uint64_t word, uint64_t words, size_t open) const {
    const uint64_t end = memory.size() / master.word_bytes;
    if (!words || word >= end || words > end - word) fail(name, "leaves the memory image");
    if (open == outstanding) fail(name, "has more bursts open than its pragma allows");
    return {word, words, 0};
  }

  char* next_word(std::deque<Span>& spans) {
    if (spans.empty()) fail(name, "moves a word that it has not asked for");
    const uint64_t word = spans.front().word++;
    if (--spans.front().words == 0) spans.pop_front();
    return &memory[word * master.word_bytes];
  }

  void await(uint64_t& count) {
    while (!count) simulator.current ? simulator.current->wait(waiting) : simulator.run_cycle();
    --count;
  }
};

}  // namespace csim
}  // namespace cosmotron

#endif
