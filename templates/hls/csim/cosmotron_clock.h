// The clock of the C simulation: a model of what Vitis would build if every loop met II = 1.
// Never on the synthesis include path.
//
// A process starts one iteration a cycle. The iteration reads its streams together, and its writes
// land together `depth` cycles later. If one of them finds its stream full, the whole pipeline
// stalls; if a read finds its stream empty, the earlier iterations go on. What happens to a stream
// shows at its other end in the next cycle.
#ifndef COSMOTRON_CLOCK_H
#define COSMOTRON_CLOCK_H

#include <cstddef>
#include <cstdint>

namespace cosmotron {
namespace csim {

// What it takes to enter a pipelined loop, once the one before has drained.
constexpr int LOOP_ENTRY_CYCLES = 8;

// cosmotron_simulator.h defines all that is declared here.
[[noreturn]] void fail(const char* name, const char* fault);

void begin_iteration(int loop);
void end_iteration(int depth);

// Whether the present iteration has changed anything. If not, its process sleeps until one of the
// streams that it looked at changes.
extern bool moved;

// One iteration of a pipelined loop, for as long as it is in scope.
struct Cycle {
  const int depth;
  Cycle(int loop, int depth) : depth(depth) { begin_iteration(loop); }
  ~Cycle() { end_iteration(depth); }
};

class Process;

// Null while the top function's own statements run.
const Process* running_process();

// A stream, apart from the type of its elements.
class Queue {
 public:
  Queue(const Queue&) = delete;
  size_t size();
  size_t capacity() const { return depth; }

 protected:
  Queue(const char* name, size_t depth, size_t element_bytes);
  ~Queue();
  bool take(void* element, bool waits);
  void give(const void* element);

 private:
  friend class Process;
  friend class Simulator;

  const char* const name;  // null for the streams that only start processes
  const size_t depth, element_bytes;
  char* ring = nullptr;  // also holds what is still in the writer's pipeline
  size_t ring_elements = 0;

  // How many elements have passed each point, in the order in which they do.
  uint64_t given = 0, issued = 0, landed = 0, visible = 0, taken = 0, released = 0, freed = 0;
  Process* reader = nullptr;  // set while it waits
  Process* writer = nullptr;

  char* element(uint64_t number) { return ring + (number & (ring_elements - 1)) * element_bytes; }
};

// A call of a process's function, with its arguments.
struct Body {
  virtual ~Body() {}
  virtual void run() = 0;
};

// A task's body is run over and over.
void spawn(Body* body, bool is_task);

// Runs until no process can move. By then only a task may wait, and only for its next start.
void simulate(size_t stack_bytes);

}  // namespace csim
}  // namespace cosmotron

#endif
