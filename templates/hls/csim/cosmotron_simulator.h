// Runs processes against the clock of cosmotron_clock.h, and checks how a run ends.
// Never on the synthesis include path.
#ifndef COSMOTRON_SIMULATOR_H
#define COSMOTRON_SIMULATOR_H

#include "cosmotron_clock.h"
#include "cosmotron_fibres.h"
#include "hls_burst_maxi.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <vector>

// Several files of a program may include this, and the linker keeps one of each definition.
#define COSMOTRON_ONCE __attribute__((weak))

namespace cosmotron {
namespace csim {

COSMOTRON_ONCE bool moved;

COSMOTRON_ONCE void fail(const char* name, const char* fault) {
  std::fprintf(stderr, "error: %s %s\n", name ? name : "a start stream", fault);
  std::_Exit(EXIT_FAILURE);
}

// Anything that acts once a cycle.
class Agent {
 public:
  virtual ~Agent() {}

  // Gives whether it acts in the next cycle too. Otherwise it sleeps until it is woken.
  virtual bool step() = 0;
  void wake();

 private:
  friend class Simulator;
  bool is_due = false;
};

class Simulator {
 public:
  uint64_t now = 0;
  Process* current = nullptr;
  size_t stack_bytes = 0;
  std::vector<Process*> processes;
  std::vector<Queue*> queues, changed;
  std::vector<Agent*> due;

  void run_cycle();
  void check_end();

 private:
  std::vector<Agent*> acting;
};

// It outlives the static streams.
COSMOTRON_ONCE Simulator& simulator = *new Simulator;

inline void Agent::wake() {
  if (!is_due) simulator.due.push_back(this);
  is_due = true;
}

class Process final : public Agent {
 public:
  Process(Body* body, bool is_task) : body(body), is_task(is_task) {}
  ~Process() { delete body; }

  bool ended = false;
  bool between_runs = false;
  bool in_iteration = false;
  std::vector<Queue*> reads, writes;  // of the present iteration

  bool step() override {
    if (!land_writes()) return false;
    if (is_ready && !ended) {
      simulator.current = this;
      fibre.resume(run_current, simulator.stack_bytes);
      simulator.current = nullptr;
    }
    ++time;
    return (is_ready && !ended) || !in_flight.empty();
  }

  static void wake(Process*& waiting) {
    if (!waiting) return;
    waiting->is_ready = true;
    waiting->Agent::wake();
    waiting = nullptr;
  }

  // Sleeps, and leaves itself where the one that will wake it looks.
  void wait(Process*& as) {
    as = this;
    is_ready = false;
    fibre.suspend();
  }

  // Loop 0 stands for the statements between loops, which take a cycle for each access.
  void begin_iteration(int number) {
    if (number != loop) {
      drain();
      for (int cycle = 0; number && cycle < LOOP_ENTRY_CYCLES; ++cycle) fibre.suspend();
      loop = number;
    }
    in_iteration = true;
    moved = false;
  }

  void end_iteration(int depth) {
    for (Queue* queue : writes) {
      ++queue->issued;
      in_flight.push_back({queue, time + depth});
    }
    for (Queue* queue : reads) {
      ++queue->released;
      simulator.changed.push_back(queue);
    }
    writes.clear();
    reads.clear();
    in_iteration = false;
    is_ready = moved;
    fibre.suspend();
  }

 private:
  struct Write {
    Queue* queue;
    uint64_t due;
  };

  Body* const body;
  const bool is_task;
  Fibre fibre;
  bool is_ready = true;
  int loop = 0;
  uint64_t time = 0;  // stands still while the pipeline stalls
  std::deque<Write> in_flight;

  static void run_current() {
    Process& self = *simulator.current;
    do {
      self.between_runs = self.is_task;
      self.body->run();
    } while (self.is_task);
    self.drain();
    self.ended = true;
    self.fibre.suspend();
  }

  void drain() {
    while (!in_flight.empty()) fibre.suspend();
  }

  bool land_writes() {
    size_t count = 0;
    for (const Write& write : in_flight) {
      if (write.due > time) break;
      ++count;
      if (write.queue->landed - write.queue->freed < write.queue->depth) continue;
      write.queue->writer = this;
      return false;
    }
    for (; count; --count, in_flight.pop_front()) {
      ++in_flight.front().queue->landed;
      simulator.changed.push_back(in_flight.front().queue);
    }
    return true;
  }
};

inline void Simulator::run_cycle() {
  acting.swap(due);
  for (Agent* agent : acting) agent->is_due = false;
  for (Agent* agent : acting) {
    if (agent->step()) agent->wake();
  }
  acting.clear();
  for (Queue* queue : changed) {
    if (queue->visible != queue->landed) Process::wake(queue->reader);
    if (queue->freed != queue->released) Process::wake(queue->writer);
    queue->visible = queue->landed;
    queue->freed = queue->released;
  }
  changed.clear();
  ++now;
}

inline void Simulator::check_end() {
  const auto is_stuck = [](const Process* p) { return p && !p->ended && !p->between_runs; };
  const bool deadlock = std::any_of(processes.begin(), processes.end(), is_stuck);
  bool leftovers = false;
  for (const Queue* queue : queues) leftovers |= queue->given != queue->taken;
  if (deadlock || leftovers) {
    std::fprintf(stderr, "error: %s\n", deadlock ? "deadlock" : "the run left data behind");
    for (const Queue* queue : queues) {
      const char* name = queue->name ? queue->name : "a start stream";
      const size_t held = queue->given - queue->taken;
      if (queue->writer && held) {
        std::fprintf(stderr, "  blocked writing %s: full at depth %zu\n", name, queue->depth);
      } else if (is_stuck(queue->reader)) {
        std::fprintf(stderr, "  blocked reading %s: empty\n", name);
      } else if (held && !deadlock) {
        std::fprintf(stderr, "  %s does not end empty: %zu beats left\n", name, held);
      }
    }
    std::_Exit(EXIT_FAILURE);
  }

  for (Queue* queue : queues) {
    if (queue->reader && queue->reader->ended) queue->reader = nullptr;
    queue->writer = nullptr;
  }
  const auto is_deleted = [](Process* p) { return p->ended && (delete p, true); };
  processes.erase(std::remove_if(processes.begin(), processes.end(), is_deleted), processes.end());
}

COSMOTRON_ONCE const Process* running_process() { return simulator.current; }

COSMOTRON_ONCE void begin_iteration(int loop) {
  if (simulator.current) simulator.current->begin_iteration(loop);
}

COSMOTRON_ONCE void end_iteration(int depth) {
  simulator.current ? simulator.current->end_iteration(depth) : simulator.run_cycle();
}

// An access outside a pipelined loop is an iteration by itself, for as long as this is in scope.
class Access {
 public:
  Access() : is_alone(!simulator.current || !simulator.current->in_iteration) {
    if (is_alone) begin_iteration(0);
  }
  ~Access() {
    moved = true;
    if (is_alone) end_iteration(1);
  }

 private:
  const bool is_alone;
};

COSMOTRON_ONCE Queue::Queue(const char* name, size_t depth, size_t element_bytes)
    : name(name), depth(depth), element_bytes(element_bytes) {
  simulator.queues.push_back(this);
}

COSMOTRON_ONCE Queue::~Queue() {
  // Only a stream that is local to a process ends while one runs.
  if (simulator.current && given != taken) fail(name, "does not end empty");
  auto& all = simulator.queues;
  all.erase(std::find(all.rbegin(), all.rend(), this).base() - 1);
  delete[] ring;
}

COSMOTRON_ONCE size_t Queue::size() {
  writer = simulator.current;
  return visible - freed;
}

COSMOTRON_ONCE bool Queue::take(void* into, bool waits) {
  if (!waits && taken == visible) return reader = simulator.current, false;
  const Access access;
  if (taken != released) fail(name, "is read twice in one iteration");
  Process& process = *simulator.current;
  while (taken == visible) process.wait(reader);
  std::memcpy(into, element(taken++), element_bytes);
  process.reads.push_back(this);
  process.between_runs = false;
  return true;
}

COSMOTRON_ONCE void Queue::give(const void* from) {
  const Access access;
  if (given != issued) fail(name, "is written twice in one iteration");
  if (given - taken == ring_elements) {
    // The elements keep their numbers in a ring that holds the old one twice.
    const size_t bytes = ring_elements * element_bytes;
    ring_elements = ring_elements ? 2 * ring_elements : 4;
    char* const larger = new char[ring_elements * element_bytes];
    std::copy_n(ring, bytes, std::copy_n(ring, bytes, larger));
    delete[] ring;
    ring = larger;
  }
  std::memcpy(element(given++), from, element_bytes);
  if (simulator.current) simulator.current->writes.push_back(this);
}

// Memory of the program itself, which answers at once.
class HostAdapter : public Adapter {
 public:
  HostAdapter(void* words, size_t word_bytes)
      : words(static_cast<char*>(words)), word_bytes(word_bytes) {}

  void read_request(uint64_t word, unsigned count) override { ask(reads, word, count); }
  void write_request(uint64_t word, unsigned count) override { ask(writes, word, count); }
  void read(void* word) override { std::memcpy(word, next(reads), word_bytes); }
  void write_response() override { const Access access; }

  void write(const void* word, const bool* enabled) override {
    char* const into = next(writes);
    for (size_t byte = 0; byte < word_bytes; ++byte) {
      if (enabled[byte]) into[byte] = static_cast<const char*>(word)[byte];
    }
  }

 private:
  char* const words;
  const size_t word_bytes;
  std::deque<uint64_t> reads, writes;

  static void ask(std::deque<uint64_t>& asked, uint64_t word, unsigned count) {
    const Access access;
    while (count--) asked.push_back(word++);
  }

  char* next(std::deque<uint64_t>& asked) {
    const Access access;
    if (asked.empty()) fail("a port", "moves a word that it has not asked for");
    char* const word = words + asked.front() * word_bytes;
    asked.pop_front();
    return word;
  }
};

COSMOTRON_ONCE std::shared_ptr<Adapter> host_adapter(void* words, size_t word_bytes) {
  return std::make_shared<HostAdapter>(words, word_bytes);
}

COSMOTRON_ONCE void spawn(Body* body, bool is_task) {
  simulator.processes.push_back(new Process(body, is_task));
  simulator.processes.back()->Agent::wake();
}

COSMOTRON_ONCE void simulate(size_t stack_bytes) {
  simulator.stack_bytes = stack_bytes;
  while (!simulator.due.empty()) simulator.run_cycle();
  simulator.check_end();
}

}  // namespace csim
}  // namespace cosmotron

#endif
