// hls::task and dataflow processes on fibres, for C simulation, and the checks that end a run.
// Never on the synthesis include path.
#ifndef COSMOTRON_CSIM_HLS_TASK_H
#define COSMOTRON_CSIM_HLS_TASK_H

#include "hls_stream.h"

#include <type_traits>

#define COSMOTRON_CSIM
#define COSMOTRON_PROCESS(function, ...) ::cosmotron::csim::start(false, function, __VA_ARGS__)
#define COSMOTRON_SIMULATE(stack_bytes) ::cosmotron::csim::simulate(stack_bytes)
#define COSMOTRON_EXPECT(condition, name, fault) \
  ((condition) ? (void)0 : ::cosmotron::csim::fail(name, fault))

#define hls_thread_local static

// The top function runs once and has a statement for each stream: optimizing it takes minutes.
#ifdef __clang__
#define COSMOTRON_WIRING __attribute__((optnone))
#else
#define COSMOTRON_WIRING __attribute__((optimize("O0")))
#endif

namespace cosmotron {
namespace csim {

// Keeps the function's parameter types from being deduced from the arguments too.
template <class T>
struct Exactly {
  using type = T;
};

// Streams are held by reference, and scalars and pointers by value.
template <class T>
struct Argument {
  T value;
};

template <class... Parameters>
void spawn(bool repeats, void (*function)(Parameters...), Argument<Parameters>... arguments) {
  Scheduler::get().spawn([=] {
    do function(arguments.value...);
    while (repeats);
  });
}

template <class... Parameters>
void start(bool repeats, void (*function)(Parameters...),
           typename Exactly<Parameters>::type... arguments) {
  spawn(repeats, function, Argument<Parameters>{arguments}...);
}

// Runs until no process can move. By then only a task may wait, and only for its next start.
inline void simulate(size_t stack_bytes) {
  Scheduler::get().run_until_all_wait(stack_bytes);
  bool deadlock = false, leftovers = false;
  for (const Queue* queue : Queue::all()) {
    deadlock |= queue->writer || (queue->reader && queue->name);
    leftovers |= queue->held != 0;
  }
  if (!deadlock && !leftovers) return;

  std::fprintf(stderr, "error: %s\n", deadlock ? "deadlock" : "the run left data behind");
  for (const Queue* queue : Queue::all()) {
    const char* name = queue->name ? queue->name : "a start stream";
    if (queue->writer) {
      std::fprintf(stderr, "  blocked writing %s: full at depth %zu\n", name, queue->depth);
    } else if (queue->reader && queue->name) {
      std::fprintf(stderr, "  blocked reading %s: empty\n", name);
    } else if (queue->held && !deadlock) {
      std::fprintf(stderr, "  %s does not end empty: %zu beats left\n", name, queue->held);
    }
  }
  std::_Exit(EXIT_FAILURE);
}

}  // namespace csim
}  // namespace cosmotron

namespace hls {

// Calls its function over and over.
class task {
 public:
  template <class... Parameters>
  task(void (*function)(Parameters...),
       typename cosmotron::csim::Exactly<Parameters>::type... arguments) noexcept {
    cosmotron::csim::start<Parameters...>(true, function, arguments...);
  }
};

}  // namespace hls

#endif
