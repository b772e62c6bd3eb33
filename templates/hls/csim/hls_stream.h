// A bounded hls::stream for C simulation: a read of an empty stream and a write to a full one wait.
// Never on the synthesis include path.
#ifndef COSMOTRON_CSIM_HLS_STREAM_H
#define COSMOTRON_CSIM_HLS_STREAM_H

#include "cosmotron_fibres.h"

#include <list>

namespace cosmotron {
namespace csim {

[[noreturn]] inline void fail(const char* name, const char* fault) {
  std::fprintf(stderr, "error: %s %s\n", name, fault);
  std::_Exit(EXIT_FAILURE);
}

// What a stream is, apart from its elements.
class Queue {
 public:
  const char* const name;  // null for the streams that only start processes
  const size_t depth;
  size_t held = 0;
  Fibre* reader = nullptr;  // set while it waits
  Fibre* writer = nullptr;

  static std::list<Queue*>& all() {
    static auto* queues = new std::list<Queue*>;  // outlives the static streams
    return *queues;
  }

  Queue(const Queue&) = delete;

 protected:
  Queue(const char* name, size_t depth)
      : name(name), depth(depth), entry(all().insert(all().end(), this)) {}

  ~Queue() {
    // Only a stream that is local to a process ends while a fibre runs.
    if (held && Scheduler::get().current) fail(name, "does not end empty");
    all().erase(entry);
  }

  static void wait(Fibre*& as) {
    Scheduler& scheduler = Scheduler::get();
    as = scheduler.current;
    scheduler.suspend();
  }

  static void wake(Fibre*& waiting) {
    if (waiting) Scheduler::get().wake(waiting);
    waiting = nullptr;
  }

 private:
  const std::list<Queue*>::iterator entry;
};

}  // namespace csim
}  // namespace cosmotron

namespace hls {

template <class T, int DEPTH = 0>
class stream;

template <class T>
class stream<T, 0> : public cosmotron::csim::Queue {
 public:
  T read() {
    while (held == 0) wait(reader);
    const T value = ring[oldest];
    if (++oldest == depth) oldest = 0;
    --held;
    wake(writer);
    return value;
  }

  void write(const T& value) {
    while (held == depth) wait(writer);
    const size_t at = oldest + held++;
    ring[at < depth ? at : at - depth] = value;
    wake(reader);
  }

 protected:
  stream(const char* name, size_t depth) : Queue(name, depth), ring(new T[depth]) {}
  ~stream() { delete[] ring; }

 private:
  T* const ring;
  size_t oldest = 0;
};

template <class T, int DEPTH>
class stream : public stream<T, 0> {
 public:
  stream(const char* name = nullptr) noexcept : stream<T, 0>(name, DEPTH) {}
};

}  // namespace hls

#endif
